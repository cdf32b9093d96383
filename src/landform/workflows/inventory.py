"""`landform inventory`."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import geopandas
import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS

from landform.data.labels import BINARY, Encoding, MaskFile, count_values
from landform.errors import InputError
from landform.files import PathLike, check_inputs_survive, check_output, staged
from landform.inventory.attributes import Layers
from landform.inventory.geopackage import INVENTORY, InventoryWriter, Totals
from landform.raster.grid import Grid, Window
from landform.raster.opening import display_name
from landform.raster.scene import Scene
from landform.raster.terrain import Terrain
from landform.raster.vectors import is_vector, polygons_in_pixels, read_layer, repaired
from landform.raster.writing import writing
from landform.report.map_page import MapPage
from landform.report.overviews import View
from landform.resuming import REQUEST, clear_unfinished, locked
from landform.workflows.results import INVENTORY_FILES, Map, check_inventory_options, describe_crs, finish, remove_stale

logger = logging.getLogger(__name__)
_BATCH = 50_000


def make_inventory(
    source: PathLike,
    *,
    out: PathLike,
    dem: PathLike | None = None,
    layer: str | None = None,
    min_area: float = 0,
    formats: Sequence[str] = (),
    overwrite: bool = False,
) -> Map:
    """Measures the landslides of an existing mask or polygon file, and writes an inventory and a report.

    Args:
        source: A raster that is 0 for background, or polygons. Their columns are kept.
        out: The folder for the results.
        dem: Heights on any grid, for elevation, slope, aspect, crown and toe.
        layer: The layer of `source`, if it has several.
        min_area: Square metres. Smaller landslides are left out.
        formats: Further formats for the inventory: "geojson", "shapefile" or "csv".
        overwrite: Replaces an inventory that is already in `out`.
    """
    out, name = Path(out), Path(display_name(source)).name
    check_output(out, [*INVENTORY_FILES, REQUEST], overwrite=overwrite)
    check_inputs_survive([source], out, INVENTORY_FILES)
    terrain = None if dem is None else Terrain.open(dem)
    found = _PolygonFile(source, layer, terrain) if is_vector(source) else _Mask(source, terrain)
    check_inventory_options(min_area, formats, found.grid)
    method = {"Source": f"{name}{f', layer {layer}' if layer else ''}; {describe_crs(found.crs)}"}
    method |= {"DEM": Path(display_name(dem)).name} if dem else {}
    method |= {"Least area": f"{min_area:,g} m²"} if min_area else {}
    with locked(out), staged(out) as draft, writing(out):
        totals, view = found.write(draft / INVENTORY, min_area), View(found.grid, found.extent)
        pictures = {"hillshade": view.hillshade(terrain)} if terrain else {}
        summary = finish(draft, MapPage(name, view, method, pictures, totals), formats)
        clear_unfinished(out)  # Or a map that carries on would replace this inventory.
        remove_stale(out, INVENTORY_FILES, draft)
    return Map(out, summary)


class _Mask:
    def __init__(self, path: PathLike, terrain: Terrain | None) -> None:
        self.grid, self.terrain = Scene.open(path).grid, terrain
        self.crs, self.extent, self._file = self.grid.crs, self.grid.window, MaskFile(os.fspath(path), self.grid)
        if terrain:
            terrain.check_overlap(self.grid, display_name(path))
        values = {value for window in self.extent.blocks(2048) for value in count_values(self._file.read(window))}
        self._encoding = Encoding.infer([values], BINARY)
        logger.info("Labels: %s.", self._encoding.describe())

    def _read(self, window: Window) -> np.ndarray:
        return self._encoding.apply(self._file.read(window))

    def write(self, path: Path, min_area: float) -> Totals:
        writer = InventoryWriter(path, self.grid, min_area=min_area)
        writer.add_regions(self._read, 1, Layers(self.grid, self._read, terrain=self.terrain))
        writer.add_footprint(self._read)
        return writer.finish()


class _PolygonFile:
    def __init__(self, path: PathLike, layer: str | None, terrain: Terrain | None) -> None:
        table = read_layer(path, layer)
        table = table.set_geometry(repaired(table.geometry.to_numpy(), path), crs=table.crs)
        self._table, self.crs, self.terrain = table[~table.is_empty], table.crs, terrain
        if self._table.empty:
            raise InputError(f"{path} holds no polygon; expected outlines of landslides.")
        if table.crs is None:
            raise InputError(f"{path} has no CRS, so its areas are unknown. Assign its CRS in a GIS.")
        self.grid = terrain.grid if terrain else _grid_around(self._table.geometry)
        self._polygons = polygons_in_pixels(self._table.geometry, self.grid, path, other="the DEM")
        if shapely.is_empty(self._polygons).any():
            raise InputError(f"Some polygons of {path} lie where the CRS is not defined. Check that its CRS is right.")
        left, top, right, bottom = shapely.total_bounds(self._polygons)
        around = Window(int(top), int(left), int(bottom) + 1, int(right) + 1)
        self.extent = around.grown(max(around.shape) // 30).overlap(self.grid.window)

    def write(self, path: Path, min_area: float) -> Totals:
        kind = "MultiPolygon" if (self._table.geom_type == "MultiPolygon").any() else "Polygon"
        writer, layers = (
            InventoryWriter(path, self.grid, min_area=min_area, crs=self.crs, kind=kind),
            Layers(self.grid, terrain=self.terrain),
        )
        for first in range(0, len(self._table), _BATCH):
            table = self._table[first : first + _BATCH]
            own = {name: table[name].array for name in table.columns if name != table.geometry.name}
            writer.add(self._polygons[first : first + _BATCH], layers, own=own, geometry=table.geometry.to_numpy())
        return writer.finish()


def _grid_around(features: geopandas.GeoSeries) -> Grid:
    """Polygons are measured in pixel coordinates, so they get a grid of about a metre."""
    left, bottom, right, top = features.total_bounds
    step = 1e-5 if features.crs.is_geographic else 1
    height, width = int((top - bottom) / step) + 1, int((right - left) / step) + 1
    return Grid(height, width, Affine(step, 0, left, 0, -step, top), CRS.from_user_input(features.crs))
