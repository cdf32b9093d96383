"""The probability and class rasters of a map."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from landform.mapping.predictor import Block
from landform.metrics.threshold import LEVELS, to_levels
from landform.raster.grid import Grid
from landform.raster.writing import NODATA, Colour, write_cog

PROBABILITY, CLASSES = "probability.tif", "classes.tif"


def class_colours(count: int) -> list[Colour]:
    if count == 2:
        return [(235, 235, 235, 255), (215, 48, 39, 255)]
    from matplotlib import colormaps  # Slow to import, and not needed for landslides.

    palette = colormaps["tab10" if count <= 10 else "tab20" if count <= 20 else "turbo"]
    return [
        tuple(colour)
        for colour in palette(
            np.arange(count) if count <= 20 else np.linspace(0, 1, count), bytes=True
        ).tolist()
    ]


def write_rasters(folder: Path, grid: Grid, classes: Sequence[str], blocks: Iterable[Block]) -> None:
    """Probabilities get a band for each class or, with two classes, one band for the second."""
    first = 1 if len(classes) == 2 else 0
    with (
        write_cog(folder / PROBABILITY, grid, classes[first:], scale=1 / LEVELS) as probability_file,
        write_cog(folder / CLASSES, grid, ["class"], colours=class_colours(len(classes))) as class_file,
    ):
        class_file.update_tags(1, **{f"CLASS_{number}": name for number, name in enumerate(classes)})
        for window, probabilities, predicted in blocks:
            levels = np.where(predicted == NODATA, np.uint8(NODATA), to_levels(probabilities[first:]))
            probability_file.write(levels, window=window.for_rasterio())
            class_file.write(predicted, 1, window=window.for_rasterio())
