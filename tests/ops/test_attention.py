import pytest
import torch

import landform
from landform.nn.relative_positions import axis_positions
from landform.ops.attention import reference
from landform.ops.attention.geometry import head_parameter_sizes
from landform.ops.position_bias import reference as bias_reference
from tests.support import device_for


def attention_inputs(window, dtype):
    torch.manual_seed(0)
    (y, rows), (x, columns) = (axis_positions(side, 2 if window else 1, side, torch.device("cpu")) for side in (4, 3))
    keys = len(rows) * len(columns)
    shapes = (
        (1, 4, 3, 6),
        (1, 12, 12) if window else (0,),
        (1, keys, 12),
        (2, sum(head_parameter_sizes(3, window))),
        (2, len(y), len(x)),
    )
    return *(torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes), rows, columns, window


def bias_inputs(dtype):
    torch.manual_seed(0)
    weights = (torch.randn(shape, dtype=dtype, requires_grad=True) for shape in ((3, 32), (2, 32)))
    return *weights, torch.randn(3, dtype=dtype), torch.randn(5, dtype=dtype)


@pytest.mark.parametrize("window", [0, 3])
def test_reference_passes_gradcheck(window):
    assert torch.autograd.gradcheck(reference.attention, attention_inputs(window, torch.float64))


def test_position_bias_reference_passes_gradcheck():
    assert torch.autograd.gradcheck(bias_reference.bias_table, bias_inputs(torch.float64))


def on_device(inputs, backend):
    return [
        x.detach().to(device_for(backend)).requires_grad_(x.requires_grad) if torch.is_tensor(x) else x for x in inputs
    ]


@pytest.mark.parametrize("window", [0, 3])
def test_opcheck(kernels, window):
    inputs = *on_device(attention_inputs(window, torch.float32), kernels), kernels
    assert set(torch.library.opcheck(torch.ops.landform.attention.default, inputs).values()) == {"SUCCESS"}


def test_position_bias_opcheck(numba):
    results = torch.library.opcheck(torch.ops.landform.bias_table.default, (*bias_inputs(torch.float32), numba))
    assert set(results.values()) == {"SUCCESS"}


def test_the_operator_checks_its_shapes(kernels):
    query, *rest = on_device(attention_inputs(3, torch.float32), kernels)
    with pytest.raises(landform.InputError, match="expected"):
        torch.ops.landform.attention(query[:, :2], *rest, kernels)
