"""A trained model, and its file: safetensors with versioned JSON metadata, so loading runs no code."""

import hashlib
import json
from pathlib import Path
from typing import Any, Literal, Self

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, ValidationError, model_validator
from torch import nn

from landform.errors import InputError
from landform.files import PathLike, staged
from landform.models.presets import Task
from landform.models.registry import create_model
from landform.raster.scaling import Scaling
from landform.starters import list_starters, starter_file

FORMAT_VERSION = 2
BEST, LAST = "best.safetensors", "last.safetensors"
METADATA_KEY = "landform"
_LEAST_CONTRAST = 0.02


class ModelInfo(BaseModel):
    """All that is needed, beside the weights, to rebuild a model and to feed it."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: Literal[1, 2] = 2  # 2 added timm encoders, relative scaling and views for segmenters.
    task: Task
    model: str
    options: dict[str, Any]
    bands: list[str] = Field(min_length=1)
    scaling: Scaling
    classes: list[str] = Field(min_length=2, max_length=254)
    pixel_size: PositiveFloat | None  # Metres, if the training data was georeferenced.
    window: int = Field(ge=1, le=4096)  # The side of the training inputs, in pixels.
    threshold: float = Field(default=0.5, ge=0, le=1)  # For two classes: the probability from which a pixel is class 1.
    overlap: float = Field(default=0.25, ge=0, le=0.9)  # Of a segmenter's sliding windows,
    blending: Literal["gaussian", "mean-logits"] = "gaussian"  # and how they are joined.
    image_side: int | None = Field(default=None, ge=1, le=8192)  # A classifier's training images, before resizing.
    zoom: float = Field(default=1, ge=1, le=10)  # A classifier sees an image's centre, enlarged as it was in training.
    views: Literal[1, 2, 4, 8] = 1  # The orientations that are averaged when the model is applied.
    left_out_classes: list[str] = []  # Class folders that the recipe did not use.
    step: int = 0
    validation: dict[str, float] = {}
    # Digests of the images, by which `evaluate` tells the parts of a folder without splits.
    trained_on: list[str] = Field(default=[], repr=False)
    validated_on: list[str] = Field(default=[], repr=False)

    @model_validator(mode="after")
    def _one_scaling_for_each_band(self) -> Self:
        scaling = self.scaling
        if {
            len(values)
            for values in (scaling.mean, scaling.std, scaling.low, scaling.high, scaling.divisors or scaling.std)
        } != {len(self.bands)}:
            raise ValueError("the scaling does not match the bands")
        return self

    def create_network(self, *, pretrained: bool = False) -> nn.Module:
        sizes = {"in_channels": len(self.bands), "num_classes": len(self.classes), "image_size": self.window}
        return create_model(self.model, **sizes, pretrained=pretrained, **self.options)


class TrainedModel(nn.Module):
    """A network with its scaling: from unscaled pixel values, [B, bands, H, W], to logits. NaN is nodata.

    Attributes:
        network: The bare network, which takes scaled values.
        info: Its metadata; the properties below are the main parts.
    """

    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, info: ModelInfo, network: nn.Module) -> None:
        super().__init__()
        self.info, self.network = info, network
        self.register_buffer("mean", torch.tensor(info.scaling.mean)[:, None, None], persistent=False)
        self.register_buffer("std", torch.tensor(info.scaling.std)[:, None, None], persistent=False)

    @property
    def bands(self) -> list[str]:
        return self.info.bands

    @property
    def scaling(self) -> Scaling:
        return self.info.scaling

    @property
    def classes(self) -> list[str]:
        return self.info.classes

    @property
    def pixel_size(self) -> float | None:
        return self.info.pixel_size

    @property
    def threshold(self) -> float:
        return self.info.threshold

    def forward(self, images: torch.Tensor) -> Any:
        return self.network(self.scale(images))

    def scale(self, images: torch.Tensor) -> torch.Tensor:
        """The network's input. Nodata becomes the mean."""
        if images.dim() != 4 or images.shape[1] != len(self.bands):
            raise InputError(
                f"The input is {list(images.shape)}; expected [B, {len(self.bands)}, H, W]: {', '.join(self.bands)}."
            )
        scaled = _standardised(images.float()) if self.scaling.relative else (images - self.mean) / self.std
        return scaled.nan_to_num(0, 0, 0)

    def identity(self) -> str:
        """The model's name and a digest of its weights, as results record it."""
        return f"{self.info.model} {hashlib.sha256(safetensors.torch.save(self._weights())).hexdigest()[:12]}"

    def _weights(self) -> dict[str, torch.Tensor]:
        return plain_tensors(self.network.state_dict())

    def save(self, path: PathLike) -> None:
        path = Path(path)
        with staged(path.parent) as draft:
            # save_file would make the file private to its owner.
            (draft / path.name).write_bytes(
                safetensors.torch.save(self._weights(), {METADATA_KEY: self.info.model_dump_json()})
            )


def _standardised(images: torch.Tensor) -> torch.Tensor:
    """Each band of each image less its mean, over its deviation. A floor keeps flat ground, such as water, flat."""
    valid = images.isfinite()
    count = valid.sum((2, 3), keepdim=True)
    mean = images.where(valid, 0).sum((2, 3), keepdim=True) / count
    centred = (images - mean).where(valid, 0)
    deviation = (centred.square().sum((2, 3), keepdim=True) / count).sqrt()
    return centred / (deviation + _LEAST_CONTRAST * mean.abs())


def plain_tensors(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Copies that safetensors can store."""
    return {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}


def as_model(model: PathLike | TrainedModel) -> TrainedModel:
    """Loads it, unless it is loaded already."""
    return model if isinstance(model, TrainedModel) else load(model)


def load(path: PathLike) -> TrainedModel:
    """A trained model, on the CPU and in eval mode, from a model file, a run folder or a starter model's name."""
    file = Path(path) / BEST if Path(path).is_dir() else Path(path)
    if not file.is_file() and path in list_starters():
        file = starter_file(str(path))
    if not file.is_file():
        raise InputError(
            f"{file} does not exist; expected a run folder, a model file, or one of {', '.join(list_starters())}."
        )
    try:
        with safetensors.safe_open(file, "pt") as stored:
            metadata = json.loads((stored.metadata() or {})[METADATA_KEY])
        if metadata["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{file} has format {metadata['format_version']}; this release reads {FORMAT_VERSION}. "
                f"Upgrade landform."
            )
        info, weights = ModelInfo.model_validate(metadata), safetensors.torch.load_file(file)
        # Sizes in the metadata cost no memory until the weights have confirmed them.
        with torch.device("meta"):
            info.create_network().load_state_dict(weights, assign=True)
        with torch.random.fork_rng(devices=[]):
            network = info.create_network()
        network.load_state_dict(weights)
    except InputError:
        raise
    except (safetensors.SafetensorError, ValidationError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = "it has no landform metadata" if isinstance(error, KeyError) else " ".join(str(error).split())[:200]
        raise InputError(
            f"Cannot load {file}: {cause}. Expected a whole model file that `landform train` wrote."
        ) from error
    return TrainedModel(info, network).eval()
