import pytest
import torch

import landform
from landform.training.optimizers import Muon, make_optimizers
from landform.training.recipe import load_recipe


@pytest.mark.parametrize(
    ("step", "rate"), [(0, 6e-11), (750, 3.0020043e-5), (1499, 6e-5), (1500, 6e-5), (20_000, 3.1168082e-5), (39_999, 0)]
)
def test_the_papers_schedule(step, rate):
    recipe = load_recipe("dca-unet-gdcld")
    assert recipe.learning_rate * recipe.rate_factor(step / recipe.steps) == pytest.approx(rate, rel=1e-7, abs=1e-18)


def test_the_dvit_rate_is_constant():
    assert {load_recipe("lc4-dvit-aid").rate_factor(progress) for progress in (0, 0.5, 0.999)} == {1}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_changes_its_base(tmp_path, encoding):
    text = "# essai é\r\nbase: dca-unet-gdcld\r\nlearning_rate: 1e-4\r\naugmentation:\r\n  turn: yes\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    recipe = load_recipe(tmp_path / "mine.yaml")
    assert (recipe.learning_rate, recipe.steps, recipe.window) == (1e-4, 40_000, 512)
    assert (recipe.augmentation.turn, recipe.augmentation.zoom, recipe.augmentation.gain) == (True, (0.5, 2), 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learnig_rate: 0.1", "unknown key 'learnig_rate'. Did you mean 'learning_rate'"),
        ("lr: 0.1", "Did you mean 'learning_rate'"),
        ("augmentation: {flips: true}", "Did you mean 'augmentation.flip'"),
        ("flip: true", "Did you mean 'augmentation.flip'"),
        ("steps: 0", "steps is 0"),
        ("learning_rate: 0,001", "learning_rate is '0,001'"),
        ("steps: 1\nsteps: 2", "steps stands twice"),
        ("base: paper", "expected one of dca-unet-gdcld"),
        ("- steps", "holds no settings"),
        ("", "holds no settings"),
        ("a: &a [1]\nb: *a", "aliases"),
        ("model: !!python/name:os.getcwd", "Cannot read"),
        pytest.param("[" * 5000, "Cannot read", id="nested"),
        pytest.param("#" * 70_000, "at most 65,536 bytes", id="large"),
    ],
)
def test_bad_recipes_name_their_cause(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(landform.InputError, match=message):
        load_recipe(tmp_path / "mine.yaml")


@pytest.mark.parametrize(("name", "expected"), [("dca-unet-gdcld", [0.01, 0.01, 0, 0]), ("lc4-dvit-aid", [0.01] * 4)])
def test_the_papers_weight_decay(name, expected):
    network = torch.nn.Sequential(torch.nn.Linear(32, 32), torch.nn.LayerNorm(32))
    (optimizer,) = make_optimizers(network, load_recipe(name))
    decays = {parameter: group["weight_decay"] for group in optimizer.param_groups for parameter in group["params"]}
    assert [decays[parameter] for parameter in network.parameters()] == expected


def test_muon_agrees_with_pytorchs():
    torch.manual_seed(0)
    ours, theirs = (
        [torch.nn.Parameter(torch.ones(shape)) for shape in ((24, 64), (24, 64), (80, 32))] for _ in range(2)
    )
    optimizers = Muon(ours, lr=0.1, weight_decay=0.1), torch.optim.Muon(theirs, lr=0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn_like(mine)
            other.grad = mine.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


@pytest.mark.parametrize(("zoom", "usual"), [(None, 1), ((1, 1.5), 1.107), ((2, 2), 2), ((0.5, 2), 1)])
def test_a_classifier_is_applied_low_in_its_range_of_zoom(zoom, usual):
    assert landform.Recipe(augmentation={"zoom": zoom}).augmentation.usual_zoom == pytest.approx(usual, abs=1e-3)
