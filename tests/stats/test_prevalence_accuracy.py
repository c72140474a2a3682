"""The bias and coverage of `estimate_prior`, and its closed form for two scores."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import isoroc
from support import generate_binormal


@pytest.mark.extended
@pytest.mark.parametrize(("row_count", "prior"), [(100, 0.35), (2000, 0.2), (20_000, 0.02)])
def test_estimate_prior_is_unbiased_and_covers_the_prior(row_count, prior):
    estimates = []
    for seed in range(300):
        evaluation = isoroc.evaluate(*generate_binormal(row_count, prior=0.5, seed=seed))
        _, unlabeled_scores = generate_binormal(10_000, prior=prior, seed=seed + 1000)
        estimates.append(evaluation.estimate_prior(unlabeled_scores))
    mean_estimate = np.mean([estimate.prior for estimate in estimates])
    coverage = np.mean([estimate.low <= prior <= estimate.high for estimate in estimates])
    assert mean_estimate == pytest.approx(prior, rel=0.06)
    assert coverage == pytest.approx(0.95, abs=0.04)


@given(st.integers(1, 99), st.integers(51, 99), st.integers(1, 49))
def test_estimate_prior_is_the_adjusted_count_for_two_scores(flagged_count, tp, fp):
    # Outside this range, no mixture of the two classes fits.
    assume(fp <= flagged_count <= tp)
    counts = [tp, 100 - tp, fp, 100 - fp]
    evaluation = isoroc.evaluate([1, 1, 0, 0], [1, 0, 1, 0], weight=counts, weight_kind="frequency")
    estimate = evaluation.estimate_prior([1] * flagged_count + [0] * (100 - flagged_count))
    assert estimate.prior == pytest.approx((flagged_count - fp) / (tp - fp), abs=1e-12)


def test_estimate_prior_rejects_a_constant_score():
    with pytest.raises(isoroc.InputError, match="does not separate"):
        isoroc.evaluate([1, 0], [5, 5]).estimate_prior([5, 5])
