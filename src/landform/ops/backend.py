"""Chooses the back end that runs an operator."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from landform.errors import BackendError, InputError

BACKENDS = ("reference", "numba")
FLOAT_TYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)


class _Choice(threading.local):
    # A context variable would break torch.compile's graph; a thread-local attribute becomes a guard.
    def __init__(self) -> None:
        self.name: str | None = None


_choice = _Choice()


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Runs the operators that this thread calls inside the block on one back end.

    Outside such a block, each call gets the fastest back end that fits it. A backward pass uses the back end
    of its forward pass.

    Args:
        name: "reference" (plain PyTorch, any device) or "numba" (CPU kernels).
    """
    if name not in BACKENDS:
        raise InputError(f"Unknown back end {name!r}; choose one of {', '.join(BACKENDS)}.")
    previous, _choice.name = _choice.name, name
    try:
        yield
    finally:
        _choice.name = previous


def choose_backend(first: torch.Tensor, *others: torch.Tensor) -> str:
    """The back end for a call on these tensors, which must be floating-point and on one device."""
    for tensor in (first, *others):
        if tensor.dtype not in FLOAT_TYPES:
            raise InputError(f"Expected floating-point tensors, found {tensor.dtype}; convert with .float().")
        if tensor.device != first.device:
            raise InputError(f"Found tensors on {first.device} and {tensor.device}; move them to one device.")
    if _choice.name is None:
        return "numba" if first.is_cpu else "reference"
    if _choice.name == "numba" and not first.is_cpu:
        raise BackendError(f"The numba back end needs CPU tensors, found {first.device}; choose another.")
    return _choice.name


def precision_of(*tensors: torch.Tensor) -> torch.dtype:
    """The type in which coordinates and sums over these tensors are kept: never below float32."""
    return torch.float64 if torch.float64 in [tensor.dtype for tensor in tensors] else torch.float32


def without_autocast(tensor: torch.Tensor) -> AbstractContextManager[object]:
    """Keeps a reference's matrix products in the precision that it chose."""
    return nullcontext() if tensor.is_meta else torch.autocast(tensor.device.type, enabled=False)
