"""Layer normalisation through the fastest back end."""

import torch
from torch import nn

from landform.ops.norm.interface import layer_norm


class LayerNorm(nn.LayerNorm):
    """`nn.LayerNorm` over the last axis, and with `gelu` the activation after it."""

    def __init__(self, channels: int, epsilon: float = 1e-5, *, gelu: bool = False) -> None:
        super().__init__(channels, epsilon)
        self.gelu = gelu

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return layer_norm(input, self.weight, self.bias, epsilon=self.eps, gelu=self.gelu)
