"""Sums that many programs add to at once.

Floating-point atomics depend on their order. Under `torch.use_deterministic_algorithms(True)` the terms become
64-bit fixed-point numbers, whose sum does not.
"""

from collections.abc import Callable

import torch
import triton
import triton.language as tl


class Sums:
    """Zeros in the shape of `like`.

    Args:
        like: Gives the shape and the device.
        precision: Of floating-point sums.
        bound: Gives a number that no sum's terms add up to more than. It is called only when needed.
    """

    def __init__(self, like: torch.Tensor, precision: torch.dtype, bound: Callable[[], torch.Tensor]) -> None:
        exact = torch.are_deterministic_algorithms_enabled()
        self.buffer = torch.zeros(like.shape, dtype=torch.int64 if exact else precision, device=like.device)
        self.scale = 2.0**62 / bound().clamp(min=1e-280) if exact else None

    def result(self) -> torch.Tensor:
        return self.buffer if self.scale is None else self.buffer.double() / self.scale


def largest(tensor: torch.Tensor) -> torch.Tensor:
    """The largest magnitude, in float64 and on the device."""
    return tensor.abs().max().double() if tensor.numel() else tensor.new_zeros((), dtype=torch.float64)


@triton.jit
def accumulate(pointers: tl.tensor, terms: tl.tensor, mask: tl.tensor, scale: tl.tensor) -> None:
    """Adds to the `buffer` of `Sums`, given its `scale`."""
    if scale is None:
        tl.atomic_add(pointers, terms, mask=mask, sem="relaxed")
    else:
        tl.atomic_add(pointers, (terms.to(tl.float64) * tl.load(scale)).to(tl.int64), mask=mask, sem="relaxed")
