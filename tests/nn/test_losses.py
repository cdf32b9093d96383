import pytest
import torch

from landform.nn import DiceCrossEntropyLoss, FocalLoss
from tests.support import golden, golden_names


@pytest.mark.parametrize("name", golden_names("focal"))
def test_golden(name):
    config, tensors = golden(name, torch.float64)
    logits = tensors["logits"].requires_grad_()
    loss = config["loss_weight"] * FocalLoss(channel_weights=config["class_weight"])(logits, tensors["target"])
    loss.backward()
    torch.testing.assert_close([loss, logits.grad], [tensors["loss"], tensors["grad_logits"]], atol=1e-10, rtol=0)


def test_dice_and_cross_entropy_on_a_worked_case():
    labels = torch.tensor([[[1, 0, 0, 255]]], dtype=torch.uint8)
    loss = DiceCrossEntropyLoss()(torch.zeros(1, 2, 1, 4), labels)
    assert loss.item() == pytest.approx(0.693147 + 1 - (2 * 0.5 + 1) / (1.5 + 1 + 1))


@pytest.mark.parametrize("loss", [FocalLoss(), DiceCrossEntropyLoss()])
def test_ignored_pixels_get_no_gradient(loss):
    logits = torch.randn(1, 3, 4, 4, requires_grad=True)
    loss(logits, torch.full((1, 4, 4), 255)).backward()
    assert torch.equal(logits.grad, torch.zeros_like(logits))
