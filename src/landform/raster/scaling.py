"""The fixed rule that turns pixel values into a network's input."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat

from landform.errors import InputError
from landform.raster.grid import Window
from landform.raster.reading import Pixels
from landform.raster.scene import Scene


class Scaling(BaseModel):
    """`(value - mean) / std` for each band, and the values that the model has seen."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    mean: list[float]
    std: list[PositiveFloat]
    low: list[float]  # The 1st percentile.
    high: list[float]  # The 99th.
    eight_bit: bool
    # For a dataset of rescaled values: what Sentinel-2's counts, degrees of slope and metres were divided by.
    divisors: list[PositiveFloat] | None = None
    # Each input gives its own mean and deviation, so that its units, brightness and haze do not matter.
    relative: bool = False

    @classmethod
    def from_sample(cls, sample: np.ndarray, *, eight_bit: bool) -> Self:
        """`sample` is [bands, pixels], all valid."""
        sample = sample.astype(np.float64)
        low, high = np.percentile(sample, (1, 99), axis=1)
        std = np.where(np.ptp(sample, axis=1) > 0, sample.std(axis=1), 1)
        return cls(
            mean=sample.mean(axis=1).tolist(),
            std=std.tolist(),
            low=low.tolist(),
            high=high.tolist(),
            eight_bit=eight_bit,
        )

    def suits(self, other: "Scaling") -> bool:
        """Whether imagery with the other's statistics is in the same units."""
        if self.relative or (other.eight_bit and self.eight_bit):
            return True
        seen_high, high = (np.maximum(np.abs(scaling.low), np.abs(scaling.high)) for scaling in (self, other))
        # Cloud and shadow change values severalfold; other units change them more, or pass the 8-bit limit.
        foreign = (np.abs(other.mean) > 10 * seen_high) | (high < np.abs(self.mean) / 10)
        if self.eight_bit:
            foreign |= high > 300
        elif other.eight_bit:
            foreign |= np.abs(self.mean) > 255
        return bool(foreign.mean() < 0.5)

    def check(self, sample: np.ndarray, *, eight_bit: bool, name: str) -> None:
        """Raises if the [bands, pixels] `sample` is in other units, such as reflectance for 8-bit colour."""
        if not self.suits(found := Scaling.from_sample(sample, eight_bit=eight_bit)):
            raise InputError(
                f"{name} has values from {min(found.low):.4g} to {max(found.high):.4g}; expected about "
                f"{min(self.low):.4g} to "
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
