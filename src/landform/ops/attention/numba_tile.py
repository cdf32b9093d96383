"""The steps that the forward and backward attention kernels share.

Each lane of a vector is one query, so a *tile* of queries holds one vector for each channel or key, and the
softmax needs no sums across lanes. Keys and values are stored as *planes*, one row for each channel, where a
window slot is the same pixels shifted.
"""

from typing import NamedTuple

from landform.ops.attention.geometry import NORM_FLOOR, Geometry
from landform.ops.cpu.launch import inlined, routine
from landform.ops.cpu.pointers import Pointer, load, load_first, store, store_first
from landform.ops.cpu.tiles import add_to, clear, multiply, padded, transpose
from landform.ops.cpu.vectors import Lanes, Vector, exp_negative, fma, size, splat, sqrt, where


class Planes(NamedTuple):
    """Unit keys, values and inverse key lengths of one head, indexed as `keys[channel * stride + pixel]`."""

    keys: Pointer
    values: Pointer
    inverse: Pointer
    stride: int


class Head(NamedTuple):
    """One head's packed parameters, or their gradients."""

    temperature: Pointer
    embedding: Pointer
    window_bias: Pointer
    token_bias: Pointer
    tokens: Pointer


class Tile(NamedTuple):
    unit: Pointer  # [depth] Queries of length 1.
    scaled: Pointer  # [depth] Queries as they meet the keys.
    result: Pointer  # [depth]
    inverse: Pointer  # [1] Inverse query lengths.
    inside: Pointer  # [slots] 1 where the slot lies in the image.
    local: Pointer  # [slots] The final weights of the window.
    weights: Pointer  # [slots + pooled keys] The softmax.


class Strides(NamedTuple):
    """Sizes of scratch memory, in elements."""

    margin: int  # How far a window reaches before and after its pixel, rounded up to whole vectors.
    band: int  # Queries of one task.
    local: int
    pooled: int


@routine
def carve_tile(lanes: Lanes, memory: Pointer, shape: Geometry) -> tuple[Tile, Pointer]:
    """A tile at the start of `memory`, and the memory after it."""
    channels, slots = shape.depth * size(lanes), shape.window * shape.window * size(lanes)
    inside = memory + (3 * channels + size(lanes))
    weights = inside + 2 * slots
    tile = Tile(
        memory, memory + channels, memory + 2 * channels, memory + 3 * channels, inside, inside + slots, weights
    )
    return tile, weights + (slots + shape.pool_height * shape.pool_width * size(lanes))


@routine
def planes_at(memory: Pointer, depth: int, stride: int) -> Planes:
    return Planes(memory, memory + depth * stride, memory + 2 * depth * stride, stride)


@routine
def head_at(packed: Pointer, shape: Geometry, head: int, spacing: int) -> Head:
    """The parts of a head's parameters, whose numbers lie `spacing` elements apart."""
    slots = shape.window * shape.window
    start = packed + head * (1 + shape.depth + (2 + shape.depth) * slots) * spacing
    bias = start + (1 + shape.depth) * spacing
    return Head(start, start + spacing, bias, bias + slots * spacing, bias + 2 * slots * spacing)


@routine
def slot_shift(shape: Geometry, slot: int) -> int:
    return (slot // shape.window - shape.window // 2) * shape.width + slot % shape.window - shape.window // 2


@inlined
def dot(lanes: Lanes, left: Pointer, left_stride: int, right: Pointer, right_stride: int, rows: int) -> Vector:
    """The sum over rows of `left * right`, lane by lane."""
    even = odd = splat(lanes, 0)
    for row in range(rows):
        # Two chains of sums, taken in turn, hide the latency of one.
        even, odd = (odd, fma(load(lanes, left + row * left_stride), load(lanes, right + row * right_stride), even))
    return even + odd


@routine
def normalise(lanes: Lanes, vectors: Pointer, stride: int, depth: int) -> Vector:
    """Scales each lane's vector to length 1, and returns the factor."""
    length = sqrt(dot(lanes, vectors, stride, vectors, stride, depth))
    inverse = 1 / where(length < NORM_FLOOR, NORM_FLOOR, length)
    for channel in range(depth):
        store(vectors + channel * stride, load(lanes, vectors + channel * stride) * inverse)
    return inverse


@routine
def fill_planes(
    lanes: Lanes, planes: Planes, source: Pointer, shape: Geometry, first: int, end: int, area: int
) -> None:
    """Reads pixels `first` to `end` of [area, 2C] keys and values. Pixels outside the area become 0."""
    channels = shape.heads * shape.depth
    for pixel in range(first, end, size(lanes)):
        count = 0 if pixel < 0 else min(size(lanes), area - pixel)
        for half in range(2):
            target = planes.keys + (half * shape.depth * planes.stride + pixel)
            if count < size(lanes):
                for channel in range(shape.depth):
                    store(target + channel * planes.stride, splat(lanes, 0))
            transpose(
                lanes, target, planes.stride, source + (2 * pixel + half) * channels, 2 * channels, count, shape.depth
            )
        store(planes.inverse + pixel, normalise(lanes, planes.keys + pixel, planes.stride, shape.depth))


@routine
def read_tile(lanes: Lanes, target: Pointer, source: Pointer, shape: Geometry, count: int) -> None:
    """Reads one head of `count` pixels of [pixels, C]. The lanes after them become 0."""
    if count < size(lanes):
        clear(target, shape.depth * size(lanes))
    transpose(lanes, target, size(lanes), source, shape.heads * shape.depth, count, shape.depth)


@routine
def add_position_bias(
    lanes: Lanes,
    logits: Pointer,
    table: Pointer,
    starts: Pointer,
    shape: Geometry,
    first: int,
    count: int,
    reverse: bool,
) -> None:
    """Sets `logits` from a head's table or, in reverse, adds them to it. `starts` has an entry for each key."""
    lane = 0
    while lane < count:
        y, x = (first + lane) // shape.width, (first + lane) % shape.width
        run = min(count - lane, shape.width - x)
        # Column by column: neighbours in a row of cells overlap in the table, and a load would wait for a store.
        for column in range(shape.pool_width):
            for key in range(column, shape.pool_height * shape.pool_width, shape.pool_width):
                entry, logit = (
                    table + (starts[key] + y * shape.table_columns + x),
                    logits + (key * size(lanes) + lane),
                )
                if reverse:
                    store_first(lanes, entry, load_first(lanes, entry, run) + load_first(lanes, logit, run), run)
                else:
                    store_first(lanes, logit, load_first(lanes, entry, run), size(lanes) - lane)
        lane += run


@routine
def attend(
    lanes: Lanes,
    tile: Tile,
    query: Pointer,
    local: Planes,
    pooled: Planes,
    head: Head,
    table: Pointer,
    starts: Pointer,
    places: Pointer,
    shape: Geometry,
    first: int,
    count: int,
) -> None:
    """Fills `tile`, apart from its result, for `count` queries from pixel `first`."""
    width, depth, slots = size(lanes), shape.depth, shape.window * shape.window
    keys, area = shape.pool_height * shape.pool_width, padded(lanes, shape.height * shape.width)
    read_tile(lanes, tile.unit, query, shape, count)
    store(tile.inverse, normalise(lanes, tile.unit, width, depth))
    scale = head.temperature[0] * load(lanes, places + first)
    for channel in range(depth):
        store(
            tile.scaled + channel * width, (load(lanes, tile.unit + channel * width) + head.embedding[channel]) * scale
        )

    for slot in range(slots):
        y = load(lanes, places + (area + first)) + (slot // shape.window - shape.window // 2)
        x = load(lanes, places + (2 * area + first)) + (slot % shape.window - shape.window // 2)
        inside = (y >= 0) & (y < shape.height) & (x >= 0) & (x < shape.width)
        logit = dot(lanes, tile.scaled, width, local.keys + (first + slot_shift(shape, slot)), local.stride, depth)
        store(tile.inside + slot * width, where(inside, splat(lanes, 1), 0))
        store(tile.weights + slot * width, where(inside, logit + head.window_bias[slot], -1e30))
    logits = tile.weights + slots * width
    add_position_bias(lanes, logits, table, starts, shape, first, count, False)
    multiply(lanes, logits, width, pooled.keys, (1, pooled.stride), tile.scaled, width, keys, depth, True)

    largest, total = load(lanes, logits), splat(lanes, 0)
    for key in range(slots + keys):
        logit = load(lanes, tile.weights + key * width)
        largest = where(logit > largest, logit, largest)
    for key in range(slots + keys):
        weight = exp_negative(load(lanes, tile.weights + key * width) - largest)
        store(tile.weights + key * width, weight)
        total += weight
    inverse = 1 / total
    for key in range(slots + keys):
        store(tile.weights + key * width, load(lanes, tile.weights + key * width) * inverse)

    multiply(lanes, tile.local, width, head.tokens, (1, slots), tile.unit, width, slots, depth, False)
    for slot in range(slots):
        weight = load(lanes, tile.local + slot * width) + load(lanes, tile.weights + slot * width)
        store(tile.local + slot * width, (weight + head.token_bias[slot]) * load(lanes, tile.inside + slot * width))


@inlined
def add_scaled_rows(
    lanes: Lanes, target: Pointer, target_stride: int, factor: Vector, source: Pointer, source_stride: int, rows: int
) -> None:
    for row in range(rows):
        add_to(lanes, target + row * target_stride, factor, load(lanes, source + row * source_stride))


@routine
def mix(
    lanes: Lanes,
    target: Pointer,
    window_weights: Pointer,
    local: Pointer,
    local_stride: int,
    pooled_weights: Pointer,
    pooled: Pointer,
    pooled_stride: int,
    shape: Geometry,
) -> None:
    """Sets the tile `target` to a weighted sum of the window's and the pooled vectors."""
    width, keys = size(lanes), shape.pool_height * shape.pool_width
    multiply(lanes, target, width, pooled, (pooled_stride, 1), pooled_weights, width, shape.depth, keys, False)
    for slot in range(shape.window * shape.window):
        weight = load(lanes, window_weights + slot * width)
        add_scaled_rows(lanes, target, width, weight, local + slot_shift(shape, slot), local_stride, shape.depth)
