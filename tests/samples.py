"""Small rasters and datasets for tests."""

import numpy as np
import rasterio
from affine import Affine
from PIL import Image

UTM = {"crs": "EPSG:32645", "transform": Affine(10, 0, 500_000, 0, -10, 3_000_000)}


def write_raster(path, values, **profile):
    """[bands, H, W] as a GeoTIFF in UTM, unless `profile`, which takes dataset attributes too, differs."""
    attributes = {
        name: profile.pop(name) for name in ("descriptions", "colorinterp", "scales", "offsets") if name in profile
    }
    count, height, width = values.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=values.dtype, **UTM | profile) as dataset:
        for name, value in attributes.items():
            setattr(dataset, name, value)
        dataset.write(values)
    return path


def read_raster(path):
    with rasterio.open(path) as dataset:
        return dataset.read()


def save_picture(path, array, mode=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).convert(mode).save(path)
    return path


def chip(seed, shape=(32, 32)):
    """An RGB chip, [H, W, 3], with one bright square, and the 0/1 mask of that square."""
    random = np.random.default_rng(seed)
    mask = np.zeros(shape, dtype=np.uint8)
    top, left = random.integers(np.array(shape) - 12)
    mask[top : top + 12, left : left + 12] = 1
    return (random.integers(20, 80, (*shape, 3)) + 130 * mask[..., None]).astype(np.uint8), mask


def write_chips(folder, seeds, encode=lambda mask: mask * 255):
    for seed in seeds:
        image, mask = chip(seed)
        save_picture(folder / "images" / f"image_{seed}.png", image)
        save_picture(folder / "masks" / f"mask_{seed}.png", encode(mask))
    return folder


COLOURS = {"forest": (30, 110, 40), "sand": (210, 190, 130), "water": (30, 60, 170)}


def cover(name, seed, shape=(32, 32)):
    """An RGB picture of one land-cover class."""
    noise = np.random.default_rng([seed, *name.encode()]).integers(-25, 25, (*shape, 3))
    return (np.array(COLOURS[name]) + noise).astype(np.uint8)


def write_classes(folder, seeds, names=None, suffix=".png"):
    """`names` renames the class folders."""
    for name, folder_name in zip(COLOURS, names or COLOURS, strict=False):
        for seed in seeds:
            save_picture(folder / folder_name / f"{seed:04}{suffix}", cover(name, seed))
    return folder
