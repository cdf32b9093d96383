"""The position-bias network on the CPU. The hidden layer exists one row of the table at a time."""

from typing import NamedTuple

import torch

from landform.ops.cpu.launch import TILE, LaneCount, launch, routine
from landform.ops.cpu.pointers import Pointer, load, load_first, store, store_first
from landform.ops.cpu.tiles import add_to, multiply
from landform.ops.cpu.vectors import Lanes, fma, size, splat, where


class Sizes(NamedTuple):
    heads: int
    units: int
    rows: int
    columns: int


@routine
def table_forward(
    first_row: int,
    end_row: int,
    scratch: Pointer,
    lanes: Lanes,
    table: Pointer,
    layer: Pointer,
    weight: Pointer,
    y: Pointer,
    x: Pointer,
    sizes: Sizes,
) -> None:
    """A task is a row of the table, and each lane is a column."""
    width, units = size(lanes), sizes.units
    hidden, output, starts = scratch, scratch + units * width, scratch + (units + sizes.heads) * width
    for row in range(first_row, end_row):
        for unit in range(0, units, width):
            store(starts + unit, y[row] * load(lanes, layer + unit) + load(lanes, layer + (2 * units + unit)))
        for column in range(0, sizes.columns, width):
            across = load_first(lanes, x + column, sizes.columns - column)
            for unit in range(units):
                level = starts[unit] + across * layer[units + unit]
                store(hidden + unit * width, where(level < 0, 0, level))
            multiply(lanes, output, width, weight, (units, 1), hidden, width, sizes.heads, units, False)
            for head in range(sizes.heads):
                target = table + ((head * sizes.rows + row) * sizes.columns + column)
                store_first(lanes, target, load(lanes, output + head * width), sizes.columns - column)


@routine
def table_backward(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    grad_layer: Pointer,
    grad_weight: Pointer,
    grad_table: Pointer,
    layer: Pointer,
    weight: Pointer,
    y: Pointer,
    x: Pointer,
    sizes: Sizes,
) -> None:
    """A task is a vector of hidden units. Their gradients must start at 0."""
    width, (heads, units, rows, columns) = size(lanes), sizes
    hidden, grad_hidden = scratch, scratch + columns * width
    for unit in range(first_task * width, end_task * width, width):
        slope = load(lanes, layer + (units + unit))
        for row in range(rows):
            upstream = grad_table + row * columns
            start = y[row] * load(lanes, layer + unit) + load(lanes, layer + (2 * units + unit))
            multiply(
                lanes, grad_hidden, width, upstream, (1, rows * columns), weight + unit, units, columns, heads, False
            )
            grad_start = grad_slope = splat(lanes, 0)
            for column in range(columns):
                level = start + x[column] * slope
                store(hidden + column * width, where(level < 0, 0, level))
                passed = where(level > 0, load(lanes, grad_hidden + column * width), 0)
                grad_start, grad_slope = grad_start + passed, fma(x[column], passed, grad_slope)
            multiply(
                lanes, grad_weight + unit, units, upstream, (rows * columns, 1), hidden, width, heads, columns, True
            )
            add_to(lanes, grad_layer + unit, y[row], grad_start)
            add_to(lanes, grad_layer + (units + unit), 1, grad_slope)
            add_to(lanes, grad_layer + (2 * units + unit), 1, grad_start)


def forward(layer: torch.Tensor, weight: torch.Tensor, y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    sizes = Sizes(weight.shape[0], weight.shape[1], len(y), len(x))
    table = layer.new_empty(sizes.heads, sizes.rows, sizes.columns)
    launch(
        table_forward,
        *(LaneCount(TILE), table, *(tensor.contiguous() for tensor in (layer, weight, y, x)), sizes),
        tasks=sizes.rows,
        scratch=(sizes.units + sizes.heads) * TILE + sizes.units,
        precision=layer.dtype,
    )
    return table


def backward(
    grad_table: torch.Tensor, layer: torch.Tensor, weight: torch.Tensor, y: torch.Tensor, x: torch.Tensor
) -> tuple[torch.Tensor, ...]:
    sizes = Sizes(weight.shape[0], weight.shape[1], len(y), len(x))
    grads = layer.new_zeros(layer.shape), weight.new_zeros(weight.shape)
    launch(
        table_backward,
        *(LaneCount(TILE), *grads, *(tensor.contiguous() for tensor in (grad_table, layer, weight, y, x)), sizes),
        tasks=sizes.units // TILE,
        scratch=2 * sizes.columns * TILE,
        precision=layer.dtype,
    )
    return grads
