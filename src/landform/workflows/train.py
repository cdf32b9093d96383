"""`landform train`."""

import logging
import os
import time
from pathlib import Path

from landform.data.examples import Source
from landform.devices import choose_device
from landform.files import PathLike, check_output
from landform.raster.bands import BandChoice
from landform.training.loop import Trainer
from landform.training.plan import check_settings, load_data, make_plan
from landform.training.recipe import Recipe, load_recipe
from landform.training.run import RUN_FILES, Run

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
    recipe: Recipe | PathLike | None = None,
    pretrained: bool | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Run:
    """Checks the data, derives a plan from it, and trains a model into a run folder.

    Args:
        data: A folder of images and masks, a folder of class folders, or a scene.
        out: The run folder.
        labels: For a scene: its landslide polygons, or a mask raster.
        layer: The layer of `labels`, if it has several.
        mapped_area: Polygons around the part of the scene that was mapped. The rest is left out.
        bands: The bands to use, by number from 1 or by name. By default, all but alpha.
        model: One of `list_models()`, or a timm classifier. By default, a size that suits the device.
        recipe: Training settings: a `Recipe`, a built-in one's name or a YAML file.
        pretrained: Whether to start from pretrained weights. By default, only models named as in timm do.
        minutes: Fits the schedule into this time, reading the data included.
        steps: The length of the schedule. On a CPU, the same steps and seed give the same weights.
        seed: For the first weights, the order of the data and its augmentation.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
        overwrite: Replaces a run that is already in `out`.
    """
    started, source = time.monotonic(), Source(data, labels, layer, mapped_area, bands)
    recipe = load_recipe(recipe).changed(model=model, steps=steps, pretrained=pretrained)
    check_settings(recipe, source, minutes=minutes, seed=seed)
    chosen_device = choose_device(device)
    check_output(Path(out), RUN_FILES, overwrite=overwrite)

    dataset = load_data(source, recipe, chosen_device)
    plan = make_plan(dataset, recipe, name=os.fspath(data), device=chosen_device, minutes=minutes, seed=seed)
    logger.info(plan.describe())
    return Trainer(dataset, plan).fit(Path(out), started=started)
