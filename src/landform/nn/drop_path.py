"""Stochastic depth. timm has it too, but importing timm adds seconds to every command."""

import torch


def drop_path(update: torch.Tensor, rate: float, training: bool) -> torch.Tensor:
    """Zeroes the residual `update` of each sample with probability `rate`, and scales up the rest."""
    if not training or rate == 0:
        return update
    return update * torch.nn.functional.dropout(update.new_ones(update.shape[0], *[1] * (update.dim() - 1)), rate)
