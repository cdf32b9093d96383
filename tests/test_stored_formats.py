"""Files that earlier releases wrote. Those of models are in test_checkpoint.py."""

import shutil
from pathlib import Path

from landform.checkpoint import FORMAT_VERSION
from landform.data.manifest import MANIFEST, Header, read_manifest
from landform.synthesis.settings import Generation
from landform.training.plan import Plan

FIXTURES = Path(__file__).with_name("fixtures")


def test_each_format_has_a_fixture():
    for pattern, newest in {
        "dca-unet-format-{}.*": FORMAT_VERSION,
        "manifest-format-{}.*": Header(data="", settings={}).format_version,
    }.items():
        assert all(any(FIXTURES.glob(pattern.format(version))) for version in range(1, newest + 1))


def test_a_manifest_of_format_1(tmp_path):
    shutil.copy(FIXTURES / "manifest-format-1.jsonl", tmp_path / MANIFEST)
    header, records = read_manifest(tmp_path)
    assert Generation(**header.settings).model_dump(mode="json").items() >= header.settings.items()
    assert [(record.kind, record.verdict, record.seed) for record in records] == [
        ("super-resolution", "accepted", None),
        ("diffusion", "lost-structure", 3638354512),
    ]


def test_a_plan_of_format_1():
    plan = Plan.model_validate_json((FIXTURES / "plan-format-1.json").read_bytes())
    assert (plan.model.model, plan.recipe.steps, plan.request) == ("unet-tiny", 2, None)
