"""How sure a score is, given the images that it was measured on and the seeds that it was trained with."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from scipy.special import stdtrit

RESAMPLES = 200
Scorer = Callable[[np.ndarray], dict[str, float]]


def _spread(samples: Iterable[dict[str, float]]) -> dict[str, float]:
    values: dict[str, list[float]] = {}
    for sample in samples:
        for name, value in sample.items():
            values.setdefault(name, []).append(value)
    return {name: float(np.std(found)) for name, found in values.items()}


def errors_over_images(counts: np.ndarray, score: Scorer) -> dict[str, float]:
    """Bootstrap standard errors of `score(counts.sum(0))`, where `counts` has a row for each image."""
    if len(counts) < 2:
        return {}
    weights = np.random.default_rng(0).multinomial(len(counts), np.full(len(counts), 1 / len(counts)), RESAMPLES)
    return _spread(map(score, weights @ counts.astype(float)))


def errors_over_cells(matrix: np.ndarray, score: Scorer) -> dict[str, float]:
    """The same for a confusion matrix in which each image counts once."""
    draws = np.random.default_rng(0).multinomial(matrix.sum(), matrix.ravel() / matrix.sum(), RESAMPLES)
    return _spread(map(score, draws.reshape(-1, *matrix.shape)))


def mean_and_margin(scores: Sequence[float], standard_errors: Sequence[float]) -> tuple[float, float]:
    """The mean over seeds, and half of its 95 % interval.

    The margin joins Student's interval over the seeds and the normal one over the images, in quadrature.
    """
    seeds = len(scores)
    over_seeds = stdtrit(seeds - 1, 0.975) * np.std(scores, ddof=1) / seeds**0.5 if seeds > 1 else 0
    return float(np.mean(scores)), float(np.hypot(over_seeds, 1.96 * np.mean(standard_errors)))
