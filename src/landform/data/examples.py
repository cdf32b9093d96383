"""Opens what the user gave, a folder or a scene with labels, as labelled images."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from landform.data.chips import bind_chips
from landform.data.folders import IMAGE_SUFFIXES
from landform.data.labels import Labels, MaskFile, PartlyMapped, PolygonLabels
from landform.data.mask_folders import Example, MaskFolder, looks_like_masks
from landform.errors import InputError
from landform.files import PathLike
from landform.raster.bands import BandChoice, band_names, bind_bands, choose_bands
from landform.raster.scene import Scene
from landform.raster.vectors import Polygons

logger = logging.getLogger(__name__)
_RASTER_SUFFIXES = IMAGE_SUFFIXES | {".vrt", ".img"}


@dataclass(frozen=True)
class Source:
    """A dataset's folder, or a scene with its labels."""

    data: PathLike
    labels: PathLike | None = None
    layer: str | None = None
    mapped_area: PathLike | None = None
    bands: BandChoice = None

    def task(self) -> Literal["segmentation", "classification"]:
        if Path(self.data).is_dir():
            if self.labels or self.layer or self.mapped_area:
                raise InputError(
                    f"{self.data} is a folder, which brings its own labels; label options go with a scene."
                )
            return "segmentation" if looks_like_masks(Path(self.data)) else "classification"
        if self.labels is None:
            if not Path(self.data).exists():
                raise InputError(f"{self.data} does not exist; expected a dataset's folder or a scene.")
            raise InputError(f"{self.data} is a single file; give its polygons or its mask with --labels.")
        return "segmentation"

    def splits(self) -> list[str]:
        """For segmentation: among train, val and test; or only "all"."""
        return MaskFolder(Path(self.data)).splits if self.labels is None else ["all"]

    def examples(self, split: str, expected_bands: Sequence[str] | None = None) -> list[Example]:
        """The split's images and masks, bound to the expected bands, or else to those that most of them have."""
        if self.labels is None:
            examples = MaskFolder(Path(self.data)).examples(split)
            scenes = bind_chips([example.scene for example in examples], expected_bands, self.bands)
            return [replace(example, scene=scene) for example, scene in zip(examples, scenes, strict=True)]
        scene = Scene.open(self.data)
        scene = bind_bands(scene, expected_bands or band_names(choose_bands(scene, self.bands)), self.bands)
        return [Example(Path(self.data).stem, scene, self._scene_labels(scene, self.labels))]

    def _scene_labels(self, scene: Scene, path: PathLike) -> Labels:
        labels: Labels
        if Path(path).suffix.lower() in _RASTER_SUFFIXES:
            labels = MaskFile(os.fspath(path), scene.grid)
        else:
            labels = PolygonLabels(Polygons.read(path, scene.grid, self.layer))
            if self.mapped_area is None:
                _say_if_partly_mapped(labels.polygons, scene)
        if self.mapped_area is None:
            return labels
        return PartlyMapped(labels, Polygons.read(self.mapped_area, scene.grid))


def _say_if_partly_mapped(polygons: Polygons, scene: Scene) -> None:
    size = np.array([scene.grid.width, scene.grid.height])
    corners = shapely.total_bounds(polygons.shapes).reshape(2, 2).clip(0, size)
    if (share := np.prod((corners[1] - corners[0]) / size)) < 0.5:
        logger.warning(
            "The labels span %.0f %% of the scene, and the rest counts as free of landslides. "
            "If it was not mapped, outline what was with --mapped-area.",
            100 * share,
        )
