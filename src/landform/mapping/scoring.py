"""Scores a model on labelled data that it has not learned from."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from landform.checkpoint import ModelInfo
from landform.data.chips import check_units
from landform.data.class_folders import ClassFolder, class_numbers, open_pictures, read_pictures
from landform.data.examples import Expectation, Source
from landform.data.mask_folders import Example
from landform.data.pieces import LARGEST_PIECE, encoding_of, survey
from landform.errors import InputError
from landform.mapping.classifier import Classifier
from landform.mapping.error_maps import error_codes, error_map_name, write_error_map
from landform.mapping.evaluation import Evaluation, from_counts
from landform.mapping.scene_scoring import error_file_names, score_scenes
from landform.mapping.segmenter import Segmenter
from landform.metrics.confusion import classification_scores, confusion_matrix
from landform.metrics.intervals import resample_cells
from landform.metrics.shapes import shape_counts
from landform.progress import track

logger = logging.getLogger(__name__)


def _folder_split(splits: Sequence[str], wanted: str | None, source: Source) -> str:
    """The folder to read. One without splits is read whole, and `_choose` picks from it."""
    if splits == ["all"] and wanted in (None, "all", "train", "val", "test"):
        return "all"
    if wanted in splits or (wanted is None and splits[-1] != "train"):
        return wanted or splits[-1]
    if wanted is None or (wanted == "val" and "train" in splits):
        return "train"
    raise InputError(f"{source.name} has no split {wanted!r}; it has {', '.join(splits)}.")


def _choose(digests: Sequence[str], info: ModelInfo, folder: str, wanted: str | None) -> tuple[np.ndarray, str]:
    """Which images to score, and what to call them.

    Where `train` made the split, the model knows its images by their content. By default the test part is
    scored or, failing that, the validation part.
    """
    if folder in ("val", "test", wanted):
        return np.ones(len(digests), dtype=bool), folder
    trained, validated = np.isin(digests, info.trained_on), np.isin(digests, info.validated_on)
    if wanted is None and not (trained | validated).any():
        return ~trained, folder
    parts = {"test": ~trained & ~validated, "val": validated & ~trained, "train": trained}
    name = wanted or next(name for name, chosen in parts.items() if chosen.any())
    if not parts[name].any():
        raise InputError(
            f"No image of this dataset is in the model's {name} part; pass --split all to score every image."
        )
    return parts[name], name


class ClassificationTest:
    """The images of one split, read and checked once, for any number of models like `info`'s."""

    def __init__(self, source: Source, info: ModelInfo, split: str | None) -> None:
        folder = ClassFolder(source.folder)
        name = _folder_split(folder.splits, split, source)
        by_class = {key: files for key, files in folder.files(name).items() if key not in info.left_out_classes}
        if not by_class:
            raise InputError(f"{source.name} has none of the model's classes: {', '.join(info.classes)}.")
        labels = np.repeat(class_numbers(list(by_class), info.classes, folder.root), list(map(len, by_class.values())))
        scenes = open_pictures([file for files in by_class.values() for file in files], info.bands, source.bands)
        pictures = read_pictures(scenes, side=info.window)
        chosen, self.split = _choose([picture.digest for picture in pictures], info, name, split)
        self.pictures, self.labels = [pictures[index] for index in np.flatnonzero(chosen)], labels[chosen]
        self.digests = [picture.digest for picture in self.pictures]
        logger.info("Scoring %d images of %s (split: %s).", len(self.pictures), source.name, self.split)

    def score(self, classifier: Classifier) -> Evaluation:
        classes = classifier.model.classes
        matrix = confusion_matrix(self.labels, classifier.classify(self.pictures).argmax(axis=1), len(classes))
        return Evaluation(
            classification_scores(matrix), self.split, classes, matrix, resample_cells(matrix, classification_scores)
        )


class SegmentationTest:
    """The images and masks of one split, read and checked once, for any number of models like `info`'s."""

    def __init__(self, source: Source, info: ModelInfo, split: str | None) -> None:
        name = _folder_split(source.splits(), split, source)
        pieces = survey(source.examples(name, Expectation(info.bands, info.scaling)), side=LARGEST_PIECE, margin=0)
        check_units(info.scaling, [piece.sample for piece in pieces], [piece.example.scene for piece in pieces])
        self.encoding = encoding_of(pieces, info.classes)
        chosen, self.split = _choose([piece.digest for piece in pieces], info, name, split)
        self.pieces = [pieces[index] for index in np.flatnonzero(chosen)]
        self.digests = [piece.digest for piece in self.pieces]
        self.examples = list({id(piece.example): piece.example for piece in self.pieces}.values())
        self.scenes = bool(source.labels)
        if self.scenes:
            self.error_map_names = [name for example in self.examples for name in error_file_names(example)]
        else:
            self.error_map_names = [error_map_name(example.name, example.scene.grid) for example in self.examples]
        logger.info(
            "Scoring %d images of %s (split: %s). Labels: %s.",
            len(self.examples),
            source.name,
            self.split,
            self.encoding.describe(),
        )

    def score(self, segmenter: Segmenter, *, error_maps: Path | None = None, shapes: bool = False) -> Evaluation:
        """On scenes, or with `shapes`, a model of two classes also gets boundary and object scores."""
        for note in {
            segmenter.check(example.scene) for example in self.examples if example.stated_pixel_size is None
        } - {None}:
            logger.info("The imagery %s.", note)
        if self.scenes:
            with tempfile.TemporaryDirectory() as scratch:
                return score_scenes(self.examples, self.encoding, segmenter, error_maps or Path(scratch))
        shapes = shapes and len(segmenter.model.classes) == 2
        jobs = track(list(zip(self.examples, self.error_map_names, strict=True)), "Evaluating")
        counts = [self._count(example, segmenter, error_maps and error_maps / name, shapes) for example, name in jobs]
        return from_counts(np.array(counts), segmenter.model.classes, self.split)

    def _count(self, example: Example, segmenter: Segmenter, error_map: Path | None, shapes: bool) -> np.ndarray:
        """The flat confusion matrix of one image, and then its shape counts."""
        classes, counts = len(self.encoding.classes), []
        with ExitStack() as stack:
            write = error_map and stack.enter_context(write_error_map(error_map, example.scene.grid))
            for window in segmenter.block_windows(example.scene):
                labels, predicted = (
                    self.encoding.apply(example.labels.read(window)),
                    segmenter.predict(example.scene, window).classes,
                )
                extra = (
                    shape_counts(labels == 1, predicted == 1, (labels < 2) & (predicted < 2))
                    if shapes
                    else np.empty(0, int)
                )
                counts.append([*confusion_matrix(labels, predicted, classes).ravel(), *extra])
                if write:
                    write(window, error_codes(labels, predicted, classes))
        return np.sum(counts, axis=0)
