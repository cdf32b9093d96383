"""Opens what the user gave, a dataset's folder or scenes with labels, as labelled images."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas
import shapely

from landform.conventions import IGNORE
from landform.data.chips import bind_chips
from landform.data.labels import MAX_CLASSES, Labels, MaskFile, PartlyMapped, PolygonLabels
from landform.data.mask_folders import Example, MaskFolder, looks_like_masks
from landform.errors import InputError
from landform.files import PathLike, Paths, as_list
from landform.raster.bands import BandChoice, band_names, bind_bands, choose_bands
from landform.raster.fitting import add_terrain, fit_scene, open_scene
from landform.raster.opening import display_name
from landform.raster.resolution import at_pixel_size
from landform.raster.scaling import Scaling
from landform.raster.scene import Scene
from landform.raster.terrain import Terrain
from landform.raster.vectors import Polygons, is_vector, polygons_in_pixels, read_layer

logger = logging.getLogger(__name__)


class Expectation(NamedTuple):
    """The bands that images must give, and the units of a model that will see them."""

    bands: Sequence[str]
    scaling: Scaling | None = None


@dataclass(frozen=True)
class Source:
    """A dataset's folder, or scenes. Each other file is given once for all scenes, or once for each."""

    data: Paths
    labels: Paths | None = None
    layer: str | None = None
    class_column: str | None = None
    mapped_area: Paths | None = None
    bands: BandChoice = None
    dem: Paths | None = None
    clouds: Paths | None = None

    @property
    def name(self) -> str:
        return ", ".join(map(display_name, as_list(self.data)))

    @property
    def folder(self) -> Path:
        return Path(as_list(self.data)[0])

    def task(self) -> Literal["segmentation", "classification"]:
        if self.labels and as_list(self.data):
            return "segmentation"
        if len(as_list(self.data)) != 1 or self.folder.is_file() or "://" in self.name:
            raise InputError(f"Expected a dataset's folder, or scenes with --labels; found only {self.name}.")
        if not self.folder.is_dir():
            raise InputError(f"{self.name} does not exist; expected a dataset's folder or a scene.")
        if self.layer or self.class_column or self.mapped_area or self.dem or self.clouds:
            raise InputError(
                f"{self.name} has no --labels, so it is read as a dataset, but the other options go with scenes."
            )
        return "segmentation" if looks_like_masks(self.folder) else "classification"

    def splits(self) -> list[str]:
        """For segmentation: among train, val and test; or only "all"."""
        return ["all"] if self.labels else MaskFolder(self.folder).splits

    def examples(self, split: str, expected: Expectation | None = None) -> list[Example]:
        """The split's images and labels, by default with the bands that most of them, or the first scene, have."""
        if not self.labels:
            examples = MaskFolder(self.folder).examples(split)
            scenes = bind_chips([example.scene for example in examples], expected and expected.bands, self.bands)
            return [replace(example, scene=scene) for example, scene in zip(examples, scenes, strict=True)]
        scenes = []
        for path, dem, clouds in zip(as_list(self.data), self._for_each("dem"), self._for_each("clouds"), strict=True):
            scenes.append(self._open(path, None if dem is None else Terrain.open(dem), clouds, expected))
            expected = expected or Expectation(band_names(scenes[0]))
        if size := scenes[0].grid.pixel_size():  # A model learns one pixel size.
            scenes[1:] = [at_pixel_size(scene, float(np.prod(size) ** 0.5)) for scene in scenes[1:]]
        stems = [Path(scene.path).stem for scene in scenes]
        names = [stem if stems.count(stem) == 1 else f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
        return list(map(Example, names, scenes, self._labels(scenes)))

    def _for_each(self, option: str) -> list[PathLike | None]:
        count, given = len(as_list(self.data)), as_list(getattr(self, option) or [])
        if len(given) not in (0, 1, count):
            raise InputError(
                f"Found {len(given)} files for --{option.replace('_', '-')} and {count} scenes; give one for "
                f"all, or one for each."
            )
        return [*given] * (count // len(given)) if given else [None] * count

    def _open(
        self, path: PathLike, terrain: Terrain | None, clouds: PathLike | None, expected: Expectation | None
    ) -> Scene:
        if expected and expected.scaling:
            scene = open_scene(path, clouds=clouds, true_colour=expected.scaling.eight_bit)
            return fit_scene(scene, expected.bands, expected.scaling, choice=self.bands, terrain=terrain)
        scene = add_terrain(choose_bands(open_scene(path, clouds=clouds), self.bands), terrain)
        if expected is None:
            return bind_bands(scene, band_names(scene))
        return bind_bands(scene, expected.bands, self.bands and [band.number for band in scene.bands])

    def _labels(self, scenes: Sequence[Scene]) -> list[Labels]:
        paths = [os.fspath(path or "") for path in self._for_each("labels")]
        tables = {path: read_layer(path, self.layer) for path in dict.fromkeys(paths) if is_vector(path)}
        if self.class_column and len(tables) < len(set(paths)):
            raise InputError("--class-column goes with polygons, but some of the labels are rasters.")
        classes = {
            path: _class_names(table, self.class_column, path) for path, table in tables.items() if self.class_column
        }
        names = tuple(sorted({name for column in classes.values() for name in column} - {""}))
        if len(names) > MAX_CLASSES:
            raise InputError(
                f"The column {self.class_column} has {len(names)} values; expected at most {MAX_CLASSES} classes."
            )
        numbers = {"": IGNORE} | {name: number for number, name in enumerate(names, 1)}

        result = []
        for scene, path, area in zip(scenes, paths, self._for_each("mapped_area"), strict=True):
            labels: Labels = MaskFile(path, scene.grid)
            if path in tables:
                polygons = Polygons(polygons_in_pixels(tables[path].geometry, scene.grid, path))
                labels = (
                    PolygonLabels(polygons, np.array([numbers[name] for name in classes[path]]), names)
                    if classes
                    else PolygonLabels(polygons)
                )
                if area is None:
                    _say_if_partly_mapped(polygons, scene)
            if area is not None:
                labels = PartlyMapped(
                    labels, Polygons.read(area, scene.grid, self.layer if os.fspath(area) == path else None)
                )
            result.append(labels)
        return result


def _class_names(table: pandas.DataFrame, column: str, path: str) -> list[str]:
    """Each feature's class as text; empty if it has none."""
    if column not in table.columns or column == "geometry":
        others = ", ".join(name for name in table.columns if name != "geometry") or "none"
        raise InputError(f"{path} has no column {column!r}; its columns are: {others}.")
    names = ["" if pandas.isna(value) else str(value).strip() for value in table[column].convert_dtypes()]
    if "" in names:
        logger.warning("%s: %d polygons have no %s, so their ground is left out.", path, names.count(""), column)
    return names


def _say_if_partly_mapped(polygons: Polygons, scene: Scene) -> None:
    size = np.array([scene.grid.width, scene.grid.height])
    corners = shapely.total_bounds(polygons.shapes[polygons.near(scene.grid.window)]).reshape(2, 2).clip(0, size)
    if (share := np.prod((corners[1] - corners[0]) / size)) < 0.5:
        logger.warning(
            "The labels span %.0f %% of %s, and the rest counts as background. "
            "If it was not mapped, outline what was with --mapped-area.",
            100 * share,
            scene.path,
        )
