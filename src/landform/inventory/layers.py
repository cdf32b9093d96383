"""The inventory's layers, and the GeoPackage that holds them."""

import warnings
from collections.abc import Mapping
from pathlib import Path

import geopandas
import numpy as np
import shapely

from landform.raster.grid import Grid

INVENTORY = "inventory.gpkg"


def true_areas(polygons: np.ndarray, grid: Grid) -> np.ndarray:
    """Square metres on the ellipsoid, for polygons in (column, row) coordinates."""
    centres = shapely.centroid(polygons)
    return shapely.area(polygons) * grid.pixel_areas(shapely.get_x(centres), shapely.get_y(centres))


def layer_of(polygons: np.ndarray, grid: Grid) -> geopandas.GeoDataFrame:
    """Polygons in pixel coordinates as a table in the grid's CRS, with `area_m2`, or `area_px` without a CRS."""
    area = {"area_m2": true_areas(polygons, grid)} if grid.on_earth else {"area_px": shapely.area(polygons)}
    placed = shapely.transform(polygons, lambda points: np.stack(grid.transform @ tuple(points.T), axis=1))
    return geopandas.GeoDataFrame({"id": np.arange(1, len(polygons) + 1), **area}, geometry=placed, crs=grid.crs)


def write_geopackage(path: Path, layers: Mapping[str, geopandas.GeoDataFrame]) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        for name, layer in layers.items():
            # Version 1.2 opens without a warning in older QGIS releases.
            layer.to_file(path, layer=name, driver="GPKG", geometry_type="Polygon", dataset_options={"VERSION": "1.2"})
