"""The DeepLab baselines: smp's decoders on timm's ResNet-50 or on the U-Net."""

from typing import Any

import timm
from segmentation_models_pytorch.decoders.deeplabv3.decoder import DeepLabV3Decoder, DeepLabV3PlusDecoder
from torch import nn

from landform.models.encoder_decoder import EncoderDecoder, Pick
from landform.models.parts import PixelClassifier, Shape, fcn_head
from landform.models.unet import unet

_ASPP: dict[str, Any] = {"atrous_rates": (12, 24, 36), "aspp_dropout": 0.0}


def _head(decoder: nn.Module, channels: int, num_classes: int) -> nn.Sequential:
    return nn.Sequential(decoder, nn.Dropout2d(0.1), PixelClassifier(channels, num_classes))


def unet_deeplabv3(*, in_channels: int, num_classes: int, image_size: Shape) -> EncoderDecoder:
    head = _head(DeepLabV3Decoder(64, 16, aspp_separable=False, **_ASPP), 16, num_classes)
    return unet(in_channels=in_channels, num_classes=num_classes, image_size=image_size, width=64, head=head)


def resnet_deeplab(*, in_channels: int, num_classes: int, image_size: Shape, plus: bool) -> EncoderDecoder:
    # resnet50c has the three 3 x 3 stem convolutions of the paper's framework.
    backbone = timm.create_model("resnet50c", in_chans=in_channels, features_only=True, output_stride=8)
    if plus:
        # smp counts the image as the first map and takes the third as the fine one, so one map comes twice.
        backbone = nn.Sequential(backbone, _RepeatFirst())
        channels = [64, 64, 256, 512, 1024, 2048]
        decoder = DeepLabV3PlusDecoder(channels, 5, 512, output_stride=8, aspp_separable=True, **_ASPP)
    else:
        decoder = DeepLabV3Decoder(2048, 512, aspp_separable=False, **_ASPP)
    auxiliary = nn.Sequential(Pick(-2), fcn_head(1024, 256, num_classes))
    return EncoderDecoder(backbone, _head(decoder, 512, num_classes), auxiliary, in_channels=in_channels, multiple=8)


class _RepeatFirst(nn.Module):
    def forward(self, features: list[Any]) -> list[Any]:
        return [features[0], *features]
