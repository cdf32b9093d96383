"""FlashInternImage, with the state-dict keys of the official model."""

from collections.abc import Sequence

import torch
from torch import nn

from landform.models.dcn_stages import NORM_EPSILON, DCNBlock, dcn_stages, named, to_channels_first, to_channels_last
from landform.models.parts import Explained, Shape, initialise_linear_layers, prepared
from landform.nn import DCNv4
from landform.nn.linear import Linear
from landform.nn.norm import LayerNorm


def _norm(channels: int) -> nn.Sequential:
    return nn.Sequential(LayerNorm(channels, NORM_EPSILON))


def _norm_after_convolution(channels: int) -> nn.Sequential:
    return nn.Sequential(to_channels_last(), LayerNorm(channels, NORM_EPSILON))


class FlashInternImage(nn.Module):
    """[B, in_channels, H, W] to logits [B, num_classes], for any H and W.

    Args:
        in_channels: Bands of the input.
        num_classes: Classes.
        image_size: Not used: nothing in this network depends on it.
        width: Channels of the first stage.
        depths: Blocks in each stage.
        offset_scale: 1 for the official ImageNet weights; the LC4-DViT authors' baseline has 0.5.
        drop_path: The rate of the last block.
    """

    def __init__(
        self,
        *,
        in_channels: int,
        num_classes: int,
        image_size: Shape,
        width: int,
        depths: Sequence[int],
        offset_scale: float,
        drop_path: float,
    ) -> None:
        super().__init__()

        def make_block(channels: int, drop_rate: float) -> DCNBlock:
            dcn = DCNv4(channels, group=max(1, channels // 16), offset_scale=offset_scale, output_bias=False)
            mlp = named(
                fc1=Linear(channels, 4 * channels), act=nn.GELU(), fc2=Linear(4 * channels, channels, bias=False)
            )
            return DCNBlock(dcn, mlp, lambda: _norm(channels), drop_rate)

        self.in_channels = in_channels
        self.patch_embed = named(
            conv1=nn.Conv2d(in_channels, width // 2, 3, 2, 1),
            norm1=_norm_after_convolution(width // 2),
            act=nn.GELU(),
            permute=to_channels_first(),
            conv2=nn.Conv2d(width // 2, width, 3, 2, 1),
            norm2=_norm_after_convolution(width),
        )
        self.levels = nn.Sequential()
        for level, blocks in enumerate(dcn_stages(make_block, width, depths, drop_path)):
            channels = width << level
            layers = {"blocks": blocks, "norm": _norm(channels)}
            if level < len(depths) - 1:
                convolution = nn.Conv2d(channels, 2 * channels, 3, 2, 1, bias=False)
                layers["downsample"] = named(
                    permute=to_channels_first(), conv=convolution, norm=_norm_after_convolution(2 * channels)
                )
            self.levels.append(named(**layers))
        features = channels * 3 // 2
        self.conv_head = nn.Sequential(
            nn.Conv2d(channels, features, 1, bias=False), nn.Sequential(nn.BatchNorm2d(features)), nn.GELU()
        )
        self.head = nn.Linear(features, num_classes)
        initialise_linear_layers(self)
        for module in self.modules():
            if isinstance(module, DCNv4):
                module._reset_parameters()

    def explained_layer(self) -> Explained:
        return Explained(self.conv_head)

    def forward_features(self, images: torch.Tensor) -> torch.Tensor:
        """[B, C, H / 32, W / 32]."""
        return self.conv_head(self.levels(self.patch_embed(prepared(images, self.in_channels))).permute(0, 3, 1, 2))

    def forward_head(self, features: torch.Tensor) -> torch.Tensor:
        return self.head(features.mean((2, 3)))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.forward_head(self.forward_features(images))
