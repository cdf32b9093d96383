"""The DCA-UNet paper's error maps: green for found, red for false alarms, blue for missed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from landform.raster.grid import Grid, Window
from landform.raster.writing import NODATA, write_cog

COLOURS = [(0, 0, 0, 255), (0, 255, 0, 255), (255, 0, 0, 255), (0, 0, 255, 255)]
_UNSCORED = (128, 128, 128)
_LARGEST_PICTURE = 1 << 24  # Pixels.


def error_codes(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """An index into `COLOURS`, or NODATA. With more than two classes, right is green and wrong is red."""
    if classes == 2:
        codes = np.array([[0, 2], [3, 1]], dtype=np.uint8)[labels.clip(max=1), predicted.clip(max=1)]
    else:
        codes = np.where(labels == predicted, np.uint8(1), np.uint8(2))
    return np.where((labels < classes) & (predicted < classes), codes, np.uint8(NODATA))


def error_map_name(name: str, grid: Grid) -> str:
    """A GeoTIFF for a georeferenced or very large image, else a picture."""
    return f"{name}.errors.{'tif' if grid.crs or grid.height * grid.width > _LARGEST_PICTURE else 'png'}"


@contextmanager
def write_error_map(path: Path, grid: Grid) -> Iterator[Callable[[Window, np.ndarray], None]]:
    """Gives a function that takes the `error_codes` of one window."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".tif":
        with write_cog(path, grid, ["1 found, 2 false alarm, 3 missed"], colours=COLOURS) as dataset:
            yield lambda window, codes: dataset.write(codes, 1, window=window.for_rasterio())
        return
    picture = np.empty(grid.window.shape, dtype=np.uint8)
    yield lambda window, codes: picture.__setitem__(window.within(grid.window), codes)
    palette = np.array([*(colour[:3] for colour in COLOURS), _UNSCORED], dtype=np.uint8)
    Image.fromarray(palette.take(picture, axis=0, mode="clip")).save(path)
