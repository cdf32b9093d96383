"""The position-bias network over a grid of relative positions."""

import torch

from landform.errors import InputError
from landform.ops.backend import choose_backend, precision_of
from landform.ops.position_bias import reference
from landform.ops.registration import define_operator


def bias_table(y: torch.Tensor, x: torch.Tensor, first: torch.nn.Linear, second: torch.nn.Linear) -> torch.Tensor:
    """`second(relu(first([y, x])))` for every pair, as [heads, len(y), len(x)], in float32 or float64.

    The hidden layer is larger than the attention that it serves, so the CPU kernels never store it.
    """
    precision = precision_of(second.weight)
    hidden_layer = torch.cat([first.weight.T, first.bias[None]])
    tensors = [tensor.to(precision) for tensor in (hidden_layer, second.weight, y, x)]
    table = _operator(*tensors, "numba") if choose_backend(*tensors) == "numba" else reference.bias_table(*tensors)
    return table + second.bias[:, None, None]


def _output_shape(
    hidden_layer: torch.Tensor, weight: torch.Tensor, y: torch.Tensor, x: torch.Tensor
) -> tuple[int, ...]:
    (heads, units), (rows,), (columns,) = weight.shape, y.shape, x.shape
    if hidden_layer.shape != (3, units) or units % 32:
        raise InputError(f"The hidden layer is {list(hidden_layer.shape)}; expected [3, {units}], a multiple of 32.")
    return heads, rows, columns


_operator = define_operator(
    "bias_table",
    "Tensor hidden_layer, Tensor weight, Tensor y, Tensor x",
    package="position_bias",
    differentiable=2,
    output_shape=_output_shape,
)
