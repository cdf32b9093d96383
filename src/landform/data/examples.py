"""Opens what the user gave, a folder or a scene with labels, as labelled images."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from landform.data.folders import IMAGE_SUFFIXES, MaskFolder
from landform.data.labels import Labels, MaskFile, PartlyMapped, PolygonLabels
from landform.errors import InputError
from landform.files import PathLike
from landform.progress import track
from landform.raster.bands import BandChoice, band_names, bind_bands, choose_bands
from landform.raster.scene import RGB, Scene
from landform.raster.vectors import Polygons

logger = logging.getLogger(__name__)
_RASTER_SUFFIXES = IMAGE_SUFFIXES | {".vrt", ".img"}


@dataclass(frozen=True)
class Example:
    name: str
    scene: Scene
    labels: Labels


@dataclass(frozen=True)
class Source:
    """A folder of images and masks, or a scene with its labels."""

    data: PathLike
    labels: PathLike | None = None
    layer: str | None = None
    mapped_area: PathLike | None = None
    bands: BandChoice = None

    def splits(self) -> list[str]:
        """Among train, val and test; or only "all"."""
        if Path(self.data).is_dir():
            if self.labels or self.layer or self.mapped_area:
                raise InputError(
                    f"{self.data} is a folder, which brings its own masks; label options go with a scene."
                )
            return MaskFolder(Path(self.data)).splits
        if self.labels is None:
            if not Path(self.data).exists():
                raise InputError(f"{self.data} does not exist; expected a dataset's folder or a scene.")
            raise InputError(f"{self.data} is a single file; give its polygons or its mask with --labels.")
        return ["all"]

    def examples(self, split: str, expected_bands: Sequence[str] | None = None) -> list[Example]:
        """The split's images, bound to the expected bands, or else to those that most of them have."""
        if self.labels is None:
            pairs = MaskFolder(Path(self.data)).pairs(split)
            scenes = [Scene.open(image) for image, _ in track(pairs, "Opening images")]
            root = os.path.commonpath([image.parent for image, _ in pairs])
            examples = [
                Example(
                    image.relative_to(root).with_suffix("").as_posix(), scene, MaskFile(str(mask), scene.grid)
                )
                for scene, (image, mask) in zip(scenes, pairs, strict=True)
            ]
        else:
            scene = Scene.open(self.data)
            examples = [Example(Path(self.data).stem, scene, self._scene_labels(scene, self.labels))]
        if expected_bands is None:
            counts = Counter(
                tuple(band_names(choose_bands(example.scene, self.bands))) for example in examples
            )
            expected_bands = (
                RGB if RGB in counts and set(map(len, counts)) <= {1, 3} else counts.most_common(1)[0][0]
            )
        return [replace(example, scene=self._bind(example.scene, expected_bands)) for example in examples]

    def _bind(self, scene: Scene, expected: Sequence[str]) -> Scene:
        # Programs save a colour chip that happens to have no colour as a grey file.
        if self.labels is None and tuple(expected) == RGB and len(scene.bands) == 1 and scene.eight_bit:
            return bind_bands(scene, RGB, [scene.bands[0].number] * 3)
        return bind_bands(scene, expected, self.bands)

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
