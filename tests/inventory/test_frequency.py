import numpy as np
import pytest
from scipy import stats

from landform.inventory.frequency import fit_frequency_area


def test_a_known_power_law():
    fit = fit_frequency_area(500 * (1 + np.random.default_rng(0).pareto(1.4, 5000)))
    assert fit.exponent == pytest.approx(2.4, abs=3 * fit.standard_error)
    assert (fit.standard_error < 0.05, fit.rollover) == (True, None)


def test_the_rollover_of_a_known_inverse_gamma():
    areas = stats.invgamma(1.4, -132, 1280).rvs(20_000, random_state=0)
    assert fit_frequency_area(areas[areas > 100]).rollover == pytest.approx(1280 / 2.4 - 132, rel=0.1)


@pytest.mark.parametrize("areas", [np.arange(1.0, 50), np.full(500, 100.0), np.empty(0)])
def test_statistics_are_withheld_without_enough_to_fit(areas):
    assert fit_frequency_area(areas) is None
