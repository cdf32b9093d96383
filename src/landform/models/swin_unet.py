"""Swin-Unet: timm's Swin blocks in the token U-Net."""

import itertools
from typing import Any

import torch
from timm.models.swin_transformer import SwinTransformerBlock

from landform.models.parts import Shape
from landform.models.token_unet import TokenUNet

WINDOW = 7


class SwinBlock(SwinTransformerBlock):
    def forward(self, tokens: torch.Tensor, shape: Shape) -> torch.Tensor:  # type: ignore[override]
        return super().forward(tokens.unflatten(1, shape)).flatten(1, 2)


def swin_unet(*, image_size: Shape, **skeleton: Any) -> TokenUNet:
    shifts = itertools.cycle([0, WINDOW // 2])

    def make_block(_level: int, channels: int, drop_rate: float) -> SwinBlock:
        return SwinBlock(
            channels,
            image_size,
            max(1, channels // 32),
            always_partition=True,
            dynamic_mask=True,
            window_size=WINDOW,
            shift_size=next(shifts),
            drop_path=drop_rate,
        )

    return TokenUNet(make_block, **skeleton)
