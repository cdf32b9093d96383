"""Registers kernels with torch.library, which gives them autograd, torch.compile and export."""

import functools
import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch

from landform.errors import BackendError
from landform.ops.backend import obstacle

_LIBRARY = torch.library.Library("landform", "DEF")


def define_operator(
    name: str, arguments: str, *, package: str, differentiable: int, output_shape: Callable[..., tuple[int, ...]]
) -> Callable[..., torch.Tensor]:
    """Defines `torch.ops.landform.<name>` and `<name>_backward`, and returns the first.

    Both take the name of the back end as one more, last argument.

    Args:
        name: The operator's name.
        arguments: Its arguments in schema syntax, tensors first. The result has the type of the first.
        package: The package in `landform.ops` whose modules `<back end>_kernels` have `forward(*arguments)` and
            `backward(grad_output, *arguments)`. They are imported on first use, as the compilers are slow to load.
        differentiable: How many leading arguments get a gradient.
        output_shape: Checks the arguments and gives the shape of the result.
    """
    tensor_count, gradients = arguments.count("Tensor"), ", ".join(["Tensor"] * differentiable)
    _LIBRARY.define(f"{name}({arguments}, str kernels) -> Tensor")
    _LIBRARY.define(f"{name}_backward(Tensor grad, {arguments}, str kernels) -> ({gradients})")
    forward = getattr(torch.ops.landform, name).default
    backward = getattr(torch.ops.landform, f"{name}_backward").default

    @functools.cache
    def kernels(backend: str, device: torch.device) -> ModuleType:
        # An exported graph keeps its back end, even when it is moved to another device.
        if reason := obstacle(backend, device):
            raise BackendError(f"The {backend} back end cannot run on {device}: {reason}.")
        return importlib.import_module(f"landform.ops.{package}.{backend}_kernels")

    def run_forward(*inputs: Any) -> torch.Tensor:
        output_shape(*inputs[:-1])
        return kernels(inputs[-1], inputs[0].device).forward(*inputs[:-1])

    def run_backward(*inputs: Any) -> tuple[torch.Tensor, ...]:
        return kernels(inputs[-1], inputs[0].device).backward(*inputs[:-1])

    def save(ctx: Any, inputs: tuple[Any, ...], output: torch.Tensor) -> None:
        ctx.save_for_backward(*inputs[:tensor_count])
        ctx.settings = inputs[tensor_count:]

    def differentiate(ctx: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs = (*ctx.saved_tensors, *ctx.settings)
        return *backward(grad, *inputs), *[None] * (len(inputs) - differentiable)

    def refuse_second_derivative(*_: Any) -> None:
        raise BackendError(f"The {name} kernels have no second derivative; use landform.use_backend('reference').")

    for device in ("CPU", "CUDA"):
        _LIBRARY.impl(forward, run_forward, device)
        _LIBRARY.impl(backward, run_backward, device)
    torch.library.register_fake(forward, lambda *inputs: inputs[0].new_empty(output_shape(*inputs[:-1])), lib=_LIBRARY)
    torch.library.register_fake(
        backward, lambda _, *inputs: tuple(x.new_empty(x.shape) for x in inputs[:differentiable]), lib=_LIBRARY
    )
    torch.library.register_autograd(forward, differentiate, setup_context=save, lib=_LIBRARY)
    torch.library.register_autograd(backward, refuse_second_derivative, lib=_LIBRARY)
    return forward
