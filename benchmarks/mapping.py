"""The starter model beside the peer U-Net: python -m benchmarks.mapping PEER SCENE LABELS

PEER is the peer.safetensors that benchmarks.accuracy trained. Both map a Sentinel-2-sized mosaic of SCENE, and are
scored on SCENE itself. landform's time is that of the whole command, with start-up, polygons and report. The peer's
is only reading, half-overlap windows and writing one raster.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import safetensors.torch
import torch
from rasterio.features import rasterize

import landform
from benchmarks.peers import f1, logits_of, unet
from benchmarks.scale import SENTINEL_SIDE, apart, run, write_mosaic
from benchmarks.timing import describe_machine, print_table
from landform.allocator import reusing_memory

SIDE, BATCH = 128, 16


@torch.inference_mode()
def slide(network, scene, out):
    """Writes the mean probability of the windows. Those of pure nodata are skipped, as landform skips them."""
    with rasterio.open(scene) as dataset:
        image, valid, profile = torch.from_numpy(dataset.read()), dataset.dataset_mask() > 0, dataset.profile
    starts = ([*range(0, length - SIDE, SIDE // 2), length - SIDE] for length in valid.shape)
    places = [np.s_[..., top : top + SIDE, left : left + SIDE] for top, left in itertools.product(*starts)]
    places = [place for place in places if valid[place].any()]
    sums, counts = torch.zeros(2, *valid.shape)
    for first in range(0, len(places), BATCH):
        batch = places[first : first + BATCH]
        found = logits_of(network, torch.stack([image[place] for place in batch])).softmax(1)[:, 1]
        for place, probability in zip(batch, found, strict=True):
            sums[place] += probability
            counts[place] += 1
    with rasterio.open(out, "w", **profile | {"count": 1, "photometric": None}) as dataset:
        dataset.write((sums / counts.clamp(min=1)).mul(255).round().byte().numpy(), 1)


def peer_f1(network, scene, labels, out):
    slide(network, scene, out)
    with rasterio.open(scene) as dataset, rasterio.open(out) as result:
        shapes, valid = geopandas.read_file(labels).to_crs(dataset.crs).geometry, dataset.dataset_mask() > 0
        actual = rasterize(shapes, dataset.shape, transform=dataset.transform) > 0
        return f1(result.read(1)[valid] >= 128, actual[valid])


def main(weights, scene, labels, folder):
    describe_machine()
    own = landform.evaluate("landslides-rgb", scene, labels=labels).scores["f1"]  # Also compiles the kernels.
    apart(write_mosaic, scene, folder / "scene.tif", SENTINEL_SIDE, SENTINEL_SIDE)
    command = run("", folder / "out", "map", folder / "scene.tif")
    network = unet(pretrained=False).to(memory_format=torch.channels_last).eval()
    network.load_state_dict(safetensors.torch.load_file(weights))
    with reusing_memory():
        other, start = peer_f1(network, scene, labels, folder / "peer.tif"), time.perf_counter()
        slide(network, folder / "scene.tif", folder / "peer.tif")
        seconds = time.perf_counter() - start
    rows = [("landform map", command["seconds"], own), ("U-Net, half overlap", seconds, other)]
    print_table(
        f"{SENTINEL_SIDE:,} x {SENTINEL_SIDE:,} pixels",
        [{"tool": name, "seconds": taken, "ratio": seconds / taken, "F1": 100 * score} for name, taken, score in rows],
    )
    print(command)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(*sys.argv[1:4], Path(scratch))
