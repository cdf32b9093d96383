"""Writes 8-bit Cloud-Optimized GeoTIFFs a block at a time."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rasterio
import rasterio.shutil
from rasterio.errors import NotGeoreferencedWarning

from landform.raster.grid import Grid
from landform.raster.opening import GDAL_SETTINGS

NODATA = 255
Colour = tuple[int, int, int, int]


@contextmanager
def write_cog(
    path: Path, grid: Grid, names: Sequence[str], *, scale: float = 1, colours: Sequence[Colour] | None = None
) -> Iterator[Any]:
    """A dataset to write windows into, with one band for each name, which becomes a COG at `path`.

    Args:
        path: The file to make.
        grid: Its pixels.
        names: Band descriptions.
        scale: What a GIS multiplies stored values by.
        colours: RGBA for each value, if the values are categories.
    """
    draft = path.with_suffix(".draft")
    profile = {"height": grid.height, "width": grid.width, "transform": grid.transform, "crs": grid.crs}
    layout = {"tiled": True, "compress": "zstd", "zstd_level": 1, "bigtiff": "if_safer", "photometric": "minisblack"}
    with rasterio.Env(**GDAL_SETTINGS), warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        if colours:
            layout["photometric"] = "palette"
        with rasterio.open(
            draft, "w", "GTiff", count=len(names), dtype="uint8", nodata=NODATA, **profile, **layout
        ) as dataset:
            dataset.descriptions, dataset.scales = names, [scale] * len(names)
            if colours:
                dataset.write_colormap(1, dict(enumerate(colours)))
            yield dataset
        resampling = "nearest" if colours else "average"
        options = {"compress": "deflate", "bigtiff": "if_safer", "num_threads": "all_cpus", "resampling": resampling}
        rasterio.shutil.copy(draft, path, driver="COG", **options)
        rasterio.shutil.delete(draft)
