import csv
import json
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine

import landform
from tests.samples import UTM, plane, write_polygons, write_raster
from tests.support import shared


@pytest.fixture
def mask(tmp_path):
    """Landslides of 20 x 6 pixels in the open, 4 x 4 at the edge, and one pixel beside nodata."""
    values = np.zeros((1, 60, 60), np.uint8)
    values[0, 10:30, 10:16], values[0, 40:44, :4], values[0, 50, 49], values[0, :, 50:] = 1, 1, 1, 255
    return write_raster(tmp_path / "mask.tif", values, nodata=255)


def test_a_mask_gives_sizes_flags_and_a_footprint(mask, tmp_path):
    result = landform.make_inventory(mask, out=tmp_path)
    slides = result.landslides.sort_values("area_m2", ascending=False)
    assert slides[["area_m2", "perimeter_m", "length_m", "width_m"]].to_numpy()[0] == pytest.approx(
        [12_000, 520, 200, 60], rel=1e-3
    )
    assert (slides["touches_edge"].tolist(), slides["touches_nodata"].tolist()) == (
        [False, True, False],
        [False, False, True],
    )
    assert slides["review"].isna().all()
    assert (result.summary["observed_area_m2"], result.summary["frequency_area"]) == (
        pytest.approx(300_000, rel=1e-3),
        None,
    )


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:32645", None),
        ("EPSG:4326", None),
        ("EPSG:3857", Affine.scale(1, -1)),
        ("EPSG:32644", Affine.rotation(25)),
        ("+proj=utm +zone=45 +datum=WGS84 +units=ft", None),
    ],
)
@pytest.mark.parametrize("source", ["mask", "polygons"])
def test_terrain_from_a_dem_on_any_grid(mask, tmp_path, crs, transform, source):
    dem = plane(tmp_path / "dem.tif", crs, slope=30, aspect=90, transform=transform)
    path = mask if source == "mask" else write_polygons(tmp_path / "slides.gpkg", [(10, 10, 16, 30)])
    slide = landform.make_inventory(path, out=tmp_path, dem=dem).landslides.sort_values("area_m2").iloc[-1]
    assert slide[["slope_mean_deg", "aspect_deg", "length_m", "width_m"]].tolist() == pytest.approx(
        [30, 90, 60, 200], rel=0.01
    )
    # Heights are those of pixel centres: the mask's, or else the DEM's.
    near = 0.5 if source == "mask" else 32
    assert [slide["crown_x"], slide["toe_x"]] == pytest.approx([500_105, 500_155], abs=near)
    assert slide["elevation_range_m"] == pytest.approx(
        (slide["toe_x"] - slide["crown_x"]) * np.tan(np.radians(30)), abs=0.3
    )


def test_aspects_around_north_average_to_north_and_voids_do_not_count(mask, tmp_path):
    rows, columns = np.mgrid[:60, :60]
    heights = (500 + 5.0 * rows + np.abs(columns - 12.5))[None].astype(np.float32)
    heights[0, 20, 11:15], heights[0, 35:] = -32768, -32768
    slides = landform.make_inventory(
        mask, out=tmp_path, dem=write_raster(tmp_path / "dem.tif", heights)
    ).landslides.sort_values("area_m2")
    assert min(slides["aspect_deg"].iloc[-1], 360 - slides["aspect_deg"].iloc[-1]) < 0.1
    assert slides["elevation_min_m"].tolist() == pytest.approx([np.nan, np.nan, 550.5], nan_ok=True)


def test_a_dem_in_feet(mask, tmp_path):
    with rasterio.open(dem := plane(tmp_path / "dem.tif", UTM["crs"], slope=45, aspect=0), "r+") as dataset:
        dataset.units = ["ft"]
    slopes = landform.make_inventory(mask, out=tmp_path, dem=dem).landslides["slope_mean_deg"]
    assert slopes.tolist() == pytest.approx([np.degrees(np.arctan(0.3048))] * 3, abs=0.05)


def test_polygons_keep_their_geometry_and_columns_in_every_format(tmp_path):
    source = write_polygons(
        tmp_path / "mine.geojson",
        [(0, 0, 9, 9), (5, 5, 20, 9), (30, 30, 31, 31)],
        ID=[7, 8, 9],
        note=["=1+1", "é", None],
    )
    result = landform.make_inventory(
        source, out=tmp_path / "out", min_area=500, formats=["csv", "geojson", "shapefile"]
    )
    assert shapely.equals(result.landslides.geometry.array, geopandas.read_file(source).geometry.array[:2]).all()
    assert (result.landslides["source_ID"].tolist(), result.summary["below_min_area"]) == ([7, 8], 1)
    rows = list(csv.DictReader((result.folder / "inventory.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [(row["note"], row["review"]) for row in rows] == [("'=1+1", ""), ("é", "")]
    shapefile = geopandas.read_file(result.folder / "inventory.shp")
    assert (shapefile.crs, shapefile["note"].tolist(), shapefile["perim_m"].round().tolist()) == (
        UTM["crs"],
        ["=1+1", "é"],
        [360, 380],
    )
    corner = json.loads((result.folder / "inventory.geojson").read_text(encoding="utf-8"))["features"][0]["geometry"][
        "coordinates"
    ][0][0]
    assert corner == pytest.approx([87, 27.12], abs=0.01)


def test_the_geopackage_carries_qgis_styles(mask, tmp_path):
    landform.make_inventory(mask, out=tmp_path)
    with closing(sqlite3.connect(tmp_path / "inventory.gpkg")) as database:
        styles = dict(database.execute("SELECT f_table_name, styleQML FROM layer_styles WHERE useAsDefault"))
    assert styles.keys() == {"landslides", "footprint"}
    assert (
        ElementTree.fromstring(styles["landslides"]).find(".//field[@name='review']/editWidget").get("type")
        == "ValueMap"
    )


def test_refusals_leave_the_input_alone(mask, tmp_path):
    result = landform.make_inventory(mask, out=tmp_path)
    with pytest.raises(landform.InputError, match="would replace"):
        landform.make_inventory(result.folder / "inventory.gpkg", out=tmp_path, overwrite=True)
    elsewhere = write_raster(tmp_path / "dem.tif", np.ones((1, 9, 9), np.float32), crs="EPSG:32633")
    with pytest.raises(landform.InputError, match="does not overlap"):
        landform.make_inventory(mask, out=tmp_path / "other", dem=elsewhere)
    with pytest.raises(landform.InputError, match="'kml' is unknown"):
        landform.make_inventory(mask, out=tmp_path / "other", formats=["kml"])


def test_real_inventories(cli, tmp_path):
    archive = shared("data/vectors/nepal_inventories.zip")
    status, _, errors = cli("inventory", archive, "--out", tmp_path)
    assert (status, "Nepal/2015" in errors, "--layer" in errors) == (2, True, True)
    assert cli("inventory", archive, "--layer", "2015", "--out", tmp_path)[0] == 0
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert (summary["landslides"], summary["frequency_area"]["exponent"] > 1) == (98, True)
