"""Labelled imagery, checked and split, as batches for a segmentation model."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pyproj
import torch

from landform.data.chips import Batch, cut, cut_image, pixel_size_of, scaling_of
from landform.data.examples import Source
from landform.data.labels import BINARY, Encoding
from landform.data.pieces import LARGEST_PIECE, Piece, cache, survey, values_by_example
from landform.data.splitting import GROUPS, cells_on_the_ground, hold_out, runs_in_order
from landform.data.summary import Part, Summary
from landform.errors import InputError
from landform.nn.losses import IGNORE
from landform.raster.bands import band_names
from landform.raster.grid import Window
from landform.raster.scene import Pixels

WINDOW = 128
MOST_VALIDATION_PIXELS = 1 << 24
Crop = tuple[Pixels, np.ndarray, Window]


class SegmentationData:
    """Training and validation pieces, and their summary. Test data is never read."""

    def __init__(self, source: Source, *, window: int | None = None) -> None:
        splits = source.splits()
        if splits[0] not in ("train", "all"):
            raise InputError(f"{source.data} has only {' and '.join(splits)}; expected a train folder with masks too.")
        examples = source.examples(splits[0])
        bands, scenes = band_names(examples[0].scene), [example.scene for example in examples]
        longest = np.median([max(scene.grid.window.shape) for scene in scenes])
        self.window = window or min(WINDOW, 32 * math.ceil(longest / 32))

        # A few large images are split by blocks; many are split whole.
        by_blocks = "val" not in splits and len(examples) < 8 and (len(examples) == 1 or longest > self.window)
        area = sum(math.prod(scene.grid.window.shape) for scene in scenes)
        side = int(np.clip(32 * round(math.sqrt(area / GROUPS) / 32), 32, 512)) if by_blocks else LARGEST_PIECE
        pieces = survey(examples, side=side, margin=self.window // 2)
        given = survey(source.examples("val", bands), side=LARGEST_PIECE, margin=0) if "val" in splits else []
        self.encoding = Encoding.infer(values_by_example(pieces + given))
        self.classes = list(self.encoding.classes)
        counts = self.class_counts(pieces)
        if self.encoding.classes == BINARY and not counts.any(axis=0).all():
            missing = BINARY[int(counts.sum(axis=0).argmin())]
            raise InputError(
                f"The training labels have no {missing} pixel ({self.encoding.describe()}); expected both classes."
            )

        self.training, self.validation, method = pieces, given, "the dataset's own"
        if not given:
            groups, method = (range(len(pieces)), f"blocks of {side} pixels") if by_blocks else _group_images(pieces)
            held = hold_out(groups, [piece.digest for piece in pieces], counts)
            self.training = [piece for piece, out in zip(pieces, held, strict=True) if not out]
            self.validation = [piece for piece, out in zip(pieces, held, strict=True) if out]
            _separate(self.training, self.validation)
        for name, part in (("training", self.training), ("validation", self.validation)):
            if not self.class_counts(part)[:, 1:].any():
                raise InputError(
                    f"The {name} part of {source.data} (split: {method}) holds only {self.classes[0]}; expected "
                    "labels in both parts. Add labels in more places."
                )
        self.summary = Summary(
            bands=bands,
            scaling=scaling_of(
                [piece.sample for piece in self.training], [piece.example.scene for piece in pieces + given]
            ),
            classes=self.classes,
            pixel_size=examples[0].stated_pixel_size or pixel_size_of(scenes),
            window=self.window,
            labels=self.encoding.describe(),
            split=method,
            training=self._part(self.training),
            validation=self._part(self.validation),
            validation_pieces=[f"{piece.example.name} {list(piece.core)}" for piece in self.validation],
            trained_on=[piece.digest for piece in self.training],
            validated_on=[piece.digest for piece in self.validation],
            crops_an_epoch=max(
                len(self.training) * (not by_blocks), self.class_counts(self.training).sum() / self.window**2
            ),
        )
        cache(self.validation + self.training, self.encoding)

    def class_counts(self, pieces: Sequence[Piece]) -> np.ndarray:
        """Pixels, [pieces, classes]."""
        return np.array([piece.class_counts(self.encoding) for piece in pieces]).reshape(-1, len(self.classes))

    def _part(self, pieces: Sequence[Piece]) -> Part:
        return Part(pieces=len(pieces), class_counts=self.class_counts(pieces).sum(axis=0).tolist())

    def training_batches(
        self, size: int, seed: int, *, foreground_share: float, zoom: tuple[float, float] = (1, 1)
    ) -> Iterator[Batch]:
        """Endless batches of random crops, each enlarged by a random factor in `zoom`.

        `foreground_share` of them lie around a pixel that is not class 0.
        """
        random, counts = np.random.default_rng(seed), self.class_counts(self.training)
        weights = counts.sum(axis=1), counts.sum(axis=1) * counts[:, 1:].any(axis=1)
        anywhere, with_foreground = (_in_proportion(weight, self.window**2, random) for weight in weights)
        while True:
            crops = []
            for centred in random.random(size) < foreground_share:
                pixels, labels = self.training[next(with_foreground if centred else anywhere)].load(self.encoding)
                side = max(1, round(self.window / random.uniform(*zoom)))
                room = np.maximum(np.array(labels.shape) - side, 0)
                corner = random.integers(room + 1)
                if centred and room.any():
                    place = random.choice(np.flatnonzero((labels != 0) & (labels != IGNORE)))
                    corner = (np.array(divmod(place, labels.shape[1])) - random.integers(side, size=2)).clip(0, room)
                crops.append((pixels, labels, Window(*corner, *(corner + side))))
            yield self._stack(crops)

    def validation_batches(self, size: int) -> Iterator[Batch]:
        """Windows that tile the validation data or, if it is very large, an evenly spaced part of it."""
        every = math.ceil(self.class_counts(self.validation).sum() / MOST_VALIDATION_PIXELS)
        crops = []
        for piece in self.validation[::every]:
            pixels, labels = piece.load(self.encoding)
            for top, left, _, _ in Window(0, 0, *labels.shape).blocks(self.window):
                crops.append((pixels, labels, Window(top, left, top + self.window, left + self.window)))
                if len(crops) == size:
                    yield self._stack(crops)
                    crops = []
        if crops:
            yield self._stack(crops)

    def _stack(self, crops: Sequence[Crop]) -> Batch:
        masks = [cut(labels, window, np.uint8(IGNORE)) for _, labels, window in crops]
        masks = [
            mask
            if len(mask) == self.window
            else torch.nn.functional.interpolate(mask[None, None], self.window, mode="nearest-exact")[0, 0]
            for mask in masks
        ]
        images = [cut_image(pixels, window, self.window, "bilinear") for pixels, _, window in crops]
        return {"image": torch.stack(images), "mask": torch.stack(masks)}


def _in_proportion(pixels: np.ndarray, crop_pixels: int, random: np.random.Generator) -> Iterator[int]:
    """Endless epochs of shuffled indices, each index about once for each crop that its pixels fill."""
    while True:
        repeats = (pixels / min(crop_pixels, pixels.max()) + random.random(len(pixels))).astype(int)
        yield from random.permutation(np.repeat(np.arange(len(pixels)), repeats)).tolist()


def _group_images(pieces: Sequence[Piece]) -> tuple[Sequence[Hashable], str]:
    examples = list({id(piece.example): piece.example for piece in pieces}.values())
    grids = [example.scene.grid for example in examples]
    groups: Sequence[Hashable] = runs_in_order(len(examples))
    method = "runs of file names"
    if all(grid.on_earth for grid in grids) and len({grid.transform for grid in grids}) > 1:
        to_degrees = {
            crs: pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True) for crs in {grid.crs for grid in grids}
        }
        centres = [
            to_degrees[grid.crs].transform(*(grid.transform @ (grid.width / 2, grid.height / 2))) for grid in grids
        ]
        groups, method = cells_on_the_ground(np.array(centres)), "areas on the ground"
    group_of = {id(example): group for example, group in zip(examples, groups, strict=True)}
    return [group_of[id(piece.example)] for piece in pieces], method


def _separate(training: Sequence[Piece], validation: Sequence[Piece]) -> None:
    """Keeps validation ground out of the margins of training pieces."""
    held = defaultdict(list)
    for piece in validation:
        piece.margin = 0
        held[id(piece.example)].append(piece.core)
    for piece in training:
        window = piece.window
        piece.hidden = [core for core in held[id(piece.example)] if all(core.overlap(window).shape)]
