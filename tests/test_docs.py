import re
from pathlib import Path

import landform
from landform.training.recipe import load_recipe

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_operator_examples_run():
    names = {}
    exec("\n".join(blocks("operators.md", "python")), names)
    assert (names["image"].shape, names["tokens"].shape) == ((2, 128, 10, 15), (2, 48 * 80, 64))


def test_the_recipe_example_loads_and_every_key_is_listed(tmp_path):
    (tmp_path / "example.yaml").write_text(*blocks("training.md", "yaml"))
    assert load_recipe(tmp_path / "example.yaml").model == "dca-unet-small"
    page = (DOCS / "training.md").read_text(encoding="utf-8")
    assert [key for key in landform.Recipe.model_fields if f"`{key}`" not in page] == []
