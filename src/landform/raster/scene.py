"""Imagery on disk, read a window at a time."""

import os
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags, Resampling

from landform.errors import InputError
from landform.files import PathLike
from landform.raster.grid import Grid, Window
from landform.raster.opening import grid_of, open_raster, palette_of

RGB = ("red", "green", "blue")


class Pixels(NamedTuple):
    values: np.ndarray  # [bands, H, W]; 0 where not valid.
    valid: np.ndarray  # [H, W], False for nodata.


class Band(NamedTuple):
    number: int  # From 1, as in GDAL. In a palette image, 1 to 3 are red, green and blue.
    name: str | None


@dataclass(frozen=True)
class Scene:
    """Chosen bands of a raster file on a chosen grid. It holds no open file."""

    path: str
    grid: Grid
    bands: tuple[Band, ...]
    stored_bands: tuple[Band, ...]  # All of the file's, alpha included.
    eight_bit: bool

    @staticmethod
    def open(path: PathLike) -> "Scene":
        """All bands but alpha, each named by its description or else by its colour."""
        path = os.fspath(path)
        with open_raster(path) as dataset:
            if any("complex" in dtype for dtype in dataset.dtypes):
                raise InputError(f"{path} holds complex numbers; expected real ones. Convert it to amplitudes.")
            names = [
                description or (colour.name if colour.name in (*RGB, "alpha", "nir") else None)
                for description, colour in zip(dataset.descriptions, dataset.colorinterp, strict=True)
            ]
            if names[-1] == "alpha" and _holds_measurements(dataset):
                names[-1] = None
            stored = tuple(Band(number, name) for number, name in enumerate(RGB if palette_of(dataset) else names, 1))
            bands = tuple(band for band in stored if (band.name or "").casefold() != "alpha")
            eight_bit = set(dataset.dtypes) == {"uint8"} and not _is_scaled(dataset)
            return Scene(path, grid_of(dataset), bands or stored, stored, eight_bit)

    def resized(self, height: int, width: int) -> "Scene":
        return replace(self, grid=self.grid.resized(height, width))

    def read(self, window: Window) -> Pixels:
        """The window's values after the file's scale and offset: in the stored type, or else in float32."""
        numbers = [band.number for band in self.bands]
        with open_raster(self.path) as dataset:
            scale_y, scale_x = dataset.height / self.grid.height, dataset.width / self.grid.width
            resampling = Resampling.average if scale_y * scale_x > 1 else Resampling.bilinear
            place = {"window": window.for_rasterio(scale_y, scale_x), "out_shape": window.shape}
            if palette := palette_of(dataset):
                colours = np.array([palette[entry] for entry in range(len(palette))], dtype=np.uint8).T
                values = colours.take(dataset.read(1, **place), axis=1, mode="clip")
                valid, values = values[3] > 0, values[np.array(numbers) - 1]
            else:
                values = np.stack([dataset.read(number, resampling=resampling, **place) for number in numbers])
                valid = _observed(dataset, numbers, place)
                if _is_scaled(dataset):
                    scale, offset = np.array([dataset.scales, dataset.offsets])[:, np.array(numbers) - 1, None, None]
                    values = values * scale + offset
        return finite_pixels(values, valid)


def finite_pixels(values: np.ndarray, valid: np.ndarray) -> Pixels:
    if values.dtype.kind == "f":
        # Also catches -3.4e38, the usual nodata value, in a file that does not declare it.
        valid = valid & (np.abs(values) < np.float32(1e30)).all(axis=0)
    values = np.where(valid, values, 0)
    return Pixels(values.astype(np.float32) if values.itemsize > 4 else values, valid)


def _holds_measurements(dataset: Any) -> bool:
    """GDAL calls the fourth band of an 8-bit TIFF alpha unless told otherwise, though it is often near infrared."""
    if dataset.driver != "GTiff" or dataset.dtypes != ("uint8",) * 4:
        return False
    whole = grid_of(dataset).window
    places = {(dataset.height * step // 8, dataset.width * step // 8) for step in range(8)}
    windows = [Window(*place, *place).grown(64).overlap(whole).for_rasterio() for place in places]
    values = np.concatenate([dataset.read(4, window=window).ravel() for window in windows])
    return bool(np.count_nonzero(values == values.max()) < np.count_nonzero(values) / 10)


def _is_scaled(dataset: Any) -> bool:
    return set(dataset.scales) != {1} or set(dataset.offsets) != {0}


def _observed(dataset: Any, numbers: list[int], place: dict[str, Any]) -> np.ndarray:
    flags = [dataset.mask_flag_enums[number - 1] for number in numbers]
    alpha_is_data = any(dataset.colorinterp[number - 1] == ColorInterp.alpha for number in numbers)
    masked = [
        number
        for number, flag in zip(numbers, flags, strict=True)
        if MaskFlags.all_valid not in flag and not (alpha_is_data and MaskFlags.alpha in flag)
    ]
    valid = np.ones(place["out_shape"], dtype=bool)
    if masked:
        masks = np.stack([dataset.read_masks(number, **place) > 0 for number in masked])
        # A dark pixel may be 0, or a bright one 255, in one band. Any other nodata value is never a measurement.
        valid = masks.any(axis=0) if dataset.nodata in (0, 255) else masks.all(axis=0)
    if not alpha_is_data and not masked and ColorInterp.alpha in dataset.colorinterp:
        # GDAL applies alpha only to files of two or four bands.
        valid = dataset.read(dataset.colorinterp.index(ColorInterp.alpha) + 1, **place) > 0
    return valid
