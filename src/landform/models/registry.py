"""Models by name."""

import difflib
import importlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from torch import nn

from landform.errors import InputError
from landform.ops.dcn.interface import pair

Task = Literal["segmentation", "classification"]
MOST_BLOCKS = 64


class Preset(NamedTuple):
    task: Task
    builder: str  # "module.name" in this package, imported on use: some need libraries that are slow to load.
    options: dict[str, Any]


def _dca_unet(**changes: Any) -> Preset:
    paper = {
        "width": 64,
        "depths": [2, 2, 2, 2, 2],
        "sr_ratios": [8, 4, 2, 1, 1],
        "patch_size": None,
        "group_channels": 64,
        "head_channels": 32,
        "deformable": True,
        "attention": True,
        "convolution_ends": False,
        "auxiliary_width": 128,
        "drop_path": 0.1,
    }
    return Preset("segmentation", "dca_unet.DCAUNet", paper | changes)


_LIGHT = {"patch_size": 4, "convolution_ends": True, "auxiliary_width": 0, "group_channels": 32}
PRESETS = {
    "dca-unet": _dca_unet(),
    "dca-unet-small": _dca_unet(**_LIGHT, width=64, depths=[2, 2, 2, 2], sr_ratios=[4, 2, 1, 1]),
    "dca-unet-tiny": _dca_unet(**_LIGHT, width=32, depths=[1, 1, 1], sr_ratios=[8, 4, 1], drop_path=0.0),
}


def list_models(task: Task | None = None) -> list[str]:
    """The names that `create_model` takes: all of them, or those for one task."""
    return [name for name, preset in PRESETS.items() if task in (None, preset.task)]


def preset_of(name: str) -> Preset:
    if name not in PRESETS:
        close = difflib.get_close_matches(name, PRESETS, n=1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise InputError(f"Unknown model {name!r}.{hint} The models are {', '.join(PRESETS)}.")
    return PRESETS[name]


def resolve_options(name: str, image_size: int | Sequence[int], options: dict[str, Any]) -> dict[str, Any]:
    """Every option of a model. A model file stores these, so that it outlives changes to the presets."""
    defaults = preset_of(name).options
    if unknown := options.keys() - defaults.keys():
        raise InputError(
            f"{name} has no option {min(unknown)!r}; its options are {', '.join(defaults) or 'none'}."
        )
    options = defaults | options
    if (
        not all(0 <= depth <= MOST_BLOCKS for depth in options.get("depths", []))
        or len(options.get("depths", [])) > 8
    ):
        raise InputError(
            f"depths is {options['depths']}; expected at most 8 stages of at most {MOST_BLOCKS} blocks."
        )
    if options.get("patch_size", 0) is None:
        # The paper uses 2 on 128-pixel chips and 4 on 512-pixel crops.
        options["patch_size"] = 2 if max(pair("image_size", image_size, 1)) <= 256 else 4
    return options


def create_model(
    name: str,
    *,
    in_channels: int = 3,
    num_classes: int = 2,
    image_size: int | Sequence[int] = 128,
    **options: Any,
) -> nn.Module:
    """An untrained model which, in eval mode, turns [B, in_channels, H, W] into logits.

    Args:
        name: One of `list_models()`.
        in_channels: Bands of the input.
        num_classes: Classes, the background included.
        image_size: The side, or (H, W), of training inputs. Other sizes work too.
        options: Changes to the preset, such as `deformable=False` or `attention=False` for DCA-UNet.
    """
    if in_channels < 1 or num_classes < 1:
        raise InputError(f"Expected at least one band and one class; found {in_channels} and {num_classes}.")
    module, builder = preset_of(name).builder.split(".")
    return getattr(importlib.import_module(f"landform.models.{module}"), builder)(
        in_channels=in_channels,
        num_classes=num_classes,
        image_size=pair("image_size", image_size, 1),
        **resolve_options(name, image_size, options),
    )
