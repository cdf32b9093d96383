"""DCNv4 as a user would build it from other libraries. Each takes the official packed layout."""

import torch
import torchvision
from torch.nn import functional
from torch_ms_deform_attn import ms_deform_attn


def _unpack(offset_mask, groups, kernel, stride):
    """x, y and mask of each point, as [B, Ho, Wo, groups, points]."""
    points = kernel * kernel
    packed = offset_mask[..., : 3 * groups * points].unflatten(-1, (groups, 3 * points))
    point, device = torch.arange(points, device=offset_mask.device), offset_mask.device
    x = torch.arange(packed.shape[2], device=device)[:, None, None] * stride + point // kernel - kernel // 2
    y = torch.arange(packed.shape[1], device=device)[:, None, None, None] * stride + point % kernel - kernel // 2
    return x + packed[..., 0 : 2 * points : 2], y + packed[..., 1 : 2 * points : 2], packed[..., 2 * points :]


def _taps(value, offset_mask, groups, kernel, stride):
    """For each corner, the row of `value.view(-1, group_channels)` and its weight."""
    batch, height, width, _ = value.shape
    x, y, mask = _unpack(offset_mask, groups, kernel, stride)
    left, top = x.floor(), y.floor()
    first_row = torch.arange(batch)[:, None, None, None, None] * height * width * groups + torch.arange(groups)[:, None]
    for row, y_share in ((top, 1 - (y - top)), (top + 1, y - top)):
        for column, x_share in ((left, 1 - (x - left)), (left + 1, x - left)):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            pixel = row.clamp(0, height - 1).long() * width + column.clamp(0, width - 1).long()
            yield first_row + pixel * groups, mask * y_share * x_share * inside


def grid_sample(value, offset_mask, groups, kernel, stride):
    batch, height, width, channels = value.shape
    x, y, mask = _unpack(offset_mask, groups, kernel, stride)
    grid = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], dim=-1)
    images = value.permute(0, 3, 1, 2).reshape(batch * groups, -1, height, width)
    samples = functional.grid_sample(images, grid.flatten(1, 2).transpose(1, 2).flatten(0, 1), align_corners=False)
    output = (samples * mask.flatten(1, 2).transpose(1, 2).flatten(0, 1)[:, None]).sum(-1)
    return output.view(batch, channels, *x.shape[1:3]).permute(0, 2, 3, 1).contiguous()


def embedding_bag(value, offset_mask, groups, kernel, stride):
    corners = zip(*_taps(value, offset_mask, groups, kernel, stride), strict=True)
    index, weight = (torch.cat(parts, dim=-1).flatten(0, -2) for parts in corners)
    rows = value.view(-1, value.shape[-1] // groups)
    output = functional.embedding_bag(index, rows, mode="sum", per_sample_weights=weight)
    return output.view(*offset_mask.shape[:3], -1)


def deform_conv2d(value, offset_mask, groups, kernel, stride):
    points = kernel * kernel
    packed = offset_mask[..., : 3 * groups * points].unflatten(-1, (groups, 3 * points))
    # torchvision wants (dy, dx) pairs, and the points row by row.
    offset = packed[..., : 2 * points].unflatten(-1, (kernel, kernel, 2)).flip(-1).permute(0, 3, 5, 4, 6, 1, 2)
    mask = packed[..., 2 * points :].unflatten(-1, (kernel, kernel)).permute(0, 3, 5, 4, 1, 2)
    weight = value.new_ones(value.shape[-1], 1, kernel, kernel)
    output = torchvision.ops.deform_conv2d(
        value.permute(0, 3, 1, 2), offset.flatten(1, 4), weight, None, stride, kernel // 2, mask=mask.flatten(1, 3)
    )
    return output.permute(0, 2, 3, 1)


def deformable_attention(value, offset_mask, groups, kernel, stride):
    batch, height, width, _ = value.shape
    x, y, mask = _unpack(offset_mask, groups, kernel, stride)
    places = torch.stack([(x + 0.5) / width, (y + 0.5) / height], dim=-1).flatten(1, 2)[:, :, :, None]
    output = ms_deform_attn(
        value.view(batch, height * width, groups, -1),
        torch.tensor([[height, width]]),
        torch.tensor([0]),
        places,
        mask.flatten(1, 2)[:, :, :, None].contiguous(),
    )
    return output.unflatten(1, x.shape[1:3])
