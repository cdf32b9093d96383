"""A model made ready for scenes: bands bound, values and pixel size checked."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from landform.checkpoint import TrainedModel
from landform.devices import choose_device, fastest_precision
from landform.errors import InputError
from landform.mapping.blending import Windows, blend
from landform.metrics.threshold import decide
from landform.raster.grid import Window
from landform.raster.resolution import at_pixel_size, covering_window, interpolate
from landform.raster.scene import Scene
from landform.raster.writing import NODATA

DEFAULT_OVERLAP = 0.25


class Block(NamedTuple):
    """A prediction on the scene's own grid."""

    window: Window
    probabilities: np.ndarray  # [classes, H, W]
    classes: np.ndarray  # [H, W], NODATA where the scene has none.


class Predictor:
    """Predicts scenes block by block, in memory that does not depend on their size.

    Args:
        model: Is moved to the device and put in eval mode.
        device: A name for `choose_device`.
        threshold: For two classes; None takes the model's.
        overlap: The share of a side that neighbouring windows have in common.
        native_resolution: Does not resample scenes to the model's pixel size.
    """

    def __init__(
        self,
        model: TrainedModel,
        *,
        device: str = "auto",
        threshold: float | None = None,
        overlap: float = DEFAULT_OVERLAP,
        native_resolution: bool = False,
    ) -> None:
        if not 0 <= overlap <= 0.9:
            raise InputError(f"The overlap is {overlap}; expected a share of the window from 0 to 0.9.")
        if threshold is not None and not (0 < threshold < 1 and len(model.classes) == 2):
            raise InputError(
                f"The threshold is {threshold}; expected a probability between 0 and 1, and a model of two classes."
            )
        self.device = choose_device(device)
        self.model, self.windows = model.to(self.device).eval(), Windows(model.info.window, overlap)
        self.threshold = model.threshold if threshold is None else threshold
        self.pixel_size = None if native_resolution else model.pixel_size

    def check(self, scene: Scene) -> str | None:
        """Raises if the scene's pixel size is too far from the model's. Returns what the user should know."""
        if at_pixel_size(scene, self.pixel_size) != scene:
            return f"is resampled to the model's {self.pixel_size:g} m pixels; results are on its own grid"
        if self.pixel_size and not scene.grid.on_earth:
            return f"has no CRS, so its pixels are taken to be the model's {self.pixel_size:g} m"
        return None

    def block_windows(self, scene: Scene) -> list[Window]:
        # Larger blocks repeat fewer windows at their edges; smaller ones hold less.
        side = 2048 if len(scene.bands) + 3 * len(self.model.classes) <= 12 else 1024
        enlarged = at_pixel_size(scene, self.pixel_size).grid.width > 1.5 * scene.grid.width
        return list(scene.grid.window.blocks(512 if enlarged else side))

    def predict(self, scene: Scene, window: Window) -> Block:
        """`scene` must have the model's bands."""
        seen = at_pixel_size(scene, self.pixel_size)
        source = covering_window(window, scene.grid, seen.grid)
        probabilities, valid = blend(seen, source, self.windows, self._probabilities, len(self.model.classes))
        if seen != scene:
            # Nodata must not bleed into its neighbours: interpolate without it, then make the sum 1 again.
            probabilities = interpolate(
                probabilities * np.where(valid, 1, np.float32(1e-6)), source, seen.grid, window, scene.grid
            )
            totals = probabilities.sum(axis=0)
            probabilities, valid = (
                probabilities / np.maximum(totals, 1e-30),
                scene.read(window).valid & (totals > 0),
            )
        return Block(
            window, probabilities, np.where(valid, decide(probabilities, self.threshold), np.uint8(NODATA))
        )

    def blocks(self, scene: Scene) -> Iterator[Block]:
        return (self.predict(scene, window) for window in self.block_windows(scene))

    @torch.no_grad()
    def _probabilities(self, images: np.ndarray) -> np.ndarray:
        with fastest_precision(self.device):
            logits = self.model(torch.from_numpy(images).to(self.device))
        probabilities = logits.float().softmax(1).cpu().numpy()
        if np.isnan(probabilities).any():
            raise InputError(
                "The model gives NaN on this imagery; check that it is like the training data, and its nodata."
            )
        return probabilities
