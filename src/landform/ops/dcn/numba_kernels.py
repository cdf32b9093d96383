"""DCNv4 on the CPU. Each kernel makes the taps of a run (see `numba_taps`), then goes over its channels.

`lanes` are 16 points or channels. `wide` are the channels that share one look at a tap, and a group has
`part_count` such vectors.
"""

import functools

import torch

from landform.ops.backend import precision_of
from landform.ops.cpu.launch import HAS_WIDE_REGISTERS, Fixed, LaneCount, inlined, launch, readable, routine
from landform.ops.cpu.pointers import Pointer, at_address, load, load_first, prefetch, store, store_first
from landform.ops.cpu.tiles import BLOCK, add_to, clear
from landform.ops.cpu.vectors import (
    Lanes,
    Vector,
    fma,
    interleave,
    known,
    narrow,
    size,
    splat,
    unzip,
    unzip_in_quads,
    unzip_quads,
    where,
)
from landform.ops.dcn.geometry import Geometry, Kernel
from landform.ops.dcn.numba_taps import (
    TAP_PLANES,
    make_taps,
    plane_size,
    prepare_run,
    read_points,
    run_items,
    runs_an_image,
    taps_at,
)


@inlined
def _corners(
    wide: Lanes, value: Pointer, addresses: Pointer, plane: int, channel: int, count: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """`count` channels of the four pixels around a point, row by row."""
    return (
        load_first(wide, at_address(value, addresses[0]) + channel, count),
        load_first(wide, at_address(value, addresses[plane]) + channel, count),
        load_first(wide, at_address(value, addresses[2 * plane]) + channel, count),
        load_first(wide, at_address(value, addresses[3 * plane]) + channel, count),
    )


@inlined
def _is_large(shape: Geometry) -> bool:
    """Whether to prefetch. It keeps memory busy while the CPU is, but only costs time within the cache."""
    return shape.batch * shape.height * shape.width * shape.groups * shape.group_channels > 1 << 20


@inlined
def _ahead(value: Pointer, offset_mask: Pointer, shape: Geometry, item: int) -> tuple[Pointer, Pointer]:
    """The points of a coming item, and the pixels a few rows below it."""
    points = offset_mask + (item // shape.groups * shape.packed + item % shape.groups * 3 * shape.points)
    return points, value + (item + 6 * shape.width * shape.groups) * shape.group_channels


@inlined
def _prefetch_points(start: Pointer, points: int) -> None:
    for place in range(0, 3 * points, BLOCK):
        prefetch(start + place)


@routine
def gather(
    first_run: int,
    end_run: int,
    scratch: Pointer,
    lanes: Lanes,
    wide: Lanes,
    point_count: Fixed,
    part_count: Fixed,
    grid: Pointer,
    shape: Geometry,
    output: Pointer,
    value: Pointer,
    offset_mask: Pointer,
) -> None:
    """The forward pass."""
    points, depth = known(point_count), shape.group_channels
    taps, plane = taps_at(scratch, point_count), plane_size(points)
    clear(taps.spare, shape.groups * depth)
    for run in range(first_run, end_run):
        first, items = prepare_run(lanes, point_count, scratch, run, value, offset_mask, grid, shape)
        group, (next_points, next_pixels) = (first % shape.groups, _ahead(value, offset_mask, shape, first + items))
        for item in range(items):
            if _is_large(shape):
                _prefetch_points(next_points + 3 * points * item, points)
                prefetch(next_pixels + item * depth)
            for part in range(known(part_count)):
                channel, count = group * depth + part * size(wide), depth - part * size(wide)
                upper = lower = splat(wide, 0)
                for point in range(points):
                    weights, addresses = (
                        taps.weights + (item * points + point),
                        taps.addresses + (item * points + point),
                    )
                    top_left, top_right, low_left, low_right = _corners(wide, value, addresses, plane, channel, count)
                    upper += fma(weights[0], top_left, weights[plane] * top_right)
                    lower += fma(weights[2 * plane], low_left, weights[3 * plane] * low_right)
                store_first(wide, output + ((first + item) * depth + part * size(wide)), upper + lower, count)
            group = 0 if group + 1 == shape.groups else group + 1


@inlined
def _add(pair: tuple[Vector, Vector]) -> Vector:
    return pair[0] + pair[1]


@inlined
def _four_points(lanes: Lanes, products: Pointer) -> Vector:
    """Finishes the dot products of four points: a quad for each point, a lane for each corner."""
    first = _add(unzip_quads(load(lanes, products), load(lanes, products + BLOCK)))
    second = _add(unzip_quads(load(lanes, products + 2 * BLOCK), load(lanes, products + 3 * BLOCK)))
    return _add(unzip_quads(first, second))


@routine
def _point_gradients(
    lanes: Lanes, point_count: Fixed, memory: Pointer, products: Pointer, items: int, scale: float
) -> None:
    """Replaces each point's x, y and mask by its gradient, given its corners' products with the upstream one."""
    taps = taps_at(memory, point_count)
    for point in range(0, items * known(point_count), BLOCK):
        block = products + point * BLOCK
        left_a, right_a = unzip(_four_points(lanes, block), _four_points(lanes, block + 4 * BLOCK))
        left_b, right_b = unzip(_four_points(lanes, block + 8 * BLOCK), _four_points(lanes, block + 12 * BLOCK))
        (top_left, low_left), (top_right, low_right) = unzip(left_a, left_b), unzip(right_a, right_b)
        x, y = load(lanes, taps.x + point), load(lanes, taps.y + point)
        live, factor = x >= 0, scale * load(lanes, taps.mask + point)
        upper, lower = fma(x, top_right - top_left, top_left), fma(x, low_right - low_left, low_left)
        slope_x = fma(1 - y, top_right - top_left, y * (low_right - low_left))
        store(taps.x + point, where(live, factor * slope_x, 0))
        store(taps.y + point, where(live, factor * (lower - upper), 0))
        store(taps.mask + point, where(live, fma(y, lower - upper, upper), 0))


@routine
def _pack_points(
    lanes: Lanes, point_count: Fixed, memory: Pointer, target: Pointer, shape: Geometry, first: int, items: int
) -> None:
    """Writes a run's points in the layout of offset_mask, with zeros in its padding."""
    points, taps = known(point_count), taps_at(memory, point_count)
    pixel, group = first // shape.groups, first % shape.groups
    for item in range(items):
        packed = target + (pixel * shape.packed + 3 * points * group)
        for point in range(0, points, BLOCK):
            place, count = item * points + point, points - point
            low, high = interleave(load(lanes, taps.x + place), load(lanes, taps.y + place))
            store_first(lanes, packed + 2 * point, low, 2 * count)
            store_first(lanes, packed + (2 * point + BLOCK), high, 2 * count - BLOCK)
            store_first(lanes, packed + (2 * points + point), load(lanes, taps.mask + place), count)
        group += 1
        if group == shape.groups:
            clear(packed + 3 * points, shape.packed - 3 * points * shape.groups)
            pixel, group = pixel + 1, 0


@routine
def offset_gradients(
    first_run: int,
    end_run: int,
    scratch: Pointer,
    lanes: Lanes,
    wide: Lanes,
    point_count: Fixed,
    part_count: Fixed,
    grid: Pointer,
    shape: Geometry,
    grad_offset_mask: Pointer,
    grad_output: Pointer,
    value: Pointer,
    offset_mask: Pointer,
) -> None:
    """The gradient of offset_mask. Sums across lanes are put off, to be done 16 at a time."""
    points, depth, plane = known(point_count), shape.group_channels, plane_size(known(point_count))
    products, memory = scratch, scratch + plane * BLOCK
    taps = taps_at(memory, point_count)
    clear(products, plane * BLOCK)
    clear(taps.spare, shape.groups * depth)
    for run in range(first_run, end_run):
        first, items = prepare_run(lanes, point_count, memory, run, value, offset_mask, grid, shape)
        group, (next_points, next_pixels) = (first % shape.groups, _ahead(value, offset_mask, shape, first + items))
        for item in range(items):
            if _is_large(shape):
                _prefetch_points(next_points + 3 * points * item, points)
                prefetch(next_pixels + item * depth)
            for part in range(known(part_count)):
                channel, count = group * depth + part * size(wide), depth - part * size(wide)
                upstream = load_first(wide, grad_output + ((first + item) * depth + part * size(wide)), count)
                for point in range(points):
                    place = item * points + point
                    first_corner, second, third, fourth = _corners(
                        wide, value, taps.addresses + place, plane, channel, count
                    )
                    upper = _add(
                        unzip_in_quads(narrow(lanes, upstream * first_corner), narrow(lanes, upstream * second))
                    )
                    lower = _add(unzip_in_quads(narrow(lanes, upstream * third), narrow(lanes, upstream * fourth)))
                    # Each quad now holds a part of the four corners' dot products.
                    product = _add(unzip_in_quads(upper, lower))
                    store(
                        products + place * BLOCK, product + load(lanes, products + place * BLOCK) if part else product
                    )
            group = 0 if group + 1 == shape.groups else group + 1
        _point_gradients(lanes, point_count, memory, products, items, shape.offset_scale)
        _pack_points(lanes, point_count, memory, grad_offset_mask, shape, first, items)


@routine
def scatter(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    wide: Lanes,
    point_count: Fixed,
    part_count: Fixed,
    grid: Pointer,
    shape: Geometry,
    grad_value: Pointer,
    grad_output: Pointer,
    offset_mask: Pointer,
) -> None:
    """The gradient of value. A task owns one vector of channels of one image, so no sum needs atomics."""
    points, parts, depth = known(point_count), known(part_count), shape.group_channels
    taps, plane = taps_at(scratch, point_count), plane_size(points)
    area, out_area = shape.height * shape.width, shape.out_height * shape.out_width
    channels, sums = shape.groups * depth, taps.spare + size(wide)
    for task in range(first_task, end_task):
        image, group, part = task // (shape.groups * parts), task // parts % shape.groups, task % parts
        channel, count = group * depth + part * size(wide), depth - part * size(wide)
        clear(taps.spare, (area + 1) * size(wide))
        for first in range(image * out_area, (image + 1) * out_area, run_items(points)):
            items = min(run_items(points), (image + 1) * out_area - first)
            read_points(lanes, point_count, scratch, offset_mask, grid, shape, first, group, (group, group + 1), items)
            make_taps(lanes, point_count, scratch, items, shape, sums, size(wide))
            for item in range(items):
                if _is_large(shape):
                    _prefetch_points(offset_mask + ((first + item + items) * shape.packed + 3 * points * group), points)
                    prefetch(grad_output + ((first + item + items) * channels + channel))
                upstream = load_first(wide, grad_output + ((first + item) * channels + channel), count)
                for corner in range(4):
                    for point in range(points):
                        tap = corner * plane + item * points + point
                        add_to(wide, at_address(sums, taps.addresses[tap]), taps.weights[tap], upstream)
        for pixel in range(area):
            target = grad_value + ((image * area + pixel) * channels + channel)
            store_first(wide, target, load(wide, sums + pixel * size(wide)), count)


@functools.lru_cache(maxsize=256)
def _leading_arguments(
    value_shape: torch.Size, packed: int, groups: int, kernel: tuple[int, ...], scale: float, precision: torch.dtype
) -> tuple[LaneCount, LaneCount, Fixed, Fixed, torch.Tensor, Geometry]:
    shape = Kernel(*kernel).geometry(value_shape, packed, groups, scale)
    grid = torch.tensor(Kernel(*kernel).grid(), dtype=precision, device="cpu").T
    grid = torch.nn.functional.pad(grid, (0, -shape.points % BLOCK)).contiguous()
    depth, widths = shape.group_channels, (64, 32) if HAS_WIDE_REGISTERS else (32,)
    wide = next((width for width in widths if depth % width == 0), BLOCK)
    return (
        LaneCount(BLOCK),
        LaneCount(wide, depth % wide == 0),
        Fixed(shape.points),
        Fixed(-(-depth // wide)),
        grid,
        shape,
    )


def forward(
    value: torch.Tensor, offset_mask: torch.Tensor, groups: int, kernel: list[int], offset_scale: float
) -> torch.Tensor:
    precision, pixels = precision_of(value, offset_mask), readable(value)
    leading = _leading_arguments(value.shape, offset_mask.shape[3], groups, tuple(kernel), offset_scale, precision)
    shape = leading[-1]
    output = pixels.new_empty((shape.batch, shape.out_height, shape.out_width, value.shape[3]))
    launch(
        gather,
        *(*leading, output, pixels, readable(offset_mask)),
        tasks=shape.batch * runs_an_image(shape),
        scratch=TAP_PLANES * plane_size(shape.points) + value.shape[3],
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
    leading = _leading_arguments(value.shape, offset_mask.shape[3], groups, tuple(kernel), offset_scale, precision)
    _, wide, _, parts, _, shape = leading
    upstream, pixels, packed = readable(grad_output), readable(value), readable(offset_mask)
    grad_value, grad_offset_mask = pixels.new_empty(pixels.shape), packed.new_empty(packed.shape)
    launch(
        offset_gradients,
        *(*leading, grad_offset_mask, upstream, pixels, packed),
        tasks=shape.batch * runs_an_image(shape),
        scratch=(TAP_PLANES + BLOCK) * plane_size(shape.points) + value.shape[3],
        precision=precision,
    )
    launch(
        scatter,
        *(*leading, grad_value, upstream, packed),
        tasks=shape.batch * groups * parts.value,
        scratch=TAP_PLANES * plane_size(shape.points) + (shape.height * shape.width + 1) * wide.lanes,
        precision=precision,
    )
    return grad_value.to(value.dtype), grad_offset_mask.to(offset_mask.dtype)
