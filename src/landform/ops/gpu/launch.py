"""Launches Triton kernels."""

from typing import Any

import torch
import triton.language as tl

WIDE_FROM = 2**31 - 2**20  # Elements from which offsets take 64 bits. The margin is for a last, partial block.


def number_type(precision: torch.dtype) -> Any:
    return tl.float64 if precision == torch.float64 else tl.float32


def index_type(*tensors: torch.Tensor) -> Any:
    """64-bit arithmetic is slow on a GPU, so only large tensors get it."""
    return tl.int64 if max(tensor.numel() for tensor in tensors) >= WIDE_FROM else tl.int32


def power_of_two(count: int) -> int:
    """The least one that holds `count`."""
    return 1 << max(0, count - 1).bit_length()


def launch(kernel: Any, programs: int, first: torch.Tensor, *arguments: Any, **constants: Any) -> None:
    """Runs on the device of `first`; Triton alone would take the current one."""
    if programs:
        with torch.cuda.device_of(first):
            kernel[(programs,)](first, *arguments, **constants)
