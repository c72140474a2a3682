"""The paired test of two AUCs."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import isoroc
import reference
from simulation import SAMPLING_DESIGNS, TRIAL_COUNT, draw_sample
from support import cases, generate_binormal, override_sizes, scores, size_overrides


def build_student_distribution(curve, placement_differences):
    """Return Student's t with Satterthwaite's degrees of freedom over the rows of `curve`."""
    residuals = [
        residual
        for _, class_residuals in curve.iter_deviations(placement_differences)
        for residual in class_residuals
    ]
    square_sum = sum(residual**2 for residual in residuals)
    fourth_power_sum = sum(residual**4 for residual in residuals)
    return stats.t(float(square_sum**2 / fourth_power_sum))


@given(cases(), size_overrides, st.data())
def test_paired_test_matches_reference(case, overrides, data):
    labels, first_scores, options = case
    second_scores = data.draw(st.lists(scores, min_size=len(labels), max_size=len(labels)))
    second_direction = data.draw(st.sampled_from(["higher", "lower"]))
    first = reference.Curve(labels, first_scores, **options)
    second = reference.Curve(labels, second_scores, **options | {"direction": second_direction})
    compare_options = options | {"direction": (options["direction"], second_direction)}
    with override_sizes(overrides):
        actual = isoroc.compare(labels, first_scores, second_scores, threads=2, **compare_options)
        assert actual.second.table()["tp"].to_list() == [row["tp"] for row in second.table]

    difference = float(first.auc - second.auc)
    assert actual.difference == pytest.approx(difference, abs=1e-14)

    placement_differences = list(
        map(np.subtract, first.compute_placements(), second.compute_placements(), strict=True)
    )
    standard_error = math.sqrt(sum(first.iter_variances(placement_differences)))
    has_variance = standard_error > 1e-6
    distribution = stats.norm
    if options["weight"] and has_variance:
        distribution = build_student_distribution(first, placement_differences)
    expected_high = difference + distribution.ppf(0.975) * standard_error
    assert actual.difference_high == pytest.approx(expected_high, abs=1e-7, nan_ok=True)
    if has_variance:
        expected_p_value = 2 * distribution.sf(abs(difference) / standard_error)
        assert actual.p_value == pytest.approx(expected_p_value, abs=1e-8)


def test_paired_test_finds_no_difference_for_same_ranking_on_complete_rows():
    labels, first_scores = generate_binormal(500)
    second_scores = np.exp(first_scores)
    second_scores[:7] = np.nan
    comparison = isoroc.compare(labels, first_scores, second_scores, missing="drop")
    assert comparison.difference == 0
    assert comparison.p_value == 1
    assert comparison.first.n_dropped == 7


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("design", SAMPLING_DESIGNS)
def test_paired_test_rarely_rejects_true_null_hypothesis(design):
    generator = np.random.default_rng(0)
    rejections = []
    for _ in range(TRIAL_COUNT):
        labels, common_scores = draw_sample(generator, 200, 20_000)
        first, second = common_scores + generator.normal(0, 0.7, (2, len(labels)))
        rates = SAMPLING_DESIGNS[design](first, generator)
        is_kept = labels | (generator.random(len(labels)) < rates)
        comparison = isoroc.compare(
            labels[is_kept], first[is_kept], second[is_kept], negative_rate=rates[is_kept]
        )
        rejections.append(comparison.p_value < 0.05)
    assert np.mean(rejections) < 0.1
