"""The settings of a training run."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from landform.data.augmentation import Augmentation


class Recipe(BaseModel):
    """How to train. Whatever is None is derived from the data and the device."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str | None = None
    model_options: dict[str, Any] = {}
    window: int | None = Field(None, ge=8, le=4096)  # The side of training inputs, in pixels.
    batch_size: int = Field(8, ge=2, le=4096)
    steps: PositiveInt | None = None

    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: PositiveFloat = 3e-3
    weight_decay: float = Field(0.05, ge=0)
    warmup: float = Field(0.03, ge=0, lt=1)  # The share of the schedule in which the rate rises.
    gradient_clip: PositiveFloat | None = 1.0

    loss: Literal["dice-cross-entropy", "focal"] = "dice-cross-entropy"
    auxiliary_weight: float = Field(0.4, ge=0)
    foreground_share: float = Field(1 / 3, ge=0, le=1)  # Of crops, placed on a pixel that is not background.
    augmentation: Augmentation = Augmentation()
    validations: PositiveInt = 8

    def rate_factor(self, progress: float) -> float:
        """The share of `learning_rate` when `progress`, 0 to 1, of the schedule has passed."""
        if progress < self.warmup:
            return max(progress / self.warmup, 1e-6)
        return max(0, (1 - progress) / (1 - self.warmup))
