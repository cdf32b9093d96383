"""Registers kernels with torch.library, which gives them autograd, torch.compile and export."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from landform.errors import BackendError

_LIBRARY = torch.library.Library("landform", "DEF")


def define_operator(
    name: str, arguments: str, *, package: str, differentiable: int, output_shape: Callable[..., tuple[int, ...]]
) -> Callable[..., torch.Tensor]:
    """Defines `torch.ops.landform.<name>` and `<name>_backward`, and returns the first.

    Args:
        name: The operator's name.
        arguments: Its arguments in schema syntax, tensors first. The result has the type of the first.
        package: The package in `landform.ops` whose kernel module has `forward(*arguments)` and
            `backward(grad_output, *arguments)`. It is imported on first use, as Numba is slow to import.
        differentiable: How many leading arguments get a gradient.
        output_shape: Checks the arguments and gives the shape of the result.
    """
    tensor_count = arguments.count("Tensor")
    _LIBRARY.define(f"{name}({arguments}) -> Tensor")
    _LIBRARY.define(f"{name}_backward(Tensor grad, {arguments}) -> ({', '.join(['Tensor'] * differentiable)})")
    forward = getattr(torch.ops.landform, name).default
    backward = getattr(torch.ops.landform, f"{name}_backward").default

    @functools.cache
    def kernels() -> ModuleType:
        return importlib.import_module(f"landform.ops.{package}.numba_kernels")

    def run_forward(*inputs: Any) -> torch.Tensor:
        output_shape(*inputs)
        return kernels().forward(*inputs)

    def save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.save_for_backward(*inputs[:tensor_count])
        ctx.settings = inputs[tensor_count:]

    def differentiate(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs = (*ctx.saved_tensors, *ctx.settings)
        return *backward(grad, *inputs), *[None] * (len(inputs) - differentiable)

    def refuse_second_derivative(*_: Any) -> None:
        raise BackendError(f"The {name} kernels have no second derivative; use landform.use_backend('reference').")

    _LIBRARY.impl(forward, run_forward, "CPU")
    _LIBRARY.impl(backward, lambda *inputs: kernels().backward(*inputs), "CPU")
    torch.library.register_fake(forward, lambda *inputs: inputs[0].new_empty(output_shape(*inputs)), lib=_LIBRARY)
    torch.library.register_fake(
        backward, lambda _, *inputs: tuple(x.new_empty(x.shape) for x in inputs[:differentiable]), lib=_LIBRARY
    )
    torch.library.register_autograd(forward, differentiate, setup_context=save, lib=_LIBRARY)
    torch.library.register_autograd(backward, refuse_second_derivative, lib=_LIBRARY)
    return forward
