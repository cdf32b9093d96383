"""Brings a run folder to its end: from nothing, from a stop, or not at all if it is there."""

import logging
from collections.abc import Callable
from pathlib import Path

import torch

from landform.checkpoint import TrainedModel
from landform.errors import InputError
from landform.resuming import Request, Work
from landform.training.loop import Loop
from landform.training.plan import Plan
from landform.training.recipe import Recipe
from landform.training.run import PLAN, RUN_FILES, Run
from landform.training.state import State, read_state
from landform.training.tasks import Data
from landform.training.team import ALONE, Team
from landform.training.trainer import Trainer

logger = logging.getLogger(__name__)


def training_request(
    data: Data,
    recipe: Recipe,
    *,
    device: torch.device,
    minutes: float | None,
    seed: int,
    start: TrainedModel | None = None,
) -> Request:
    """`recipe` is as the user gave it."""
    return {
        "data": data.summary.digest,
        "recipe": recipe.model_dump(mode="json", exclude_defaults=True),
        "init": start.identity() if start else None,
        "minutes": minutes,
        "seed": seed,
        "device": str(device),
    }


def complete_run(
    folder: Path,
    data: Data,
    request: Request,
    make_plan: Callable[[], Plan],
    *,
    started: float,
    overwrite: bool,
    start: TrainedModel | None = None,
    team: Team = ALONE,
) -> Run:
    """A run that carries on keeps its stored plan, whatever `make_plan` would give today."""
    work = team.by_leader(
        lambda: Work(folder, request, names=RUN_FILES, essential=RUN_FILES, record=PLAN, overwrite=overwrite)
    )
    if work.done:
        logger.info("%s already holds this run.", folder)
        team.by_leader(work.finish)
        return Run.read(folder)

    def first_state() -> State:
        stored = read_state(work.store) if work.resumes else None
        return stored or State(plan=make_plan().model_copy(update={"request": work.request}))

    state = team.by_leader(first_state)
    if (batch_size := state.plan.recipe.batch_size or 0) % team.size:
        raise InputError(f"A batch of {batch_size} cannot be shared by {team.size} processes; expected a multiple.")
    trainer = Trainer(data, state.plan, start, team=team, resumed=state.step > 0)
    team.by_leader(work.begin)
    run = Loop(trainer, state, folder, work.store, started=started).fit()
    team.by_leader(work.finish)
    return run
