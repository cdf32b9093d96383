"""DCNv4 in plain PyTorch: the definition that the kernels are tested against."""

import torch

from landform.ops.backend import precision_of
from landform.ops.dcn.geometry import Kernel


def dcnv4(
    value: torch.Tensor, offset_mask: torch.Tensor, groups: int, kernel: Kernel, offset_scale: float
) -> torch.Tensor:
    shape = kernel.geometry(value.shape, offset_mask.shape[-1], groups, offset_scale)
    precision, device, points = precision_of(value, offset_mask), value.device, shape.points

    # All of these are [batch, out_height, out_width, groups, points].
    packed = offset_mask[..., : 3 * groups * points].to(precision).unflatten(-1, (groups, 3 * points))
    grid = torch.tensor(kernel.grid(), dtype=precision, device=device)
    centre_x = torch.arange(shape.out_width, device=device) * shape.stride_x + shape.origin_x
    centre_y = torch.arange(shape.out_height, device=device) * shape.stride_y + shape.origin_y
    x = centre_x[:, None, None] + offset_scale * (grid[:, 0] + packed[..., 0 : 2 * points : 2])
    y = centre_y[:, None, None, None] + offset_scale * (grid[:, 1] + packed[..., 1 : 2 * points : 2])

    # A point that is not live, NaN included, moves into the border of zeros and passes no gradient.
    live = (x > -1) & (x < shape.width) & (y > -1) & (y < shape.height)
    x, y = x.where(live, -2), y.where(live, -2)
    weight = packed[..., 2 * points :].where(live, 0)
    bordered = torch.nn.functional.pad(value.to(precision), (0, 0, 2, 1, 2, 1))
    bordered = bordered.unflatten(-1, (groups, shape.group_channels))

    left, top = x.detach().floor(), y.detach().floor()
    image = torch.arange(shape.batch, device=device)[:, None, None, None, None]
    group = torch.arange(groups, device=device)[:, None]
    corners = [
        (bordered[image, row.long() + 2, column.long() + 2, group] * (weight * y_share * x_share)[..., None]).sum(-2)
        for row, y_share in ((top, 1 - (y - top)), (top + 1, y - top))
        for column, x_share in ((left, 1 - (x - left)), (left + 1, x - left))
    ]
    return (corners[0] + corners[1] + corners[2] + corners[3]).flatten(-2).to(value.dtype)
