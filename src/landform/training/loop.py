"""The training loop, for every task and model."""

import logging
import math
import time
from pathlib import Path

import torch
from lightning_fabric import Fabric

from landform.allocator import reusing_memory
from landform.checkpoint import TrainedModel
from landform.data.chips import Batch
from landform.data.prefetch import prefetched
from landform.errors import TrainingError
from landform.models.parts import PixelClassifier
from landform.progress import progress_bar
from landform.raster.fitting import optical
from landform.report.tables import label
from landform.training.optimizers import make_optimizers
from landform.training.plan import Plan
from landform.training.run import Run
from landform.training.schedule import Schedule
from landform.training.tasks import Data, task_for

logger = logging.getLogger(__name__)
_STEPS_A_CHECK = 25  # Reading a loss waits for the device, so it is done only now and then.


class Trainer:
    """A model and its optimisers, as a plan describes them."""

    def __init__(self, data: Data, plan: Plan, start: TrainedModel | None = None) -> None:
        self.plan, self.recipe, self.task = plan, plan.recipe, task_for(data, plan.recipe)
        device = torch.device(plan.device)
        logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
        devices = [device.index] if device.type == "cuda" else 1
        self.fabric = Fabric(accelerator=device.type, devices=devices, precision=plan.precision)
        torch.manual_seed(plan.seed)
        self.generator = torch.Generator(device).manual_seed(plan.seed)
        self.lit = torch.tensor(optical(plan.model.bands), device=device)[:, None, None]
        network = plan.model.create_network(pretrained=bool(self.recipe.pretrained))
        for module in network.modules():
            if isinstance(module, PixelClassifier) and self.recipe.start_at_class_shares:
                module.start_at(torch.tensor(plan.training.class_counts, dtype=torch.float64))
        if start:
            _take_weights(network, start, same_classes=start.classes == plan.model.classes)
        self.model = TrainedModel(plan.model, network).to(device)
        self.network, *self.optimizers = self.fabric.setup(network, *make_optimizers(network, self.recipe))
        self.network.train()

    def fit(self, folder: Path, *, started: float) -> Run:
        """Trains into a run folder. `started` is the `time.monotonic` at which the time budget began."""
        plan, batches = self.plan, self.task.batches(self.plan.seed)
        run = Run(folder, plan, self.task.main_score)
        schedule = Schedule(steps=self.recipe.steps, deadline=plan.minutes and started + 60 * plan.minutes)
        if self.fabric.device.type != "cpu":  # On a CPU the thread would only compete with the step.
            batches = prefetched(batches, self.fabric.device)
        losses: list[torch.Tensor] = []
        validations = 0
        run.begin()
        with reusing_memory(), progress_bar() as bar:
            job = bar.add_task("Training", total=1)
            while schedule.progress < 1:
                rate = (self.recipe.learning_rate or 0) * self.recipe.rate_factor(schedule.progress)
                losses.append(self.step(next(batches), rate))
                schedule.advance()
                bar.update(job, completed=schedule.progress)
                due = int(schedule.progress * self.recipe.validations) > validations
                if due or len(losses) % _STEPS_A_CHECK == 0:
                    loss = torch.stack(losses[-_STEPS_A_CHECK:]).mean().item()
                    _stop_unless_finite(loss, run, schedule.step)
                    bar.update(job, description=f"Training: step {schedule.step}, loss {loss:.3f}")
                if due:
                    before, loss = time.monotonic(), torch.stack(losses).mean().item()
                    seconds = round(before - started, 1)
                    self._validate(
                        run, {"step": schedule.step, "seconds": seconds, "learning_rate": rate, "loss": loss}
                    )
                    schedule.reserve = time.monotonic() - before
                    validations, losses = int(schedule.progress * self.recipe.validations), []
        return run

    def step(self, batch: Batch, rate: float) -> torch.Tensor:
        """One update at the learning rate `rate`. Returns the loss."""
        batch = self.recipe.augmentation(self.fabric.to_device(batch), self.generator, self.lit)
        loss = self.task.loss(self.network, self.model.scale(batch["image"]), batch)
        self.fabric.backward(loss)
        if self.recipe.gradient_clip:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.gradient_clip, foreach=True)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach()

    @torch.no_grad()
    def predict(self, images: torch.Tensor) -> torch.Tensor:
        return self.network(self.model.scale(self.fabric.to_device(images)))

    def _validate(self, run: Run, row: dict[str, float]) -> None:
        # The last update comes after the last loss, so the weights need their own check.
        _stop_unless_finite(float(sum(tensor.sum() for tensor in self.model.state_dict().values())), run, row["step"])
        self.network.eval()
        scores, threshold = self.task.validate(self.predict)
        self.network.train()
        self.model.info = self.model.info.model_copy(
            update={"threshold": threshold, "step": row["step"], "validation": scores}
        )
        run.record(row | {"threshold": threshold} | scores, self.model)
        progress = f"step {row['step']:5}  {row['seconds']:4.0f} s  loss {row['loss']:.3f}"
        logger.info("%s  validation %s %.1f %%", progress, label(run.main_score), 100 * scores[run.main_score])


def _take_weights(network: torch.nn.Module, start: TrainedModel, *, same_classes: bool) -> None:
    """All of them or, for other classes, all but those whose size depends on the number of classes."""
    weights = start.network.state_dict()
    if not same_classes:
        with torch.device("meta"):
            other = start.info.model_copy(update={"classes": [*start.classes, ""]}).create_network().state_dict()
        weights = {name: tensor for name, tensor in weights.items() if tensor.shape == other[name].shape}
    fresh = network.load_state_dict(weights, strict=False).missing_keys
    logger.info(
        "Loaded %d tensors%s.", len(weights), f"; the {len(fresh)} that give the classes start afresh" if fresh else ""
    )


def _stop_unless_finite(value: float, run: Run, step: float) -> None:
    if not math.isfinite(value):
        kept = f"The weights of step {run.history[-1]['step']} are kept" if run.history else "No weights were saved"
        raise TrainingError(f"Training turned NaN or infinite by step {step}. {kept}. Try a lower learning rate.")
