"""Elevation, slope and aspect from a DEM on any grid."""

import os
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from rasterio.enums import Resampling

from landform.errors import InputError
from landform.files import PathLike
from landform.raster.grid import Grid, Window
from landform.raster.opening import display_name, grid_of, open_raster
from landform.raster.reading import read_file

_FEET = {"ft", "foot", "feet", "us survey foot", "ftus"}
_LOWEST, _HIGHEST = -500, 9000  # Metres. Values outside are voids that the file does not declare.


class Relief(NamedTuple):
    """[H, W] each, NaN where the DEM has no value."""

    elevation: np.ndarray  # Metres.
    east: np.ndarray  # The rise for each metre towards true east,
    north: np.ndarray  # and north.

    @property
    def slope(self) -> np.ndarray:
        """Degrees."""
        return np.degrees(np.arctan(np.hypot(self.east, self.north)))


@dataclass(frozen=True)
class Terrain:
    path: str
    grid: Grid
    scale: float
    offset: float

    @staticmethod
    def open(path: PathLike) -> "Terrain":
        """Heights are metres unless the band's unit says feet."""
        path = os.fspath(path)
        with open_raster(path) as dataset:
            grid, unit = grid_of(dataset), 0.3048 if (dataset.units[0] or "").casefold() in _FEET else 1
            bands = [colour for colour in dataset.colorinterp if colour.name != "alpha"]
            if len(bands) != 1 or not grid.on_earth:
                found = f"{len(bands)} bands" if grid.on_earth else "no CRS"
                raise InputError(f"{display_name(path)} has {found}; expected a DEM of one band, with a CRS.")
            return Terrain(path, grid, dataset.scales[0] * unit, dataset.offsets[0] * unit)

    def check_overlap(self, grid: Grid, name: str) -> None:
        if not grid.on_earth:
            raise InputError(f"{name} has no CRS, so the DEM cannot be placed on it. Assign its CRS in a GIS.")
        if not self.grid.overlaps(grid):
            raise InputError(
                f"The DEM {display_name(self.path)} does not overlap {name}. Check that it is the right tile."
            )

    def read(self, grid: Grid, window: Window) -> Relief:
        # Bilinear heights would give a coarse DEM's slopes a pattern of facets.
        around = window.grown(1).overlap(grid.window)
        values, valid = read_file(
            self.path, [1], grid, around, resampling=Resampling.cubic, plausible=self._plausible()
        )
        heights = np.where(
            valid, values[0].astype(np.float32) * np.float32(self.scale) + np.float32(self.offset), np.float32("nan")
        )
        down, across = (_rise(heights, axis)[window.within(around)] for axis in (0, 1))
        centre = np.array([(window.left + window.right) / 2]), np.array([(window.top + window.bottom) / 2])
        (a, b), (c, d) = np.linalg.inv(grid.local_axes(*centre)[0]).astype(np.float32)
        return Relief(heights[window.within(around)], a * across + c * down, b * across + d * down)

    def _plausible(self) -> tuple[float, float]:
        low, high = sorted((limit - self.offset) / self.scale for limit in (_LOWEST, _HIGHEST))
        return low, high


def _rise(heights: np.ndarray, axis: int) -> np.ndarray:
    """The central difference for each pixel; one-sided beside the edge or a void."""
    steps = np.moveaxis(np.diff(heights, axis=axis, prepend=np.float32("nan"), append=np.float32("nan")), axis, 0)
    sides = np.stack([steps[:-1], steps[1:]])
    mean = np.nan_to_num(sides).sum(axis=0) / np.maximum(np.isfinite(sides).sum(axis=0), 1).astype(np.float32)
    return np.where(np.isnan(heights), np.float32("nan"), np.moveaxis(mean, 0, axis))
