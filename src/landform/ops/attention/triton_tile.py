"""The Triton kernels of aggregated attention.

A program takes a tile of queries of one head. It goes over the window's slots and then over blocks of pooled
keys with a running softmax, so neither unfolded keys nor an attention matrix reach memory. The backward pass
does that again, and then goes over them a second time for the gradients.
"""

import triton
import triton.language as tl

from landform.ops.attention import geometry
from landform.ops.gpu.sums import accumulate

NORM_FLOOR = tl.constexpr(geometry.NORM_FLOOR)
MASKED = tl.constexpr(-1e30)


@triton.jit
def _row_sum(tile: tl.tensor) -> tl.tensor:
    return tl.sum(tile, 1, keep_dims=True)


@triton.jit
def _normalise(vectors: tl.tensor) -> tl.tuple:
    """Unit vectors, and the lengths that they had."""
    length = tl.sqrt(_row_sum(vectors * vectors))
    return vectors / tl.maximum(length, tl.full((1, 1), NORM_FLOOR, vectors.dtype)), length


@triton.jit
def _through_normalise(grad: tl.tensor, unit: tl.tensor, length: tl.tensor) -> tl.tensor:
    floor = tl.full((1, 1), NORM_FLOOR, grad.dtype)
    return (grad - tl.where(length > floor, _row_sum(grad * unit), 0.0) * unit) / tl.maximum(length, floor)


@triton.jit
def _keys_and_values(pointers: tl.tensor, mask: tl.tensor, CHANNELS: tl.constexpr, NUMBER: tl.constexpr) -> tl.tuple:
    keys, _ = _normalise(tl.load(pointers, mask, 0.0).to(NUMBER))
    return keys, tl.load(pointers + CHANNELS, mask, 0.0).to(NUMBER)


@triton.jit
def _slot(
    slot: tl.tensor, y: tl.tensor, x: tl.tensor, height: tl.tensor, width: tl.tensor, WINDOW: tl.constexpr
) -> tl.tuple:
    """The pixel in a slot of each query's window, and whether it lies in the image."""
    row, column = y + (slot // WINDOW - WINDOW // 2), x + (slot % WINDOW - WINDOW // 2)
    return row * width + column, (y < height) & (row >= 0) & (row < height) & (column >= 0) & (column < width)


@triton.jit
def _table_entries(
    key: tl.tensor,
    y: tl.tensor,
    x: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    pool_width: tl.tensor,
    table_rows: tl.tensor,
    table_columns: tl.tensor,
    KEYS: tl.constexpr,
) -> tl.tensor:
    """Where each pair's bias lies in a head's table. Clamping keeps even a wrong index inside it."""
    row = y + tl.load(rows + key // pool_width, key < KEYS, 0).to(tl.int32)
    column = x + tl.load(columns + key % pool_width, key < KEYS, 0).to(tl.int32)
    return tl.minimum(tl.maximum(row * table_columns + column, 0), table_rows * table_columns - 1)


@triton.jit
def attention_kernel(
    query: tl.tensor,
    local: tl.tensor,
    pooled: tl.tensor,
    parameters: tl.tensor,
    table: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    output: tl.tensor,  # In the backward pass, its gradient.
    grad_query: tl.tensor,  # None in the forward pass, as are the other gradients.
    grad_parameters: tl.tensor,  # A row for each program.
    grad_local: tl.tensor,  # With respect to the unit keys, as is `grad_pooled`.
    local_scale: tl.tensor,
    grad_pooled: tl.tensor,
    pooled_scale: tl.tensor,
    grad_table: tl.tensor,
    table_scale: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    pool_width: tl.tensor,
    table_rows: tl.tensor,
    table_columns: tl.tensor,
    HEADS: tl.constexpr,
    DEPTH: tl.constexpr,
    WINDOW: tl.constexpr,
    KEYS: tl.constexpr,
    BLOCK_QUERIES: tl.constexpr,
    BLOCK_KEYS: tl.constexpr,
    BLOCK_DEPTH: tl.constexpr,
    DOT: tl.constexpr,
    NUMBER: tl.constexpr,
    INDEX: tl.constexpr,
) -> None:
    CHANNELS: tl.constexpr = HEADS * DEPTH
    SLOTS: tl.constexpr = WINDOW * WINDOW
    # Where the parts of a head's parameters start; see `head_parameter_sizes`.
    WINDOW_BIAS: tl.constexpr = 1 + DEPTH
    TOKEN_BIAS: tl.constexpr = WINDOW_BIAS + SLOTS
    TOKENS: tl.constexpr = TOKEN_BIAS + SLOTS
    PACKED: tl.constexpr = TOKENS + DEPTH * SLOTS

    program, area = tl.program_id(0).to(INDEX), height * width
    tiles = (area + BLOCK_QUERIES - 1) // BLOCK_QUERIES
    head, image = program % HEADS, program // HEADS // tiles
    pixel = program // HEADS % tiles * BLOCK_QUERIES + tl.arange(0, BLOCK_QUERIES)[:, None]
    y, x = (pixel // width).to(tl.int32), (pixel % width).to(tl.int32)
    channel = tl.arange(0, BLOCK_DEPTH)[None, :]
    exists, is_channel = pixel < area, channel < DEPTH
    place, own = (image * area + pixel) * CHANNELS + head * DEPTH + channel, parameters + head * PACKED
    head_table = head * table_rows * table_columns

    unit, length = _normalise(tl.load(query + place, exists & is_channel, 0.0).to(NUMBER))
    embedded = unit + tl.load(own + 1 + channel, is_channel, 0.0).to(NUMBER)
    rows_seen = tl.minimum(y + WINDOW // 2, height - 1) - tl.maximum(y - WINDOW // 2, 0) + 1
    columns_seen = tl.minimum(x + WINDOW // 2, width - 1) - tl.maximum(x - WINDOW // 2, 0) + 1
    length_scale = tl.log((tl.maximum(rows_seen, 0) * columns_seen + KEYS).to(NUMBER))
    temperature = tl.load(own).to(NUMBER)
    scaled = embedded * (temperature * length_scale)

    largest = tl.full((BLOCK_QUERIES, 1), MASKED, NUMBER)
    total = tl.zeros((BLOCK_QUERIES, 1), NUMBER)
    attended = tl.zeros((BLOCK_QUERIES, BLOCK_DEPTH), NUMBER)
    for first in range(0, KEYS, BLOCK_KEYS):
        key = first + tl.arange(0, BLOCK_KEYS)
        far = (image * KEYS + key[:, None]) * (2 * CHANNELS) + head * DEPTH + channel
        far_keys, far_values = _keys_and_values(pooled + far, (key[:, None] < KEYS) & is_channel, CHANNELS, NUMBER)
        entries = _table_entries(key[None, :], y, x, rows, columns, pool_width, table_rows, table_columns, KEYS)
        logits = tl.dot(scaled, tl.trans(far_keys), input_precision=DOT, out_dtype=NUMBER)
        logits = tl.where(key[None, :] < KEYS, logits + tl.load(table + head_table + entries).to(NUMBER), MASKED)
        new_largest = tl.maximum(largest, tl.max(logits, 1, keep_dims=True))
        weights, shrink = tl.exp(logits - new_largest), tl.exp(largest - new_largest)
        attended = attended * shrink + tl.dot(weights, far_values, input_precision=DOT, out_dtype=NUMBER)
        largest, total = new_largest, total * shrink + _row_sum(weights)

    learned = tl.zeros((BLOCK_QUERIES, BLOCK_DEPTH), NUMBER)
    for slot in range(SLOTS):
        neighbour, inside = _slot(slot, y, x, height, width, WINDOW)
        near = (image * area + neighbour) * (2 * CHANNELS) + head * DEPTH + channel
        keys, values = _keys_and_values(local + near, inside & is_channel, CHANNELS, NUMBER)
        logit = tl.where(inside, _row_sum(scaled * keys) + tl.load(own + WINDOW_BIAS + slot).to(NUMBER), MASKED)
        new_largest = tl.maximum(largest, logit)
        weight, shrink = tl.exp(logit - new_largest), tl.exp(largest - new_largest)
        largest, total, attended = new_largest, total * shrink + weight, attended * shrink + weight * values
        if grad_query is None:
            token = tl.load(own + TOKENS + channel * SLOTS + slot, is_channel, 0.0).to(NUMBER)
            learned += (_row_sum(unit * token) + tl.load(own + TOKEN_BIAS + slot).to(NUMBER)) * values

    if grad_query is None:
        tl.store(output + place, attended / total + learned, exists & is_channel)
    else:
        upstream = tl.load(output + place, exists & is_channel, 0.0).to(NUMBER)
        mean, log_total = _row_sum(upstream * attended) / total, largest + tl.log(total)
        grad_scaled = tl.zeros((BLOCK_QUERIES, BLOCK_DEPTH), NUMBER)
        for first in range(0, KEYS, BLOCK_KEYS):
            key = first + tl.arange(0, BLOCK_KEYS)
            far, is_key = (
                (image * KEYS + key[:, None]) * (2 * CHANNELS) + head * DEPTH + channel,
                (key[:, None] < KEYS) & is_channel,
            )
            far_keys, far_values = _keys_and_values(pooled + far, is_key, CHANNELS, NUMBER)
            entries = _table_entries(key[None, :], y, x, rows, columns, pool_width, table_rows, table_columns, KEYS)
            is_pair = exists & (key[None, :] < KEYS)
            logits = tl.dot(scaled, tl.trans(far_keys), input_precision=DOT, out_dtype=NUMBER)
            weights = tl.exp(
                tl.where(is_pair, logits + tl.load(table + head_table + entries).to(NUMBER) - log_total, MASKED)
            )
            grad_logits = weights * (
                tl.dot(upstream, tl.trans(far_values), input_precision=DOT, out_dtype=NUMBER) - mean
            )
            grad_scaled += tl.dot(grad_logits, far_keys, input_precision=DOT, out_dtype=NUMBER)
            accumulate(grad_table + head_table + entries, grad_logits, is_pair, table_scale)
            grad_keys = tl.dot(tl.trans(grad_logits), scaled, input_precision=DOT, out_dtype=NUMBER)
            accumulate(grad_pooled + far, grad_keys, is_key, pooled_scale)
            grad_values = tl.dot(tl.trans(weights), upstream, input_precision=DOT, out_dtype=NUMBER)
            accumulate(grad_pooled + far + CHANNELS, grad_values, is_key, pooled_scale)

        grad_unit, grad_own = tl.zeros((BLOCK_QUERIES, BLOCK_DEPTH), NUMBER), grad_parameters + program * PACKED
        for slot in range(SLOTS):
            neighbour, inside = _slot(slot, y, x, height, width, WINDOW)
            near = (image * area + neighbour) * (2 * CHANNELS) + head * DEPTH + channel
            keys, values = _keys_and_values(local + near, inside & is_channel, CHANNELS, NUMBER)
            logit = _row_sum(scaled * keys) + tl.load(own + WINDOW_BIAS + slot).to(NUMBER)
            weight, grad_weight = tl.exp(tl.where(inside, logit - log_total, MASKED)), _row_sum(upstream * values)
            grad_logit = weight * (grad_weight - mean)
            token = tl.load(own + TOKENS + channel * SLOTS + slot, is_channel, 0.0).to(NUMBER)
            weight += _row_sum(unit * token) + tl.load(own + TOKEN_BIAS + slot).to(NUMBER)
            grad_scaled += grad_logit * keys
            grad_unit += grad_weight * token
            accumulate(grad_local + near, grad_logit * scaled, inside & is_channel, local_scale)
            accumulate(grad_local + near + CHANNELS, weight * upstream, inside & is_channel, local_scale)
            tl.store(grad_own + WINDOW_BIAS + slot, tl.sum(grad_logit))
            tl.store(grad_own + TOKEN_BIAS + slot, tl.sum(grad_weight))
            tl.store(
                grad_own + TOKENS + channel * SLOTS + slot, tl.sum(grad_weight * unit, 0, keep_dims=True), is_channel
            )

        grad_scaled *= length_scale
        tl.store(grad_own, tl.sum(grad_scaled * embedded))
        tl.store(grad_own + 1 + channel, tl.sum(grad_scaled, 0, keep_dims=True) * temperature, is_channel)
        grad_unit += grad_scaled * temperature
        tl.store(grad_query + place, _through_normalise(grad_unit, unit, length), exists & is_channel)


@triton.jit
def key_gradient_kernel(
    source: tl.tensor,
    sums: tl.tensor,
    grad: tl.tensor,
    vectors: tl.tensor,
    HEADS: tl.constexpr,
    DEPTH: tl.constexpr,
    BLOCK_VECTORS: tl.constexpr,
    BLOCK_DEPTH: tl.constexpr,
    NUMBER: tl.constexpr,
    INDEX: tl.constexpr,
) -> None:
    """From the summed gradients of unit keys and of values, those of the keys and values in `source`."""
    vector = tl.program_id(0).to(INDEX) * BLOCK_VECTORS + tl.arange(0, BLOCK_VECTORS)[:, None]
    channel = tl.arange(0, BLOCK_DEPTH)[None, :]
    place, mask = (
        (vector // HEADS * 2 * HEADS + vector % HEADS) * DEPTH + channel,
        (vector < vectors) & (channel < DEPTH),
    )
    unit, length = _normalise(tl.load(source + place, mask, 0.0).to(NUMBER))
    tl.store(grad + place, _through_normalise(tl.load(sums + place, mask, 0.0).to(NUMBER), unit, length), mask)
    tl.store(grad + place + HEADS * DEPTH, tl.load(sums + place + HEADS * DEPTH, mask, 0.0).to(NUMBER), mask)
