"""Aggregated attention in plain PyTorch: the definition that the kernels are tested against."""

import torch
from torch.nn import functional

from landform.ops.attention.geometry import NORM_FLOOR, bias_index, geometry_of, head_parameter_sizes, window_mask
from landform.ops.backend import precision_of, without_autocast


def attention(
    query: torch.Tensor,
    local: torch.Tensor,
    pooled: torch.Tensor,
    parameters: torch.Tensor,
    table: torch.Tensor,
    rows: torch.Tensor,
    columns: torch.Tensor,
    window: int,
    *,
    fused: bool = False,
) -> torch.Tensor:
    """With `fused`, full attention goes through PyTorch's own kernel, in the type of `query`."""
    shape = geometry_of(query, table, rows, columns, window)
    precision, slots = precision_of(query, local, pooled, parameters, table), window * window
    temperature, embedding, window_bias, token_bias, tokens = parameters.to(precision)[:, None].split(
        head_parameter_sizes(shape.depth, window), dim=-1
    )

    def by_head(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(precision).unflatten(-1, (shape.heads, shape.depth)).transpose(1, 2)

    def unit(tensor: torch.Tensor) -> torch.Tensor:
        return functional.normalize(tensor, dim=-1, eps=NORM_FLOOR)

    def windows(tensor: torch.Tensor) -> torch.Tensor:
        """[B, heads, H * W, depth] to [B, heads, H * W, depth, slots], with zeros outside the image."""
        image = functional.pad(tensor.unflatten(2, (shape.height, shape.width)), (0, 0, *[window // 2] * 4))
        return image.unfold(2, window, 1).unfold(3, window, 1).flatten(-2).flatten(2, 3)

    with without_autocast(query):
        inside = window_mask(shape.height, shape.width, window, query.device)
        visible_keys = inside.sum(-1, keepdim=True).to(precision) + pooled.shape[1]
        unit_query = unit(by_head(query.flatten(1, 2)))
        scaled_query = (unit_query + embedding) * temperature * visible_keys.log()

        pooled_key, pooled_value = map(by_head, pooled.chunk(2, dim=-1))
        rows, columns = bias_index(rows, shape.height), bias_index(columns, shape.width)
        bias = table[:, rows[:, None, :, None], columns[None, :, None, :]].flatten(3).flatten(1, 2)
        if fused:
            parts = scaled_query, unit(pooled_key), pooled_value, bias[None].contiguous()
            queries, keys, values, mask = (part.to(query.dtype) for part in parts)
            output = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=1.0)
        elif not window:
            output = (scaled_query @ unit(pooled_key).mT + bias).softmax(-1) @ pooled_value
        else:
            logits = scaled_query @ unit(pooled_key).mT + bias
            key, value = map(by_head, local.chunk(2, dim=-1))
            local_logits = (scaled_query[..., None] * windows(unit(key))).sum(-2) + window_bias
            weights = torch.cat([local_logits.masked_fill(~inside, -torch.inf), logits], dim=-1).softmax(-1)
            local_weights = weights[..., :slots] + unit_query @ tokens.view(-1, shape.depth, slots) + token_bias
            output = (local_weights[..., None, :] * windows(value)).sum(-1) + weights[..., slots:] @ pooled_value
    return output.transpose(1, 2).reshape(query.shape).to(query.dtype)
