"""The training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import torch
from lightning_fabric import Fabric

from landform.allocator import reusing_memory
from landform.checkpoint import TrainedModel
from landform.errors import TrainingError
from landform.progress import progress_bar
from landform.training.optimizers import make_optimizers
from landform.training.run import Run
from landform.training.schedule import Schedule

logger = logging.getLogger(__name__)


class Task(Protocol):
    main_score: str

    def batches(self, seed: int) -> Iterator[dict[str, torch.Tensor]]: ...

    def loss(self, output: Any, batch: dict[str, torch.Tensor]) -> torch.Tensor: ...

    def validate(self, predict: Callable[[torch.Tensor], torch.Tensor]) -> tuple[dict[str, float], float]: ...


class Trainer:
    """Trains a fresh model by a run's plan, and records each validation in the run."""

    def __init__(self, task: Task, run: Run) -> None:
        self.task, self.run, self.recipe = task, run, run.plan.recipe
        plan, device = run.plan, torch.device(run.plan.device)
        logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
        self.fabric = Fabric(
            accelerator=device.type,
            devices=[device.index] if device.type == "cuda" else 1,
            precision=plan.precision,
        )
        torch.manual_seed(plan.seed)
        self.generator = torch.Generator().manual_seed(plan.seed)
        self.model = TrainedModel(plan.model, plan.model.create_network()).to(device)
        self.network, *self.optimizers = self.fabric.setup(
            self.model.network, *make_optimizers(self.model.network, self.recipe)
        )

    def fit(self, *, started: float) -> None:
        """`started` is the `time.monotonic` at which the time budget began."""
        plan, batches = self.run.plan, self.task.batches(self.run.plan.seed)
        schedule = Schedule(steps=self.recipe.steps, deadline=plan.minutes and started + 60 * plan.minutes)
        losses: list[torch.Tensor] = []
        validations = 0
        self.run.begin()
        with reusing_memory(), progress_bar() as bar:
            job = bar.add_task("Training", total=1)
            while schedule.progress < 1:
                rate = self.recipe.learning_rate * self.recipe.rate_factor(schedule.progress)
                losses.append(self._step(next(batches), rate))
                schedule.advance()
                bar.update(job, completed=schedule.progress)
                due = int(schedule.progress * self.recipe.validations) > validations
                # Reading a loss waits for the device, so it is done only now and then.
                if due or len(losses) % 25 == 0:
                    loss = torch.stack(losses[-25:]).mean().item()
                    self._stop_unless_finite(loss, schedule.step)
                    bar.update(job, description=f"Training: step {schedule.step}, loss {loss:.3f}")
                if due:
                    before, loss = time.monotonic(), torch.stack(losses).mean().item()
                    self._validate(
                        {
                            "step": schedule.step,
                            "seconds": round(before - started, 1),
                            "learning_rate": rate,
                            "loss": loss,
                        }
                    )
                    schedule.reserve = time.monotonic() - before
                    validations, losses = int(schedule.progress * self.recipe.validations), []

    def _step(self, batch: dict[str, torch.Tensor], rate: float) -> torch.Tensor:
        batch = self.recipe.augmentation(self.fabric.to_device(batch), self.generator)
        loss = self.task.loss(self.network(self.model.scale(batch["image"])), batch)
        self.fabric.backward(loss)
        if self.recipe.gradient_clip:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.gradient_clip, foreach=True)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach()

    def _validate(self, row: dict[str, float]) -> None:
        # The last update comes after the last loss, so the weights need their own check.
        self._stop_unless_finite(
            sum(tensor.sum() for tensor in self.model.state_dict().values()).item(), int(row["step"])
        )
        self.network.eval()
        with torch.no_grad():
            scores, threshold = self.task.validate(
                lambda images: self.network(self.model.scale(self.fabric.to_device(images)))
            )
        self.network.train()
        self.model.info = self.model.info.model_copy(
            update={"threshold": threshold, "step": row["step"], "validation": scores}
        )
        self.run.record(row | {"threshold": threshold} | scores, self.model)
        name = self.task.main_score
        logger.info(
            "step %5d  %4.0f s  loss %.3f  validation %s %.3f",
            row["step"],
            row["seconds"],
            row["loss"],
            name,
            scores[name],
        )

    def _stop_unless_finite(self, value: float, step: int) -> None:
        if not math.isfinite(value):
            kept = (
                f"The weights of step {self.run.history[-1]['step']} are kept"
                if self.run.history
                else "No weights were saved"
            )
            raise TrainingError(
                f"Training turned NaN or infinite by step {step}. {kept}. Try a lower learning rate."
            )
