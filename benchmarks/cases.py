"""The DCNv4 shapes that the CPU and GPU benchmarks share."""

import torch

from landform.ops import dcnv4
from landform.ops.dcn.geometry import packed_width

# (batch, height, width, channels), groups, kernel, stride
DCA_UNET = [((4, 64 >> n, 64 >> n, 64 << n), 1 << n, 3, 1) for n in range(5)]
DVIT = [((2, 128 >> n, 128 >> n, 80 << n), 5 << n, 3, 1) for n in range(4)]
ODD = [((8, 7, 7, 512), 32, 3, 1), ((1, 50, 83, 96), 8, 3, 1), ((3, 33, 47, 48), 2, 5, 2)]


def ours(value, offset_mask, groups, kernel, stride):
    return dcnv4(value, offset_mask, groups=groups, kernel_size=kernel, stride=stride, padding=kernel // 2)


def random_inputs(shape, groups, kernel, stride, **options):
    """value, offset_mask and an upstream gradient."""
    pixels = shape[0], (shape[1] - 1) // stride + 1, (shape[2] - 1) // stride + 1
    shapes = shape, (*pixels, packed_width(groups, kernel**2)), (*pixels, shape[3])
    return [torch.randn(size, **options) for size in shapes]


def label(shape, groups, kernel, stride):
    return f"{'x'.join(map(str, shape))}, G={groups}" + (f", k={kernel}, stride {stride}" if kernel != 3 else "")
