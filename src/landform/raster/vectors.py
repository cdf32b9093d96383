"""Reads polygons onto a raster's grid."""

import logging
import os
import zipfile
from pathlib import Path

import geopandas
import numpy as np
import pyogrio
import pyproj
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio.features import rasterize

from landform.errors import InputError
from landform.files import PathLike
from landform.raster.grid import Grid, Window

logger = logging.getLogger(__name__)
INVENTORY_LAYERS = {"landslides", "footprint"}


def _layers(path: str) -> dict[str, tuple[str, str | None]]:
    """Each layer's name, and how to open it."""
    if path.lower().endswith(".zip"):
        # GDAL does not look into an archive's folders.
        with zipfile.ZipFile(path) as archive:
            members = [name for name in archive.namelist() if name.lower().endswith(".shp") and "__MACOSX" not in name]
        if members:
            return {name[:-4]: (f"/vsizip/{Path(path).absolute().as_posix()}/{name}", None) for name in members}
    return {name: (path, name) for name, geometry in pyogrio.list_layers(path) if geometry}


def read_layer(path: PathLike, layer: str | None) -> geopandas.GeoDataFrame:
    """The named layer, or the only one, or the landslides of an inventory."""
    try:
        layers = _layers(os.fspath(path))
        if layer is None and layers.keys() >= INVENTORY_LAYERS:
            layer = "landslides"
        names = [name for name in layers if layer in (None, name, name.rpartition("/")[2])]
        if len(names) != 1:
            raise InputError(f"{path} has the layers {', '.join(layers) or '(none)'}; name one with --layer.")
        source, name = layers[names[0]]
        return geopandas.read_file(source, layer=name, on_invalid="fix")
    except (DataSourceError, DataLayerError, zipfile.BadZipFile, OSError) as error:
        raise InputError(
            f"Cannot read {path} as polygons: {str(error).split(';')[0].rstrip('.')}. Expected a GeoPackage, "
            "shapefile or GeoJSON file."
        ) from error


def polygons_in_pixels(features: geopandas.GeoSeries, grid: Grid, name: PathLike) -> np.ndarray:
    """Each feature as a valid (multi)polygon in (column, row) coordinates; an empty one if it has no area."""
    if features.crs is None and grid.crs is not None:
        raise InputError(f"{name} has no CRS, so it cannot be placed on the scene. Assign its CRS in a GIS.")
    if features.crs is not None and grid.crs is None:
        raise InputError(f"{name} has a CRS but the scene has none. Georeference the scene, or give a mask raster.")
    try:
        shapes = (features if grid.crs is None else features.to_crs(grid.crs)).to_numpy().copy()
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"Cannot convert {name} to the scene's CRS: {error}. Assign its CRS in a GIS.") from error
    usable = np.isfinite(shapely.bounds(shapes)).all(axis=1) & (shapely.get_dimensions(shapes) == 2)
    shapes[~usable] = shapely.Polygon()

    def to_pixels(points: np.ndarray) -> np.ndarray:
        x, y = points.T
        if grid.crs is not None and grid.crs.is_geographic:  # Takes longitudes to the scene's side of the antimeridian.
            centre, _ = grid.transform @ (grid.width / 2, grid.height / 2)
            x = x - 360 * np.round((x - centre) / 360)
        return np.stack(~grid.transform @ (x, y), axis=1)

    shapes = shapely.transform(shapes, to_pixels)
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    if broken.any() or not usable.all():
        logger.warning(
            "%s: repaired %d invalid polygons; skipped %d features that are not polygons.",
            name,
            broken.sum(),
            (~usable).sum(),
        )
    if not shapely.intersects(shapes, shapely.box(0, 0, grid.width, grid.height)).any():
        raise InputError(
            f"None of the {len(shapes)} features of {name} is a polygon that overlaps the scene. "
            "Check that it is the right file, and that its CRS is right."
        )
    return shapes


class Polygons:
    """Polygons in pixel coordinates, burnt a window at a time. A pixel is inside if its centre is."""

    def __init__(self, shapes: np.ndarray) -> None:
        self.shapes, self._index = shapes, shapely.STRtree(shapes)

    @staticmethod
    def read(path: PathLike, grid: Grid, layer: str | None = None) -> "Polygons":
        return Polygons(polygons_in_pixels(read_layer(path, layer).geometry, grid, path))

    def cover(self, window: Window) -> np.ndarray:
        near = self.shapes[self._index.query(shapely.box(window.left, window.top, window.right, window.bottom))]
        if len(near) == 0:
            return np.zeros(window.shape, dtype=bool)
        moved = shapely.transform(near, lambda points: points - (window.left, window.top))
        return rasterize(moved, window.shape, dtype="uint8").astype(bool)
