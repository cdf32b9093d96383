"""`landform map`."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import geopandas
import numpy as np

from landform.allocator import reusing_memory
from landform.checkpoint import TrainedModel, load
from landform.data.labels import BINARY
from landform.errors import InputError
from landform.files import PathLike, check_output, staged
from landform.inventory.areas import AREAS, class_areas
from landform.inventory.layers import INVENTORY, layer_of, write_geopackage
from landform.inventory.outlines import trace_regions
from landform.mapping.choice import make_predictor
from landform.mapping.predictor import Predictor
from landform.mapping.rasters import (
    CLASSES,
    CONFIDENCE,
    LANDSLIDE_COLOURS,
    PROBABILITY,
    land_cover_colours,
    write_rasters,
)
from landform.progress import track
from landform.raster.bands import BandChoice, bind_bands
from landform.raster.grid import Grid, Window
from landform.raster.opening import open_raster
from landform.raster.scaling import sample_scene
from landform.raster.scene import Scene
from landform.raster.writing import NODATA
from landform.report.tables import Rows, write_csv

logger = logging.getLogger(__name__)
MAP_FILES = (PROBABILITY, CONFIDENCE, CLASSES, INVENTORY, AREAS)


@dataclass(frozen=True)
class Map:
    """What `map_scenes` made of one scene.

    Attributes:
        folder: Holds classes.tif, and probability.tif or a classifier's confidence.tif. A landslide model adds
            inventory.gpkg, and a land-cover model areas.csv.
        landslides: The inventory's polygons, from a landslide model.
        areas: The rows of areas.csv, from a land-cover model.
    """

    folder: Path
    landslides: geopandas.GeoDataFrame | None = field(default=None, repr=False)
    areas: Rows | None = field(default=None, repr=False)


def map_scenes(
    scenes: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    model: PathLike | TrainedModel,
    bands: BandChoice = None,
    threshold: float | None = None,
    overlap: float | None = None,
    native_resolution: bool = False,
    device: str = "auto",
    overwrite: bool = False,
) -> list[Map]:
    """Streams scenes through a model, and writes rasters on each one's grid and polygons in its CRS.

    Every scene is checked before the first is mapped.

    Args:
        scenes: One raster or several.
        out: The folder for the results. Several scenes each get a folder in it.
        model: A run folder, a model file or a loaded model.
        bands: The bands that match the model's, in its order. By default they are matched by name.
        threshold: The probability from which a pixel is a landslide. By default, the model's.
        overlap: The share of a side that neighbouring windows have in common.
        native_resolution: Does not resample scenes to the model's pixel size.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        overwrite: Replaces a map that is already in `out`.
    """
    paths = [scenes] if isinstance(scenes, str | os.PathLike) else list(scenes)
    folders = _folders(paths, Path(out))
    for folder in folders:
        check_output(folder, MAP_FILES, overwrite=overwrite)
    model = model if isinstance(model, TrainedModel) else load(model)
    predictor = make_predictor(
        model, device=device, threshold=threshold, overlap=overlap, native_resolution=native_resolution
    )
    opened = [_open(path, predictor, bands) for path in paths]
    return [_map(scene, predictor, folder) for scene, folder in zip(opened, folders, strict=True)]


def _folders(paths: Sequence[PathLike], out: Path) -> list[Path]:
    if len(paths) == 1:
        return [out]
    names = [Path(path).stem for path in paths]
    if len({name.casefold() for name in names}) < len(names):
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return [out / name for name in names]


def _open(path: PathLike, predictor: Predictor, bands: BandChoice) -> Scene:
    scene = bind_bands(Scene.open(path), predictor.model.bands, bands)
    sample = sample_scene(scene)
    if sample.size == 0:
        raise InputError(f"Every pixel of {path} is nodata; expected imagery. Check its nodata value and its mask.")
    predictor.model.scaling.check(sample, eight_bit=scene.eight_bit, name=scene.path)
    bound = ", ".join(f"{band.number} as {name}" for band, name in zip(scene.bands, predictor.model.bands, strict=True))
    logger.info("%s: %d x %d pixels, bands %s.", path, scene.grid.width, scene.grid.height, bound)
    if note := predictor.check(scene):
        logger.info("%s %s.", path, note)
    return scene


def _map(scene: Scene, predictor: Predictor, folder: Path) -> Map:
    classes, grid = predictor.model.classes, scene.grid
    segments = predictor.model.info.task == "segmentation"
    finds_landslides = segments and tuple(classes) == BINARY
    levels, names = (PROBABILITY, classes[len(classes) == 2 :]) if segments else (CONFIDENCE, ["confidence"])
    colours = LANDSLIDE_COLOURS if finds_landslides else land_cover_colours(len(classes))
    with reusing_memory(), staged(folder) as draft:
        windows = track(predictor.block_windows(scene), f"Mapping {Path(scene.path).name}")
        write_rasters(
            draft / levels, names, classes, colours, grid, (predictor.predict(scene, window) for window in windows)
        )
        with open_raster(str(draft / CLASSES)) as dataset:

            def read(window: Window) -> np.ndarray:
                return dataset.read(1, window=window.for_rasterio())

            if finds_landslides:
                result = Map(folder, landslides=_write_inventory(draft, read, grid))
            else:
                result = Map(folder, areas=(areas := class_areas(read, grid, classes)))
                write_csv(draft / AREAS, areas)
        of_the_old_map = [name for name in MAP_FILES if not (draft / name).exists()]
    for name in of_the_old_map:
        (folder / name).unlink(missing_ok=True)
    return result


def _write_inventory(folder: Path, read: Callable[[Window], np.ndarray], grid: Grid) -> geopandas.GeoDataFrame:
    slides = trace_regions(lambda window: read(window) == 1, grid.window)
    seen = trace_regions(lambda window: read(window) != NODATA, grid.window)
    layers = {"landslides": layer_of(slides, grid), "footprint": layer_of(seen, grid)}
    write_geopackage(folder / INVENTORY, layers)
    return layers["landslides"]
