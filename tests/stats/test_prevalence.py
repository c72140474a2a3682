"""Estimation of the prior from unlabelled scores."""

from contextlib import suppress

import numpy as np
import pytest

import isoroc
from isoroc import InputError
from simulation import MIN_COVERAGE, compute_coverage, draw_sample


def test_estimate_prior_recovers_mixture_of_labelled_scores():
    labels, scores = draw_sample(np.random.default_rng(0), 1000, 1000)
    unlabelled_scores = np.concatenate([scores[labels], np.tile(scores[~labels], 3)])
    estimate = isoroc.evaluate(labels, scores).estimate_prior(unlabelled_scores)
    assert estimate.prior == pytest.approx(0.25)
    assert estimate.low < 0.25 < estimate.high
    assert estimate.rows == 4000


def test_estimate_prior_rejects_constant_scores():
    evaluation = isoroc.evaluate(*draw_sample(np.random.default_rng(0), 1000, 1000))
    with pytest.raises(InputError, match="no mixture"):
        evaluation.estimate_prior(np.full(1000, 1.0))


@pytest.mark.slow
@pytest.mark.extended
def test_estimate_prior_covers_and_rejects_shifted_scores():
    generator = np.random.default_rng(0)
    intervals = []
    for _ in range(200):
        evaluation = isoroc.evaluate(*draw_sample(generator, 2000, 20_000))
        _, scores = draw_sample(generator, 450, 49_550)
        for shifted_scores in (scores + 0.15, np.full(1000, 3.0)):
            with pytest.raises(InputError, match="no mixture"):
                evaluation.estimate_prior(shifted_scores)
        with suppress(InputError):  # The fit test has a small false rejection rate.
            estimate = evaluation.estimate_prior(scores)
            intervals.append((estimate.low, estimate.high))
    assert len(intervals) >= 198
    assert compute_coverage(intervals, 0.009) >= MIN_COVERAGE
