"""Layer normalisation and GELU in plain PyTorch."""

import torch
from torch.nn import functional


def layer_norm(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, epsilon: float, gelu: bool) -> torch.Tensor:
    normalised = functional.layer_norm(x, weight.shape, weight, bias, epsilon)
    return functional.gelu(normalised) if gelu else normalised
