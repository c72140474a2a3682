"""The convex hull against the reference."""

import numpy as np
import polars as pl
from hypothesis import given

import isoroc
from curve_support import assert_same_point, build_reference_curve, evaluate_case
from support import approx_value, cases, generate_binormal, override_sizes, size_overrides


@given(cases(), size_overrides)
def test_hull_matches_reference_and_each_vertex_is_optimal_in_its_prior_range(case, overrides):
    with override_sizes(overrides):
        evaluation = evaluate_case(case)
    hull = evaluation.hull()
    expected_hull = build_reference_curve(case).compute_hull()
    assert hull.select("tp", "fp").rows() == [(point["tp"], point["fp"]) for point in expected_hull]
    assert hull["prior_min"][0] == 0
    assert hull["prior_max"][-1] == 1

    for vertex in hull.filter(pl.col("prior_max") - pl.col("prior_min") > 1e-6).to_dicts():
        for fraction in (0.01, 0.99):
            prior = vertex["prior_min"] + fraction * (vertex["prior_max"] - vertex["prior_min"])
            actual = evaluation.with_prior(prior)
            expected = build_reference_curve(case, prior=prior)
            expected_best = expected.best("cost")
            assert vertex["tp"] == expected_best["tp"]
            assert_same_point(actual.best(), expected_best)
            assert actual.average_precision == approx_value(expected.average_precision)


def test_hull_ignores_weights_that_are_lost_in_rounding():
    row_count = 400
    labels, scores = generate_binormal(row_count)
    expected = isoroc.evaluate(labels, scores).hull()

    # Each row is followed by two rows of negligible weight, with slightly lower scores.
    weights = np.tile([1, 1e-30, 1e-30], row_count)
    shifted_scores = scores.repeat(3) - np.tile([0, 1e-9, 2e-9], row_count)
    actual = isoroc.evaluate(labels.repeat(3), shifted_scores, weight=weights).hull()
    assert actual["tp"].to_list() == expected["tp"].to_list()
