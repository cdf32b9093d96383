"""The area of each class of a class raster."""

from collections.abc import Callable, Sequence

import numpy as np

from landform.raster.grid import Grid, Window

AREAS = "areas.csv"
_MOST_TILES = 256  # Along a side. Within a tile, the ground area of a pixel counts as constant.


def class_areas(
    read: Callable[[Window], np.ndarray], grid: Grid, classes: Sequence[str]
) -> list[dict[str, str | float]]:
    """A row for each class: its value, pixels, share of the observed ground and, with a CRS, square metres."""
    tiles = list(grid.window.blocks(max(32, max(grid.window.shape) // _MOST_TILES)))
    counts = np.array([np.bincount(read(tile).ravel(), minlength=len(classes))[: len(classes)] for tile in tiles])
    top, left, bottom, right = np.array(tiles).T
    areas = grid.pixel_areas((left + right) / 2, (top + bottom) / 2) @ counts if grid.on_earth else counts.sum(axis=0)
    return [
        {
            "value": number,
            "class": name,
            "pixels": int(counts[:, number].sum()),
            "share": float(areas[number] / areas.sum()),
        }
        | ({"area_m2": round(float(areas[number]), 1)} if grid.on_earth else {})
        for number, name in enumerate(classes)
    ]
