"""Time and memory on large inputs: python -m benchmarks.scale MODEL SCENE

Large scenes are mosaics of SCENE, so they have its share of nodata and its density of landslides. Each command
runs in a process of its own, and its time includes start-up. Needs a Unix, for the peak memory.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine
from rasterio.windows import Window

from benchmarks.timing import print_table

SENTINEL_SIDE = 10_980


def write_mosaic(source, path, side, filled_rows):
    with rasterio.open(source) as dataset:
        tile, profile = dataset.read(), dataset.profile
    profile |= {
        "width": side,
        "height": side,
        "tiled": True,
        "compress": "zstd",
        "zstd_level": 1,
        "bigtiff": True,
        "sparse_ok": True,
        "nodata": 0,
    }
    with rasterio.open(path, "w", **profile) as dataset:
        for top in range(0, filled_rows, tile.shape[1]):
            for left in range(0, side, tile.shape[2]):
                part = tile[:, : filled_rows - top, : side - left]
                dataset.write(part, window=Window(left, top, part.shape[2], part.shape[1]))


def write_polygons_and_dem(folder, count):
    random, crs = np.random.default_rng(0), "EPSG:32645"
    centres = shapely.points(random.uniform(0, 100_000, (count, 2)) + np.array([450_000, 3_000_000]))
    geopandas.GeoSeries(shapely.buffer(centres, 15 * (1 + random.pareto(2.8, count)), quad_segs=5), crs=crs).to_file(
        folder / "slides.gpkg"
    )
    rows, columns = np.mgrid[:3400, :3400]
    with rasterio.open(
        folder / "dem.tif",
        "w",
        "GTiff",
        3400,
        3400,
        1,
        crs,
        Affine(30, 0, 449_000, 0, -30, 3_101_000),
        "float32",
        tiled=True,
    ) as dataset:
        dataset.write(1500 + 400 * np.sin(rows / 40) * np.cos(columns / 55), 1)


def apart(function, *arguments):
    """A child's peak memory starts at its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def run(name, out, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "landform", *map(str, arguments), "--out", out, "--overwrite"], stdout=sys.stderr
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{name} failed")
    seconds, summary = time.perf_counter() - start, json.loads((out / "summary.json").read_text())
    return {
        "input": name,
        "landslides": summary["landslides"],
        "observed, km2": (summary["observed_area_m2"] or 0) / 1e6,
        "seconds": seconds,
        "peak memory, MB": usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024),
        "report, MB": (out / "report.html").stat().st_size / 1e6,
    }


def measure(model, source, folder):
    large = round(SENTINEL_SIDE * 10**0.5)
    scenes = {
        "10,980 x 10,980, nine tenths nodata": (SENTINEL_SIDE, SENTINEL_SIDE // 10),
        "10,980 x 10,980": (SENTINEL_SIDE, SENTINEL_SIDE),
        f"{large:,} x {large:,}": (large, large),
    }
    apart(write_polygons_and_dem, folder, 100_000)
    yield run(
        "100,000 polygons and a DEM", folder / "out", "inventory", folder / "slides.gpkg", "--dem", folder / "dem.tif"
    )
    for name, sizes in scenes.items():
        apart(write_mosaic, source, folder / "scene.tif", *sizes)
        yield run(name, folder / "out", "map", folder / "scene.tif", "--model", model)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = []
        for row in measure(*sys.argv[1:3], Path(scratch)):
            print(row, file=sys.stderr)
            rows.append(row)
        print_table("Whole commands", rows)
