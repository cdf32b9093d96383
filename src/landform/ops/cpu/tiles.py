"""Transposes and matrix products over small blocks of memory. Strides count elements."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from landform.ops.cpu.launch import inlined, routine
from landform.ops.cpu.pointers import INT64, Pointer, emit_load, emit_store, load, store
from landform.ops.cpu.vectors import Lanes, fma, shuffle, size, splat

BLOCK = 16
_EVEN, _ODD = list(range(0, 2 * BLOCK, 2)), list(range(1, 2 * BLOCK, 2))


def _unzip_pairs(builder: Any, rows: list[Any], order: list[int]) -> list[Any]:
    return [shuffle(builder, upper, lower, order) for upper, lower in zip(rows[::2], rows[1::2], strict=True)]


@intrinsic
def _transpose_block(_typing: Any, lanes: Any, target: Any, target_stride: Any, source: Any, source_stride: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(lanes.vector.dtype), BLOCK)
        starts = [builder.gep(values[3], [builder.mul(values[4], INT64(row))]) for row in range(BLOCK)]
        rows = [emit_load(builder, start, vector) for start in starts]
        for _ in range(4):  # Each round moves one bit of the column number into the row number.
            rows = _unzip_pairs(builder, rows, _EVEN) + _unzip_pairs(builder, rows, _ODD)
        for number, row in enumerate(rows):
            emit_store(builder, builder.gep(values[1], [builder.mul(values[2], INT64(number))]), row)
        return context.get_dummy_value()

    return types.none(lanes, target, types.int64, source, types.int64), emit


@routine
def transpose(
    lanes: Lanes, target: Pointer, target_stride: int, source: Pointer, source_stride: int, rows: int, columns: int
) -> None:
    """`target[column, row] = source[row, column]`."""
    for top in range(0, rows, BLOCK):
        for left in range(0, columns, BLOCK):
            written, read = target + (left * target_stride + top), source + (top * source_stride + left)
            if top + BLOCK <= rows and left + BLOCK <= columns:
                _transpose_block(lanes, written, target_stride, read, source_stride)
            else:
                for row in range(min(BLOCK, rows - top)):
                    for column in range(min(BLOCK, columns - left)):
                        written[column * target_stride + row] = read[row * source_stride + column]


@routine
def clear(target: Pointer, count: int) -> None:
    for index in range(count):
        target[index] = 0


@routine
def multiply(
    lanes: Lanes,
    target: Pointer,
    target_stride: int,
    left: Pointer,
    left_strides: tuple[int, int],
    right: Pointer,
    right_stride: int,
    rows: int,
    inner: int,
    accumulate: bool,
) -> None:
    """`target[row, :] (+)= sum over k of left[row, k] * right[k, :]`, for rows that are one vector wide."""
    row_stride, inner_stride = left_strides
    for first in range(0, rows, 4):
        # Four rows share each load. Past the end, the last row is computed again, to the same result.
        second, third, fourth = min(first + 1, rows - 1), min(first + 2, rows - 1), min(first + 3, rows - 1)
        sum1 = sum2 = sum3 = sum4 = splat(lanes, 0)
        if accumulate:
            sum1 = load(lanes, target + first * target_stride)
            sum2 = load(lanes, target + second * target_stride)
            sum3 = load(lanes, target + third * target_stride)
            sum4 = load(lanes, target + fourth * target_stride)
        for k in range(inner):
            shared, column = load(lanes, right + k * right_stride), left + k * inner_stride
            sum1 = fma(column[first * row_stride], shared, sum1)
            sum2 = fma(column[second * row_stride], shared, sum2)
            sum3 = fma(column[third * row_stride], shared, sum3)
            sum4 = fma(column[fourth * row_stride], shared, sum4)
        store(target + first * target_stride, sum1)
        store(target + second * target_stride, sum2)
        store(target + third * target_stride, sum3)
        store(target + fourth * target_stride, sum4)


@inlined
def add_to(lanes: Lanes, target: Pointer, factor: Any, vector: Any) -> None:
    """`target[:] += factor * vector`."""
    store(target, fma(factor, vector, load(lanes, target)))


@routine
def padded(lanes: Lanes, count: int) -> int:
    """`count`, rounded up to whole vectors."""
    return (count + size(lanes) - 1) // size(lanes) * size(lanes)
