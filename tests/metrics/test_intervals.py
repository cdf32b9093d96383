import numpy as np
import pytest
from scipy import stats

from landform.metrics.confusion import classification_scores
from landform.metrics.intervals import mean_and_margin, resample_cells, resample_units


def test_both_bootstraps_give_the_binomial_error():
    expected = pytest.approx((0.8 * 0.2 / 500) ** 0.5, rel=0.12)
    assert resample_cells(np.array([[200, 50], [50, 200]]), classification_scores).standard_errors["oa"] == expected
    counts = np.repeat([[1, 1], [0, 1]], [400, 100], axis=0)
    assert resample_units(counts, lambda total: {"oa": total[0] / total[1]}).standard_errors["oa"] == expected


def test_margins():
    seeds = [0.70, 0.74, 0.69]
    low, high = stats.ttest_1samp(seeds, 0).confidence_interval()
    assert mean_and_margin(seeds, [0, 0, 0]) == pytest.approx(((low + high) / 2, (high - low) / 2))
    assert mean_and_margin([0.7], [0.01]) == pytest.approx((0.7, 0.0196))
