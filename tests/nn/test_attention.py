import random
from functools import partial

import pytest
import torch

import landform
from landform.nn import AggregatedAttention, relative_positions
from tests.support import (
    TOLERANCES,
    assert_module_matches_golden,
    golden,
    golden_names,
    on_reference,
    output_and_gradients,
    relative_error,
)


def make(dim=32, **options):
    torch.manual_seed(0)
    layer = AggregatedAttention(dim, **{"num_heads": 2, "sr_ratio": 2} | options)
    with torch.no_grad():
        for parameter in layer.parameters():
            parameter += 0.05 * torch.randn_like(parameter)
    return layer


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("name", golden_names("attn"))
def test_golden(backend, name, dtype):
    config, tensors = golden(name, dtype)
    options = {key: config[key] for key in ("num_heads", "sr_ratio", "window_size", "reference_shape") if key in config}
    layer = AggregatedAttention(
        config["dim"], bias_mode=config["bias_mode"].replace("native", "interpolate"), **options
    )
    assert_module_matches_golden(layer, tensors, config["shape"], dtype)


@pytest.mark.parametrize("seed", range(20))
def test_agrees_with_reference_on_random_shapes(kernels, seed):
    draw = random.Random(seed)
    shape, other_shape = ((draw.randint(1, 14), draw.randint(1, 14)) for _ in range(2))
    options = {
        "num_heads": draw.randint(1, 3),
        "sr_ratio": draw.randint(1, 5),
        "window_size": draw.choice([1, 3, 5]),
        "reference_shape": draw.choice([None, other_shape]),
        "bias_mode": draw.choice(["interpolate", "extrapolate"]),
    }
    layer = make(draw.choice([1, 5, 16, 24, 32]) * options["num_heads"], **options).double()
    call = (
        partial(layer, shape=shape),
        torch.randn(min(seed, 1 + seed % 2), shape[0] * shape[1], layer.dim, dtype=torch.float64),
    )
    found, expected = (run(*call, module=layer) for run in (output_and_gradients, on_reference))
    torch.testing.assert_close(found, expected, atol=1e-8, rtol=1e-8)


def assert_agrees(layer, tokens, shape, **tolerances):
    found, expected = (
        run(partial(layer, shape=shape), tokens, module=layer) for run in (output_and_gradients, on_reference)
    )
    torch.testing.assert_close(found, expected, **tolerances)


@pytest.mark.parametrize(("shape", "sr_ratio"), [((30, 27), 4), ((1, 300), 8), ((9, 8), 1)])
def test_float32_agrees_with_reference_over_several_bands_of_pixels(kernels, shape, sr_ratio):
    layer = make(64, sr_ratio=sr_ratio)
    call = partial(layer, shape=shape), torch.randn(1, shape[0] * shape[1], 64)
    found, expected = (run(*call, module=layer)[:2] for run in (output_and_gradients, on_reference))
    torch.testing.assert_close(found, expected, **TOLERANCES[torch.float32])


@pytest.mark.parametrize("sr_ratio", [1, 2])
@pytest.mark.parametrize("dtype", [None, torch.bfloat16, torch.float16], ids=["autocast", "bfloat16", "float16"])
def test_half_precision(backend, sr_ratio, dtype):
    layer, tokens = make(sr_ratio=sr_ratio), torch.randn(2, 48, 32)
    expected = on_reference(partial(layer, shape=(6, 8)), tokens)
    found = output_and_gradients(
        partial(layer, shape=(6, 8)), tokens.to(dtype), module=layer.to(dtype), autocast=not dtype
    )
    assert found[0].dtype == (dtype or torch.bfloat16)
    assert max(map(relative_error, found, expected)) < 0.04


def test_zero_queries_and_keys_stay_finite(kernels):
    assert_agrees(make(qkv_bias=False).double(), torch.zeros(1, 16, 32, dtype=torch.float64), (4, 4))


def test_non_contiguous_input(kernels):
    assert_agrees(make(), torch.randn(2, 32, 20).mT, (5, 4), **TOLERANCES[torch.float32])


def test_tables_are_cached_by_size_and_the_cache_is_bounded():
    layer, cache = make(reference_shape=4, bias_mode="extrapolate"), relative_positions._cached_axis_positions
    with torch.inference_mode():
        for width in range(1, cache.cache_info().maxsize + 10):
            assert layer(torch.zeros(1, width, 32), (1, width)).shape == (1, width, 32)
    misses = cache.cache_info().misses
    layer(torch.zeros(1, width, 32), (1, width)).sum().backward()
    assert cache.cache_info().misses == misses
    assert cache.cache_info().currsize == cache.cache_info().maxsize


def test_a_wrong_shape_is_refused():
    with pytest.raises(landform.InputError, match=r"expected \[B, 20, 32\]"):
        make()(torch.zeros(1, 16, 32), (4, 5))
