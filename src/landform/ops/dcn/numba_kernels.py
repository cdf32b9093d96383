"""DCNv4 on the CPU.

Work goes in runs of a few hundred sampling points, in two passes. The first turns offsets into *taps*, an
address and a weight for each corner of each point, 16 points at a time and without branches. A corner outside
the image gets the address of a spare row, so the second pass, over channels, needs no bounds checks either.
"""

import functools
from typing import NamedTuple

import torch

from landform.ops.backend import precision_of
from landform.ops.cpu.launch import HAS_WIDE_REGISTERS, LaneCount, launch, readable, routine
from landform.ops.cpu.pointers import (
    Pointer,
    address_of,
    as_addresses,
    at_address,
    load,
    load_first,
    store,
    store_first,
)
from landform.ops.cpu.tiles import BLOCK, add_to, clear, padded, row_totals
from landform.ops.cpu.vectors import Lanes, fma, floor, interleave, narrow, size, splat, to_integers, unzip, where
from landform.ops.dcn.geometry import Geometry, Kernel

POINTS_A_RUN = 256  # Keeps a run's taps in the first-level cache.


class Runs(NamedTuple):
    """How the output pixels of an image are cut into runs."""

    pixels: int
    plane: int  # Room for one number of each point of a run.


class Taps(NamedTuple):
    """Scratch memory for a run. Each member is one plane, or four: one a corner."""

    x: Pointer  # Coordinates; after `_make_taps`, their fractional parts.
    y: Pointer
    mask: Pointer
    weights: Pointer
    addresses: Pointer
    spare: Pointer  # The first element after them.


TAP_PLANES = 15


@routine
def _carve(scratch: Pointer, plane: int) -> Taps:
    addresses = as_addresses(scratch + 7 * plane)
    return Taps(scratch, scratch + plane, scratch + 2 * plane, scratch + 3 * plane, addresses, scratch + 15 * plane)


@routine
def _read_points(
    lanes: Lanes,
    taps: Taps,
    offset_mask: Pointer,
    grid: Pointer,
    shape: Geometry,
    image: int,
    pixels: tuple[int, int],
    groups: tuple[int, int],
) -> int:
    """Unpacks the coordinates and masks of a run, and returns the number of its points."""
    points, area = shape.points, shape.out_height * shape.out_width
    end, grid_y = shape.batch * area * shape.packed, grid + padded(lanes, points)
    row, column = pixels[0] // shape.out_width, pixels[0] % shape.out_width
    count = 0
    for pixel in range(pixels[0], pixels[1]):
        centre_x, centre_y = column * shape.stride_x + shape.origin_x, row * shape.stride_y + shape.origin_y
        for group in range(groups[0], groups[1]):
            start = (image * area + pixel) * shape.packed + 3 * points * group
            # Lanes past the group's last point hold junk, which the next group overwrites.
            for point in range(0, points, BLOCK):
                pairs, masks = start + 2 * point, start + 2 * points + point
                dx, dy = unzip(
                    load_first(lanes, offset_mask + pairs, end - pairs),
                    load_first(lanes, offset_mask + (pairs + BLOCK), end - pairs - BLOCK),
                )
                store(taps.x + (count + point), centre_x + shape.offset_scale * (load(lanes, grid + point) + dx))
                store(taps.y + (count + point), centre_y + shape.offset_scale * (load(lanes, grid_y + point) + dy))
                store(taps.mask + (count + point), load_first(lanes, offset_mask + masks, end - masks))
            count += points
        row, column = (row + 1, 0) if column + 1 == shape.out_width else (row, column + 1)
    return count


@routine
def _make_taps(
    lanes: Lanes, taps: Taps, count: int, plane: int, shape: Geometry, pixels: Pointer, pixel_stride: int
) -> None:
    """Finds the corners of each point among `pixels`. Points that are not live get a fraction of -1."""
    origin, outside = address_of(pixels), address_of(taps.spare)
    step_x = address_of(pixels + pixel_stride) - origin
    step_y = step_x * shape.width
    for point in range(0, count, BLOCK):
        x, y = load(lanes, taps.x + point), load(lanes, taps.y + point)
        live = (x > -1) & (x < shape.width) & (y > -1) & (y < shape.height)
        x, y, mask = where(live, x, 0), where(live, y, 0), where(live, load(lanes, taps.mask + point), 0)
        left, top = floor(x), floor(y)
        x, y = x - left, y - top
        store(taps.x + point, where(live, x, -1))
        store(taps.y + point, y)

        weights, upper, lower = taps.weights + point, mask * (1 - y), mask * y
        store(weights, upper * (1 - x))
        store(weights + plane, upper * x)
        store(weights + 2 * plane, lower * (1 - x))
        store(weights + 3 * plane, lower * x)

        addresses, corner = taps.addresses + point, origin + to_integers(top) * step_y + to_integers(left) * step_x
        has_top, has_bottom = live & (top >= 0), live & (top < shape.height - 1)
        has_left, has_right = left >= 0, left < shape.width - 1
        store(addresses, where(has_top & has_left, corner, outside))
        store(addresses + plane, where(has_top & has_right, corner + step_x, outside))
        store(addresses + 2 * plane, where(has_bottom & has_left, corner + step_y, outside))
        store(addresses + 3 * plane, where(has_bottom & has_right, corner + (step_y + step_x), outside))


@routine
def _prepare_run(
    lanes: Lanes, taps: Taps, task: int, value: Pointer, offset_mask: Pointer, grid: Pointer, shape: Geometry, runs: Runs
) -> tuple[int, int]:
    """Makes the taps of all groups of a run of pixels, and returns the run's place among all output pixels."""
    area, channels = shape.out_height * shape.out_width, shape.groups * shape.group_channels
    runs_an_image = (area + runs.pixels - 1) // runs.pixels
    image, first = task // runs_an_image, task % runs_an_image * runs.pixels
    end = min(first + runs.pixels, area)
    count = _read_points(lanes, taps, offset_mask, grid, shape, image, (first, end), (0, shape.groups))
    _make_taps(lanes, taps, count, runs.plane, shape, value + image * shape.height * shape.width * channels, channels)
    return image * area + first, image * area + end


@routine
def gather(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    wide: Lanes,
    output: Pointer,
    value: Pointer,
    offset_mask: Pointer,
    grid: Pointer,
    shape: Geometry,
    runs: Runs,
) -> None:
    """The forward pass. A task is a run of pixels."""
    taps, plane, depth = _carve(scratch, runs.plane), runs.plane, shape.group_channels
    clear(taps.spare, shape.groups * depth)
    for task in range(first_task, end_task):
        first, end = _prepare_run(lanes, taps, task, value, offset_mask, grid, shape, runs)
        start = 0
        for pixel in range(first, end):
            for group in range(shape.groups):
                for channel in range(group * depth, (group + 1) * depth, size(wide)):
                    count = (group + 1) * depth - channel
                    upper = lower = splat(wide, 0)
                    for point in range(start, start + shape.points):
                        weights, addresses = taps.weights + point, taps.addresses + point
                        top_left = load_first(wide, at_address(value, addresses[0]) + channel, count)
                        top_right = load_first(wide, at_address(value, addresses[plane]) + channel, count)
                        low_left = load_first(wide, at_address(value, addresses[2 * plane]) + channel, count)
                        low_right = load_first(wide, at_address(value, addresses[3 * plane]) + channel, count)
                        upper += fma(weights[0], top_left, weights[plane] * top_right)
                        lower += fma(weights[2 * plane], low_left, weights[3 * plane] * low_right)
                    store_first(output + (pixel * shape.groups * depth + channel), upper + lower, count)
                start += shape.points


@routine
def offset_gradients(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    wide: Lanes,
    grad_offset_mask: Pointer,
    grad_output: Pointer,
    value: Pointer,
    offset_mask: Pointer,
    grid: Pointer,
    shape: Geometry,
    runs: Runs,
) -> None:
    """The gradient of offset_mask, from the dot product of each corner with the upstream gradient."""
    products, plane, depth, points = scratch, runs.plane, shape.group_channels, shape.points
    taps = _carve(scratch + 4 * plane * BLOCK, plane)
    clear(products, 4 * plane * BLOCK)
    clear(taps.spare, shape.groups * depth)
    for task in range(first_task, end_task):
        first, end = _prepare_run(lanes, taps, task, value, offset_mask, grid, shape, runs)
        start = 0
        for pixel in range(first, end):
            for group in range(shape.groups):
                for channel in range(group * depth, (group + 1) * depth, size(wide)):
                    count = (group + 1) * depth - channel
                    upstream = load_first(wide, grad_output + (pixel * shape.groups * depth + channel), count)
                    for point in range(start, start + points):
                        for corner in range(4):
                            tap = corner * plane + point
                            sample = load_first(wide, at_address(value, taps.addresses[tap]) + channel, count)
                            product = narrow(lanes, upstream * sample)
                            if channel > group * depth:
                                product += load(lanes, products + tap * BLOCK)
                            store(products + tap * BLOCK, product)
                start += points

        for point in range(0, start, BLOCK):
            top_left = row_totals(lanes, products + point * BLOCK)
            top_right = row_totals(lanes, products + (plane + point) * BLOCK)
            low_left = row_totals(lanes, products + (2 * plane + point) * BLOCK)
            low_right = row_totals(lanes, products + (3 * plane + point) * BLOCK)
            x, y = load(lanes, taps.x + point), load(lanes, taps.y + point)
            live, scale = x >= 0, shape.offset_scale * load(lanes, taps.mask + point)
            upper, lower = fma(x, top_right - top_left, top_left), fma(x, low_right - low_left, low_left)
            slope_x = fma(1 - y, top_right - top_left, y * (low_right - low_left))
            store(taps.x + point, where(live, scale * slope_x, 0))
            store(taps.y + point, where(live, scale * (lower - upper), 0))
            store(taps.mask + point, where(live, fma(y, lower - upper, upper), 0))

        start = 0
        for pixel in range(first, end):
            packed = grad_offset_mask + pixel * shape.packed
            for _ in range(shape.groups):
                for point in range(0, points, BLOCK):
                    count = points - point
                    low, high = interleave(load(lanes, taps.x + (start + point)), load(lanes, taps.y + (start + point)))
                    store_first(packed + 2 * point, low, 2 * count)
                    store_first(packed + (2 * point + BLOCK), high, 2 * count - BLOCK)
                    store_first(packed + (2 * points + point), load(lanes, taps.mask + (start + point)), count)
                packed, start = packed + 3 * points, start + points
            clear(packed, shape.packed - 3 * points * shape.groups)


@routine
def scatter(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    wide: Lanes,
    grad_value: Pointer,
    grad_output: Pointer,
    offset_mask: Pointer,
    grid: Pointer,
    shape: Geometry,
    runs: Runs,
) -> None:
    """The gradient of value. A task owns one vector of channels of one image, so no sum needs atomics."""
    taps, plane, depth = _carve(scratch, runs.plane), runs.plane, shape.group_channels
    area, out_area = shape.height * shape.width, shape.out_height * shape.out_width
    channels, parts, sums = shape.groups * depth, padded(wide, depth) // size(wide), taps.spare + size(wide)
    for task in range(first_task, end_task):
        image, group, part = task // (shape.groups * parts), task // parts % shape.groups, task % parts
        channel, count = group * depth + part * size(wide), depth - part * size(wide)
        clear(taps.spare, (area + 1) * size(wide))
        for first in range(0, out_area, runs.pixels):
            end = min(first + runs.pixels, out_area)
            points = _read_points(lanes, taps, offset_mask, grid, shape, image, (first, end), (group, group + 1))
            _make_taps(lanes, taps, points, plane, shape, sums, size(wide))
            for pixel in range(first, end):
                upstream = load_first(wide, grad_output + ((image * out_area + pixel) * channels + channel), count)
                for point in range((pixel - first) * shape.points, (pixel - first + 1) * shape.points):
                    for corner in range(4):
                        tap = corner * plane + point
                        add_to(wide, at_address(sums, taps.addresses[tap]), taps.weights[tap], upstream)
        for pixel in range(area):
            target = grad_value + ((image * area + pixel) * channels + channel)
            store_first(target, load(wide, sums + pixel * size(wide)), count)


class _Setup(NamedTuple):
    lanes: tuple[LaneCount, LaneCount]
    grid: torch.Tensor
    shape: Geometry
    by_pixel: Runs
    by_group: Runs
    pixel_tasks: int


@functools.lru_cache(maxsize=256)
def _setup(
    value_shape: torch.Size, packed: int, groups: int, kernel: tuple[int, ...], scale: float, precision: torch.dtype
) -> _Setup:
    shape = Kernel(*kernel).geometry(value_shape, packed, groups, scale)
    grid = torch.tensor(Kernel(*kernel).grid(), dtype=precision, device="cpu").T
    grid = torch.nn.functional.pad(grid, (0, -shape.points % BLOCK)).contiguous()
    widths = (64, 32) if HAS_WIDE_REGISTERS else (32,)
    wide = next((width for width in widths if shape.group_channels % width == 0), BLOCK)

    def runs(groups: int) -> Runs:
        pixels = max(1, POINTS_A_RUN // (groups * shape.points))
        return Runs(pixels, (pixels * groups * shape.points // BLOCK + 2) * BLOCK)

    pixel_tasks = shape.batch * -(-shape.out_height * shape.out_width // runs(groups).pixels)
    return _Setup((LaneCount(BLOCK), LaneCount(wide)), grid, shape, runs(groups), runs(1), pixel_tasks)


def forward(
    value: torch.Tensor, offset_mask: torch.Tensor, groups: int, kernel: list[int], offset_scale: float
) -> torch.Tensor:
    precision, pixels = precision_of(value, offset_mask), readable(value)
    setup = _setup(value.shape, offset_mask.shape[3], groups, tuple(kernel), offset_scale, precision)
    output = pixels.new_empty((*offset_mask.shape[:3], value.shape[3]))
    launch(
        gather,
        *(*setup.lanes, output, pixels, readable(offset_mask), setup.grid, setup.shape, setup.by_pixel),
        tasks=setup.pixel_tasks,
        scratch=TAP_PLANES * setup.by_pixel.plane + value.shape[3],
        precision=precision,
    )
    return output.to(value.dtype)


def backward(
    grad_output: torch.Tensor,
    value: torch.Tensor,
    offset_mask: torch.Tensor,
    groups: int,
    kernel: list[int],
    offset_scale: float,
) -> tuple[torch.Tensor, torch.Tensor]:
    precision = precision_of(value, offset_mask)
    setup = _setup(value.shape, offset_mask.shape[3], groups, tuple(kernel), offset_scale, precision)
    upstream, pixels, packed = readable(grad_output), readable(value), readable(offset_mask)
    grad_value, grad_offset_mask = pixels.new_empty(pixels.shape), packed.new_empty(packed.shape)
    shape, wide = setup.shape, setup.lanes[1].lanes
    launch(
        offset_gradients,
        *(*setup.lanes, grad_offset_mask, upstream, pixels, packed, setup.grid, shape, setup.by_pixel),
        tasks=setup.pixel_tasks,
        scratch=(TAP_PLANES + 4 * BLOCK) * setup.by_pixel.plane + value.shape[3],
        precision=precision,
    )
    launch(
        scatter,
        *(*setup.lanes, grad_value, upstream, packed, setup.grid, shape, setup.by_group),
        tasks=shape.batch * groups * -(-shape.group_channels // wide),
        scratch=TAP_PLANES * setup.by_group.plane + (shape.height * shape.width + 1) * wide,
        precision=precision,
    )
    return grad_value.to(value.dtype), grad_offset_mask.to(offset_mask.dtype)
