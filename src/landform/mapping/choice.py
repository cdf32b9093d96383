"""Picks the predictor for a model."""

from landform.checkpoint import TrainedModel
from landform.errors import InputError
from landform.mapping.classifier import Classifier
from landform.mapping.segmenter import Segmenter


def make_predictor(
    model: TrainedModel, *, device: str, threshold: float | None, overlap: float | None, native_resolution: bool
) -> Segmenter | Classifier:
    if model.info.task == "segmentation":
        return Segmenter(
            model, threshold=threshold, overlap=overlap, device=device, native_resolution=native_resolution
        )
    if threshold is not None or overlap is not None:
        raise InputError(f"{model.info.model} is a classifier; --threshold and --overlap are for segmentation.")
    return Classifier(model, device=device, native_resolution=native_resolution)
