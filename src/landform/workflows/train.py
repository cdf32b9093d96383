"""`landform train`."""

import logging
import math
import os
import time
from pathlib import Path

from landform.data.examples import Source
from landform.data.segmentation import SegmentationData
from landform.devices import choose_device
from landform.errors import InputError
from landform.files import PathLike, check_output
from landform.models.registry import preset_of
from landform.raster.bands import BandChoice
from landform.training.loop import Trainer
from landform.training.plan import make_plan
from landform.training.recipe import Recipe
from landform.training.run import RUN_FILES, Run
from landform.training.segmentation import Segmentation

logger = logging.getLogger(__name__)


def train(
    data: PathLike,
    *,
    out: PathLike,
    labels: PathLike | None = None,
    layer: str | None = None,
    mapped_area: PathLike | None = None,
    bands: BandChoice = None,
    model: str | None = None,
    recipe: Recipe | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Run:
    """Checks the data, derives a plan from it, and trains a model into a run folder.

    Args:
        data: A folder of images and masks, or a scene.
        out: The run folder.
        labels: For a scene: its landslide polygons, or a mask raster.
        layer: The layer of `labels`, if it has several.
        mapped_area: Polygons around the part of the scene that was mapped. The rest is left out.
        bands: The bands to use, by number from 1 or by name. By default, all but alpha.
        model: One of `list_models()`. By default, a size that suits the device.
        recipe: Training settings.
        minutes: Fits the schedule into this time, reading the data included.
        steps: The length of the schedule. On a CPU, the same steps and seed give the same weights.
        seed: For the first weights, the order of the data and its augmentation.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        overwrite: Replaces a run that is already in `out`.
    """
    started = time.monotonic()
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes is {minutes}; expected a number above 0.")
    if (steps is not None and steps < 1) or not 0 <= seed < 2**63:
        raise InputError(
            f"Expected --steps of 1 or more and a --seed of 0 or more; found {steps} and {seed}."
        )
    recipe = recipe or Recipe()
    recipe = recipe.model_copy(update={"model": model or recipe.model, "steps": steps or recipe.steps})
    if recipe.model:
        preset_of(recipe.model)
    chosen_device = choose_device(device)
    check_output(Path(out), RUN_FILES, overwrite=overwrite)

    dataset = SegmentationData(Source(data, labels, layer, mapped_area, bands), window=recipe.window)
    plan = make_plan(dataset, recipe, name=os.fspath(data), device=chosen_device, minutes=minutes, seed=seed)
    logger.info(plan.describe())
    task = Segmentation(dataset, plan.recipe)
    run = Run(Path(out), plan, task.main_score)
    Trainer(task, run).fit(started=started)
    return run
