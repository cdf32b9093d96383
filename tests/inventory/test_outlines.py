import geopandas
import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import strategies as st
from rasterio.crs import CRS
from scipy import ndimage

from landform.inventory.geopackage import placed
from landform.inventory.outlines import trace_regions
from landform.inventory.shapes import shape_columns
from landform.inventory.zonal import covers
from landform.raster.grid import Grid, Window
from landform.raster.vectors import Polygons
from tests.properties import given


@given(seed=st.integers(0, 999), density=st.floats(0, 1), block=st.integers(5, 40))
def test_one_valid_polygon_for_each_region_whatever_the_block(seed, density, block):
    mask, extent = np.random.default_rng(seed).random((25, 31)) < density, Window(0, 0, 25, 31)
    polygons = np.concatenate(list(trace_regions(lambda window: mask[window.within(extent)], extent, block)))
    assert len(polygons) == ndimage.label(mask)[1]
    assert shapely.is_valid(polygons).all()
    assert (shapely.get_type_id(polygons) == shapely.GeometryType.POLYGON).all()
    assert np.array_equal(Polygons(polygons).cover(extent), mask)


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        ("EPSG:4326", Affine(1e-4, 0, 10, 0, -1e-4, 60)),
        ("EPSG:4326", Affine(1e-4, 0, 179.999, 0, 1e-4, -17)),
        ("EPSG:3857", Affine(20, 0, 1e6, 0, -20, 8e6)),
        ("EPSG:2227", Affine(30, 0, 6e6, 0, -30, 2e6)),
        ("+proj=laea +lat_0=28 +lon_0=85 +datum=WGS84", Affine.rotation(30) @ Affine.scale(10, -10)),
    ],
)
def test_sizes_are_true_metres(crs, transform):
    polygons, grid = np.array([shapely.box(2, 3, 40, 20)]), Grid(50, 50, transform, CRS.from_string(crs))
    (outline,) = geopandas.GeoSeries(placed(polygons, grid), crs=crs).to_crs(4326)
    (area, perimeter), sides = (
        pyproj.Geod(ellps="WGS84").geometry_area_perimeter(outline),
        pyproj.Geod(ellps="WGS84").line_lengths(*outline.exterior.xy),
    )
    columns = shape_columns(polygons, grid)
    found = [columns[name][0] for name in ("area_m2", "perimeter_m", "length_m", "width_m")]
    assert found == pytest.approx([abs(area), perimeter, max(sides), min(sides)], rel=2e-4)


def test_sizes_without_a_crs_are_pixels():
    columns = shape_columns(np.array([shapely.box(0, 0, 4, 5)]), Grid(9, 9, Affine.scale(3), None))
    assert {name: values[0] for name, values in columns.items()} == {
        "area_px": 20,
        "perimeter_px": 18,
        "length_px": 5,
        "width_px": 4,
    }


@given(seed=st.integers(0, 999))
def test_zonal_pixels_are_those_that_gdal_burns(seed):
    random, extent = np.random.default_rng(seed), Window(0, 0, 1060, 1070)
    centres = shapely.points(random.uniform(990, 1060, (4, 2)))
    polygons = shapely.difference(
        shapely.buffer(centres, random.uniform(9, 40, 4), quad_segs=2), shapely.buffer(centres, 4)
    )
    found = np.zeros((4, *extent.shape), dtype=bool)
    for cover in covers(polygons, extent):
        found[cover.owners, cover.rows + cover.window.top, cover.columns + cover.window.left] = True
    assert np.array_equal(found, [Polygons(polygons[number : number + 1]).cover(extent) for number in range(4)])
