"""Brings a scene to the pixel size that a model was trained at."""

import numpy as np

from landform.errors import InputError
from landform.raster.grid import Grid, Window
from landform.raster.scene import Scene

TOLERANCE = 1.25  # Scenes this close to the model's pixel size are left as they are.
MOST_ENLARGED, MOST_REDUCED = 4, 100


def at_pixel_size(scene: Scene, metres: float | None) -> Scene:
    """The scene resampled to square pixels of `metres`; itself if it is close, or either size is unknown."""
    size = scene.grid.pixel_size()
    if size is None or metres is None or all(1 / TOLERANCE <= side / metres <= TOLERANCE for side in size):
        return scene
    if not all(1 / MOST_REDUCED <= side / metres <= MOST_ENLARGED for side in size):
        raise InputError(
            f"{scene.path} has pixels of {size[1]:.3g} x {size[0]:.3g} m; the model was trained at "
            f"{metres:.3g} m, which "
            "is too far off to resample. Train on imagery like it, or pass --native-resolution."
        )
    height, width = scene.grid.height * size[0] / metres, scene.grid.width * size[1] / metres
    return scene.resized(max(1, round(height)), max(1, round(width)))


def covering_window(window: Window, grid: Grid, other: Grid) -> Window:
    """The pixels of `other` that are needed to interpolate `window` of `grid`. Both cover the same ground."""
    if grid == other:
        return window
    scale = np.array([other.height / grid.height, other.width / grid.width] * 2)
    return Window(*(int(edge) for edge in window * scale)).grown(2).overlap(other.window)


def interpolate(values: np.ndarray, source: Window, source_grid: Grid, target: Window, grid: Grid) -> np.ndarray:
    """Bilinear values in the `target` window of `grid`, from [C, h, w] `values` in a window of another grid."""
    if grid == source_grid:
        return values
    for axis, scale in enumerate((source_grid.height / grid.height, source_grid.width / grid.width)):
        centres = (np.arange(target[axis], target[axis + 2]) + 0.5) * scale - 0.5 - source[axis]
        before, share = np.divmod(centres.clip(0, source.shape[axis] - 1), 1)
        first, second = (values.take(before.astype(int) + step, axis + 1, mode="clip") for step in (0, 1))
        values = first + (second - first) * share.astype(np.float32).reshape(-1, *[1] * (1 - axis))
    return values
