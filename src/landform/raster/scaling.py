"""The fixed rule that turns pixel values into a network's input."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from landform.errors import InputError
from landform.raster.grid import Window
from landform.raster.scene import Pixels, Scene

_PERCENTILES = (1, 50, 99)


class Scaling(BaseModel):
    """`(value - mean) / std` for each band, and the values that the model has seen."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    mean: list[float]
    std: list[PositiveFloat]
    low: list[float]  # The 1st percentile.
    high: list[float]  # The 99th.
    eight_bit: bool

    @classmethod
    def from_sample(cls, sample: np.ndarray, *, eight_bit: bool) -> Self:
        """`sample` is [bands, pixels], all valid."""
        sample = sample.astype(np.float64)
        low, _, high = np.percentile(sample, _PERCENTILES, axis=1)
        std = np.where(np.ptp(sample, axis=1) > 0, sample.std(axis=1), 1)
        return cls(
            mean=sample.mean(axis=1).tolist(),
            std=std.tolist(),
            low=low.tolist(),
            high=high.tolist(),
            eight_bit=eight_bit,
        )

    def check(self, sample: np.ndarray, *, eight_bit: bool, name: str) -> None:
        """Raises if the [bands, pixels] `sample` is in other units, such as reflectance for 8-bit colour."""
        if sample.size == 0 or (eight_bit and self.eight_bit):
            return
        _, middle, high = np.percentile(np.abs(sample.astype(np.float64)), _PERCENTILES, axis=1)
        seen_high, seen_mean = np.maximum(np.abs(self.low), np.abs(self.high)), np.abs(self.mean)
        # Cloud and shadow change values severalfold; other units change them more, or pass the 8-bit limit.
        foreign = (middle > 10 * seen_high) | (high < seen_mean / 10)
        if self.eight_bit:
            foreign |= high > 300
        elif eight_bit:
            foreign |= seen_mean > 255
        if foreign.mean() >= 0.5:
            low, _, high = np.percentile(sample, _PERCENTILES)
            raise InputError(
                f"{name} has values from {low:.4g} to {high:.4g}; expected about {min(self.low):.4g} to "
                f"{max(self.high):.4g}, as in the training data. Rescale it, or train on imagery like it."
            )


def sample_valid(pixels: Pixels, count: int) -> np.ndarray:
    """Up to `count` valid pixels, [bands, pixels], the same ones each time."""
    places = np.flatnonzero(pixels.valid)
    if len(places) > count:
        places = places[np.random.default_rng(0).integers(len(places), size=count)]
    return pixels.values.reshape(len(pixels.values), -1)[:, places]


def sample_scene(scene: Scene) -> np.ndarray:
    """Valid pixels from up to 32 places all over the scene. It is empty only if the scene has none."""
    blocks: list[Window] = list(
        scene.grid.window.blocks(max(256, int((scene.grid.height * scene.grid.width) ** 0.5) // 500))
    )
    samples: list[np.ndarray] = [np.empty((len(scene.bands), 0))]
    for index in np.random.default_rng(0).permutation(len(blocks)):
        if (sample := sample_valid(scene.read(blocks[index]), 2048)).size:
            samples.append(sample)
        if len(samples) > 32:
            break
    return np.concatenate(samples, axis=1)
