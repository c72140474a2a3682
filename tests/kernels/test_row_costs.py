"""The cost metrics, with per-row costs and a cost for each flag."""

import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import isoroc
import reference
from cost_examples import (
    COST_BOUNDS,
    COST_METRICS,
    EXAMPLE_LABELS,
    EXAMPLE_OPTIONS,
    EXAMPLE_SCORES,
    FRAUD_OPTIONS,
    GAIN_OPTIONS,
)
from support import (
    FRAUD,
    approx_value,
    cases,
    force_spill,
    is_same_threshold,
    override_sizes,
    size_overrides,
)


@st.composite
def cases_with_costs(draw):
    """Draw a case in which each of `cost_fn` and `cost_fp` is a column or a number."""
    labels, scores, options = draw(cases())
    cost_values = st.sampled_from([0, 0.5, 3, 700])
    costs = st.lists(cost_values, min_size=len(labels), max_size=len(labels)) | st.just(2.0)
    cost_options = {
        "cost_fn": draw(costs),
        "cost_fp": draw(costs),
        "cost_flag": draw(st.sampled_from([0.0, 0.25, 4.0])),
    }
    return labels, scores, options | cost_options


@given(cases_with_costs(), size_overrides, st.booleans(), st.sampled_from([{}, {"flagged": 0.3}]))
def test_cost_metrics_and_optima_match_reference(case, overrides, spill, at_most):
    labels, scores, options = case
    with override_sizes(overrides), force_spill(spill):
        evaluation = isoroc.evaluate(labels, scores, **options)
        table = evaluation.table(COST_METRICS + COST_BOUNDS)
        optima = {name: evaluation.best(name, at_most=at_most) for name in ("cost", "saved")}
        optimum_at_new_prior = evaluation.with_prior(0.3).best("cost")

    expected_curve = reference.Curve(labels, scores, **options)
    for row, expected_row in zip(table.to_dicts(), expected_curve.table, strict=True):
        for name in COST_METRICS:
            actual = math.nan if row[name] is None else row[name]
            expected = float(expected_row[name])
            assert actual == pytest.approx(expected, rel=1e-9, abs=1e-11, nan_ok=True)
            if row[name] is not None:
                assert row[f"{name}_low"] - 1e-9 <= actual <= row[f"{name}_high"] + 1e-9

    expected_optima = {name: expected_curve.best(name, {}, at_most) for name in optima}
    for name, point in optima.items():
        assert getattr(point, name) == pytest.approx(float(expected_optima[name][name]), abs=1e-9)
    assert is_same_threshold(optima["cost"].threshold, expected_optima["cost"]["threshold"])

    expected_curve = reference.Curve(labels, scores, **options | {"prior": 0.3})
    assert optimum_at_new_prior.cost == approx_value(expected_curve.best("cost")["cost"], 1e-9)


def test_cost_metrics_match_worked_example():
    evaluation = isoroc.evaluate(EXAMPLE_LABELS, EXAMPLE_SCORES, **EXAMPLE_OPTIONS)
    point = evaluation.at(0.6)
    assert point.cost == pytest.approx(15.166667, abs=1e-6)
    assert point.saved == pytest.approx(1.833333, abs=1e-6)
    assert point.value_tpr == pytest.approx(0.215686, abs=1e-6)
    assert evaluation.best().threshold == 0.3
    assert evaluation.best().cost == approx_value(3.5)


@pytest.mark.parametrize("options", [{"prior": 0.01}, {"negative_rate": 0.1}, {"weight": "weight"}])
def test_constant_cost_column_matches_scalar_cost(options):
    frame = pl.read_csv(FRAUD).with_columns(fn=40.0, fp=2.0, weight=1 + pl.col("card") % 3)
    options = options | {"data": frame, "cost_flag": 1}
    expected = isoroc.evaluate("label", "score", cost_fn=40, cost_fp=2, **options)
    actual = isoroc.evaluate("label", "score", cost_fn="fn", cost_fp="fp", **options)
    assert actual.best().threshold == expected.best().threshold
    for name in COST_METRICS + COST_BOUNDS:
        assert getattr(actual.at(0.5), name) == approx_value(getattr(expected.at(0.5), name), 2e-3)


def test_cost_fn_of_negatives_is_ignored():
    options = EXAMPLE_OPTIONS | {"cost_fn": [100, None, 10, -1, 400, None]}
    actual = isoroc.evaluate(EXAMPLE_LABELS, EXAMPLE_SCORES, **options)
    expected = isoroc.evaluate(EXAMPLE_LABELS, EXAMPLE_SCORES, **EXAMPLE_OPTIONS)
    assert actual.best() == expected.best()


def test_missing_cost_is_dropped_only_if_prior_stays_unbiased():
    options = {"cost_fn": [None, 1, 2, 3, 4, 5], "missing": "drop"}
    incomplete_labels = [None, *EXAMPLE_LABELS[1:]]
    assert isoroc.evaluate(incomplete_labels, EXAMPLE_SCORES, **options).n_dropped == 1
    assert isoroc.evaluate(EXAMPLE_LABELS, EXAMPLE_SCORES, **options, **GAIN_OPTIONS).n_dropped == 1
    with pytest.raises(isoroc.InputError, match="would bias the prior"):
        isoroc.evaluate(EXAMPLE_LABELS, EXAMPLE_SCORES, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cost_fn": [-1, 1, 1, 1, 1, 1]}, "negative or infinite in 1 row, first at row 1"),
        ({"cost_fp": [1, np.inf, 1, 1, 1, 1]}, "negative or infinite"),
        ({"cost_fn": [1, 1, None, 1, 1, 1]}, "'cost_fn' is missing"),
        ({"cost_flag": -1}, "cost_flag must be 0 or more"),
        ({"cost_fp": 0}, "cost_fp must be above 0"),
        ({"rank_by": "gain"}, "rank_by='gain' requires scale"),
        ({"rank_by": "gain", "scale": "probability", "train_prior": 0.5}, "Give prior"),
        ({"scale": "probability", "direction": "lower"}, "must rise"),
        ({"scale": "logit", "train_prior": 0.5, "train_negative_rate": 0.1}, "not both"),
        ({**GAIN_OPTIONS, "cost_fn": [1, None, 1, 1, 1, 1]}, "'cost_fn' is missing"),
    ],
)
def test_evaluate_rejects_invalid_cost_options(options, message):
    with pytest.raises(isoroc.InputError, match=message):
        isoroc.evaluate(EXAMPLE_LABELS, EXAMPLE_SCORES, **options)


@pytest.mark.parametrize("shard_rows", [40, 1 << 17])
@pytest.mark.parametrize(
    "extra_options", [{}, {"weight": "weight", "negative_rate": None}, GAIN_OPTIONS]
)
def test_summarize_cost_metrics_match_evaluate_for_each_group(shard_rows, extra_options):
    frame = pl.read_csv(FRAUD).with_columns(group=pl.col("card") % 3, weight=1 + pl.col("card") % 7)
    frame = frame.filter((pl.col("group") != 2) | (pl.col("label") == 0))
    options = FRAUD_OPTIONS | extra_options | {"data": frame}
    names = COST_METRICS + COST_BOUNDS
    with override_sizes({"SHARD_ROWS": shard_rows}):
        summary = isoroc.summarize(
            "label", "score", **options, by="group", threshold=0.5, metrics=names
        )
    assert summary["status"].to_list() == ["ok", "ok", "no_positives"]

    for row in summary.head(2).to_dicts():
        group_options = options | {"data": frame.filter(group=row["group"])}
        evaluation = isoroc.evaluate("label", "score", **group_options)
        expected_point = evaluation.at(0.5)
        expected_optimum = evaluation.best()
        for name in names:
            assert row[name] == approx_value(getattr(expected_point, name), 1e-9)
            assert row[f"best_{name}"] == approx_value(getattr(expected_optimum, name), 1e-9)
        assert -row["saved"] < row["regret"] <= row["best_saved"] - row["saved"] + 1e-9


# The simulated population of the coverage test. Amounts are lognormal, and scores are unit normal.
PRIOR = 0.002
COST_FLAG = 3.0
THRESHOLD = 2.0
SIGNAL = 2.3  # The mean score of the positives.
LOG_AMOUNT_MEAN = 4
AMOUNT_CORRELATION = -0.3  # Large frauds score lower.
NEGATIVE_COUNT = 3000


def compute_true_cost_metrics(log_amount_std):
    mean_amount = math.exp(LOG_AMOUNT_MEAN + log_amount_std**2 / 2)
    tpr = norm.sf(THRESHOLD - SIGNAL)
    fpr = norm.sf(THRESHOLD)
    value_tpr = norm.sf(THRESHOLD - SIGNAL - AMOUNT_CORRELATION * log_amount_std)
    saved = PRIOR * mean_amount * value_tpr - COST_FLAG * (PRIOR * tpr + (1 - PRIOR) * fpr)
    return {"saved": saved, "cost": PRIOR * mean_amount - saved, "value_tpr": value_tpr}


def simulate_evaluation(random, design, mean_positive_count, log_amount_std):
    """Sample from the simulated population under `design`, and evaluate the sample."""
    positive_count = random.poisson(mean_positive_count)
    if design == "sampled_by_amount":
        positive_count *= 4  # This compensates for the positives that are not kept.
    row_count = positive_count + NEGATIVE_COUNT
    labels = np.arange(row_count) < positive_count
    amount_z = random.normal(size=row_count)
    noise = math.sqrt(1 - AMOUNT_CORRELATION**2) * random.normal(size=row_count)
    scores = SIGNAL * labels + AMOUNT_CORRELATION * amount_z + noise
    amounts = np.exp(LOG_AMOUNT_MEAN + log_amount_std * amount_z)

    sampling_rates = np.ones(row_count)
    if design == "sampled_by_amount":
        sampling_rates[labels & (amount_z < 1)] = 0.1
    is_kept = random.random(row_count) < sampling_rates
    negative_rate = NEGATIVE_COUNT / mean_positive_count * PRIOR / (1 - PRIOR)
    options_by_design = {
        "prior": {"prior": PRIOR},
        "negative_rate": {"negative_rate": negative_rate},
        "sampled_by_amount": {"prior": PRIOR, "weight": 1 / sampling_rates[is_kept]},
    }
    return isoroc.evaluate(
        labels[is_kept],
        scores[is_kept],
        cost_fn=amounts[is_kept],
        cost_flag=COST_FLAG,
        **options_by_design[design],
    )


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("design", ["prior", "negative_rate", "sampled_by_amount"])
@pytest.mark.parametrize(
    ("mean_positive_count", "log_amount_std"), [(30, 1.5), (300, 1.0), (300, 2.0)]
)
def test_cost_intervals_cover_heavy_tailed_amounts(design, mean_positive_count, log_amount_std):
    trial_count = 400
    random = np.random.default_rng(0)
    true_values = compute_true_cost_metrics(log_amount_std)
    covered_counts = dict.fromkeys(true_values, 0)
    for _ in range(trial_count):
        evaluation = simulate_evaluation(random, design, mean_positive_count, log_amount_std)
        point = evaluation.at(THRESHOLD)
        for name, true_value in true_values.items():
            if getattr(point, f"{name}_low") <= true_value <= getattr(point, f"{name}_high"):
                covered_counts[name] += 1
    assert min(covered_counts.values()) >= 0.9 * trial_count, covered_counts
