"""Confidence intervals against published values, and against the tests that they invert."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
import reference
from isoroc import Point

counts = st.integers(0, 5) | st.integers(0, 300) | st.integers(0, 10**9)


def assert_interval(point, name, expected, rel=1e-6):
    actual = getattr(point, f"{name}_low"), getattr(point, f"{name}_high")
    assert actual == pytest.approx(tuple(expected), rel=rel, abs=1e-15), name


@pytest.mark.parametrize(
    ("tp", "n_pos", "fp", "n_neg", "low", "high"),
    [
        (30, 50, 5, 50, 2.6994, 14.1540),
        (83, 140, 25, 260, 4.1767, 9.1873),
        (38, 140, 11, 260, 3.4349, 12.0612),
        (13, 140, 3, 260, 2.5062, 25.9944),
        (10, 50, 0, 50, 2.7540, math.inf),
    ],
)
def test_koopman_interval_matches_known_values(tp, n_pos, fp, n_neg, low, high):
    point = Point.from_counts(tp=tp, fn=n_pos - tp, fp=fp, tn=n_neg - fp)
    assert (round(point.lr_pos_low, 4), round(point.lr_pos_high, 4)) == (low, high)


def test_koopman_interval_is_finite_at_the_maximum_count():
    point = Point.from_counts(tp=1e100, fn=1e100, fp=1e100, tn=1e100)
    assert (point.lr_pos_low, point.lr_pos_high) == pytest.approx((1, 1))
    with pytest.raises(isoroc.InputError, match="tp must be from 0 to 1e"):
        Point.from_counts(tp=1e125, fn=1, fp=1, tn=1)


@given(counts, counts, counts, counts, st.floats(0.001, 0.999))
def test_intervals_invert_their_score_tests(tp, fn, fp, tn, prior):
    if tp + fn == 0:
        fn = 1
    if fp + tn == 0:
        tn = 1
    n_pos = tp + fn
    n_neg = fp + tn
    point = Point.from_counts(tp=tp, fn=fn, fp=fp, tn=tn, prior=prior, cost_fn=4)

    wilson_intervals = {
        "tpr": reference.compute_wilson_interval(tp, n_pos),
        "fnr": reference.compute_wilson_interval(fn, n_pos),
        "fpr": reference.compute_wilson_interval(fp, n_neg),
        "tnr": reference.compute_wilson_interval(tn, n_neg),
    }
    for name, interval in wilson_intervals.items():
        assert_interval(point, name, interval)

    weighted_sums = {
        "success": {"tpr": prior, "tnr": 1 - prior},
        "error": {"fnr": prior, "fpr": 1 - prior},
        "flagged": {"tpr": prior, "fpr": 1 - prior},
        "cost": {"fnr": 4 * prior, "fpr": 1 - prior},
    }
    for name, rate_weights in weighted_sums.items():
        shifts = [
            weight * (np.array(wilson_intervals[rate]) - getattr(point, rate))
            for rate, weight in rate_weights.items()
        ]
        assert_interval(point, name, getattr(point, name) + np.hypot(*shifts) * [-1, 1], rel=1e-5)

    prior_odds = prior / (1 - prior)
    if tp + fp:
        ratios = reference.compute_koopman_interval(tp, n_pos, fp, n_neg)
        posterior_odds = [prior_odds * ratio for ratio in ratios]
        precisions = [odds / (1 + odds) if odds < math.inf else 1 for odds in posterior_odds]
        assert_interval(point, "lr_pos", ratios)
        assert_interval(point, "posterior_odds", posterior_odds)
        assert_interval(point, "precision", precisions)
        assert_interval(point, "lift", [precision / prior for precision in precisions])
    if fn + tn:
        ratios = reference.compute_koopman_interval(fn, n_pos, tn, n_neg)
        assert_interval(point, "lr_neg", ratios)
        assert_interval(point, "npv", [1 / (1 + prior_odds * ratio) for ratio in reversed(ratios)])
