"""The confidence bounds of metrics with weights and estimated priors, and their coverage."""

import math
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
import reference
from curve_support import (
    SIGNAL,
    WEIGHT_KINDS,
    build_reference_curve,
    evaluate_binormal_sample,
    evaluate_case,
    input_modes,
    many_examples,
)
from isoroc import Point
from support import cases, override_sizes, size_overrides


def get_interval(point, name):
    return getattr(point, f"{name}_low"), getattr(point, f"{name}_high")


def replace_weights(case, weight_trend):
    """Return `case` with weights that increase or decrease with the score, or else unchanged."""
    if weight_trend is None:
        return case
    labels, scores, options = case
    weights = np.array([1.0, 4.0, 50.0])[np.searchsorted([0.0, 1.0], scores)]
    if weight_trend == "decreasing":
        weights = 200 / weights
    return labels, scores, options | {"weight": list(weights)}


@pytest.mark.extended
@many_examples
@given(cases(), size_overrides, input_modes, st.sampled_from([None, "increasing", "decreasing"]))
def test_rate_bounds_match_reference_for_any_weights(case, overrides, input_mode, weight_trend):
    case = replace_weights(case, weight_trend)
    curve = build_reference_curve(case)
    with override_sizes(overrides):
        evaluation = evaluate_case(case, input_mode)
        rate_table = evaluation.table(["threshold", "tpr_low", "tpr_high", "fpr_low", "fpr_high"])
        best = evaluation.best()
        point_at_best = evaluation.at(best.threshold)
        average_precision_interval = evaluation.average_precision_interval()
        precision_table = evaluation.table(["tpr", "precision_low", "precision_high"])

    assert best.to_dict() == pytest.approx(point_at_best.to_dict(), nan_ok=True)
    # The first row is the empty rule, which has no sampling error.
    assert rate_table.drop("threshold").row(0) == (0, 0, 0, 0)
    for threshold, *actual in rate_table[1:].rows():
        tpr_interval = curve.compute_rate_interval(curve.positives, threshold)
        fpr_interval = curve.compute_rate_interval(curve.negatives, threshold)
        assert actual == pytest.approx([*tpr_interval, *fpr_interval], rel=1e-6, abs=1e-12)

    tpr_increases = precision_table["tpr"].diff()
    expected = [(tpr_increases * bound).sum() for bound in precision_table.drop("tpr")]
    assert average_precision_interval == pytest.approx(expected)


@pytest.mark.extended
@pytest.mark.parametrize("weight_kind", WEIGHT_KINDS)
def test_intervals_cover_the_true_values(weight_kind):
    threshold = 0.75
    cdf = NormalDist().cdf
    true_values = reference.compute_metrics(cdf(SIGNAL - threshold), cdf(-threshold), 0.1)
    true_auc = cdf(SIGNAL / math.sqrt(2))
    names = ["tpr", "fpr", "success", "lr_pos", "lr_neg", "precision", "npv", "cost", "flagged"]
    expected = np.array([*(true_values[name] for name in names), true_auc])

    is_covered = []
    for seed in range(1000):
        evaluation = evaluate_binormal_sample(weight_kind, seed)
        point = evaluation.at(threshold)
        intervals = [*(get_interval(point, name) for name in names), evaluation.auc_interval()]
        lows, highs = np.transpose(intervals)
        is_covered.append((lows <= expected) & (expected <= highs))

    # With sampling weights, the intervals also allow for a heavy row that was not sampled.
    max_coverage = 0.995 if weight_kind == "sampling" else 0.975
    assert all(0.925 <= coverage <= max_coverage for coverage in np.mean(is_covered, axis=0))


def test_bounds_match_known_values_with_a_rate_column():
    # Each stratum is a label, a score and a weight.
    strata = [(1, 2, 1), (1, 0, 1), (0, 2, 1), (0, 1, 1), (0, 0, 100)]
    row_counts = [80, 20, 50, 950, 990]
    labels, scores, weights = np.repeat(strata, row_counts, axis=0).T
    point = isoroc.evaluate(labels, scores, negative_rate=1 / weights, cost_fn=50).at(2)
    expected_intervals = {
        "fpr": (0.0003768, 0.0006635),
        "lr_pos": (1183.269, 2154.481),
        "precision": (0.5295851, 0.6945607),
        "success": (0.9991037, 0.9994472),
        "cost": (0.0069030, 0.0159681),
    }
    for name, expected in expected_intervals.items():
        assert get_interval(point, name) == pytest.approx(expected, rel=1e-6, abs=1e-7), name


@pytest.mark.parametrize(("name", "count", "size"), [("precision", 80, 90), ("flagged", 90, 1000)])
def test_bounds_are_wilson_bounds_in_a_simple_sample(name, count, size):
    point = Point.from_counts(tp=80, fn=20, fp=10, tn=890)
    expected = reference.compute_wilson_interval(count, size)
    assert get_interval(point, name) == pytest.approx(expected)


def test_precision_bounds_match_known_values_with_a_negative_rate():
    point = Point.from_counts(tp=80, fn=20, fp=10, tn=890, negative_rate=0.1)
    assert get_interval(point, "precision") == pytest.approx((0.2954127, 0.6041894))


@pytest.mark.parametrize(
    "options", [{"prior": 0.01}, {"negative_rate": 0.1}, {}, {"weight": [1, 2, 3, 4]}]
)
def test_empty_rule_is_uncertain_only_about_an_estimated_prior(options):
    evaluation = isoroc.evaluate([1, 0, 1, 0], [4, 3, 2, 1], **options)
    for point in (evaluation.at(None), evaluation.at(math.inf)):
        assert {point.tpr_high, point.fpr_high, point.flagged_high, 1 - point.tnr_low} == {0}
        assert (point.success_low == point.success_high) == ("prior" in options)
    # Rows of another sample may reach a finite threshold.
    assert evaluation.at(5).fpr_high > 0
