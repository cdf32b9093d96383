"""`landform compare`."""

import functools
import hashlib
import itertools
import logging
import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeVar

import torch
from pydantic import BaseModel, ValidationError

from landform.allocator import reusing_memory
from landform.checkpoint import load
from landform.data.examples import Source
from landform.data.manifest import MANIFEST, Kind, sha256_of
from landform.devices import choose_device
from landform.errors import InputError
from landform.files import PathLike, check_output, staged
from landform.mapping.classifier import Classifier
from landform.mapping.error_maps import example_pictures
from landform.mapping.scoring import ClassificationTest, SegmentationTest
from landform.mapping.segmenter import Segmenter
from landform.raster.bands import BandChoice
from landform.report.comparison import ComparisonReport, Result
from landform.report.figures import grid_figure
from landform.report.tables import Rows, as_html
from landform.resuming import locked, stored_request
from landform.training.ablation import ablation_arms
from landform.training.completion import complete_run, training_request
from landform.training.cost import measure_cost
from landform.training.plan import Plan
from landform.training.planning import check_settings, load_data, make_plan, wants_weights
from landform.training.recipe import Recipe, load_recipe
from landform.training.run import PLAN
from landform.training.tasks import Data
from landform.training.trainer import Trainer

logger = logging.getLogger(__name__)
SETTINGS, RESULT = "comparison.json", "result.json"
REPORT_FILES = (
    "results.md",
    "results.html",
    "results.csv",
    "seeds.csv",
    "classes.csv",
    "scores.png",
    "curves.png",
    "confusion.png",
    "examples.png",
)
Stored = TypeVar("Stored", bound=BaseModel)


class Settings(BaseModel):
    """What must stay the same for the runs in one folder to be comparable."""

    format_version: Literal[1] = 1
    data: str  # A digest of the images and of the counts of their labels.
    recipe: Recipe
    ablation: bool
    minutes: float | None
    device: str


@dataclass(frozen=True)
class Comparison:
    """What `compare` made.

    Attributes:
        folder: Holds results.md, results.html, results.csv, the figures, and a run for each model and seed.
        summary: The rows of results.csv: for each model, each score's mean and margin, and the costs.
        table: The main scores as text.
    """

    folder: Path
    summary: Rows = field(repr=False)
    table: Rows = field(repr=False)

    def _repr_html_(self) -> str:
        return as_html(self.table)


def compare(
    data: PathLike,
    *,
    models: Sequence[str],
    out: PathLike,
    seeds: int = 3,
    recipe: Recipe | PathLike | None = None,
    bands: BandChoice = None,
    pretrained: bool | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    ablation: bool = False,
    device: str = "auto",
) -> Comparison:
    """Trains each model with each seed on one dataset, scores them on its test split, and writes a report.

    Calling it again carries on where it stopped, or adds models or seeds.

    Args:
        data: A dataset's folder.
        models: Names that `create_model` takes.
        out: The folder for the runs and the report.
        seeds: How many runs each model gets.
        recipe: Settings for all of them: a `Recipe`, a built-in one's name or a YAML file.
        bands: The bands to use, by number from 1 or by name. By default, all but alpha.
        pretrained: Whether to start from pretrained weights. By default, timm's models and encoders do.
        minutes: The time for each run.
        steps: The length of each run's schedule.
        ablation: For a dataset that `augment` made: trains each model without synthetic images, with each kind, with
            both, and with flips and colour jitter instead, all for the same number of steps.
        device: "auto", "cpu", "cuda", "cuda:N" or "mps".
    """
    models, out, source = list(dict.fromkeys(models)), Path(out), Source(data, bands=bands)
    if not models or not 1 <= seeds <= 1000 or not Path(data).is_dir():
        raise InputError(
            f"Expected a dataset's folder, at least one model and 1 to 1000 seeds; found {data}, "
            f"{len(models)} and {seeds}."
        )
    shared = load_recipe(recipe).changed(steps=steps, pretrained=pretrained).model_copy(update={"model": None})
    for model in models:
        check_settings(shared.changed(model=model), source, minutes=minutes, seed=0)
    chosen_device = choose_device(device)
    # A model that cannot get its weights is an error here: from scratch, it would be another entrant.
    entrants = {model: shared.changed(model=model) for model in models}
    entrants = {model: own.changed(pretrained=wants_weights(model, own)) for model, own in entrants.items()}
    if ablation:
        entrants = ablation_arms(entrants, source.folder, timed=minutes is not None)
    check_output(
        out,
        [*REPORT_FILES, *map(_folder_name, entrants)],
        overwrite=(out / SETTINGS).exists(),
        remedy="Choose another --out.",
    )

    @functools.lru_cache(maxsize=1)
    def dataset(synthetic: tuple[Kind, ...]) -> Data:
        return load_data(source, shared.changed(synthetic=synthetic), chosen_device)

    def plan_for(own: Recipe, seed: int) -> Plan:
        return make_plan(
            dataset(own.synthetic), own, name=os.fspath(data), device=chosen_device, minutes=minutes, seed=seed
        )

    first = plan_for(next(iter(entrants.values())), 0)
    info = first.model
    test = (SegmentationTest if info.task == "segmentation" else ClassificationTest)(source, info, None)
    if test.split not in ("val", "test"):
        raise InputError(f"{data} has no whole images that training leaves out; add a test folder.")
    manifest = sha256_of(source.folder / MANIFEST) if (source.folder / MANIFEST).exists() else None
    content = repr((info.trained_on, info.validated_on, first.training, first.validation, test.digests, manifest))
    with locked(out):
        _claim(
            out,
            Settings(
                data=hashlib.sha256(content.encode()).hexdigest(),
                recipe=shared,
                ablation=ablation,
                minutes=minutes,
                device=chosen_device.type,
            ),
        )
        logger.info(first.describe())

        results: dict[str, list[Result]] = {name: [] for name in entrants}
        for number, (name, seed) in enumerate(itertools.product(entrants, range(seeds)), 1):
            folder, earlier = out / _folder_name(name) / f"seed-{seed}", results[name]
            done = (folder / RESULT).exists()
            logger.info("Run %d of %d: %s, seed %d%s", number, len(entrants) * seeds, name, seed, ", is done." * done)
            if done:
                earlier.append(_read(Result, folder / RESULT))
            else:
                # All get the first one's steps and batch, or more images would also mean more training.
                own = entrants[name].changed(steps=first.recipe.steps, batch_size=first.recipe.batch_size)
                earlier.append(_run(name, plan_for(own, seed), dataset(own.synthetic), test, folder, earlier))

        report = ComparisonReport(
            results, task=info.task, classes=info.classes, method=_method(first, test.split, seeds)
        )
        examples = None
        if isinstance(test, SegmentationTest):
            segmenters = {
                model: Segmenter(load(out / _folder_name(model) / "seed-0"), device=device) for model in models
            }
            examples = grid_figure(example_pictures(test.pieces, test.encoding, segmenters))
        with staged(out) as draft:
            report.write(draft, examples)
        return Comparison(out, report.summary(), report.score_table())


def _folder_name(model: str) -> str:
    return re.sub(r"[/ ,+]+", "-", model)


def _read(kind: type[Stored], path: Path) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(
            f"Cannot read {path}: {error.errors()[0]['msg']}. Remove it, or choose another --out."
        ) from error


def _claim(out: Path, settings: Settings) -> None:
    if not (out / SETTINGS).exists():
        with staged(out) as draft:
            (draft / SETTINGS).write_text(settings.model_dump_json(indent=2), encoding="utf-8")
    stored = _read(Settings, out / SETTINGS)
    if different := [name for name, value in settings if value != getattr(stored, name)]:
        raise InputError(
            f"{out} holds a comparison that differs in its {' and '.join(different)}. Choose another --out."
        )


def _run(
    name: str,
    plan: Plan,
    dataset: Data,
    test: SegmentationTest | ClassificationTest,
    folder: Path,
    earlier: Sequence[Result],
) -> Result:
    with reusing_memory():
        # Measuring first also compiles the kernels, so that no run pays for that out of its time.
        cost = earlier[0].cost if earlier else measure_cost(Trainer(dataset, plan))
        request = training_request(
            dataset, plan.recipe, device=torch.device(plan.device), minutes=plan.minutes, seed=plan.seed
        )
        with locked(folder):
            # The comparison's settings were checked, so whatever else is here is a run of it that was cut short.
            replace = stored_request(folder / PLAN) != request
            run = complete_run(folder, dataset, request, lambda: plan, started=time.monotonic(), overwrite=replace)
        if isinstance(test, SegmentationTest):
            evaluation = test.score(Segmenter(load(run), device=plan.device), shapes=True)
        else:
            evaluation = test.score(Classifier(load(run), device=plan.device))
    result = Result(
        model=name,
        seed=plan.seed,
        scores=evaluation.scores,
        standard_errors=evaluation.uncertainty.standard_errors,
        confusion=evaluation.confusion.tolist(),
        cost=cost | {"steps": run.history[-1]["step"]},
        history=run.history,
    )
    with staged(folder) as draft:
        (draft / RESULT).write_text(result.model_dump_json(indent=2), encoding="utf-8")
    return result


def _method(plan: Plan, split: str, seeds: int) -> str:
    scored = (
        "the test split"
        if split == "test"
        else "the validation split, which also chose the weights, so scores are optimistic"
    )
    over = f"the images and {seeds} seeds" if seeds > 1 else "the images; one seed cannot show how runs vary"
    return (
        f"{Path(plan.data).absolute().name}, scored on {scored}. Each run had {plan.budget()}, with batches "
        f"of {plan.recipe.batch_size} "
        f"at {plan.model.window} pixels on {plan.device} ({plan.precision}). ± is half of the 95 % interval "
        f"over {over}."
    )
