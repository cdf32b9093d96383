import pytest
import torch

import landform
from landform.models.token_unet import gather_cells, spread_cells
from landform.nn import AggregatedAttention, DCNv4, FocalLoss
from tests.support import device_for


@pytest.mark.parametrize(
    ("bands", "size", "count"), [(14, 128, 29_503_940), (4, 128, 29_501_380), (3, 512, 29_552_580)]
)
def test_parameter_counts(bands, size, count):
    with torch.device("meta"):
        model = landform.create_model("dca-unet", in_channels=bands, num_classes=2, image_size=size)
    assert sum(parameter.numel() for parameter in model.parameters()) == count


@pytest.mark.parametrize(("deformable", "attention"), [(True, False), (False, True), (False, False)])
def test_each_component_can_be_switched_off(deformable, attention):
    model = landform.create_model("dca-unet-tiny", deformable=deformable, attention=attention)
    kinds = set(map(type, model.modules()))
    assert (DCNv4 in kinds, AggregatedAttention in kinds) == (deformable, attention)
    assert model(torch.zeros(2, 3, 32, 32)).shape == (2, 2, 32, 32)


def test_the_auxiliary_head_runs_only_in_training():
    model, images = landform.create_model("dca-unet", width=16, image_size=32), torch.randn(2, 3, 30, 33)
    assert [logits.shape for logits in model(images)] == [(2, 2, 30, 33)] * 2
    assert model.eval()(images).shape == (2, 2, 30, 33)


def test_cells_are_gathered_by_column_and_spread_by_row():
    assert gather_cells(torch.arange(4.0).view(1, 4, 1), (2, 2)).flatten().tolist() == [0, 2, 1, 3]
    assert spread_cells(torch.arange(8.0).view(1, 2, 4), (1, 2), 2).flatten().tolist() == [0, 1, 4, 5, 2, 3, 6, 7]


def test_training_agrees_on_both_back_ends(kernels):
    def losses(device):
        torch.manual_seed(0)
        model = landform.create_model("dca-unet-tiny", image_size=16).to(device, torch.float64)
        images = torch.randn(2, 3, 16, 16, dtype=torch.float64).to(device)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
        for _ in range(4):
            optimizer.zero_grad()
            loss = FocalLoss()(model(images), (images[:, 0] > 0).long())
            loss.backward()
            optimizer.step()
            yield loss.item()

    found = list(losses(device_for(kernels)))
    with landform.use_backend("reference"):
        assert found == pytest.approx(list(losses("cpu")), rel=1e-8)
    assert found[-1] < found[0]


def test_unknown_names_and_options_are_refused():
    with pytest.raises(landform.InputError, match="Did you mean 'dca-unet'"):
        landform.create_model("dcaunet")
    with pytest.raises(landform.InputError, match="no option 'widht'"):
        landform.create_model("dca-unet", widht=3)
