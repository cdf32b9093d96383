"""DCNv4 on a GPU.

A program takes a block of *items*, each one group of one output pixel, with all of the group's channels. So the
corners are wide loads, and the offset gradients need no sums between programs.
"""

import functools
from typing import Any

import torch
import triton
import triton.language as tl

from landform.ops.backend import precision_of
from landform.ops.dcn.geometry import Geometry, Kernel
from landform.ops.gpu.launch import index_type, launch, number_type, power_of_two
from landform.ops.gpu.sums import Sums, accumulate, largest

_THREADS = 128  # Of a program: Triton's default of four warps.


@triton.jit
def dcnv4_kernel(
    value: tl.tensor,
    offset_mask: tl.tensor,
    output: tl.tensor,  # In the backward pass, its gradient.
    grad_offset_mask: tl.tensor,  # None in the forward pass, as are the next two.
    grad_value: tl.tensor,
    grad_value_scale: tl.tensor,
    items: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    out_height: tl.tensor,
    out_width: tl.tensor,
    origin_y: tl.tensor,
    origin_x: tl.tensor,
    stride_y: tl.tensor,
    stride_x: tl.tensor,
    GROUPS: tl.constexpr,
    DEPTH: tl.constexpr,
    PACKED: tl.constexpr,
    KERNEL_H: tl.constexpr,
    KERNEL_W: tl.constexpr,
    DILATION_Y: tl.constexpr,
    DILATION_X: tl.constexpr,
    POINTS: tl.constexpr,
    SCALE: tl.constexpr,
    UNROLL: tl.constexpr,
    BLOCK_ITEMS: tl.constexpr,
    BLOCK_DEPTH: tl.constexpr,
    NUMBER: tl.constexpr,
    INDEX: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(INDEX) * BLOCK_ITEMS + tl.arange(0, BLOCK_ITEMS)[:, None]
    channel = tl.arange(0, BLOCK_DEPTH)[None, :]
    exists, is_channel = item < items, channel < DEPTH
    pixel, group = item // GROUPS, item % GROUPS
    centre_x = (pixel % out_width * stride_x + origin_x).to(NUMBER)
    centre_y = (pixel // out_width % out_height * stride_y + origin_y).to(NUMBER)
    image = pixel // out_width // out_height * height * width
    packed = pixel * PACKED + group * (3 * POINTS)

    if grad_offset_mask is None:
        result = tl.zeros((BLOCK_ITEMS, BLOCK_DEPTH), NUMBER)
    else:
        result = tl.load(output + item * DEPTH + channel, exists & is_channel, 0.0).to(NUMBER)
        for padding in tl.static_range(PACKED - 3 * POINTS * GROUPS):
            tl.store(grad_offset_mask + packed + 3 * POINTS + padding, 0.0, exists & (group == GROUPS - 1))

    for point in tl.range(POINTS, loop_unroll_factor=UNROLL):
        number = point + (KERNEL_H * KERNEL_W - POINTS) * (point >= KERNEL_W // 2 * KERNEL_H + KERNEL_H // 2)
        grid_x = number // KERNEL_H * DILATION_X - DILATION_X * (KERNEL_W - 1) // 2
        grid_y = number % KERNEL_H * DILATION_Y - DILATION_Y * (KERNEL_H - 1) // 2
        x = centre_x + (tl.load(offset_mask + packed + 2 * point, exists, 0.0).to(NUMBER) + grid_x) * SCALE
        y = centre_y + (tl.load(offset_mask + packed + 2 * point + 1, exists, 0.0).to(NUMBER) + grid_y) * SCALE
        mask = tl.load(offset_mask + packed + 2 * POINTS + point, exists, 0.0).to(NUMBER)
        live = exists & (x > -1) & (x < width) & (y > -1) & (y < height)
        x, y, mask = tl.where(live, x, 0.0), tl.where(live, y, 0.0), tl.where(live, mask, 0.0)
        left, top = tl.floor(x), tl.floor(y)
        x, y, column, row = x - left, y - top, left.to(tl.int32).to(INDEX), top.to(tl.int32).to(INDEX)

        upper = ((image + row * width + column) * GROUPS + group) * DEPTH + channel
        lower = ((image + (row + 1) * width + column) * GROUPS + group) * DEPTH + channel
        has_upper, has_lower = live & (row >= 0), live & (row < height - 1)
        has_left, has_right = (column >= 0) & is_channel, (column < width - 1) & is_channel
        upper_left = tl.load(value + upper, has_upper & has_left, 0.0).to(NUMBER)
        upper_right = tl.load(value + upper + GROUPS * DEPTH, has_upper & has_right, 0.0).to(NUMBER)
        lower_left = tl.load(value + lower, has_lower & has_left, 0.0).to(NUMBER)
        lower_right = tl.load(value + lower + GROUPS * DEPTH, has_lower & has_right, 0.0).to(NUMBER)
        above, below = mask * (1 - y), mask * y

        if grad_offset_mask is None:
            result += above * (1 - x) * upper_left
            result += above * x * upper_right
            result += below * (1 - x) * lower_left
            result += below * x * lower_right
        else:
            accumulate(grad_value + upper, above * (1 - x) * result, has_upper & has_left, grad_value_scale)
            accumulate(grad_value + upper + GROUPS * DEPTH, above * x * result, has_upper & has_right, grad_value_scale)
            accumulate(grad_value + lower, below * (1 - x) * result, has_lower & has_left, grad_value_scale)
            accumulate(grad_value + lower + GROUPS * DEPTH, below * x * result, has_lower & has_right, grad_value_scale)
            upper_step, lower_step = upper_right - upper_left, lower_right - lower_left
            upper_sample = upper_left + x * upper_step
            down = lower_left + x * lower_step - upper_sample
            grad_x = tl.sum(result * (above * upper_step + below * lower_step), 1, keep_dims=True) * SCALE
            grad_y = tl.sum(result * down, 1, keep_dims=True) * mask * SCALE
            grad_mask = tl.sum(result * (upper_sample + y * down), 1, keep_dims=True)
            tl.store(grad_offset_mask + packed + 2 * point, tl.where(live, grad_x, 0.0), exists)
            tl.store(grad_offset_mask + packed + 2 * point + 1, tl.where(live, grad_y, 0.0), exists)
            tl.store(grad_offset_mask + packed + 2 * POINTS + point, tl.where(live, grad_mask, 0.0), exists)

    if grad_offset_mask is None:
        tl.store(output + item * DEPTH + channel, result, exists & is_channel)


@functools.lru_cache(maxsize=256)
def _settings(shape: Geometry, kernel: Kernel, values_a_thread: int) -> tuple[int, tuple[Any, ...]]:
    """The number of programs, and the kernel's arguments from `items` to `BLOCK_DEPTH`."""
    items, block_depth = (
        shape.batch * shape.out_height * shape.out_width * shape.groups,
        power_of_two(shape.group_channels),
    )
    block_items = max(1, _THREADS * values_a_thread // max(8, block_depth))
    sizes = items, shape.height, shape.width, shape.out_height, shape.out_width
    placement = shape.origin_y, shape.origin_x, shape.stride_y, shape.stride_x
    layout = shape.groups, shape.group_channels, shape.packed
    pattern = kernel.height, kernel.width, kernel.dilation_y, kernel.dilation_x, shape.points, shape.offset_scale
    unroll = shape.points if shape.points <= 9 else 1
    return -(-items // block_items), (*sizes, *placement, *layout, *pattern, unroll, block_items, block_depth)


def _run(tensors: list[torch.Tensor], gradients: tuple[Any, ...], groups: int, kernel: list[int], scale: float) -> None:
    value, offset_mask, _ = tensors
    pattern = Kernel(*kernel)
    # 16 bytes of a load, or of a float32 atomic. If the two differed, tiles would pass through shared memory.
    values_a_thread = 8 if gradients[0] is None and value.element_size() == 2 else 4
    programs, settings = _settings(
        pattern.geometry(value.shape, offset_mask.shape[3], groups, scale), pattern, values_a_thread
    )
    types = number_type(precision_of(value, offset_mask)), index_type(*tensors)
    launch(dcnv4_kernel, programs, *tensors, *gradients, *settings, *types, num_stages=1)


def forward(
    value: torch.Tensor, offset_mask: torch.Tensor, groups: int, kernel: list[int], offset_scale: float
) -> torch.Tensor:
    output = value.new_empty((*offset_mask.shape[:3], value.shape[3]))
    _run([value.contiguous(), offset_mask.contiguous(), output], (None, None, None), groups, kernel, offset_scale)
    return output


def backward(
    grad_output: torch.Tensor,
    value: torch.Tensor,
    offset_mask: torch.Tensor,
    groups: int,
    kernel: list[int],
    offset_scale: float,
) -> tuple[torch.Tensor, torch.Tensor]:
    def bound() -> torch.Tensor:
        points = Kernel(*kernel).point_count()
        masks = offset_mask[..., : 3 * groups * points].unflatten(-1, (groups, 3, points))[..., 2, :]
        return largest(masks) * largest(grad_output) * (points * offset_mask.shape[1] * offset_mask.shape[2])

    grad_offset_mask, sums = (
        offset_mask.new_empty(offset_mask.shape),
        Sums(value, precision_of(value, offset_mask), bound),
    )
    tensors = [value.contiguous(), offset_mask.contiguous(), grad_output.contiguous()]
    _run(tensors, (grad_offset_mask, sums.buffer, sums.scale), groups, kernel, offset_scale)
    return sums.result().to(value.dtype), grad_offset_mask
