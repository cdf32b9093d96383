import numpy as np
import pytest
from hypothesis import strategies as st

from landform.mapping.blending import Windows, blend
from landform.raster.scene import Scene
from tests.properties import given
from tests.samples import write_raster


def blended(scene, windows, predict, block):
    result = np.empty((1, *scene.grid.window.shape), np.float32)
    for window in scene.grid.window.blocks(block):
        result[window.within(scene.grid.window)] = blend(scene, window, windows, predict, 1)[0]
    return result


@given(size=st.tuples(st.integers(1, 70), st.integers(1, 70)), side=st.integers(8, 40), overlap=st.floats(0, 0.8))
def test_identity_in_identity_out(tmp_path, size, side, overlap):
    values = np.random.default_rng(0).random((1, *size), dtype=np.float32)
    scene = Scene.open(write_raster(tmp_path / "scene.tif", values))
    assert blended(scene, Windows(side, overlap), np.nan_to_num, 32) == pytest.approx(values, abs=1e-5)


def test_blocks_do_not_change_the_result(tmp_path):
    scene = Scene.open(
        write_raster(tmp_path / "scene.tif", np.random.default_rng(0).random((1, 90, 75), dtype=np.float32))
    )
    results = [blended(scene, Windows(16, 0.4), lambda images: images[..., ::-1, :], block) for block in (23, 200)]
    assert np.array_equal(*results)


def test_windows_of_nodata_cost_nothing(tmp_path):
    values, seen = np.zeros((1, 64, 64), np.uint8), []
    values[0, 20, 20] = 1
    scene = Scene.open(write_raster(tmp_path / "scene.tif", values, nodata=0))
    blended(scene, Windows(16, 0), lambda images: seen.extend(images) or images, 64)
    assert [np.isfinite(image).sum() for image in seen] == [1]
