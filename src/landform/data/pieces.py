"""Reads all labelled data once before training: to check it, to count it, and to keep what fits in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from landform.conventions import IGNORE
from landform.data import chips
from landform.data.chips import SAMPLE_PIXELS, digest_of
from landform.data.labels import BINARY, UNLABELLED, Encoding, count_values
from landform.data.mask_folders import Example
from landform.errors import InputError
from landform.progress import track
from landform.raster.grid import Window
from landform.raster.reading import Pixels
from landform.raster.scaling import sample_valid

LARGEST_PIECE = 1024


@dataclass(eq=False)
class Piece:
    """A block of an example: the unit that is split, cached and sampled.

    Crops may reach into the `margin`, so that their centres cover the whole `core`.
    """

    example: Example
    core: Window
    margin: int
    counts: dict[int, int]  # Valid pixels of the core for each stored label value.
    sample: np.ndarray  # Some of those pixels, [bands, pixels].
    digest: str
    label_digest: str
    hidden: list[Window] = field(default_factory=list)  # Ground in the margin that belongs to validation.
    cached: tuple[Pixels, np.ndarray] | None = None

    @property
    def window(self) -> Window:
        return self.core.grown(self.margin).overlap(self.example.scene.grid.window)

    def class_counts(self, encoding: Encoding) -> np.ndarray:
        counts = np.zeros(len(encoding.classes), dtype=np.int64)
        for value, number in encoding.class_of.items():
            counts[number] += self.counts.get(value, 0)
        return counts

    def load(self, encoding: Encoding) -> tuple[Pixels, np.ndarray]:
        """The pixels and classes of `window`. Nodata and hidden ground are invalid and ignored."""
        if self.cached:
            return self.cached
        pixels = self.example.scene.read(self.window)
        for window in self.hidden:
            pixels.valid[window.overlap(self.window).within(self.window)] = False
        return pixels, np.where(pixels.valid, encoding.apply(self.example.labels.read(self.window)), np.uint8(IGNORE))


def survey(examples: Sequence[Example], *, side: int, margin: int) -> list[Piece]:
    """Cuts the examples into pieces of at most `side` pixels, and keeps those with labelled, valid pixels."""
    blocks = [(example, core) for example in examples for core in example.extent.blocks(side)]
    pieces = []
    for example, core in track(blocks, "Checking the data"):
        values, valid = example.scene.read(core)
        labels = np.where(valid, example.labels.read(core), UNLABELLED)
        if counts := count_values(labels):
            sample = sample_valid(Pixels(values, labels != UNLABELLED), max(16, SAMPLE_PIXELS // len(blocks)))
            pieces.append(Piece(example, core, margin, counts, sample, digest_of(values), digest_of(labels)))
    if not pieces:
        raise InputError(
            f"No pixel of {examples[0].scene.path} is both valid and labelled. Check its nodata and its labels."
        )
    return pieces


def encoding_of(pieces: Sequence[Piece], classes: Sequence[str] | None = None) -> Encoding:
    """What the pieces' stored labels mean, as the `classes` of a model if given."""
    found: dict[int, set[int]] = {}
    for piece in pieces:
        found.setdefault(id(piece.example), set()).update(piece.counts)
    polygons = pieces[0].example.polygons
    if polygons and polygons.names:
        return Encoding.named(polygons.names, list(found.values()), classes)
    if polygons and classes and len(classes) > 2:
        raise InputError(
            f"The model has the classes {', '.join(classes)}; name the labels' column for them with --class-column."
        )
    return Encoding.infer(list(found.values()), BINARY if polygons and classes else classes)


def cache(pieces: Sequence[Piece], encoding: Encoding) -> None:
    """Keeps pieces in memory until `CACHE_BYTES` are used. The others are read each time."""
    used = 0
    for piece in track(pieces, "Loading the data"):
        if used < chips.CACHE_BYTES:
            pixels, labels = piece.cached = piece.load(encoding)
            used += pixels.values.nbytes + pixels.valid.nbytes + labels.nbytes
