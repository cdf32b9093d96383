"""Opens rasters through GDAL, and turns its failures into errors that name the file."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.vrt import WarpedVRT

from landform.errors import InputError
from landform.raster.grid import Grid

MAX_PIXELS = 10**12
MAX_BANDS = 1024

GDAL_SETTINGS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",  # Listing a folder of chips for each one would be quadratic.
    "GDAL_CACHEMAX": 128 << 20,  # The default is a share of all memory.
    # Otherwise a truncated picture reads without an error.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
}


@contextmanager
def open_raster(path: str) -> Iterator[Any]:
    """The dataset at `path`. One that has only ground control points is warped onto a regular grid."""
    try:
        with ExitStack() as stack:
            stack.enter_context(rasterio.Env(**GDAL_SETTINGS))
            with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
                dataset = stack.enter_context(rasterio.open(path))
            if not 0 < dataset.count <= MAX_BANDS or dataset.width * dataset.height > MAX_PIXELS:
                raise InputError(
                    f"{path} has {dataset.count} bands of {dataset.width} x {dataset.height} pixels; expected 1 to "
                    f"{MAX_BANDS} bands and at most {MAX_PIXELS:.0e} pixels. Export the part that you need."
                )
            if dataset.transform.is_identity and dataset.gcps[1]:
                needs_mask = all(flags == [rasterio.enums.MaskFlags.all_valid] for flags in dataset.mask_flag_enums)
                dataset = stack.enter_context(WarpedVRT(dataset, src_crs=dataset.gcps[1], add_alpha=needs_mask))
            yield dataset
    except RasterioError as error:
        raise InputError(
            f"Cannot read {path} as a raster: {str(error.__cause__ or error).rstrip('.')}. "
            "Expected a whole GeoTIFF, PNG, JPEG or other file that GDAL opens."
        ) from error


def grid_of(dataset: Any) -> Grid:
    return Grid(dataset.height, dataset.width, dataset.transform, dataset.crs or None)


def palette_of(dataset: Any) -> dict[int, tuple[int, ...]] | None:
    return dataset.colormap(1) if dataset.colorinterp[0] == rasterio.enums.ColorInterp.palette else None
