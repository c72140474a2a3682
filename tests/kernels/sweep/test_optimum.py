"""The optimum of every metric against the reference."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
from curve_support import (
    REFERENCE_METRICS,
    assert_same_point,
    build_reference_curve,
    evaluate_case,
    input_modes,
)
from isoroc.kernels.sweep.optimum import select_best_indices
from isoroc.kernels.sweep.points import CurvePoints
from support import cases, override_sizes, size_overrides

constraints = st.dictionaries(
    st.sampled_from(["tpr", "fpr", "precision", "flagged", "lr_pos"]),
    st.sampled_from([0.0, 0.1, 0.25, 0.5, 1.0]),
    max_size=2,
)


def assert_same_optimum(evaluation, curve, criterion, **targets):
    expected = curve.best(criterion, **targets)
    if expected is None:
        with pytest.raises(isoroc.InputError, match="No threshold"):
            evaluation.best(criterion, **targets)
    else:
        assert_same_point(evaluation.best(criterion, **targets), expected)


@given(cases(), size_overrides, input_modes)
def test_optimum_of_every_metric_matches_reference(case, overrides, input_mode):
    _, _, options = case
    curve = build_reference_curve(case)
    default_criterion = "success" if options["cost_fn"] == 1 else "cost"
    with override_sizes(overrides):
        evaluation = evaluate_case(case, input_mode)
        assert_same_point(evaluation.best(), curve.best(default_criterion))
        for criterion in REFERENCE_METRICS:
            assert_same_optimum(evaluation, curve, criterion)


@given(cases(), size_overrides, st.sampled_from(REFERENCE_METRICS), constraints, constraints)
def test_constrained_optimum_matches_reference(case, overrides, criterion, at_least, at_most):
    curve = build_reference_curve(case)
    with override_sizes(overrides):
        evaluation = evaluate_case(case)
        assert_same_optimum(evaluation, curve, criterion, at_least=at_least, at_most=at_most)


def test_optimum_of_saved_is_the_first_of_a_tie_at_zero():
    # At the threshold 1, `saved` is exactly 0.4 / 2 - 0.6 / 3 = 0, which floats compute as 3e-17.
    evaluation = isoroc.evaluate([1, 0, 1, 0, 0], [1, 1, 0, 0, 0])
    assert evaluation.best("saved").tp == 0


@pytest.mark.parametrize(
    ("values", "known_best", "expected"),
    [
        pytest.param([0, 1, 0, 1], -np.inf, 1, id="first of a tie"),
        pytest.param([0, 1, 1 - 1e-13, 1], -np.inf, 2, id="more tp at the same fp"),
        pytest.param([np.nan, 0, 0, 1], -np.inf, 3, id="some NaN"),
        pytest.param([np.nan] * 4, -np.inf, -1, id="all NaN"),
        pytest.param([0, 1, 0, 1], 2.0, -1, id="below known best"),
    ],
)
def test_select_best_indices_resolves_ties_and_nan(values, known_best, expected):
    tp = np.array([0.0, 1.0, 2.0, 3.0])
    fp = np.array([0.0, 1.0, 1.0, 2.0])
    points = CurvePoints.from_arrays(np.arange(4), tp, fp)
    assert select_best_indices(points, np.array(values, float), known_best).tolist() == [expected]
