"""Layer normalisation and GELU on the CPU. A task is a fixed share of the rows, and lanes are channels."""

import math
from typing import NamedTuple

import torch

from landform.ops.cpu.launch import LaneCount, inlined, launch, routine
from landform.ops.cpu.pointers import Pointer, load, load_first, store, store_first
from landform.ops.cpu.tiles import add_to, padded
from landform.ops.cpu.vectors import Lanes, Vector, exp_negative, fma, size, splat, total, where

LANES = 16
_MOST_TASKS, _LEAST_TASK = 64, 1 << 14
_GROUP = 8  # Rows whose statistics are found together, so that their long chains of steps overlap.


class Rows(NamedTuple):
    rows: int
    channels: int
    tasks: int
    gelu: int
    epsilon: float


@inlined
def _normal(z: Vector) -> tuple[Vector, Vector]:
    """The normal distribution function, to 1e-7 (Abramowitz and Stegun, 26.2.17), and its density."""
    t = 1 / fma(where(z < 0, 0 - z, z), 0.2316419, 1)
    density = exp_negative(z * z * -0.5) * 0.3989422804014327
    series = fma(fma(fma(fma(t, 1.330274429, -1.821255978), t, 1.781477937), t, -0.356563782), t, 0.319381530)
    tail = density * series * t
    return where(z < 0, tail, 1 - tail), density


@inlined
def _centre(lanes: Lanes, centred: Pointer, scales: Pointer, x: Pointer, rows: int, sizes: Rows) -> None:
    """Writes rows of `x` less their means, padded with zeros to whole vectors, and 1 / deviation for each."""
    channels, width, stride = sizes.channels, size(lanes), padded(lanes, sizes.channels)
    share = 1 / channels
    for row in range(rows):
        sums = splat(lanes, 0)
        for at in range(0, channels, width):
            sums += load_first(lanes, x + (row * channels + at), channels - at)
        scales[row] = total(sums) * share
    for row in range(rows):
        squares, target = splat(lanes, 0), centred + row * stride
        store(target + (stride - width), squares)
        for at in range(0, channels, width):
            values = load_first(lanes, x + (row * channels + at), channels - at) - scales[row]
            store_first(lanes, target + at, values, channels - at)
            values = load(lanes, target + at)
            squares = fma(values, values, squares)
        scales[row] = total(squares) * share + sizes.epsilon
    for row in range(rows):
        scales[row] = 1 / math.sqrt(scales[row])


@routine
def norm_forward(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    output: Pointer,
    x: Pointer,
    weight: Pointer,
    bias: Pointer,
    sizes: Rows,
) -> None:
    channels, stride, end = sizes.channels, padded(lanes, sizes.channels), sizes.rows * end_task // sizes.tasks
    centred, scales = scratch, scratch + _GROUP * stride
    for first in range(sizes.rows * first_task // sizes.tasks, end, _GROUP):
        rows = min(_GROUP, end - first)
        _centre(lanes, centred, scales, x + first * channels, rows, sizes)
        for at in range(0, channels, size(lanes)):
            factor, shift = load_first(lanes, weight + at, channels - at), load_first(lanes, bias + at, channels - at)
            for row in range(rows):
                z = fma(load(lanes, centred + (row * stride + at)) * scales[row], factor, shift)
                if sizes.gelu:
                    z *= _normal(z)[0]
                store_first(lanes, output + ((first + row) * channels + at), z, channels - at)


@routine
def norm_backward(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    grad_x: Pointer,
    grad_parameters: Pointer,
    grad_output: Pointer,
    x: Pointer,
    weight: Pointer,
    bias: Pointer,
    sizes: Rows,
) -> None:
    """`grad_parameters` is [tasks, 2, padded channels], and must start at 0."""
    channels, width, stride = sizes.channels, size(lanes), padded(lanes, sizes.channels)
    centred, grad_unit, scales = scratch, scratch + _GROUP * stride, scratch + 2 * _GROUP * stride
    means, slopes = scales + _GROUP, scales + 2 * _GROUP
    for task in range(first_task, end_task):
        grad_weight, end = grad_parameters + 2 * task * stride, sizes.rows * (task + 1) // sizes.tasks
        for first in range(sizes.rows * task // sizes.tasks, end, _GROUP):
            rows = min(_GROUP, end - first)
            _centre(lanes, centred, scales, x + first * channels, rows, sizes)
            for row in range(rows):
                sums = products = splat(lanes, 0)
                for at in range(0, channels, width):
                    unit = load(lanes, centred + (row * stride + at)) * scales[row]
                    factor = load_first(lanes, weight + at, channels - at)
                    grad = load_first(lanes, grad_output + ((first + row) * channels + at), channels - at)
                    if sizes.gelu:
                        z = fma(unit, factor, load_first(lanes, bias + at, channels - at))
                        below, density = _normal(z)
                        grad *= fma(z, density, below)
                    add_to(lanes, grad_weight + at, unit, grad)
                    add_to(lanes, grad_weight + (stride + at), 1, grad)
                    grad *= factor
                    store(grad_unit + (row * stride + at), grad)
                    sums, products = sums + grad, fma(grad, unit, products)
                means[row], slopes[row] = total(sums) * (1 / channels), total(products) * (1 / channels) * scales[row]
            for row in range(rows):
                for at in range(0, channels, width):
                    along = fma(load(lanes, centred + (row * stride + at)), slopes[row], means[row])
                    grad = (load(lanes, grad_unit + (row * stride + at)) - along) * scales[row]
                    store_first(lanes, grad_x + ((first + row) * channels + at), grad, channels - at)


def _sizes(x: torch.Tensor, epsilon: float, gelu: bool) -> tuple[Rows, LaneCount, int]:
    channels = x.shape[-1]
    tasks = min(_MOST_TASKS, -(-x.numel() // _LEAST_TASK))
    sizes = Rows(x.numel() // max(1, channels), channels, tasks, gelu, epsilon)
    return sizes, LaneCount(LANES, channels % LANES == 0), channels + -channels % LANES


def forward(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, epsilon: float, gelu: bool) -> torch.Tensor:
    (sizes, lanes, stride), output = _sizes(x, epsilon, gelu), x.new_empty(x.shape)
    launch(
        norm_forward,
        *(lanes, output, x.contiguous(), weight.contiguous(), bias.contiguous(), sizes),
        tasks=sizes.tasks,
        scratch=_GROUP * (stride + 1),
        precision=torch.float32,
    )
    return output


def backward(
    grad_output: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, epsilon: float, gelu: bool
) -> tuple[torch.Tensor, ...]:
    sizes, lanes, stride = _sizes(x, epsilon, gelu)
    grad_x, shares = x.new_empty(x.shape), weight.new_zeros(sizes.tasks, 2, stride)
    launch(
        norm_backward,
        *(lanes, grad_x, shares, *(tensor.contiguous() for tensor in (grad_output, x, weight, bias)), sizes),
        tasks=sizes.tasks,
        scratch=_GROUP * (2 * stride + 3),
        precision=torch.float32,
    )
    return grad_x, *(shares[:, part, : sizes.channels].sum(0) for part in range(2))
