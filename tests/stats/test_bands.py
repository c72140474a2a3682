"""Risk bands at given cuts, by count and by likelihood ratio."""

import math
from itertools import combinations, pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression

import isoroc
import reference
from isoroc import InputError
from simulation import (
    MIN_COVERAGE,
    TRIAL_COUNT,
    compute_coverage,
    compute_true_metrics,
    draw_sample,
)
from support import approx_value, cases, generate_binormal, override_sizes, scores, size_overrides

MIN_ERROR_COUNT = 5  # A chosen cut must have this many false positives and false negatives.


def compute_information(evaluation, bands):
    """Return the log-likelihood of the labels given `bands`, with both classes weighted equally."""
    information = 0
    for band in bands.iter_rows(named=True):
        fractions = band["n_pos"] / evaluation.n_pos, band["n_neg"] / evaluation.n_neg
        for fraction in fractions:
            if fraction:
                information += fraction * math.log(fraction / sum(fractions))
    return information


@given(cases(), size_overrides, st.lists(scores, max_size=4))
def test_bands_at_cuts_match_reference(case, overrides, cuts):
    labels, score_values, options = case
    curve = reference.Curve(labels, score_values, **options)
    with override_sizes(overrides):
        evaluation = isoroc.evaluate(labels, score_values, **options)
        bands = evaluation.bands(cuts=cuts).fill_null(math.nan)
    with np.errstate(over="ignore"):
        expected_cuts = {*np.array(cuts, score_values.dtype).tolist(), -curve.sign * math.inf}
    assert bands["cut"].to_list() == sorted(expected_cuts, reverse=curve.sign > 0)

    points = [curve.at(cut) for cut in (math.nan, *bands["cut"])]
    for band, (start, end) in zip(bands.to_dicts(), pairwise(points), strict=True):
        positive_count = end["tp"] - start["tp"]
        negative_count = end["fp"] - start["fp"]
        expected = reference.compute_metrics(
            positive_count / curve.n_pos, negative_count / curve.n_neg, curve.prior
        )
        assert band["n_pos"] == positive_count
        assert band["n_neg"] == negative_count
        assert band["share"] == approx_value(expected["flagged"])
        assert band["lr"] == approx_value(expected["lr_pos"])
        assert band["risk"] == approx_value(expected["precision"])


@given(st.integers(0, 100), st.integers(1, 4))
def test_bands_by_count_maximize_information(seed, band_count):
    evaluation = isoroc.evaluate(*generate_binormal(150, prior=0.5, seed=seed, signal=1))
    hull = evaluation.hull(["threshold", "fp", "fn"])
    candidates = hull.filter(pl.min_horizontal("fp", "fn") >= MIN_ERROR_COUNT)["threshold"]
    max_information = max(
        compute_information(evaluation, evaluation.bands(cuts=cuts))
        for cuts in combinations(candidates, min(band_count - 1, len(candidates)))
    )
    bands = evaluation.bands(band_count)
    assert compute_information(evaluation, bands) == approx_value(max_information)
    assert all(previous > current for previous, current in pairwise(bands["lr"]))


@given(st.integers(0, 100))
def test_bands_by_lr_match_isotonic_regression(seed):
    labels, score_values = generate_binormal(301, seed=seed)
    evaluation = isoroc.evaluate(labels, score_values)
    levels = [0.21, 1.01, 4.1]
    risks = IsotonicRegression().fit_transform(score_values, labels)
    with np.errstate(divide="ignore"):
        likelihood_ratios = risks / (1 - risks) * evaluation.n_neg / evaluation.n_pos

    expected_cuts = {-math.inf}
    for level in levels:
        qualifying_scores = score_values[likelihood_ratios >= level]
        if len(qualifying_scores) == 0:
            continue
        cut = qualifying_scores.min()
        point = evaluation.at(cut)
        if min(point.fp, point.fn) >= MIN_ERROR_COUNT:
            expected_cuts.add(cut)
    assert set(evaluation.bands(lr=levels)["cut"]) == expected_cuts


def test_bands_reject_count_together_with_cuts():
    with pytest.raises(InputError, match="exactly one"):
        isoroc.evaluate(*generate_binormal(50)).bands(3, cuts=[0])


def test_bands_reject_nonpositive_lr():
    with pytest.raises(InputError, match="lr must be above 0, not -1"):
        isoroc.evaluate(*generate_binormal(50)).bands(lr=[2, -1])


@pytest.mark.slow
@pytest.mark.extended
def test_top_band_risk_interval_covers():
    generator = np.random.default_rng(0)
    prior = 0.01
    top_bands = []
    for _ in range(TRIAL_COUNT):
        evaluation = isoroc.evaluate(*draw_sample(generator, 500, 2000), prior=prior)
        top_bands.append(evaluation.bands(10).row(0, named=True))

    true_risks = [compute_true_metrics(band["cut"], prior)["precision"] for band in top_bands]
    intervals = [(band["risk_low"], band["risk_high"]) for band in top_bands]
    assert compute_coverage(intervals, np.array(true_risks)) >= MIN_COVERAGE
    assert np.mean([band["risk"] for band in top_bands]) < 1.25 * np.mean(true_risks)
