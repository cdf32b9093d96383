"""Reference data and small files for tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch
from affine import Affine
from PIL import Image

import landform

SHARED = Path(__file__).parents[2] / "shared"
UTM = {"crs": "EPSG:32645", "transform": Affine(10, 0, 500_000, 0, -10, 3_000_000)}
TOLERANCES = {torch.float64: {"atol": 1e-10, "rtol": 0}, torch.float32: {"atol": 1e-4, "rtol": 1e-4}}


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"the reference data {name} is not beside the checkout")
    return SHARED / name


def golden_names(prefix):
    return sorted(path.stem for path in SHARED.glob(f"golden/{prefix}*.npz")) or [prefix]


def golden(name, dtype):
    """A golden file's settings and tensors."""
    arrays = dict(np.load(shared(f"golden/{name}.npz")))
    config = json.loads(str(arrays.pop("config")))
    return config, {
        key: torch.tensor(array, dtype=dtype if array.dtype.kind == "f" else None) for key, array in arrays.items()
    }


def assert_module_matches_golden(module, tensors, shape, dtype):
    module.to(dtype).load_state_dict({key[2:]: tensor for key, tensor in tensors.items() if key.startswith("w.")})
    tokens = tensors["input"].requires_grad_()
    output = module(tokens, shape)
    output.backward(tensors["grad_output"])
    found = {"output": output, "grad_input": tokens.grad} | {
        f"grad.{key}": p.grad for key, p in module.named_parameters()
    }
    torch.testing.assert_close(found, {key: tensors[key] for key in found}, **TOLERANCES[dtype])


def output_and_gradients(function, *inputs, parameters=()):
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    output = function(*leaves)
    upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).bfloat16().to(output)
    return [output.detach(), *torch.autograd.grad(output, [*leaves, *parameters], upstream)]


def on_reference(*arguments, **options):
    with landform.use_backend("reference"):
        return output_and_gradients(*arguments, **options)


def relative_error(found, expected):
    return float((found.double() - expected.double()).norm() / expected.double().norm())


def run_python(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result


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
