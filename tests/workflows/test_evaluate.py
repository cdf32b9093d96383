import numpy as np
import pytest
from PIL import Image

import landform
from tests.samples import read_raster, write_chips


def test_a_model_finds_landslides_that_it_has_not_seen(run, scenes):
    assert landform.evaluate(run, scenes / "east.tif", labels=scenes / "east.gpkg").scores["f1"] > 0.75


def test_the_error_map_shows_the_confusion_matrix(run, scenes, tmp_path):
    result = landform.evaluate(run, scenes / "east.tif", labels=scenes / "east.gpkg", out=tmp_path)
    (neither, false_alarms), (missed, found) = result.confusion
    assert np.bincount(read_raster(tmp_path / "east.errors.tif").ravel()).tolist() == [
        neither,
        found,
        false_alarms,
        missed,
    ]


def test_a_map_scores_perfectly_against_its_own_inventory(run, scenes, tmp_path):
    landform.map_scenes(scenes / "east.tif", model=run, out=tmp_path)
    assert landform.evaluate(run, scenes / "east.tif", labels=tmp_path / "inventory.gpkg").scores["f1"] == 1


def test_a_folder_is_scored_on_its_test_split_in_the_papers_colours(run, tmp_path):
    for split, seeds in {"train": range(3), "test": range(3, 5)}.items():
        write_chips(tmp_path / split, seeds)
    result = landform.evaluate(run, tmp_path, out=tmp_path / "errors", threshold=0.05)
    pixels = np.concatenate([np.asarray(Image.open(tmp_path / f"errors/image_{seed}.errors.png")) for seed in (3, 4)])
    counts = [
        [(pixels == colour).all(axis=-1).sum() for colour in row]
        for row in [[(0, 0, 0), (255, 0, 0)], [(0, 0, 255), (0, 255, 0)]]
    ]
    assert (result.split, result.confusion.tolist()) == ("test", counts)
    with pytest.raises(landform.InputError, match="it has train, test"):
        landform.evaluate(run, tmp_path, split="other")
