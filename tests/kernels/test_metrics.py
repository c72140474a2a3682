"""The registry of metrics, and properties that every entry must have."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isoroc
from curve_support import REFERENCE_METRICS, evaluate_case
from isoroc.kernels.metrics import METRICS, get_metric, is_interval_bound, strip_bound_suffix
from support import cases


def assert_same_metrics(actual, expected):
    actual_table = actual.table(list(METRICS)).fill_null(-1).to_numpy()
    expected_table = expected.table(list(METRICS)).fill_null(-1).to_numpy()
    np.testing.assert_allclose(actual_table, expected_table, rtol=1e-11, atol=1e-14)
    for name in ("auc", "average_precision", "ks"):
        np.testing.assert_allclose(
            getattr(actual, name), getattr(expected, name), rtol=1e-11, atol=1e-14
        )


def test_registry_has_the_metrics_of_the_reference():
    names = {name for name in METRICS if not name.endswith(("_low", "_high"))}
    assert names == set(REFERENCE_METRICS)


@pytest.mark.parametrize("name", [name for name in METRICS if is_interval_bound(name)])
def test_bound_inherits_the_properties_of_its_metric(name):
    bound = get_metric(name)
    metric = get_metric(strip_bound_suffix(name))
    assert bound.sense == metric.sense
    assert bound.value_range == metric.value_range
    assert bound.uses_costs == metric.uses_costs
    assert not bound.is_linear


def test_get_metric_suggests_a_similar_name():
    with pytest.raises(isoroc.InputError, match="precision"):
        get_metric("precison")


@settings(max_examples=30)
@given(cases(), st.randoms())
def test_metrics_are_invariant_to_row_order_score_scale_and_repetition(case, random):
    labels, scores, _ = case
    expected = isoroc.evaluate(labels, scores, prior=0.2)
    order = random.sample(range(len(labels)), len(labels))
    assert_same_metrics(isoroc.evaluate(labels[order], scores[order], prior=0.2), expected)
    _, ranks = np.unique(scores, return_inverse=True)
    assert_same_metrics(isoroc.evaluate(labels, ranks**3 - 7, prior=0.2), expected)
    assert_same_metrics(isoroc.evaluate(labels, -scores, prior=0.2, direction="lower"), expected)

    counts = [random.randint(1, 4) for _ in labels]
    weighted = isoroc.evaluate(labels, scores, weight=counts, weight_kind="frequency")
    repeated = isoroc.evaluate(labels.repeat(counts), scores.repeat(counts))
    assert_same_metrics(weighted, repeated)

    # Repeating the negatives at a given prior may only narrow the intervals.
    counts = np.where(labels, 1, 3)
    oversampled = isoroc.evaluate(labels.repeat(counts), scores.repeat(counts), prior=0.2)
    assert oversampled.table(REFERENCE_METRICS).equals(expected.table(REFERENCE_METRICS))


@pytest.mark.extended
@given(cases())
def test_formulas_give_the_same_bits_in_python_and_compiled(case):
    evaluation = evaluate_case(case)
    table = evaluation.table(["threshold", *METRICS]).head(4).fill_null(math.nan)
    for row in table.to_dicts():
        point = evaluation.at(row["threshold"])
        np.testing.assert_array_equal([getattr(point, name) for name in row], list(row.values()))
