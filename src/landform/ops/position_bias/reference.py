"""The position-bias network in plain PyTorch."""

import torch

from landform.ops.backend import without_autocast


def bias_table(hidden_layer: torch.Tensor, weight: torch.Tensor, y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    with without_autocast(weight):
        hidden = (y[:, None, None] * hidden_layer[0] + hidden_layer[2]) + x[:, None] * hidden_layer[1]
        return torch.einsum("yxj,hj->hyx", hidden.relu(), weight).contiguous()
