"""The convolutional U-Net baseline, which no library that we use has in this form."""

import torch
from torch import nn
from torch.nn import functional

from landform.models.encoder_decoder import EncoderDecoder, Pick
from landform.models.parts import Shape, convolution_block, fcn_head

LEVELS = 5


def _two_convolutions(in_channels: int, channels: int) -> nn.Sequential:
    return nn.Sequential(convolution_block(in_channels, channels), convolution_block(channels, channels))


class UNetBackbone(nn.Module):
    """Gives the decoder's maps, from coarse to fine."""

    def __init__(self, in_channels: int, width: int) -> None:
        super().__init__()
        widths = [width << level for level in range(LEVELS)]
        self.encoder = nn.ModuleList(map(_two_convolutions, [in_channels, *widths], widths))
        self.halvings = nn.ModuleList(convolution_block(2 * channels, channels, 1) for channels in widths[-2::-1])
        self.decoder = nn.ModuleList(_two_convolutions(2 * channels, channels) for channels in widths[-2::-1])
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out")

    def forward(self, images: torch.Tensor) -> list[torch.Tensor]:
        skips: list[torch.Tensor] = []
        for stage in self.encoder:
            skips.append(stage(functional.max_pool2d(skips[-1], 2) if skips else images))
        maps = [skips.pop()]
        for halve, stage in zip(self.halvings, self.decoder, strict=True):
            finer = halve(functional.interpolate(maps[-1], scale_factor=2, mode="bilinear"))
            maps.append(stage(torch.cat([skips.pop(), finer], dim=1)))
        return maps


def unet(
    *, in_channels: int, num_classes: int, image_size: Shape, width: int, head: nn.Module | None = None
) -> EncoderDecoder:
    head = head or nn.Sequential(Pick(-1), fcn_head(width, width, num_classes))
    auxiliary = nn.Sequential(Pick(-2), fcn_head(2 * width, width, num_classes))
    return EncoderDecoder(
        UNetBackbone(in_channels, width), head, auxiliary, in_channels=in_channels, multiple=2 ** (LEVELS - 1)
    )
