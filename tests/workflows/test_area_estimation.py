import json
import sqlite3
from contextlib import closing

import geopandas
import numpy as np
import pytest
from rasterio.crs import CRS
from scipy import ndimage

import landform
from landform.inventory.sampling import draw_sample
from landform.metrics.area_estimates import StratifiedSample
from landform.raster.grid import Grid
from tests.samples import UTM, read_raster


def test_the_worked_example_of_olofsson_et_al():
    """Their section 5: hectares, and sample counts by map class (rows) and reference class."""
    counts = np.array([[66, 0, 5, 4], [0, 55, 8, 12], [1, 0, 153, 11], [2, 1, 9, 313]])
    mapped, reference = (np.repeat(axis.ravel(), counts.ravel()) for axis in np.indices(counts.shape))
    sample = StratifiedSample(np.array([200_000, 150_000, 3_200_000, 6_450_000]) * 0.09, mapped)
    assert sample.total(reference == 0) == pytest.approx((21_158, 6158), abs=1)
    both = (mapped == 0) & (reference == 0)
    assert sample.share(both, mapped == 0) == pytest.approx((0.88, 0.07), abs=0.005)
    assert sample.share(both, reference == 0) == pytest.approx((0.75, 0.21), abs=0.005)


@pytest.mark.parametrize("classes", [["background", "landslide"], ["forest", "grass", "water"]])
def test_intervals_cover_a_known_truth(classes):
    random = np.random.default_rng(0)
    field, noise = (ndimage.gaussian_filter(random.normal(size=(128, 128)), scale) for scale in (3, 2))
    cuts = np.quantile(field, [0.94] if len(classes) == 2 else [0.5, 0.85])
    truth, mapped = np.digitize(field, cuts), np.digitize(0.9 * field + 0.25 * noise, cuts).astype(np.uint8)
    grid, estimates = Grid(128, 128, UTM["transform"], None), []
    for seed in range(300):
        sample = draw_sample(lambda window: mapped[window.within(grid.window)], grid, classes, 500, seed)
        estimator = StratifiedSample(np.array([stratum.area for stratum in sample.strata]), sample.stratum)
        estimates.append(estimator.total(truth[tuple(sample.pixels.T)] == len(classes) - 1))
    (values, margins), actual = np.array(estimates).T, (truth == len(classes) - 1).sum()
    assert abs((mapped == len(classes) - 1).sum() / actual - 1) > 0.05  # The map alone is off.
    assert values.mean() == pytest.approx(actual, rel=0.015)
    assert 0.91 <= (np.abs(values - actual) <= margins).mean() <= 0.98


def test_points_are_drawn_by_ground_area():
    grid = Grid(
        640, 64, UTM["transform"].translation(0, 90) @ UTM["transform"].scale(90 / 640, -90 / 640), CRS.from_epsg(4326)
    )
    sample = draw_sample(lambda window: np.zeros(window.shape, np.uint8), grid, ["sea", "land"], 4000, 0)
    assert (sample.pixels[:, 0] < 320).mean() == pytest.approx(1 - 0.5**0.5, abs=0.025)


@pytest.fixture
def sample(run, scenes, tmp_path):
    landform.map_scenes(scenes / "east.tif", model=run, out=tmp_path)
    return landform.sample_map(tmp_path, points=90)


def fill_in(path, labels):
    """Edits the file in place, as a GIS does."""
    with closing(sqlite3.connect(path)) as database, database:
        for name in ("ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY"):  # Its triggers name these.
            database.create_function(name, 1, lambda _: 0)
        database.executemany(
            "UPDATE points SET reference = ? WHERE id = ?", [(label, n) for n, label in enumerate(labels, 1)]
        )


def test_labels_that_agree_with_the_map_give_its_area(cli, sample):
    points = geopandas.read_file(sample, layer="points")
    assert (list(points.columns), len(points), points["reference"].isna().all()) == (
        ["id", "reference", "geometry"],
        90,
        True,
    )
    rows, columns = (
        ((3_110_000 - points.geometry.y) // 10).astype(int),
        ((points.geometry.x - 333_840) // 10).astype(int),
    )
    classes = read_raster(sample.parent / "classes.tif")[0]
    fill_in(sample, [*(["0", " Landslide"][value] for value in classes[rows, columns][:70]), "unsure"])
    status, output, _ = cli("estimate", sample.parent, "--json")
    result = json.loads(output)
    assert (status, result["points"], result["overall_accuracy"]) == (0, 70, {"value": 1, "margin": 0})
    assert result["classes"][1]["area"] == pytest.approx(100 * (classes == 1).sum(), rel=1e-3)
    assert "estimated, km2" in cli("estimate", sample)[1]
    assert cli("sample", sample.parent)[0] == 2


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([], "No point"),
        (["0", None, "1"], "1 points were skipped"),
        (["yes"], "has the reference 'yes'"),
        (["0", "1"], "label more points"),
    ],
)
def test_unusable_labels_are_refused(sample, labels, message):
    fill_in(sample, labels)
    with pytest.raises(landform.InputError, match=message):
        landform.estimate_areas(sample)
