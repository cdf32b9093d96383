"""A linear layer that takes the faster of PyTorch's two CPU routes."""

import torch
from torch import nn
from torch.nn import functional

# PyTorch gives float32 matrix products to MKL, which leaves AVX-512 unused on AMD. It gives convolutions to
# oneDNN, which is twice as fast there.
_CONVOLUTION_IS_FASTER = (
    torch.backends.mkl.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
)
_LEAST_PRODUCTS, _LEAST_ROWS = 1 << 23, 128  # Below these, the convolution's set-up outweighs its gain.


def linear(input: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    if (
        _CONVOLUTION_IS_FASTER
        and input.is_cpu
        and input.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and not torch.compiler.is_exporting()
        and input.numel() >= max(_LEAST_PRODUCTS // len(weight), _LEAST_ROWS * input.shape[-1])
    ):
        image = input.contiguous().view(1, -1, 1, input.shape[-1]).permute(0, 3, 1, 2)
        output = functional.conv2d(image, weight[:, None, None].permute(0, 3, 1, 2), bias)
        return output.permute(0, 2, 3, 1).reshape(*input.shape[:-1], -1)
    return functional.linear(input, weight, bias)


class Linear(nn.Linear):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return linear(input, self.weight, self.bias)
