"""Differentiable operators, each with a PyTorch reference and fast kernels."""

from landform.ops.backend import use_backend
from landform.ops.dcn.interface import DCNv4Function, dcnv4

__all__ = ["DCNv4Function", "dcnv4", "use_backend"]
