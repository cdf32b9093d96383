"""The relative positions of pixels and pooled cells, which the attention bias depends on."""

import functools
from typing import NamedTuple

import torch

from landform.ops.attention.geometry import bias_index


class Axis(NamedTuple):
    """Along one axis: the distinct log-spaced distances, of which pixel p has number `starts[cell] + p`."""

    distances: torch.Tensor
    starts: torch.Tensor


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
    # In half pixels. Unequal cells have centres on pixels and between them, so the odd distances follow the even.
    reach = 2 * pixels - 1 - (pixels + cells - 1) // cells
    halves = torch.arange(-reach, reach + 1, 2, device="cpu")
    if pixels % cells:
        halves = torch.cat([halves, halves[:-1] + 1])
    starts = (reach - twice_centre) // 2 + (reach - twice_centre) % 2 * (reach + 1)
    distances = halves.double() * (4 / max(1, reference - 1))
    distances = distances.sign() * torch.log2(1 + distances.abs()) / 3
    return Axis(distances.to(device, torch.float32 if device.type == "mps" else None), starts)


@functools.lru_cache(maxsize=128)
def _cached_axis_positions(pixels: int, ratio: int, reference: int, device: torch.device) -> Axis:
    with torch.inference_mode(False):  # Training may use the entry later.
        return _axis_positions(pixels, ratio, reference, device)


def resize_rows(
    table: torch.Tensor, starts: torch.Tensor, pixels: int, new_pixels: int, ratio: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Resizes the [cell, pixel] pairs of a bias table's rows to another image size, bilinearly.

    Returns:
        The new [heads, rows, columns] table, and each new cell's first row.
    """
    cells = pooled_length(new_pixels, ratio)
    pairs = table[:, bias_index(starts, pixels).T].permute(0, 3, 1, 2)
    resized = torch.nn.functional.interpolate(pairs, (cells, new_pixels), mode="bilinear").flatten(2).mT
    return resized, torch.arange(cells, device=starts.device) * new_pixels
