import pytest
import torch
from torch import nn

import landform
from landform.nn import DCNv4, DCNv4Conv2d
from tests.support import (
    TOLERANCES,
    assert_module_matches_golden,
    golden,
    golden_names,
    on_reference,
    output_and_gradients,
    relative_error,
)


def trained(layer):
    """A fresh layer outputs 0, which would hide any mistake."""
    torch.manual_seed(0)
    for parameter in layer.parameters():
        nn.init.normal_(parameter, std=0.15)
    return layer


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", golden_names("dcnv4_module"))
def test_golden(backend, name, dtype):
    config, tensors = golden(name, dtype)
    assert_module_matches_golden(DCNv4(**config["kwargs"]), tensors, config["shape"], dtype)


def test_a_fresh_layer_outputs_zero_and_takes_square_input_without_a_shape():
    assert torch.equal(DCNv4(32, group=2, unknown_argument=1)(torch.randn(2, 25, 32)), torch.zeros(2, 25, 32))


def test_a_wrong_shape_is_refused():
    with pytest.raises(landform.InputError, match=r"shape=\(H, W\)"):
        DCNv4(32, group=2)(torch.randn(2, 24, 32))


def test_a_stride_keeps_every_other_pixel():
    dense, strided = (trained(DCNv4(16, stride=stride, group=1, center_feature_scale=True)) for stride in (1, 2))
    tokens = torch.randn(2, 7 * 8, 16)
    torch.testing.assert_close(
        strided(tokens, (7, 8)), dense(tokens, (7, 8)).unflatten(1, (7, 8))[:, ::2, ::2].flatten(1, 2)
    )


@pytest.mark.parametrize("without_pointwise", [False, True])
def test_autocast(backend, without_pointwise):
    layer, tokens = trained(DCNv4(32, group=1, without_pointwise=without_pointwise)), torch.randn(2, 64, 32)
    output, grad, *_ = output_and_gradients(layer, tokens, module=layer, autocast=True)
    assert relative_error(output, on_reference(layer, tokens, module=layer)[0]) < 0.03
    assert grad.dtype == torch.float32


@pytest.mark.parametrize(
    "arguments",
    [
        {"kernel_size": 3, "padding": 1},
        {"kernel_size": 3},
        {"kernel_size": 3, "stride": 2, "padding": 1},
        {"kernel_size": 3, "stride": (1, 3), "padding": 4, "dilation": 2, "bias": False},
        {"kernel_size": 3, "padding": "same", "dilation": 2, "groups": 2},
        {"kernel_size": (2, 4), "stride": 2},
    ],
)
def test_the_convolution_layer_stands_in_for_conv2d(arguments):
    images, layer = torch.randn(2, 6, 9, 12), DCNv4Conv2d(6, 10, **arguments)
    output = layer(images)
    assert output.shape == nn.Conv2d(6, 10, **arguments)(images).shape
    assert output.is_contiguous()
    output.square().sum().backward()
    assert all(parameter.grad.any() for parameter in layer.parameters())


def test_a_fresh_convolution_layer_averages_its_grid():
    layer, images = DCNv4Conv2d(4, 4, 3, stride=2, padding=1), torch.randn(1, 4, 9, 8)
    for projection in (layer.dcn.value_proj, layer.dcn.output_proj):
        nn.init.eye_(projection.weight)
    torch.testing.assert_close(layer(images), nn.functional.avg_pool2d(images, 3, 2, 1))
