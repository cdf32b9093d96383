"""Aggregated attention on the CPU, with no unfolded keys and no attention matrix.

The backward pass works the softmax out again, a tile at a time, so only the inputs are kept for it.
"""

import functools

import torch

from landform.ops.attention.geometry import NORM_FLOOR, Geometry, geometry_of, head_parameter_sizes, window_mask
from landform.ops.attention.numba_tile import (
    Head,
    Planes,
    Strides,
    Tile,
    add_position_bias,
    add_scaled_rows,
    attend,
    carve_tile,
    dot,
    fill_planes,
    head_at,
    mix,
    planes_at,
    read_tile,
    slot_shift,
)
from landform.ops.backend import precision_of
from landform.ops.cpu.launch import TILE, LaneCount, launch, readable, routine
from landform.ops.cpu.pointers import Pointer, load, store
from landform.ops.cpu.tiles import add_to, clear, multiply, padded, transpose
from landform.ops.cpu.vectors import Lanes, Vector, fma, size, splat, total, where


@routine
def attention_forward(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    output: Pointer,
    query: Pointer,
    local_source: Pointer,
    pooled_source: Pointer,
    parameters: Pointer,
    table: Pointer,
    starts: Pointer,
    places: Pointer,
    shape: Geometry,
    strides: Strides,
) -> None:
    """A task is a band of pixels of one head of one image."""
    area, keys, depth = shape.height * shape.width, shape.pool_height * shape.pool_width, shape.depth
    channels, bands = shape.heads * depth, (area + strides.band - 1) // strides.band
    tile, memory = carve_tile(lanes, scratch, shape)
    pooled, memory = planes_at(memory, depth, strides.pooled), memory + (2 * depth + 1) * strides.pooled
    for task in range(first_task, end_task):
        image, number, start = (task // (shape.heads * bands), task // bands % shape.heads, task % bands * strides.band)
        end, head = min(start + strides.band, area), head_at(parameters, shape, number, 1)
        bias = table + number * shape.table_rows * shape.table_columns
        local = planes_at(memory + (strides.margin - start), depth, strides.local)
        if task == first_task or start == 0:
            fill_planes(
                lanes, pooled, pooled_source + (image * keys * 2 * channels + number * depth), shape, 0, keys, keys
            )
        if shape.window:
            source = local_source + (image * area * 2 * channels + number * depth)
            fill_planes(lanes, local, source, shape, start - strides.margin, end + strides.margin, area)
        for first in range(start, end, size(lanes)):
            count, place = min(size(lanes), end - first), (image * area + first) * channels + number * depth
            attend(lanes, tile, query + place, local, pooled, head, bias, starts, places, shape, first, count)
            weights = tile.weights + shape.window * shape.window * size(lanes)
            values = local.values + first
            mix(lanes, tile.result, tile.local, values, local.stride, weights, pooled.values, pooled.stride, shape)
            transpose(lanes, output + place, channels, tile.result, size(lanes), depth, count)


@routine
def _through_normalise(lanes: Lanes, grad: Pointer, unit: Pointer, stride: int, inverse: Vector, depth: int) -> None:
    """Turns the gradient of unit vectors into that of the vectors that they came from."""
    along = where(inverse < 1 / NORM_FLOOR, dot(lanes, grad, stride, unit, stride, depth), 0)
    for channel in range(depth):
        place = channel * stride
        store(grad + place, (load(lanes, grad + place) - along * load(lanes, unit + place)) * inverse)


@routine
def _write_planes(lanes: Lanes, target: Pointer, grad: Planes, planes: Planes, shape: Geometry, area: int) -> None:
    """The backward pass of `fill_planes`."""
    channels, depth = shape.heads * shape.depth, shape.depth
    for pixel in range(0, area, size(lanes)):
        inverse, count = load(lanes, planes.inverse + pixel), min(size(lanes), area - pixel)
        _through_normalise(lanes, grad.keys + pixel, planes.keys + pixel, planes.stride, inverse, depth)
        for half in range(2):
            source = grad.keys + (half * depth * grad.stride + pixel)
            transpose(lanes, target + (2 * pixel + half) * channels, 2 * channels, source, grad.stride, depth, count)


@routine
def _add_to_pooled(
    lanes: Lanes, plane: Pointer, stride: int, vectors: Pointer, weights: Pointer, spare: Pointer, shape: Geometry
) -> None:
    """`plane[channel, key] += sum over queries of vectors[channel] * weights[key]`."""
    width, keys = size(lanes), shape.pool_height * shape.pool_width
    for key in range(0, keys, width):
        transpose(lanes, spare, width, weights + key * width, width, min(width, keys - key), width)
        multiply(lanes, plane + key, stride, vectors, (width, 1), spare, width, shape.depth, width, True)


@routine
def _through_softmax(
    lanes: Lanes, grad: Tile, tile: Tile, local: Planes, pooled: Planes, shape: Geometry, first: int
) -> None:
    """From `grad.result`, finds the gradients of the window's final weights and of all logits."""
    width, depth, slots = size(lanes), shape.depth, shape.window * shape.window
    keys = shape.pool_height * shape.pool_width
    for slot in range(slots):
        values = local.values + (first + slot_shift(shape, slot))
        weight = dot(lanes, grad.result, width, values, local.stride, depth) * load(lanes, tile.inside + slot * width)
        store(grad.local + slot * width, weight)
        store(grad.weights + slot * width, weight)
    weights = grad.weights + slots * width
    multiply(lanes, weights, width, pooled.values, (1, pooled.stride), grad.result, width, keys, depth, False)
    mean = dot(lanes, grad.weights, width, tile.weights, width, slots + keys)
    for key in range(slots + keys):
        place = key * width
        store(grad.weights + place, (load(lanes, grad.weights + place) - mean) * load(lanes, tile.weights + place))


@routine
def _through_window(
    lanes: Lanes, grad_local: Planes, sums: Head, grad: Tile, tile: Tile, shape: Geometry, first: int
) -> None:
    """Adds a tile's share to the gradients of the window's keys, values and parameters."""
    width, depth, slots, stride = size(lanes), shape.depth, shape.window * shape.window, grad_local.stride
    for slot in range(slots):
        place, pixel = slot * width, first + slot_shift(shape, slot)
        grad_logit, grad_weight = load(lanes, grad.weights + place), load(lanes, grad.local + place)
        add_scaled_rows(lanes, grad_local.keys + pixel, stride, grad_logit, tile.scaled, width, depth)
        add_scaled_rows(
            lanes, grad_local.values + pixel, stride, load(lanes, tile.local + place), grad.result, width, depth
        )
        add_scaled_rows(lanes, sums.tokens + place, slots * width, grad_weight, tile.unit, width, depth)
        add_to(lanes, sums.window_bias + place, 1, grad_logit)
        add_to(lanes, sums.token_bias + place, 1, grad_weight)


@routine
def _through_query(
    lanes: Lanes, sums: Head, grad: Tile, tile: Tile, head: Head, length_scale: Vector, shape: Geometry
) -> None:
    """From `grad.scaled` and `grad.local`, finds the query's gradient in `grad.unit`."""
    width, depth, slots = size(lanes), shape.depth, shape.window * shape.window
    grad_scale = splat(lanes, 0)
    for channel in range(depth):
        place = channel * width
        grad_scaled = load(lanes, grad.scaled + place) * length_scale
        grad_scale = fma(grad_scaled, load(lanes, tile.unit + place) + head.embedding[channel], grad_scale)
        store(grad.unit + place, grad_scaled * head.temperature[0])
        add_to(lanes, sums.embedding + place, head.temperature[0], grad_scaled)
    add_to(lanes, sums.temperature, 1, grad_scale)
    multiply(lanes, grad.unit, width, head.tokens, (slots, 1), grad.local, width, depth, slots, True)
    _through_normalise(lanes, grad.unit, tile.unit, width, load(lanes, tile.inverse), depth)


@routine
def attention_backward(
    first_task: int,
    end_task: int,
    scratch: Pointer,
    lanes: Lanes,
    grad_query: Pointer,
    grad_local_source: Pointer,
    grad_pooled_source: Pointer,
    grad_parameters: Pointer,
    grad_table: Pointer,
    grad_output: Pointer,
    query: Pointer,
    local_source: Pointer,
    pooled_source: Pointer,
    parameters: Pointer,
    table: Pointer,
    starts: Pointer,
    places: Pointer,
    shape: Geometry,
    strides: Strides,
) -> None:
    """A task is one head of one image, with its own row of `grad_parameters` and of `grad_table`."""
    area, keys, depth = shape.height * shape.width, shape.pool_height * shape.pool_width, shape.depth
    width, channels, slots = size(lanes), shape.heads * depth, shape.window * shape.window
    packed, entries = 1 + depth + (2 + depth) * slots, shape.table_rows * shape.table_columns
    tile, memory = carve_tile(lanes, scratch, shape)
    grad, memory = carve_tile(lanes, memory, shape)
    pooled, memory = planes_at(memory, depth, strides.pooled), memory + (2 * depth + 1) * strides.pooled
    local, spare = (planes_at(memory + strides.margin, depth, strides.local), memory + (2 * depth + 1) * strides.local)
    sums, memory = head_at(spare + width * width, shape, 0, width), spare + (width + packed) * width
    grad_pooled, memory = planes_at(memory, depth, strides.pooled), memory + 2 * depth * strides.pooled
    grad_local = planes_at(memory + strides.margin, depth, strides.local)
    for task in range(first_task, end_task):
        image, number = task // shape.heads, task % shape.heads
        head, bias, grad_bias = (
            head_at(parameters, shape, number, 1),
            table + number * entries,
            grad_table + task * entries,
        )
        in_pooled, in_local = (
            image * keys * 2 * channels + number * depth,
            image * area * 2 * channels + number * depth,
        )
        clear(spare, (width + packed) * width + 2 * depth * (strides.pooled + strides.local))
        clear(grad_bias, entries)
        fill_planes(lanes, pooled, pooled_source + in_pooled, shape, 0, keys, keys)
        if shape.window:
            end = padded(lanes, area) + strides.margin
            fill_planes(lanes, local, local_source + in_local, shape, -strides.margin, end, area)

        for first in range(0, area, width):
            count, place = min(width, area - first), (image * area + first) * channels + number * depth
            attend(lanes, tile, query + place, local, pooled, head, bias, starts, places, shape, first, count)
            read_tile(lanes, grad.result, grad_output + place, shape, count)
            _through_softmax(lanes, grad, tile, local, pooled, shape, first)
            _through_window(lanes, grad_local, sums, grad, tile, shape, first)
            weights, grad_logits = tile.weights + slots * width, grad.weights + slots * width
            add_position_bias(lanes, grad_logits, grad_bias, starts, shape, first, count, True)
            _add_to_pooled(lanes, grad_pooled.keys, pooled.stride, tile.scaled, grad_logits, spare, shape)
            _add_to_pooled(lanes, grad_pooled.values, pooled.stride, grad.result, weights, spare, shape)
            near = local.keys + first
            mix(lanes, grad.scaled, grad.weights, near, local.stride, grad_logits, pooled.keys, pooled.stride, shape)
            _through_query(lanes, sums, grad, tile, head, load(lanes, places + first), shape)
            transpose(lanes, grad_query + place, channels, grad.unit, width, depth, count)

        _write_planes(lanes, grad_pooled_source + in_pooled, grad_pooled, pooled, shape, keys)
        if shape.window:
            _write_planes(lanes, grad_local_source + in_local, grad_local, local, shape, area)
        for index in range(packed):
            grad_parameters[task * packed + index] = total(load(lanes, sums.temperature + index * width))


@functools.lru_cache(maxsize=64)
def _places(height: int, width: int, window: int, keys: int, precision: torch.dtype) -> torch.Tensor:
    """For each pixel, padded to whole tiles: the logarithm of the number of keys that it sees, y and x."""
    pixels = torch.arange(height * width, device="cpu")
    visible = window_mask(height, width, window, pixels.device).sum(-1) + keys
    places = torch.stack([visible.to(precision).log(), pixels // width, pixels % width])
    return torch.nn.functional.pad(places, (0, -len(pixels) % TILE))


def _whole_tiles(count: int) -> int:
    return count + -count % TILE


def _strides(shape: Geometry, *, banded: bool) -> Strides:
    margin = _whole_tiles(shape.window // 2 * (shape.width + 1))
    band = _whole_tiles(shape.height * shape.width)
    if banded:
        band = min(band, max(256, 8 * margin))
    # An odd number of cache lines spreads a plane's rows over all sets of the cache.
    local = band + 2 * margin + 16 if shape.window else 0
    return Strides(margin, band, local, _whole_tiles(shape.pool_height * shape.pool_width) + 16)


def _scratch(shape: Geometry, strides: Strides) -> int:
    """Room for a tile and for both sets of planes."""
    vectors = 3 * shape.depth + 1 + 3 * shape.window**2 + shape.pool_height * shape.pool_width
    return vectors * TILE + (2 * shape.depth + 1) * (strides.local + strides.pooled)


def _prepare(*inputs: torch.Tensor, window: int) -> tuple[Geometry, torch.dtype, list[torch.Tensor]]:
    query, local, pooled, parameters, table, rows, columns = inputs
    shape, precision = geometry_of(query, table, rows, columns, window), precision_of(*inputs)
    for firsts, pixels, room in zip((rows.tolist(), columns.tolist()), query.shape[1:3], table.shape[1:], strict=True):
        if min(firsts) < 0 or max(firsts) + pixels > room:
            raise IndexError("The position bias reaches outside its table.")
    starts = torch.add(columns, rows[:, None], alpha=shape.table_columns).long()
    places = _places(shape.height, shape.width, window, pooled.shape[1], precision)
    tensors = [query, local, pooled, parameters.to(precision), table.to(precision), starts, places]
    return shape, precision, [readable(tensor) for tensor in tensors]


def forward(*inputs: torch.Tensor) -> torch.Tensor:
    shape, precision, tensors = _prepare(*inputs[:-1], window=int(inputs[-1]))
    output, strides = torch.empty_like(tensors[0]), _strides(shape, banded=True)
    launch(
        attention_forward,
        *(LaneCount(TILE), output, *tensors, shape, strides),
        tasks=shape.batch * shape.heads * -(-shape.height * shape.width // strides.band),
        scratch=_scratch(shape, strides),
        precision=precision,
    )
    return output.to(inputs[0].dtype)


def backward(grad_output: torch.Tensor, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
    shape, precision, tensors = _prepare(*inputs[:-1], window=int(inputs[-1]))
    grads = [torch.empty_like(tensor) for tensor in tensors[:3]]
    by_image = [tensor.new_empty(shape.batch, *tensor.shape) for tensor in tensors[3:5]]
    strides = _strides(shape, banded=False)
    launch(
        attention_backward,
        *(LaneCount(TILE), *grads, *by_image, readable(grad_output), *tensors, shape, strides),
        tasks=shape.batch * shape.heads,
        scratch=2 * _scratch(shape, strides) + (TILE + sum(head_parameter_sizes(shape.depth, shape.window))) * TILE,
        precision=precision,
    )
    grads += [grad.sum(0) for grad in by_image]
    return tuple(grad.to(tensor.dtype) for grad, tensor in zip(grads, inputs, strict=False))
