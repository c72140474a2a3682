"""The intervals of the AUC, and partial areas."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
import reference
from curve_support import build_reference_curve, evaluate_case
from support import approx_value, cases, override_sizes, size_overrides


@given(cases(), size_overrides)
def test_auc_intervals_match_reference(case, overrides):
    curve = build_reference_curve(case)
    half_width = reference.Z * math.sqrt(sum(curve.iter_variances(curve.compute_placements())))
    delong_interval = np.clip([float(curve.auc) - half_width, float(curve.auc) + half_width], 0, 1)
    with override_sizes(overrides):
        evaluation = evaluate_case(case)
    actual = evaluation.auc_interval("delong")
    assert actual == pytest.approx(delong_interval, abs=1e-6, nan_ok=True)
    assert evaluation.auc_interval() == pytest.approx(curve.compute_auc_interval(), abs=1e-6)


@given(cases(), size_overrides, st.sampled_from([0.1, 0.25, 0.5, 1.0]), st.integers(1, 7))
def test_partial_auc_and_gains_match_reference(case, overrides, max_fpr, bin_count):
    curve = build_reference_curve(case)
    with override_sizes(overrides):
        evaluation = evaluate_case(case)
        area = evaluation.partial_auc(max_fpr)
        gains = evaluation.gains(bin_count)

    chance_area = max_fpr**2 / 2
    mcclish = (1 + (area.raw - chance_area) / (max_fpr - chance_area)) / 2
    assert area.raw == approx_value(curve.compute_partial_auc(max_fpr))
    assert area.mcclish == pytest.approx(mcclish)

    # At a more extreme prior, one class is lost in the rounding of `flagged`.
    if 1e-6 < evaluation.prior < 0.999:
        bin_edges = [Fraction(index + 1, bin_count) for index in range(bin_count)]
        expected_tpr = [float(curve.interpolate_tpr(edge)) for edge in bin_edges]
        expected_lift = np.diff([0, *expected_tpr]) * bin_count
        assert gains["tpr"].to_list() == pytest.approx(expected_tpr, abs=1e-9)
        assert gains["bin_lift"].to_list() == pytest.approx(expected_lift, abs=1e-8)


def test_auc_intervals_match_known_values_with_weights():
    labels = [1] * 4 + [0] * 5
    weights = [1] * 6 + [10] * 3
    first_scores = [9, 8, 6, 3, 7, 6, 4, 2, 1]
    second_scores = [5, 9, 2, 7, 3, 8, 6, 1, 4]
    comparison = isoroc.compare(labels, first_scores, second_scores, weight=weights)
    assert comparison.first.auc_interval() == pytest.approx((0.4121389, 1))
    assert comparison.difference_low == pytest.approx(-0.5497272)
    assert comparison.difference_high == pytest.approx(0.8700397)


def test_auc_interval_has_positive_width_at_perfect_separation():
    evaluation = isoroc.evaluate([1] * 10 + [0] * 200, -np.arange(210))
    assert evaluation.auc_interval() == pytest.approx((0.8321707, 1))
