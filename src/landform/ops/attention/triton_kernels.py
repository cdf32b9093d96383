"""Aggregated attention on a GPU: sizes, buffers and launches for the kernels in `triton_tile`."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from landform.ops.attention.geometry import Geometry, geometry_of
from landform.ops.attention.triton_tile import attention_kernel, key_gradient_kernel
from landform.ops.backend import precision_of
from landform.ops.gpu.launch import index_type, launch, number_type, power_of_two
from landform.ops.gpu.sums import Sums, largest


def _geometry(inputs: Sequence[Any]) -> Geometry:
    return geometry_of(inputs[0], *inputs[4:])


def _blocks(shape: Geometry) -> tuple[int, int, int]:
    """Queries, pooled keys and channels of a tile. Matrix products need 16 of each; deeper heads get fewer rows."""
    depth = max(16, power_of_two(shape.depth))
    queries = max(16, min(64, 1024 // depth))
    return queries, max(16, min(32, queries, power_of_two(shape.pool_height * shape.pool_width))), depth


def _programs(shape: Geometry) -> int:
    return shape.batch * shape.heads * -(-shape.height * shape.width // _blocks(shape)[0])


def _run(inputs: Sequence[Any], output: torch.Tensor, gradients: Sequence[torch.Tensor | None]) -> None:
    shape, tensors = _geometry(inputs), [tensor.contiguous() for tensor in inputs[:-1]]
    precision = precision_of(*tensors)
    # One tensor-core pass keeps more digits than half-precision inputs have; three match float32.
    dot = "ieee" if precision == torch.float64 else "tf32x3" if output.dtype == torch.float32 else "tf32"
    launch(
        attention_kernel,
        _programs(shape),
        *tensors,
        output,
        *gradients,
        *(shape.height, shape.width, shape.pool_width, shape.table_rows, shape.table_columns),
        *(shape.heads, shape.depth, shape.window, shape.pool_height * shape.pool_width, *_blocks(shape)),
        *(dot, number_type(precision), index_type(*tensors)),
        num_stages=1,
    )


def forward(*inputs: Any) -> torch.Tensor:
    output = inputs[0].new_empty(inputs[0].shape)
    _run(inputs, output, [None] * 8)
    return output


def _key_gradient(source: torch.Tensor, sums: Sums, shape: Geometry, precision: torch.dtype) -> torch.Tensor:
    grad, vectors, (block, _, depth) = (
        source.new_empty(source.shape),
        source.numel() // (2 * shape.depth),
        _blocks(shape),
    )
    settings = shape.heads, shape.depth, block, depth, number_type(precision), index_type(source)
    launch(key_gradient_kernel, -(-vectors // block), source.contiguous(), sums.result(), grad, vectors, *settings)
    return grad


def backward(grad_output: torch.Tensor, *inputs: Any) -> tuple[torch.Tensor, ...]:
    (query, local, pooled, parameters, table), shape = inputs[:5], _geometry(inputs)
    precision, area, slots = precision_of(*inputs[:5]), shape.height * shape.width, shape.window**2

    def logit_bound() -> torch.Tensor:
        """Of the gradient of a logit."""
        return 2 * shape.depth * largest(grad_output) * torch.maximum(largest(local), largest(pooled))

    def term_bound() -> torch.Tensor:
        """Of one query's share in the gradient of a unit key or of a value."""
        parameter = largest(parameters)
        scaled_query = (1 + parameter) * parameter * math.log(slots + pooled.shape[1])
        return logit_bound() * scaled_query + (1 + (shape.depth + 1) * parameter) * largest(grad_output)

    sums = (
        Sums(local, precision, lambda: slots * term_bound()),
        Sums(pooled, precision, lambda: area * term_bound()),
        Sums(table, precision, lambda: shape.batch * area * logit_bound()),
    )
    grad_query = query.new_empty(query.shape)
    by_program = query.new_empty((_programs(shape) // shape.heads, *parameters.shape), dtype=precision)
    buffers = [part for summed in sums for part in (summed.buffer, summed.scale)]
    _run(inputs, grad_output.contiguous(), [grad_query, by_program, *buffers])
    return (
        grad_query,
        _key_gradient(local, sums[0], shape, precision),
        _key_gradient(pooled, sums[1], shape, precision),
        by_program.sum(0).to(parameters.dtype),
        sums[2].result().to(table.dtype),
    )
