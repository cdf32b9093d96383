"""What every model promises."""

import pytest
import torch

import landform


@pytest.fixture(scope="module", params=landform.list_models())
def model(request):
    torch.manual_seed(0)
    return landform.create_model(request.param, in_channels=5, num_classes=3, image_size=64)


@pytest.mark.parametrize("size", [(64, 64), (45, 83), (1, 1)])
def test_any_input_size(model, size):
    with torch.no_grad():
        logits = model.eval()(torch.randn(1, 5, *size))
    assert logits.shape == (1, 3, *size)
    assert logits.isfinite().all()


def test_every_parameter_gets_a_gradient(model):
    output = model.train()(torch.randn(2, 5, 64, 64))
    sum(logits.square().mean() for logits in (output if isinstance(output, tuple) else [output])).backward()
    assert [
        name
        for name, parameter in model.named_parameters()
        if parameter.grad is None or not parameter.grad.isfinite().all()
    ] == []


def test_a_wrong_band_count_is_refused(model):
    with pytest.raises(landform.InputError, match=r"expects \[B, 5, H, W\]"):
        model(torch.zeros(1, 3, 64, 64))
