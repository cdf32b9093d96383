"""Derives what to train, and for how long, from the data and the device."""

from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel

from landform.checkpoint import ModelInfo
from landform.data.segmentation import SegmentationData
from landform.devices import prefers_bfloat16
from landform.models.registry import resolve_options
from landform.training.recipe import Recipe

DEFAULT_EPOCHS = 40
DEFAULT_STEPS = 600, 20_000  # The least and the most.


class Part(BaseModel):
    """The training or the validation data."""

    pieces: int
    class_counts: list[int]


class Plan(BaseModel):
    """Everything that is decided before the first step."""

    format_version: Literal[1] = 1
    data: str
    labels: str  # How stored values were read.
    split: str
    training: Part
    validation: Part
    validation_pieces: list[str]
    model: ModelInfo
    recipe: Recipe
    minutes: float | None
    seed: int
    device: str
    precision: Literal["bf16-mixed", "32-true"]

    def describe(self) -> str:
        info, recipe = self.model, self.recipe

        def part(counted: Part) -> str:
            total = sum(counted.class_counts)
            shares = [
                f"{count / total:.1%} {name}"
                for name, count in zip(info.classes, counted.class_counts, strict=True)
            ]
            return f"{total:,} pixels in {counted.pieces} pieces; {', '.join(shares[-1:] if len(shares) == 2 else shares)}"

        scalings = zip(info.bands, info.scaling.mean, info.scaling.std, strict=True)
        limits = [
            f"{limit:g} {unit}"
            for limit, unit in ((recipe.steps, "steps"), (self.minutes, "minutes"))
            if limit
        ]
        rows = {
            "data": self.data + (f", {info.pixel_size:g} m pixels" if info.pixel_size else ""),
            "bands": ", ".join(f"{name} ({mean:.4g} +- {std:.3g})" for name, mean, std in scalings),
            "labels": self.labels,
            "split": self.split,
            "training": part(self.training),
            "validation": part(self.validation),
            "model": f"{info.model}, on batches of {recipe.batch_size} x {info.window} x {info.window}",
            "schedule": f"{' or '.join(limits)}; {recipe.optimizer} at {recipe.learning_rate:g}; {recipe.loss} loss",
            "device": f"{self.device}, {'bfloat16' if self.precision == 'bf16-mixed' else 'float32'}",
        }
        return "\n".join(["Plan", *(f"  {name:<11}{text}" for name, text in rows.items())])


def make_plan(
    data: SegmentationData,
    recipe: Recipe,
    *,
    name: str,
    device: torch.device,
    minutes: float | None,
    seed: int,
) -> Plan:
    training, validation = (
        Part(pieces=len(pieces), class_counts=data.class_counts(pieces).sum(axis=0).tolist())
        for pieces in (data.training, data.validation)
    )
    model = recipe.model or ("dca-unet-small" if device.type == "cuda" else "dca-unet-tiny")
    steps = recipe.steps
    if steps is None and minutes is None:
        steps_an_epoch = sum(training.class_counts) / (data.window**2 * recipe.batch_size)
        steps = int(np.clip(DEFAULT_EPOCHS * steps_an_epoch, *DEFAULT_STEPS))
    return Plan(
        data=name,
        labels=data.encoding.describe(),
        split=data.split,
        training=training,
        validation=validation,
        validation_pieces=[f"{piece.example.name} {list(piece.core)}" for piece in data.validation],
        model=ModelInfo(
            task="segmentation",
            model=model,
            options=resolve_options(model, data.window, recipe.model_options),
            bands=data.bands,
            scaling=data.scaling,
            classes=data.classes,
            pixel_size=data.pixel_size,
            window=data.window,
        ),
        recipe=recipe.model_copy(update={"model": model, "window": data.window, "steps": steps}),
        minutes=minutes,
        seed=seed,
        device=str(device),
        precision="bf16-mixed" if prefers_bfloat16(device) else "32-true",
    )
