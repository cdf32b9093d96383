"""`landform evaluate`."""

import logging
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from landform.allocator import reusing_memory
from landform.checkpoint import TrainedModel, load
from landform.data.examples import Example, Source
from landform.data.labels import Encoding
from landform.data.pieces import LARGEST_PIECE, survey, values_by_example
from landform.errors import InputError
from landform.files import PathLike, check_output, staged
from landform.mapping.error_maps import error_codes, error_map_name, write_error_map
from landform.mapping.predictor import DEFAULT_OVERLAP, Predictor
from landform.metrics.confusion import confusion_matrix, segmentation_scores
from landform.progress import track
from landform.raster.bands import BandChoice

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """Scores over a whole split.

    Attributes:
        scores: f1, iou, precision, recall and mf1, from 0 to 1.
        classes: Their names.
        confusion: Counts, [true class, predicted class].
        split: The split that was scored.
    """

    scores: dict[str, float]
    classes: list[str]
    confusion: np.ndarray
    split: str


def evaluate(
    model: PathLike | TrainedModel,
    data: PathLike,
    *,
    labels: PathLike | None = None,
    layer: str | None = None,
    mapped_area: PathLike | None = None,
    bands: BandChoice = None,
    split: str | None = None,
    out: PathLike | None = None,
    threshold: float | None = None,
    overlap: float = DEFAULT_OVERLAP,
    native_resolution: bool = False,
    device: str = "auto",
    overwrite: bool = False,
) -> Evaluation:
    """Scores the predictions that `map_scenes` would make, leaving out nodata and ignored pixels.

    Args:
        model: A run folder, a model file or a loaded model.
        data: A folder of images and masks, or a scene.
        labels: For a scene: its landslide polygons, or a mask raster.
        layer: The layer of `labels`, if it has several.
        mapped_area: Polygons around the part of the scene that was mapped. The rest is left out.
        bands: The bands that match the model's, in its order. By default they are matched by name.
        split: "train", "val" or "test". By default, the last of these that the folder has.
        out: A folder for an error map of each image: green for found, red for false alarms, blue for missed.
        threshold: The probability from which a pixel is a landslide. By default, the model's.
        overlap: The share of a side that neighbouring windows have in common.
        native_resolution: Does not resample imagery to the model's pixel size.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        overwrite: Replaces error maps that are already in `out`.
    """
    model = model if isinstance(model, TrainedModel) else load(model)
    predictor = Predictor(
        model, device=device, threshold=threshold, overlap=overlap, native_resolution=native_resolution
    )
    source = Source(data, labels, layer, mapped_area, bands)
    splits = source.splits()
    if (split := split or splits[-1]) not in splits:
        raise InputError(f"{data} has no split {split!r}; it has {', '.join(splits)}.")
    examples = source.examples(split, model.bands)
    names = [error_map_name(example.name, example.scene.grid) for example in examples]
    if out is not None:
        check_output(Path(out), names, overwrite=overwrite)
    encoding = _check(examples, predictor)
    logger.info(
        "Scoring %s%s. Labels: %s.", data, "" if split == "all" else f", split {split}", encoding.describe()
    )

    matrix = np.zeros((len(model.classes),) * 2, dtype=np.int64)
    with reusing_memory(), ExitStack() as stack:
        draft = None if out is None else stack.enter_context(staged(Path(out)))
        for example, name in track(list(zip(examples, names, strict=True)), "Evaluating"):
            matrix += _score(example, predictor, encoding, draft and draft / name)
    return Evaluation(segmentation_scores(matrix), model.classes, matrix, split)


def _check(examples: list[Example], predictor: Predictor) -> Encoding:
    """Checks that the imagery suits the model, and works out what the labels mean."""
    pieces = survey(examples, side=LARGEST_PIECE, margin=0)
    for eight_bit in {piece.example.scene.eight_bit for piece in pieces}:
        alike = [piece for piece in pieces if piece.example.scene.eight_bit == eight_bit]
        sample = np.concatenate([piece.sample for piece in alike], axis=1)
        predictor.model.scaling.check(sample, eight_bit=eight_bit, name=alike[0].example.scene.path)
    for note in {predictor.check(example.scene) for example in examples} - {None}:
        logger.info("The imagery %s.", note)
    return Encoding.infer(values_by_example(pieces), predictor.model.classes)


def _score(example: Example, predictor: Predictor, encoding: Encoding, error_map: Path | None) -> np.ndarray:
    classes = len(encoding.classes)
    matrix = np.zeros((classes, classes), dtype=np.int64)
    with ExitStack() as stack:
        write = error_map and stack.enter_context(write_error_map(error_map, example.scene.grid))
        for window, _, predicted in predictor.blocks(example.scene):
            labels = encoding.apply(example.labels.read(window))
            matrix += confusion_matrix(labels, predicted, classes)
            if write:
                write(window, error_codes(labels, predicted, classes))
    return matrix
