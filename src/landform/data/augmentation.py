"""Random changes to a batch, made on its device. Nodata is NaN, and stays so."""

from typing import Annotated

import torch
from pydantic import BaseModel, ConfigDict, Field

Zoom = Annotated[float, Field(ge=0.1, le=10)]


class Augmentation(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # The least and the most that a crop is enlarged by, as it is cut. None suits the task.
    zoom: tuple[Zoom, Zoom] | None = None
    flip: bool = True  # Left to right.
    turn: bool = True  # By quarter turns.
    gain: float = Field(0.2, ge=0, lt=1)  # Each image is multiplied by up to 1 +- this,
    band_gain: float = Field(0.0, ge=0, lt=1)  # and each of its bands by up to 1 +- this.
    contrast: float = Field(0.0, ge=0, lt=1)  # The same for the distance from the image's mean.

    def __call__(self, batch: dict[str, torch.Tensor], generator: torch.Generator) -> dict[str, torch.Tensor]:
        count, bands = batch["image"].shape[:2]
        flips = torch.randint(2 if self.flip else 1, (count,), generator=generator).tolist()
        turns = torch.randint(4 if self.turn else 1, (count,), generator=generator).tolist()

        def oriented(tensor: torch.Tensor) -> torch.Tensor:
            flipped = (item.flip(-1) if flip else item for item, flip in zip(tensor, flips, strict=True))
            return torch.stack([item.rot90(turn, (-2, -1)) for item, turn in zip(flipped, turns, strict=True)])

        def factor(spread: float, channels: int) -> torch.Tensor:
            return (1 + spread * (2 * torch.rand(count, channels, 1, 1, generator=generator) - 1)).to(
                image.device, non_blocking=True
            )

        batch = {name: oriented(tensor) if tensor.dim() > 2 else tensor for name, tensor in batch.items()}
        image = batch["image"]
        mean = image[..., ::4, ::4].nanmean((2, 3), keepdim=True).nan_to_num()
        gain, contrast = factor(self.gain, 1) * factor(self.band_gain, bands), factor(self.contrast, 1)
        return batch | {"image": torch.addcmul(gain * (1 - contrast) * mean, image, gain * contrast)}
