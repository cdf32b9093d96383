"""Labelled imagery, checked and split, as batches for a segmentation model."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pyproj
import torch

from landform.data.examples import Example, Source
from landform.data.labels import BINARY, Encoding
from landform.data.pieces import LARGEST_PIECE, Piece, cache, survey, values_by_example
from landform.data.splitting import GROUPS, cells_on_the_ground, hold_out, runs_in_order
from landform.errors import InputError
from landform.nn.losses import IGNORE
from landform.raster.bands import band_names
from landform.raster.grid import Window
from landform.raster.scaling import Scaling
from landform.raster.scene import Pixels

Batch = dict[str, torch.Tensor]  # "image" [B, C, H, W], unscaled, NaN where not valid; "mask" [B, H, W].
WINDOW = 128
MOST_VALIDATION_PIXELS = 1 << 24


class SegmentationData:
    """Training and validation pieces, with what a model needs to know about them. Test data is never read."""

    def __init__(self, source: Source, *, window: int | None = None) -> None:
        splits = source.splits()
        if "train" not in splits and "all" not in splits:
            raise InputError(f"{source.data} has only {' and '.join(splits)}; expected a train folder too.")
        examples = source.examples(splits[0])
        self.bands = band_names(examples[0].scene)
        longest = np.median([max(example.scene.grid.window.shape) for example in examples])
        self.window = window or min(WINDOW, 32 * math.ceil(longest / 32))

        # A few large images are split by blocks; many are split whole.
        by_blocks = "val" not in splits and len(examples) < 8
        area = sum(math.prod(example.scene.grid.window.shape) for example in examples)
        side = (
            int(np.clip(32 * round(math.sqrt(area / GROUPS) / 32), 32, 512)) if by_blocks else LARGEST_PIECE
        )
        pieces = survey(examples, side=side, margin=self.window // 2)
        given = (
            survey(source.examples("val", self.bands), side=LARGEST_PIECE, margin=0)
            if "val" in splits
            else []
        )
        self.encoding = Encoding.infer(values_by_example(pieces + given))
        self.classes = list(self.encoding.classes)
        counts = np.array([piece.class_counts(self.encoding) for piece in pieces])
        if self.encoding.classes == BINARY and not counts.any(axis=0).all():
            missing = BINARY[int(counts.sum(axis=0).argmin())]
            raise InputError(
                f"The training labels have no {missing} pixel ({self.encoding.describe()}); expected both classes."
            )

        if "val" in splits:
            self.training, self.validation, self.split = pieces, given, "the dataset's own"
        else:
            groups, self.split = (
                (range(len(pieces)), f"blocks of {side} pixels") if by_blocks else _group_images(pieces)
            )
            held = hold_out(groups, [piece.digest for piece in pieces], counts)
            self.training = [piece for piece, out in zip(pieces, held, strict=True) if not out]
            self.validation = [piece for piece, out in zip(pieces, held, strict=True) if out]
            _separate(self.training, self.validation)
        self._check_split(source)
        self.scaling = _scaling(self.training, self.validation)
        self.pixel_size = _pixel_size(examples)
        cache(self.validation + self.training, self.encoding)

    def class_counts(self, pieces: Sequence[Piece]) -> np.ndarray:
        """Pixels, [pieces, classes]."""
        return np.array([piece.class_counts(self.encoding) for piece in pieces]).reshape(
            -1, len(self.classes)
        )

    def _check_split(self, source: Source) -> None:
        for name, pieces in (("training", self.training), ("validation", self.validation)):
            if not self.class_counts(pieces)[:, 1:].any():
                raise InputError(
                    f"The {name} part of {source.data} (split: {self.split}) holds only {self.classes[0]}; expected labels "
                    "in both parts. Add labels in more places."
                )

    def training_batches(self, size: int, seed: int, *, foreground_share: float) -> Iterator[Batch]:
        """Endless batches of random crops. `foreground_share` of them lie around a pixel that is not class 0."""
        random, counts = np.random.default_rng(seed), self.class_counts(self.training)
        weights = counts.sum(axis=1), counts.sum(axis=1) * counts[:, 1:].any(axis=1)
        anywhere, with_foreground = (_in_proportion(weight, self.window**2, random) for weight in weights)
        while True:
            crops = []
            for centred in random.random(size) < foreground_share:
                pixels, labels = self.training[next(with_foreground if centred else anywhere)].load(
                    self.encoding
                )
                corner = random.integers(np.maximum(np.array(labels.shape) - self.window, 0) + 1)
                if centred and max(labels.shape) > self.window:
                    places = np.flatnonzero((labels != 0) & (labels != IGNORE))
                    inside = np.array(divmod(random.choice(places), labels.shape[1])) - random.integers(
                        self.window, size=2
                    )
                    corner = inside.clip(0, np.maximum(np.array(labels.shape) - self.window, 0))
                crops.append((pixels, labels, Window(*corner, *(corner + self.window))))
            yield self._stack(crops)

    def validation_batches(self, size: int) -> Iterator[Batch]:
        """Windows that tile the validation data or, if it is very large, an evenly spaced part of it."""
        every = math.ceil(self.class_counts(self.validation).sum() / MOST_VALIDATION_PIXELS)
        crops = []
        for piece in self.validation[::every]:
            pixels, labels = piece.load(self.encoding)
            for window in Window(0, 0, *labels.shape).blocks(self.window):
                crops.append((pixels, labels, window))
                if len(crops) == size:
                    yield self._stack(crops)
                    crops = []
        if crops:
            yield self._stack(crops)

    def _stack(self, crops: Sequence[tuple[Pixels, np.ndarray, Window]]) -> Batch:
        images = np.full((len(crops), len(self.bands), self.window, self.window), np.nan, dtype=np.float32)
        masks = np.full((len(crops), self.window, self.window), IGNORE, dtype=np.uint8)
        for image, mask, (pixels, labels, window) in zip(images, masks, crops, strict=True):
            whole = Window(0, 0, *labels.shape)
            source, target = window.overlap(whole).within(whole), window.overlap(whole).within(window)
            np.copyto(image[target], pixels.values[source], where=pixels.valid[source])
            mask[target] = labels[source]
        return {"image": torch.from_numpy(images), "mask": torch.from_numpy(masks)}


def _in_proportion(pixels: np.ndarray, crop_pixels: int, random: np.random.Generator) -> Iterator[int]:
    """Endless epochs of shuffled indices, each index about once for each crop that its pixels fill."""
    while True:
        repeats = (pixels / min(crop_pixels, pixels.max()) + random.random(len(pixels))).astype(int)
        yield from random.permutation(np.repeat(np.arange(len(pixels)), repeats)).tolist()


def _group_images(pieces: Sequence[Piece]) -> tuple[Sequence[object], str]:
    examples = list({id(piece.example): piece.example for piece in pieces}.values())
    grids = [example.scene.grid for example in examples]
    groups: Sequence[object]
    if all(grid.on_earth for grid in grids):
        to_degrees = {
            crs: pyproj.Transformer.from_crs(crs, "EPSG:4326") for crs in {grid.crs for grid in grids}
        }
        centres = [
            to_degrees[grid.crs].transform(*(grid.transform @ (grid.width / 2, grid.height / 2)))
            for grid in grids
        ]
        groups, method = cells_on_the_ground(np.array(centres)), "areas on the ground"
    else:
        groups, method = runs_in_order(len(examples)), "runs of file names"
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


def _scaling(training: Sequence[Piece], validation: Sequence[Piece]) -> Scaling:
    depths = {piece.example.scene.eight_bit: piece.example.scene.path for piece in (*training, *validation)}
    if len(depths) > 1:
        raise InputError(
            f"{depths[True]} is an 8-bit image and {depths[False]} is not; save all images in the same units."
        )
    return Scaling.from_sample(
        np.concatenate([piece.sample for piece in training], axis=1), eight_bit=True in depths
    )


def _pixel_size(examples: Sequence[Example]) -> float | None:
    sizes = [example.scene.grid.pixel_size() for example in examples[:: math.ceil(len(examples) / 16)]]
    known = [math.sqrt(math.prod(size)) for size in sizes if size]
    return float(f"{np.median(known):.3g}") if known else None
