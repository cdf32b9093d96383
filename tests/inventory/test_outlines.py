import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import strategies as st
from rasterio.crs import CRS
from scipy import ndimage

from landform.inventory.layers import layer_of
from landform.inventory.outlines import trace_regions
from landform.raster.grid import Grid, Window
from landform.raster.vectors import Polygons
from tests.properties import given


@given(seed=st.integers(0, 999), density=st.floats(0, 1), block=st.integers(5, 40))
def test_one_valid_polygon_for_each_region_whatever_the_block(seed, density, block):
    mask, extent = np.random.default_rng(seed).random((25, 31)) < density, Window(0, 0, 25, 31)
    polygons = trace_regions(lambda window: mask[window.within(extent)], extent, block)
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
def test_areas_are_true_square_metres(crs, transform):
    layer = layer_of(np.array([shapely.box(2, 3, 40, 20)]), Grid(50, 50, transform, CRS.from_string(crs)))
    area, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(layer.to_crs(4326).geometry[0])
    assert layer["area_m2"][0] == pytest.approx(abs(area), rel=1e-5)


def test_areas_without_a_crs_are_pixels():
    layer = layer_of(np.array([shapely.box(0, 0, 4, 5)]), Grid(9, 9, Affine.scale(3), None))
    assert (layer["area_px"][0], "area_m2" in layer) == (20, False)
