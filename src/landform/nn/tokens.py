"""Moves between token tensors, [B, H * W, C], and images, [B, C, H, W], without copying."""

from collections.abc import Sequence

import torch

from landform.errors import InputError


def check_tokens(tokens: torch.Tensor, shape: Sequence[int], channels: int) -> tuple[int, int]:
    """Returns (H, W), if `tokens` is [B, H * W, channels]."""
    height, width = shape
    if tokens.dim() != 3 or tokens.shape[1:] != (height * width, channels):
        raise InputError(
            f"The input is {list(tokens.shape)}; expected [B, {height * width}, {channels}] "
            f"for shape {(height, width)}. Pass row-major tokens and their shape=(H, W)."
        )
    return height, width


def to_image(tokens: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    return tokens.unflatten(1, shape).permute(0, 3, 1, 2)


def to_tokens(image: torch.Tensor) -> torch.Tensor:
    return image.permute(0, 2, 3, 1).flatten(1, 2)
