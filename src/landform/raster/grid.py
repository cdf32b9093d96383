"""Where pixels lie on the ground."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyproj
import rasterio.windows
from affine import Affine
from rasterio.crs import CRS


class Window(NamedTuple):
    """A rectangle of pixels; `bottom` and `right` lie just outside it."""

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int) -> "Window":
        return Window(self.top - margin, self.left - margin, self.bottom + margin, self.right + margin)

    def overlap(self, other: "Window") -> "Window":
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Window(top, left, max(top, min(self.bottom, other.bottom)), max(left, min(self.right, other.right)))

    def within(self, outer: "Window") -> tuple[Any, slice, slice]:
        """The index of this window in an array, [..., H, W], that covers `outer`."""
        top, left, bottom, right = self.relative_to(outer)
        return ..., slice(top, bottom), slice(left, right)

    def relative_to(self, outer: "Window") -> "Window":
        return Window(self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left)

    def blocks(self, height: int, width: int | None = None) -> Iterator["Window"]:
        width = width or height
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Window(top, left, min(top + height, self.bottom), min(left + width, self.right))

    def for_rasterio(self, scale_y: float = 1, scale_x: float = 1) -> rasterio.windows.Window:
        height, width = self.shape
        return rasterio.windows.Window(self.left * scale_x, self.top * scale_y, width * scale_x, height * scale_y)


@dataclass(frozen=True)
class Grid:
    height: int
    width: int
    transform: Affine
    crs: CRS | None

    @property
    def window(self) -> Window:
        return Window(0, 0, self.height, self.width)

    @property
    def on_earth(self) -> bool:
        """Whether distances on this grid can be given in metres."""
        return self.crs is not None and (self.crs.is_projected or self.crs.is_geographic)

    def transform_of(self, window: Window) -> Affine:
        return self.transform @ Affine.translation(window.left, window.top)

    def resized(self, height: int, width: int) -> "Grid":
        """The same ground in another number of pixels."""
        return Grid(height, width, self.transform @ Affine.scale(self.width / width, self.height / height), self.crs)

    def pixel_size(self) -> tuple[float, float] | None:
        """The (height, width) of the central pixel in metres on the ground, if known."""
        if not self.on_earth:
            return None
        down, across = self.ground_steps(np.array([self.width / 2]), np.array([self.height / 2]))
        return float(np.linalg.norm(down)), float(np.linalg.norm(across))

    def pixel_areas(self, columns: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Square metres on the ellipsoid of the pixel at each place."""
        return np.linalg.norm(np.cross(*self.ground_steps(columns, rows)), axis=1)

    def ground_steps(self, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The step to the next row and to the next column at each place, as [N, 3] vectors in metres.

        Earth-centred coordinates have no seam and no distortion, so this holds for any projection and unit.
        """
        to_degrees = pyproj.Transformer.from_crs(self.crs, "EPSG:4326", always_xy=True)
        to_metres = pyproj.Transformer.from_crs("EPSG:4979", "EPSG:4978", always_xy=True)

        def position(right: float, down: float) -> np.ndarray:
            longitude, latitude = to_degrees.transform(*(self.transform @ (columns + right, rows + down)))
            return np.stack(to_metres.transform(longitude, latitude, np.zeros_like(longitude)), axis=-1)

        return position(0, 0.5) - position(0, -0.5), position(0.5, 0) - position(-0.5, 0)
