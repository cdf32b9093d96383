"""The shape of one attention call, which every back end shares."""

from typing import NamedTuple

import torch

NORM_FLOOR = 1e-12  # Vectors shorter than this are divided by it, not by their length.


class Geometry(NamedTuple):
    batch: int
    height: int
    width: int
    heads: int
    depth: int  # Channels of one head.
    window: int  # 0 for full attention.
    pool_height: int
    pool_width: int
    table_rows: int
    table_columns: int


def head_parameter_sizes(depth: int, window: int) -> list[int]:
    """How a head's parameters are packed: temperature, query embedding, window bias, token bias, tokens."""
    slots = window * window
    return [1, depth, slots, slots, depth * slots]


def geometry_of(
    query: torch.Tensor, table: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor, window: int
) -> Geometry:
    (batch, height, width, channels), (heads, table_rows, table_columns) = query.shape, table.shape
    pool = rows.shape[0], columns.shape[0]
    return Geometry(batch, height, width, heads, channels // heads, window, *pool, table_rows, table_columns)


def bias_index(starts: torch.Tensor, pixels: int) -> torch.Tensor:
    """[pixels, cells]: along one axis, where each pair's bias lies in the table."""
    return torch.arange(pixels, device=starts.device)[:, None] + starts


def window_mask(height: int, width: int, window: int, device: torch.device) -> torch.Tensor:
    """[H * W, window ** 2]: whether each slot of each pixel's window, row by row, lies inside the image."""
    steps = torch.arange(window, device=device) - window // 2
    y = torch.arange(height, device=device)[:, None, None, None] + steps[:, None]
    x = torch.arange(width, device=device)[:, None, None] + steps
    return ((y >= 0) & (y < height) & (x >= 0) & (x < width)).reshape(height * width, window * window)
