import re
from pathlib import Path

import pytest
import torch

import landform
from landform.models.mamba_unet import selective_scan

DOCS = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
DOCUMENTED = {name: float(count) for name, count in re.findall(r"^\| `([\w-]+)` \| ([\d.]+) \|", DOCS, re.MULTILINE)}


@pytest.mark.parametrize("name", landform.list_models())
def test_the_docs_give_each_models_parameter_count(name):
    segments = name in landform.list_models("segmentation")
    with torch.device("meta"):
        model = landform.create_model(
            name,
            in_channels=14 if segments else 3,
            num_classes=2 if segments else 8,
            image_size=128 if segments else 512,
        )
    assert round(sum(parameter.numel() for parameter in model.parameters()) / 1e6, 2) == DOCUMENTED[name]


def test_the_selective_scan_matches_its_closed_form():
    torch.manual_seed(0)
    signal, enter, leave = torch.randn(40, 3), torch.randn(40, 5), torch.randn(40, 5)
    steps, rates = torch.rand(40, 3) / 4, -torch.rand(5, 3)
    elapsed = steps.cumsum(0)[:, None] - steps.cumsum(0)[None]
    decay = (elapsed[:, :, None] * rates).exp() * torch.ones(40, 40).tril()[..., None, None]
    expected = torch.einsum("tsnc,sc,sn,tn->tc", decay, steps * signal, enter, leave)
    torch.testing.assert_close(selective_scan(signal, steps, rates, enter, leave), expected, atol=1e-4, rtol=1e-4)
