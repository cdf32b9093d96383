import numpy as np
import pytest

from landform import InputError
from landform.raster.scaling import Scaling


def sample(low, high):
    return np.random.default_rng(0).uniform(low, high, (3, 1000))


@pytest.mark.parametrize(
    ("trained", "scene"),
    [((20, 200), (300, 1500)), ((20, 200), (0, 1)), ((0, 7), (300, 3000)), ((300, 3000), (20, 200))],
)
def test_other_units_are_refused(trained, scene):
    scaling = Scaling.from_sample(sample(*trained), eight_bit=trained == (20, 200))
    with pytest.raises(InputError, match=r"values from .* expected about"):
        scaling.check(sample(*scene), eight_bit=scene == (20, 200), name="scene")


@pytest.mark.parametrize(
    ("trained", "scene"), [((20, 200), (0, 255)), ((300, 3000), (2000, 11_000)), ((300, 3000), (100, 600))]
)
def test_brighter_and_darker_scenes_pass(trained, scene):
    assert (
        Scaling.from_sample(sample(*trained), eight_bit=trained == (20, 200)).check(
            sample(*scene), eight_bit=False, name=""
        )
        is None
    )


def test_a_constant_band_is_not_divided_by_zero():
    assert Scaling.from_sample(np.full((1, 99), 0.1), eight_bit=False).std == [1]
