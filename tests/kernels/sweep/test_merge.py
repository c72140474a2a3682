"""The points of the sweep against the reference and scikit-learn, for every input mode."""

import math

import numpy as np
import polars as pl
import pytest
import sklearn.metrics
from hypothesis import given

import isoroc
import reference
from curve_support import (
    REFERENCE_METRICS,
    SAMPLE_FIELDS,
    assert_same_point,
    build_reference_curve,
    evaluate_case,
    input_modes,
    many_examples,
)
from support import (
    approx_value,
    cases,
    generate_binormal,
    is_same_threshold,
    override_sizes,
    size_overrides,
)
from support import scores as score_values


def replace_randomly(scores, random, fraction, replacement):
    return np.where(random.random(len(scores)) < fraction, replacement, scores)


SCORE_DISTRIBUTIONS = {
    "normal": lambda scores, _: scores,
    "near zero": lambda scores, _: 1 / (1 + np.exp(12 - 6 * scores)),
    "heavy tails": lambda scores, random: scores / random.normal(size=len(scores)) ** 2,
    "large tie": lambda scores, random: replace_randomly(scores, random, 0.6, 0.25),
    "large tie at maximum": lambda scores, random: replace_randomly(scores, random, 0.6, 99.0),
    "few values": lambda scores, _: scores.round(1),
    "many ties": lambda scores, _: scores.round(4),
    "mostly rounded": lambda scores, random: replace_randomly(scores.round(), random, 0.1, scores),
    "float32": lambda scores, _: scores.astype("float32"),
    "narrow with outliers": lambda scores, _: np.where(scores < -3, -1e300, 1 + scores * 1e-11),
}


@many_examples
@given(cases(), size_overrides, input_modes)
def test_table_and_curve_metrics_match_reference(case, overrides, input_mode):
    _, _, options = case
    expected = build_reference_curve(case)
    with override_sizes(overrides):
        actual = evaluate_case(case, input_mode)
        table = actual.table(["threshold", *SAMPLE_FIELDS, *REFERENCE_METRICS])
        assert pl.concat(actual.table_batches(table.columns)).equals(table)

    assert (actual.n_pos, actual.n_neg) == (expected.n_pos, expected.n_neg)
    for name in ("prior", "auc", "average_precision", "ks"):
        assert getattr(actual, name) == approx_value(getattr(expected, name)), name
    assert table["tp"].dtype == (pl.Int64 if options["weight"] is None else pl.Float64)
    assert not any(column.is_nan().any() for column in table)
    for row, expected_row in zip(table.iter_rows(named=True), expected.table, strict=True):
        assert is_same_threshold(row.pop("threshold"), expected_row["threshold"])
        for name, value in row.items():
            actual_value = math.nan if value is None else value
            assert actual_value == approx_value(expected_row[name], 1e-9), name


@given(cases(40), size_overrides, input_modes)
def test_corners_omit_only_the_interior_of_flat_parts(case, overrides, input_mode):
    padded_tp = [None, *(row["tp"] for row in build_reference_curve(case).table), None]
    is_corner = [
        not padded_tp[index - 1] == padded_tp[index] == padded_tp[index + 1]
        for index in range(1, len(padded_tp) - 1)
    ]
    columns = ["threshold", "tp", "fp", "precision_low"]
    with override_sizes(overrides):
        evaluation = evaluate_case(case, input_mode)
        corners = evaluation.table(columns, rows="corners")
        assert corners.equals(evaluation.table(columns).filter(is_corner))
        assert pl.concat(evaluation.table_batches(columns, rows="corners")).equals(corners)


@given(cases(), size_overrides, input_modes, score_values)
def test_point_at_any_threshold_matches_reference(case, overrides, input_mode, threshold):
    _, scores, _ = case
    with np.errstate(over="ignore"):
        rounded_threshold = float(scores.dtype.type(threshold))
    expected = build_reference_curve(case).at(rounded_threshold)
    with override_sizes(overrides):
        evaluation = evaluate_case(case, input_mode)
        actual = evaluation.at(threshold)
        assert evaluation.at(None).tp == 0
        assert evaluation.at(math.nan).fp == 0
    assert_same_point(actual, expected)
    for name in (*SAMPLE_FIELDS, *REFERENCE_METRICS):
        assert getattr(actual, name) == approx_value(expected[name], 1e-9), name


@pytest.mark.slow
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    "distribution",
    [
        name if name == "normal" else pytest.param(name, marks=pytest.mark.extended)
        for name in SCORE_DISTRIBUTIONS
    ],
)
def test_large_input_matches_scikit_learn_for_any_thread_count(distribution, is_weighted):
    labels, scores = generate_binormal(600_000)
    random = np.random.default_rng(1)
    scores = SCORE_DISTRIBUTIONS[distribution](scores, random)
    weights = random.lognormal(size=len(labels)) if is_weighted else None
    serial = isoroc.evaluate(labels, scores, weight=weights, threads=1)
    parallel = isoroc.evaluate(labels, scores, weight=weights, threads=5)
    table = parallel.table()
    assert serial.table().equals(table)
    assert repr(serial.to_dict()) == repr(parallel.to_dict())

    fpr, tpr, thresholds = sklearn.metrics.roc_curve(
        labels, scores, sample_weight=weights, drop_intermediate=False
    )
    np.testing.assert_array_equal(table["threshold"], thresholds)
    np.testing.assert_allclose(table.select("tpr", "fpr").to_numpy().T, [tpr, fpr], rtol=1e-10)
    assert table["tpr"].max() == table["fpr"].max() == 1
    assert table["tp"].is_sorted()
    assert table["fp"].is_sorted()
    assert parallel.auc == approx_value(np.trapezoid(tpr, fpr), 1e-10)
    expected = sklearn.metrics.average_precision_score(labels, scores, sample_weight=weights)
    assert parallel.average_precision == approx_value(expected, 1e-10)
    for prior in (0.01, 0.3, 0.9):
        max_success = (prior * tpr + (1 - prior) * (1 - fpr)).max()
        assert parallel.with_prior(prior).best().success == approx_value(max_success)


def test_counts_above_32_bits_and_products_above_63_bits_do_not_overflow():
    labels = [1, 0, 1, 0, 1, 0]
    scores = [6, 5, 4, 3, 2, 1]
    weights = [2**40 + 1, 2**33, 2**41, 2**42 + 3, 5, 2**44]
    actual = isoroc.evaluate(labels, scores, weight=weights, weight_kind="frequency", prior=0.3)
    expected = reference.Curve(labels, scores, weights, prior=0.3)
    assert actual.table()["fp"].to_list() == [row["fp"] for row in expected.table]
    assert actual.hull()["tp"].to_list() == [row["tp"] for row in expected.compute_hull()]
    assert actual.auc == approx_value(expected.auc, 1e-15)
    assert_same_point(actual.best(), expected.best("success"))
