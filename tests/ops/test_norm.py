import pytest
import torch

import landform
from landform.nn.norm import LayerNorm
from tests.support import TOLERANCES, on_reference, output_and_gradients, relative_error


def layer_and_input(shape, gelu):
    torch.manual_seed(0)
    layer = LayerNorm(shape[-1], gelu=gelu)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=2)
    return layer, 3 * torch.randn(shape) + 5


@pytest.mark.parametrize("gelu", [False, True])
@pytest.mark.parametrize("shape", [(3, 1001, 32), (13, 37), (5, 1024), (7, 3), (1,), (0, 16)])
def test_the_kernels_match_the_reference(numba, shape, gelu):
    layer, x = layer_and_input(shape, gelu)
    found = output_and_gradients(layer, x, module=layer)
    expected = on_reference(layer, x.double(), module=layer.double())
    torch.testing.assert_close(found, [tensor.float() for tensor in expected], **TOLERANCES[torch.float32])


def test_bfloat16_sums_its_gradients_in_float32(numba):
    layer, x = layer_and_input((20_000, 32), True)
    found = output_and_gradients(layer, x.bfloat16(), module=layer)
    expected = on_reference(layer, x.bfloat16().float(), module=layer)
    assert found[0].dtype == torch.bfloat16
    assert max(map(relative_error, found[:2], expected[:2])) < 4e-3
    assert max(map(relative_error, found[2:], expected[2:])) < 1e-4


def test_nan_stays_in_its_row_and_a_wrong_width_is_refused(numba):
    layer, x = layer_and_input((9, 20), True)
    x[4, 19] = torch.nan
    assert layer(x).isnan().any(1).tolist() == [row == 4 for row in range(9)]
    with pytest.raises(landform.InputError, match="channels"):
        layer(torch.zeros(9, 21))
