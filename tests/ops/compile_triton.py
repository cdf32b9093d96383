"""Compiles the Triton kernels for a GPU that need not be there, from the launches that real calls make."""

import json
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget

from landform.ops.attention import triton_kernels as attention
from landform.ops.attention.geometry import head_parameter_sizes
from landform.ops.dcn import triton_kernels as dcn
from landform.ops.dcn.interface import make_kernel
from landform.ops.gpu import launch


def compiler(capability):
    """Takes the place of `launch`. Triton specialises the arguments as usual, and stops short of running."""
    target = GPUTarget("cuda", capability, 32)
    card = SimpleNamespace(
        get_current_target=lambda: target, get_current_device=lambda: 0, get_current_stream=lambda _: 0
    )
    triton.runtime.driver.set_active(card)

    def compile_launch(kernel, programs, *arguments, **options):
        compiled = kernel.warmup(*arguments, grid=(programs,), **options)
        wide_loads = compiled.asm["ptx"].count("ld.global.v4")
        print(json.dumps({"name": compiled.name, "shared": compiled.metadata.shared, "wide_loads": wide_loads}))
        return compiled

    return compile_launch


def run_dcnv4(dtype, side, depth, kernel_size):
    value, offset_mask = (torch.zeros(1, side, side, size, dtype=dtype) for size in (2 * depth, 6 * kernel_size**2 + 2))
    inputs = value, offset_mask, 2, list(make_kernel(kernel_size, 1, kernel_size // 2, 1, False)), 1.0
    dcn.backward(dcn.forward(*inputs), *inputs)


def run_attention(dtype, side, depth, cells):
    shapes = (1, side, side, 2 * depth), (1, side**2, 4 * depth), (1, cells**2, 4 * depth)
    weights = torch.zeros(2, sum(head_parameter_sizes(depth, 3))), torch.zeros(2, 2 * side, 2 * side)
    inputs = *(torch.zeros(shape, dtype=dtype) for shape in shapes), *weights, *[torch.arange(cells)] * 2, 3
    attention.backward(attention.forward(*inputs), *inputs)


def main(capability):
    dcn.launch = attention.launch = compiler(capability)
    run_dcnv4(torch.bfloat16, 16, 32, 3)
    run_dcnv4(torch.float64, 1, 12, 5)
    run_attention(torch.bfloat16, 16, 32, 8)
    run_attention(torch.float64, 1, 5, 1)
    torch.use_deterministic_algorithms(True)
    launch.WIDE_FROM = 0
    run_dcnv4(torch.float16, 7, 16, 5)
    run_attention(torch.float32, 7, 64, 3)
