"""Applies a segmentation model to a scene."""

from typing import Any

import numpy as np
import torch

from landform.checkpoint import TrainedModel
from landform.errors import InputError
from landform.mapping.blending import Windows, blend
from landform.mapping.predictor import Predictor
from landform.mapping.rasters import Block
from landform.metrics.threshold import decide, to_levels
from landform.raster.grid import Window
from landform.raster.resolution import at_pixel_size, covering_window, interpolate
from landform.raster.scene import Scene
from landform.raster.writing import NODATA


class Segmenter(Predictor):
    """Slides blended windows over a scene.

    Args:
        model: A segmentation model.
        threshold: For two classes; None takes the model's.
        overlap: The share of a side that neighbouring windows have in common; None takes the model's.
        options: Those of `Predictor`.
    """

    def __init__(
        self, model: TrainedModel, *, threshold: float | None = None, overlap: float | None = None, **options: Any
    ) -> None:
        super().__init__(model, **options)
        if overlap is not None and not 0 <= overlap <= 0.9:
            raise InputError(f"The overlap is {overlap}; expected a share of the window from 0 to 0.9.")
        if threshold is not None and not (0 < threshold < 1 and len(model.classes) == 2):
            raise InputError(
                f"The threshold is {threshold}; expected a probability between 0 and 1, and a model of two classes."
            )
        info = model.info
        overlap = info.overlap if overlap is None else overlap
        self.windows = Windows(info.window, overlap, info.blending == "gaussian")
        self.threshold = model.threshold if threshold is None else threshold

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"threshold": self.threshold, "overlap": self.windows.overlap}

    def block_windows(self, scene: Scene) -> list[Window]:
        # Larger blocks repeat fewer windows at their edges; smaller ones hold less.
        side = 2048 if len(scene.bands) + 3 * len(self.model.classes) <= 12 else 1024
        enlarged = at_pixel_size(scene, self.pixel_size).grid.width > 1.5 * scene.grid.width
        return list(scene.grid.window.blocks(512 if enlarged else side))

    def predict(self, scene: Scene, window: Window) -> Block:
        """`Block.levels` has a band for each class or, with two classes, one for the second."""
        seen = at_pixel_size(scene, self.pixel_size)
        source = covering_window(window, scene.grid, seen.grid)
        probabilities, valid = blend(
            seen,
            source,
            self.windows._replace(batch_size=self.batch_size),
            self._window_scores,
            len(self.model.classes),
        )
        if not self.windows.gaussian:
            probabilities = torch.from_numpy(probabilities).softmax(0).numpy()
        if seen != scene:
            # Nodata must not bleed into its neighbours: interpolate without it, then make the sum 1 again.
            weighted = probabilities * np.where(valid, 1, np.float32(1e-6))
            probabilities = interpolate(weighted, source, seen.grid, window, scene.grid)
            totals = probabilities.sum(axis=0)
            probabilities, valid = (probabilities / np.maximum(totals, 1e-30), scene.read(window).valid & (totals > 0))
        levels, classes = (to_levels(probabilities[len(probabilities) == 2 :]), decide(probabilities, self.threshold))
        return Block(window, np.where(valid, levels, np.uint8(NODATA)), np.where(valid, classes, np.uint8(NODATA)))

    def _window_scores(self, images: np.ndarray) -> np.ndarray:
        return self._run(torch.from_numpy(images), softmax=self.windows.gaussian).numpy()
