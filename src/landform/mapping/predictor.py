"""What segmenters and classifiers share when they are applied to scenes."""

from abc import ABC, abstractmethod

import torch

from landform.checkpoint import TrainedModel
from landform.devices import choose_device, fastest_precision
from landform.errors import InputError
from landform.mapping.rasters import Block
from landform.raster.grid import Window
from landform.raster.resolution import at_pixel_size
from landform.raster.scene import Scene


class Predictor(ABC):
    """Predicts scenes block by block, in memory that does not depend on their size.

    Args:
        model: Is moved to the device and put in eval mode.
        device: A name for `choose_device`.
        native_resolution: Does not resample scenes to the model's pixel size.
    """

    def __init__(self, model: TrainedModel, *, device: str = "auto", native_resolution: bool = False) -> None:
        self.device = choose_device(device)
        self.model = model.to(self.device).eval()
        # A CPU is fastest while a batch fits its cache; a GPU needs enough work to hide its launches.
        self.batch_size = max(1, (64 if self.device.type == "cuda" else 8) * 128**2 // model.info.window**2)
        self.pixel_size = None if native_resolution else model.pixel_size

    @abstractmethod
    def block_windows(self, scene: Scene) -> list[Window]: ...

    @abstractmethod
    def predict(self, scene: Scene, window: Window) -> Block:
        """One of the `block_windows` of a scene that has the model's bands."""

    def check(self, scene: Scene) -> str | None:
        """Raises if the scene's pixel size is too far from the model's. Returns what the user should know."""
        if at_pixel_size(scene, self.pixel_size) != scene:
            return f"is resampled to the model's {self.pixel_size:g} m pixels; results are on its own grid"
        if self.pixel_size and not scene.grid.on_earth:
            return f"has no CRS, so its pixels are taken to be the model's {self.pixel_size:g} m"
        return None

    @torch.no_grad()
    def _run(self, images: torch.Tensor) -> torch.Tensor:
        """float32 logits on the CPU."""
        if self.device.type == "cuda":
            images = images.pin_memory().to(self.device, non_blocking=True)
        with fastest_precision(self.device):
            logits = self.model(images.to(self.device)).float().cpu()
        if logits.sum().isnan():
            raise InputError(
                "The model gives NaN on this imagery; check that it is like the training data, and its nodata."
            )
        return logits
