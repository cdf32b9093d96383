"""The rasters of a map."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from landform.errors import InputError
from landform.metrics.threshold import LEVELS
from landform.raster.grid import Grid, Window
from landform.raster.opening import open_raster
from landform.raster.writing import Colour, write_cog

PROBABILITY, CONFIDENCE, CLASSES, BEFORE = "probability.tif", "confidence.tif", "classes.tif", "classes-before.tif"
LANDSLIDE_COLOURS = [(235, 235, 235, 255), (215, 48, 39, 255)]


class Block(NamedTuple):
    """A prediction on the scene's own grid, with NODATA where the scene has none."""

    window: Window
    levels: np.ndarray  # [bands, H, W]: probabilities as they are stored.
    classes: np.ndarray  # [H, W]


def land_cover_colours(count: int) -> list[Colour]:
    from matplotlib import colormaps  # Slow to import, and not needed for landslides.

    palette = colormaps["tab10" if count <= 10 else "tab20" if count <= 20 else "turbo"]
    places = np.arange(count) if count <= 20 else np.linspace(0, 1, count)
    return [tuple(colour) for colour in palette(places, bytes=True).tolist()]


def class_names(path: Path) -> list[str]:
    """Of a class raster that `write_rasters` wrote."""
    with open_raster(str(path)) as dataset:
        tags = dataset.tags(1)
    if not (names := [tags[key] for number in range(len(tags)) if (key := f"CLASS_{number}") in tags]):
        raise InputError(f"{path} does not name its classes; expected the file that `landform map` wrote.")
    return names


def write_rasters(
    levels_path: Path,
    level_names: Sequence[str],
    classes: Sequence[str],
    colours: Sequence[Colour],
    grid: Grid,
    blocks: Iterable[Block],
) -> None:
    """Writes the blocks' probabilities at `levels_path`, and their classes beside it."""
    classes_path = levels_path.with_name(CLASSES)
    tags = {f"CLASS_{number}": name for number, name in enumerate(classes)}
    with (
        write_cog(levels_path, grid, level_names, scale=1 / LEVELS) as write_levels,
        write_cog(classes_path, grid, ["class"], colours=colours, tags=tags) as write_classes,
    ):
        for block in blocks:
            write_levels(block.window, block.levels)
            write_classes(block.window, block.classes)
    # A GeoTIFF has no place for category names, so GDAL, and with it QGIS's legend, reads them from a sidecar.
    sidecar = ElementTree.Element("PAMDataset")
    categories = ElementTree.SubElement(ElementTree.SubElement(sidecar, "PAMRasterBand", band="1"), "CategoryNames")
    for name in classes:
        ElementTree.SubElement(categories, "Category").text = name
    ElementTree.ElementTree(sidecar).write(f"{classes_path}.aux.xml", encoding="utf-8")
