"""Labelled imagery, checked and split, as batches for a segmentation model."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch

from landform.conventions import IGNORE
from landform.data.arrays import LANDSLIDE4SENSE_BANDS, LANDSLIDE4SENSE_DIVISORS
from landform.data.chips import WHOLE, Batch, cut, cut_image, pixel_size_of, scaling_of
from landform.data.examples import Expectation, Source
from landform.data.grouping import group_blocks, group_images, separate
from landform.data.labels import BINARY
from landform.data.pieces import LARGEST_PIECE, Piece, cache, encoding_of, survey
from landform.data.splitting import GROUPS, hold_out
from landform.data.summary import Part, Summary
from landform.errors import InputError
from landform.raster.bands import band_names
from landform.raster.grid import Window
from landform.raster.reading import Pixels
from landform.resuming import digest

WINDOW = 128
MOST_VALIDATION_PIXELS = 1 << 24
Crop = tuple[Pixels, np.ndarray, Window]


class SegmentationData:
    """Training and validation pieces, and their summary. Test data is never read."""

    def __init__(self, source: Source, *, window: int | None = None, like: Expectation | None = None) -> None:
        splits = source.splits()
        if splits[0] not in ("train", "all"):
            raise InputError(f"{source.name} has only {' and '.join(splits)}; expected a train folder with masks too.")
        examples = source.examples(splits[0], like)
        bands, scenes = band_names(examples[0].scene), [example.scene for example in examples]
        longest = np.median([max(scene.grid.window.shape) for scene in scenes])
        self.window = window or min(WINDOW, 32 * math.ceil(longest / 32))

        # A few large images are split by blocks; many are split whole.
        by_blocks = "val" not in splits and (bool(source.labels) or (len(examples) < 8 and longest > self.window))
        area = sum(math.prod(example.extent.shape) for example in examples)
        side = int(np.clip(32 * round(math.sqrt(area / GROUPS) / 32), 32, 512)) if by_blocks else LARGEST_PIECE
        pieces = survey(examples, side=side, margin=self.window // 2)
        given = (
            survey(source.examples("val", Expectation(bands)), side=LARGEST_PIECE, margin=0) if "val" in splits else []
        )
        self.encoding = encoding_of(pieces + given)
        self.classes = list(self.encoding.classes)
        counts = self.class_counts(pieces)
        if self.encoding.classes == BINARY and not counts.any(axis=0).all():
            missing = BINARY[int(counts.sum(axis=0).argmin())]
            raise InputError(
                f"The training labels have no {missing} pixel ({self.encoding.describe()}); expected both classes."
            )

        self.training, self.validation, method = pieces, given, "the dataset's own"
        if not given:
            groups, method = (group_blocks(pieces), f"blocks of {side} pixels") if by_blocks else group_images(pieces)
            held = hold_out(groups, [piece.digest for piece in pieces], counts)
            self.training = [piece for piece, out in zip(pieces, held, strict=True) if not out]
            self.validation = [piece for piece, out in zip(pieces, held, strict=True) if out]
            if by_blocks:
                separate(self.training, self.validation)
        for piece in self.validation:
            piece.margin = 0
        for name, part in (("training", self.training), ("validation", self.validation)):
            if not self.class_counts(part)[:, 1:].any():
                raise InputError(
                    f"The {name} part of {source.name} (split: {method}) holds only {self.classes[0]}; expected "
                    "labels in both parts. Add labels in more places."
                )
        scaling = scaling_of(
            [piece.sample for piece in self.training], [piece.example.scene for piece in pieces + given]
        )
        if tuple(bands) == LANDSLIDE4SENSE_BANDS and examples[0].stated_pixel_size:
            scaling = scaling.model_copy(update={"divisors": LANDSLIDE4SENSE_DIVISORS})
        self.summary = Summary(
            bands=bands,
            scaling=scaling,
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
            digest=digest(bands, self.classes, [(piece.digest, piece.label_digest) for piece in pieces + given]),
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
        self,
        size: int,
        seed: int,
        *,
        foreground_share: float,
        zoom: tuple[float, float] = (1, 1),
        shift: float = 0,
        first: int = 0,
        share: slice = WHOLE,
    ) -> Iterator[Batch]:
        """The `share` of endless batches of random crops, from batch number `first`.

        Each crop is enlarged by a random factor in `zoom`, and `foreground_share` of them lie around a pixel that
        is not class 0. One may pass the edge by `shift` of its side. What is left out costs no reading.
        """
        random, counts = np.random.default_rng(seed), self.class_counts(self.training)
        weights = counts.sum(axis=1), counts.sum(axis=1) * counts[:, 1:].any(axis=1)
        anywhere, with_foreground = (_in_proportion(weight, self.window**2, random) for weight in weights)
        for number in itertools.count():
            choices = [
                (
                    self.training[next(with_foreground if centred else anywhere)],
                    centred,
                    random.uniform(*zoom),
                    random.random(3),
                )
                for centred in random.random(size) < foreground_share
            ]
            if number >= first:
                yield self._stack([self._crop(*choice, shift) for choice in choices[share]])

    def _crop(self, piece: Piece, centred: bool, zoom: float, luck: np.ndarray, shift: float) -> Crop:
        """`luck` is three random numbers from 0 to 1."""
        pixels, labels = piece.load(self.encoding)
        side = max(1, round(self.window / zoom))
        room, beyond = np.maximum(np.array(labels.shape) - side, 0), round(shift * min(side, *labels.shape))
        corner = (luck[:2] * (room + 2 * beyond + 1)).astype(int) - beyond
        if centred and room.any() and (places := np.flatnonzero((labels != 0) & (labels != IGNORE))).size:
            place = divmod(places[int(luck[2] * places.size)], labels.shape[1])
            corner = (place - (luck[:2] * side).astype(int)).clip(-beyond, room + beyond)
        return pixels, labels, Window(*corner, *(corner + side))

    def validation_batches(self, size: int, share: slice = WHOLE) -> Iterator[Batch]:
        """Windows that tile the validation data or, if it is very large, an evenly spaced part of it."""
        every = math.ceil(self.class_counts(self.validation).sum() / MOST_VALIDATION_PIXELS)
        crops = []
        for piece in self.validation[::every][share]:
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
