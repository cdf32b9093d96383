"""Layers built on landform's operators."""

from landform.nn.attention import AggregatedAttention
from landform.nn.dcn import DCNv4, DCNv4Conv2d
from landform.nn.losses import DiceCrossEntropyLoss, FocalLoss
from landform.ops import DCNv4Function

__all__ = ["AggregatedAttention", "DCNv4", "DCNv4Conv2d", "DCNv4Function", "DiceCrossEntropyLoss", "FocalLoss"]
