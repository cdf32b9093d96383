"""Reference data, and ways to run an operator. Nothing here needs more than torch, NumPy and pytest."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import landform
from landform.ops import backend

SHARED = Path(__file__).parents[2] / "shared"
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


def device_for(name):
    """Where a back end is tested: Triton on the last GPU, if there is one, and else in its interpreter."""
    on_gpu = name == "triton" and torch.cuda.is_available()
    return torch.device("cuda", torch.cuda.device_count() - 1) if on_gpu else torch.device("cpu")


def output_and_gradients(function, *inputs, module=None, upstream=None, autocast=False):
    """The output, and the gradients of `inputs` and of the parameters of `module`, all on the CPU.

    It runs on the device of the back end in use.
    """
    device = device_for(backend._choice.name)
    parameters = list(module.to(device).parameters()) if module else []
    leaves = [tensor.detach().to(device).requires_grad_() for tensor in inputs]
    with torch.autocast(device.type, torch.bfloat16, enabled=autocast):
        output = function(*leaves)
    if upstream is None:
        upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).bfloat16()
    grads = torch.autograd.grad(output, [*leaves, *parameters], upstream.to(output))
    return [tensor.detach().cpu() for tensor in (output, *grads)]


def assert_module_matches_golden(module, tensors, shape, dtype):
    module.to(dtype).load_state_dict({key[2:]: tensor for key, tensor in tensors.items() if key.startswith("w.")})
    found = output_and_gradients(
        lambda x: module(x, shape), tensors["input"], module=module, upstream=tensors["grad_output"]
    )
    keys = ["output", "grad_input", *(f"grad.{key}" for key, _ in module.named_parameters())]
    torch.testing.assert_close(found, [tensors[key] for key in keys], **TOLERANCES[dtype])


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


downloads = pytest.mark.usefixtures("online")
