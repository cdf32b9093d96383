"""Layer normalisation over the last axis."""

import torch

from landform.errors import InputError
from landform.ops.backend import choose_backend
from landform.ops.norm import reference
from landform.ops.registration import define_operator


def layer_norm(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, *, epsilon: float, gelu: bool = False
) -> torch.Tensor:
    """`gelu(norm(x))` or `norm(x)`, in the type of `x`. The CPU kernels make one pass, and keep only `x`."""
    if choose_backend(x, weight, bias) == "numba" and x.dtype in _KERNEL_TYPES and weight.dtype == torch.float32:
        return _operator(x, weight, bias, epsilon, gelu, "numba")
    return reference.layer_norm(x, weight, bias, epsilon, gelu)


def _output_shape(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, *_: object) -> tuple[int, ...]:
    if not x.shape[-1:] == weight.shape == bias.shape or x.dim() == 0:
        raise InputError(f"The input is {list(x.shape)}; expected {list(weight.shape)} channels on its last axis.")
    return tuple(x.shape)


_KERNEL_TYPES = (torch.float32, torch.bfloat16)  # The kernels' error function is only as exact as float32.
_operator = define_operator(
    "layer_norm",
    "Tensor x, Tensor weight, Tensor bias, float epsilon, bool gelu",
    package="norm",
    differentiable=3,
    output_shape=_output_shape,
)
