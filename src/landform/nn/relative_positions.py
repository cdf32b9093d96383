"""The relative positions of pixels and pooled cells, which the attention bias depends on."""

import functools
from typing import NamedTuple

import torch


class Axis(NamedTuple):
    """Along one axis: the distinct log-spaced distances, and which of them each [pixel, cell] pair has."""

    distances: torch.Tensor
    index: torch.Tensor


def pooled_length(pixels: int, ratio: int) -> int:
    return max(1, pixels // ratio)


def axis_positions(pixels: int, ratio: int, reference: int, device: torch.device) -> Axis:
    """Distances are from the centre of a cell to a pixel, as a share of `reference` pixels."""
    # A traced call must not leave its fake tensors in the cache.
    function = _axis_positions if torch.compiler.is_compiling() else _cached_axis_positions
    return function(pixels, ratio, reference, device)


def _axis_positions(pixels: int, ratio: int, reference: int, device: torch.device) -> Axis:
    cells = pooled_length(pixels, ratio)
    cell = torch.arange(cells, device=device)
    twice_centre = cell * pixels // cells + ((cell + 1) * pixels + cells - 1) // cells - 1
    twice_distance = 2 * torch.arange(pixels, device=device)[:, None] - twice_centre
    # Equal cells leave whole pixels between the distances; unequal ones, half pixels.
    step = 2 if pixels % cells == 0 else 1
    reach = 2 * pixels - 1 - (pixels + cells - 1) // cells
    distances = torch.arange(-reach, reach + 1, step, device="cpu").double() * (4 / max(1, reference - 1))
    distances = distances.sign() * torch.log2(1 + distances.abs()) / 3
    return Axis(distances.to(device, torch.float32 if device.type == "mps" else None), (twice_distance + reach) // step)


@functools.lru_cache(maxsize=128)
def _cached_axis_positions(pixels: int, ratio: int, reference: int, device: torch.device) -> Axis:
    with torch.inference_mode(False):  # Training may use the entry later.
        return _axis_positions(pixels, ratio, reference, device)


def resize_rows(table: torch.Tensor, index: torch.Tensor, pixels: int, ratio: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Resizes the [pixel, cell] pairs of a bias table's rows to another image size, bilinearly.

    Returns:
        The new [heads, rows, columns] table and its [pixel, cell] index.
    """
    size = pixels, pooled_length(pixels, ratio)
    pairs = table[:, index].permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(pairs, size, mode="bilinear").flatten(2).mT
    return resized, torch.arange(size[0] * size[1], device=index.device).view(size)
