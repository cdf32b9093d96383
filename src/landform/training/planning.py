"""Derives what to train, and for how long, from the data and the device."""

import logging
import math

import numpy as np
import torch

from landform.checkpoint import ModelInfo, TrainedModel
from landform.data.classification import ClassificationData
from landform.data.examples import Expectation, Source
from landform.data.segmentation import SegmentationData
from landform.data.summary import Summary
from landform.devices import prefers_bfloat16
from landform.errors import InputError
from landform.models.presets import PRESETS, Task
from landform.models.registry import preset_of, pretrained_part, resolve_options
from landform.raster.scaling import Scaling
from landform.raster.scene import RGB
from landform.training.plan import Plan
from landform.training.recipe import Recipe
from landform.training.tasks import Data

logger = logging.getLogger(__name__)
DEFAULT_EPOCHS = 40
DEFAULT_STEPS = 600, 20_000  # The least and the most.
_RATES = {"muon": 3e-3, "adamw": 1e-3}
_DECODER_RATE = 2e-3  # For Muon behind a pretrained encoder.
_FAMILIES = {"segmentation": "dca-unet", "classification": "dvit"}
_IMAGENET = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375]}


def check_settings(recipe: Recipe, source: Source, *, minutes: float | None, seed: int) -> None:
    """Raises for whatever can be seen to be wrong before the data is read."""
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes}; expected a number above 0.")
    if (recipe.steps is not None and recipe.steps < 1) or not 0 <= seed < 2**63:
        raise InputError(f"Expected --steps of 1 or more and a --seed of 0 or more; found {recipe.steps} and {seed}.")
    task = source.task()
    if recipe.model and (preset := preset_of(recipe.model)).task != task:
        raise InputError(
            f"{recipe.model} is a model for {preset.task}, but {source.name} is a dataset for {task}. Choose "
            f"another --model."
        )
    resolve_options(recipe.model or _FAMILIES[task], 128, recipe.model_options)
    if task == "classification" and recipe.loss not in (None, "cross-entropy"):
        raise InputError(f"The recipe's loss is {recipe.loss}; a classifier needs cross-entropy.")
    if task == "segmentation" and recipe.classes:
        raise InputError(f"The recipe names class folders, but {source.name} is a dataset for segmentation.")


def continuing(recipe: Recipe, start: TrainedModel) -> Recipe:
    """The recipe for fine-tuning a model: its architecture, and by default a lower rate."""
    info = start.info
    if (
        recipe.model not in (None, info.model)
        or recipe.model_options
        or recipe.window not in (None, info.window)
        or recipe.pretrained
    ):
        raise InputError(
            f"--init gives {info.model} at {info.window} pixels; leave out the model, its options, window and "
            f"--pretrained."
        )
    optimizer = recipe.optimizer or ("muon" if info.model in PRESETS else "adamw")
    rate = recipe.learning_rate or _RATES[optimizer] / 3
    return recipe.changed(
        model=info.model,
        model_options=info.options,
        window=info.window,
        pretrained=False,
        optimizer=optimizer,
        learning_rate=rate,
    )


def load_data(source: Source, recipe: Recipe, device: torch.device, start: TrainedModel | None = None) -> Data:
    if source.task() == "segmentation":
        return SegmentationData(
            source, window=recipe.window, like=Expectation(start.bands, start.scaling) if start else None
        )
    return ClassificationData(
        source.folder,
        bands=source.bands,
        expected_bands=start.bands if start else None,
        window=recipe.window,
        largest_window=224 if device.type == "cuda" else 128,
        classes=recipe.classes,
        synthetic=recipe.synthetic,
        validation_share=recipe.validation_share,
        test_share=recipe.test_share,
    )


def wants_weights(model: str, recipe: Recipe) -> bool:
    if recipe.pretrained is not None:
        return recipe.pretrained
    baseline = model in PRESETS and "architecture" in PRESETS[model].options  # The paper trains those from scratch.
    return not baseline and pretrained_part(model, recipe.model_options) is not None


def _starting_point(recipe: Recipe, task: Task, device: torch.device) -> tuple[str, bool]:
    """The model, and whether it starts from published weights."""
    own = recipe.model or f"{_FAMILIES[task]}-{'small' if device.type == 'cuda' else 'tiny'}"
    model = recipe.model or f"{_FAMILIES[task]}-resnet18"
    if not wants_weights(model, recipe):
        return own, False
    if recipe.pretrained:
        return model, True
    from landform.models.pretrained import fetch_weights  # timm takes seconds to import.

    part = str(pretrained_part(model, recipe.model_options))
    try:
        fetch_weights(part)
    except InputError as error:
        cause = type(error.__cause__).__name__ if error.__cause__ else "timm has none"
        logger.warning("Cannot download pretrained weights for %s (%s), so %s starts from scratch.", part, cause, own)
        return own, False
    return model, True


def _complete(
    recipe: Recipe, task: Task, summary: Summary, device: torch.device, timed: bool, processes: int
) -> Recipe:
    """The recipe with all that it left open."""
    segments = task == "segmentation"
    model, pretrained = _starting_point(recipe, task, device)
    # Nearly all of a pretrained classifier is pretrained, and Muon's full-size updates would wash that out.
    optimizer = recipe.optimizer or ("adamw" if pretrained and not segments else "muon")
    rate = _DECODER_RATE if pretrained and optimizer == "muon" else _RATES[optimizer]
    usual_batch = 32 if not segments else 16 if pretrained else 8
    batch_size = recipe.batch_size or processes * max(2, math.ceil(usual_batch / processes))
    steps, steps_an_epoch = recipe.steps, summary.crops_an_epoch / batch_size
    if steps is None and recipe.epochs:
        steps = math.ceil(recipe.epochs * steps_an_epoch)
    if steps is None and not timed:
        steps = int(np.clip(DEFAULT_EPOCHS * steps_an_epoch, *DEFAULT_STEPS))
    zoom = recipe.augmentation.zoom or ((1, 1) if segments else (1, 1.5))
    return recipe.changed(
        model=model,
        pretrained=pretrained,
        window=summary.window,
        batch_size=batch_size,
        steps=steps,
        optimizer=optimizer,
        learning_rate=recipe.learning_rate or rate,
        encoder_rate=recipe.encoder_rate or (1 / 3 if optimizer == "muon" else 1),
        views=recipe.views or (4 if recipe.augmentation.flip and recipe.augmentation.turn else 1),
        loss=recipe.loss or ("dice-cross-entropy" if segments else "cross-entropy"),
        augmentation=recipe.augmentation.model_copy(update={"zoom": zoom}),
    )


def _scaling(recipe: Recipe, summary: Summary, start: TrainedModel | None) -> Scaling:
    """A model that is fine-tuned keeps its scaling, unless the new imagery is in other units."""
    if start:
        fresh = summary.scaling.model_copy(update={"divisors": start.scaling.divisors})
        return start.scaling if start.scaling.suits(fresh) else fresh
    if recipe.scaling != "imagenet":
        return summary.scaling.model_copy(update={"relative": recipe.scaling == "relative"})
    if tuple(summary.bands) != RGB or not summary.scaling.eight_bit:
        raise InputError(
            f"The recipe's ImageNet scaling needs 8-bit RGB; the bands are {', '.join(summary.bands)}. Set "
            f"'scaling: data'."
        )
    return summary.scaling.model_copy(update=_IMAGENET)


def make_plan(
    data: Data,
    recipe: Recipe,
    *,
    name: str,
    device: torch.device,
    minutes: float | None,
    seed: int,
    start: TrainedModel | None = None,
    processes: int = 1,
) -> Plan:
    summary = data.summary
    task: Task = "segmentation" if isinstance(data, SegmentationData) else "classification"
    recipe = _complete(recipe, task, summary, device, minutes is not None, processes)
    model = str(recipe.model)
    shared = (
        "bands",
        "classes",
        "pixel_size",
        "window",
        "image_side",
        "left_out_classes",
        "trained_on",
        "validated_on",
    )
    return Plan(
        data=name,
        labels=summary.labels,
        split=summary.split,
        training=summary.training,
        validation=summary.validation,
        recipe=recipe,
        init=start.identity() if start else None,
        minutes=minutes,
        seed=seed,
        device=str(device),
        precision="bf16-mixed" if recipe.precision == "auto" and prefers_bfloat16(device) else "32-true",
        model=ModelInfo(
            task=task,
            model=model,
            options=resolve_options(model, summary.window, recipe.model_options),
            scaling=_scaling(recipe, summary, start),
            zoom=recipe.augmentation.usual_zoom if task == "classification" else 1,
            views=recipe.views or 1,
            overlap=recipe.overlap,
            blending=recipe.blending,
            **{field: getattr(summary, field) for field in shared},
        ),
        validation_pieces=summary.validation_pieces,
    )
