"""`summarize` end to end: priors, several scores, saved rules, arrays and invalid options."""

import numpy as np
import polars as pl
import pytest

import isoroc
from isoroc import InputError
from monitoring_support import summarize
from support import FRAUD, WEEKS, approx_value, generate_binormal


@pytest.mark.parametrize("design", ["implied_prior", "constant_rate", "rate_column"])
def test_summarize_recovers_true_prior_and_precision_of_each_group(design):
    groups = []
    for group, prior in enumerate((0.01, 0.05, 0.2)):
        labels, scores = generate_binormal(500_000, prior=prior, seed=group)
        rates = np.where(scores > 1, 0.3, 0.02) if design == "rate_column" else 0.1
        columns = {"group": group, "label": labels, "score": scores, "rate": rates}
        groups.append(pl.DataFrame(columns))
    population = pl.concat(groups)
    uniform_draws = np.random.default_rng(9).random(population.height)
    sample = population.filter(pl.col("label") | (pl.col("rate") > uniform_draws))
    options_by_design = {
        "implied_prior": {"prior": population["label"].mean(), "group_prior": "implied"},
        "constant_rate": {"negative_rate": 0.1},
        "rate_column": {"negative_rate": "rate"},
    }

    options = options_by_design[design]
    summary = summarize(sample, by="group", threshold=1.5, overall=True, **options)
    assert summary["overall"].to_list() == [False, False, False, True]
    assert summary["n_neg"][-1] == sample.height - sample["label"].sum()
    for row, unsampled_rows in zip(summary.to_dicts(), [*groups, population], strict=True):
        flagged_rows = unsampled_rows.filter(pl.col("score") >= 1.5)
        assert row["prior"] == pytest.approx(unsampled_rows["label"].mean(), rel=0.03)
        assert row["precision"] == pytest.approx(flagged_rows["label"].mean(), rel=0.04)


def test_summarize_applies_direction_of_each_score():
    summary = isoroc.summarize(
        "label", ["score", "challenger"], data=WEEKS, by="country", direction=["higher", "lower"]
    )
    first_keys = summary.select("country", "score").head(3).rows()
    assert first_keys == [("DE", "score"), ("DE", "challenger"), ("ES", "score")]
    assert (summary["auc"] > 0.5).to_list() == [True, False] * 3


def test_summarize_reports_status_if_no_row_is_positive():
    summary = isoroc.summarize(["ok"] * 2, [1, 2], positive="fraud")
    assert summary["status"].to_list() == ["no_positives"]


def test_summarize_overall_row_counts_rows_with_tied_scores():
    labels, scores = generate_binormal(100_000)
    scores = scores.round(1)
    evaluation = isoroc.evaluate(labels, scores, negative_rate=0.1)
    summary = isoroc.summarize(labels, scores, by=labels[::-1], overall=True, negative_rate=0.1)
    overall = summary.row(-1, named=True)
    assert overall["n_pos"] == labels.sum()
    assert overall["n_neg"] == (~labels).sum()
    assert overall["prior"] == evaluation.prior
    assert (overall["auc_low"], overall["auc_high"]) == pytest.approx(evaluation.auc_interval())


@pytest.mark.parametrize(
    ("ranking_options", "unused_columns"),
    [
        ({"rank_by": "gain", "scale": "probability", "train_negative_rate": 0.02}, ["label"]),
        ({}, ["label", "amount"]),
    ],
    ids=["gain", "score"],
)
def test_summarize_without_labels_flags_same_rows_as_rule(ranking_options, unused_columns):
    rows = pl.read_csv(FRAUD)
    population_options = {"negative_rate": 0.02, "cost_fn": "amount", "cost_flag": 5}
    evaluation = isoroc.evaluate(
        "label", "score", data=rows, **population_options, **ranking_options
    )
    rule = evaluation.rule()
    unlabelled_rows = rows.drop(unused_columns)
    summary = summarize(unlabelled_rows, labels=False, rule=rule, reference=unlabelled_rows)
    assert summary["flagged"].item() == approx_value(rows.select(rule.expr().mean()).item())
    assert summary.select("flagged_change", "psi").row(0) == pytest.approx((0, 0), abs=1e-12)


@pytest.mark.parametrize("options", [{"rank_by": "gain"}, {"train_negative_rate": 0.02}])
def test_summarize_takes_scale_from_gain_rule(options):
    rule = isoroc.evaluate(
        "label",
        "score",
        data=FRAUD,
        cost_fn="amount",
        cost_flag=5,
        rank_by="gain",
        scale="probability",
    ).rule()
    expected = summarize(FRAUD, rule=rule, scale="probability", **options)
    assert summarize(FRAUD, rule=rule, **options).equals(expected)


def test_summarize_matches_arrays_to_reference_columns_by_option_name():
    labels, scores = generate_binormal(500)
    groups = labels.cumsum() % 2
    reference_columns = {"y_true": labels, "y_score": scores - 1, "group": groups}
    summary = isoroc.summarize(labels, scores, by=groups, reference=reference_columns)
    assert summary.select("moved", "auc_change").rows() == [("higher", 0)] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "country", "prior": 0.1}, "group_prior"),
        ({"group_prior": "same"}, "not given"),
        ({"every": "1d"}, "needs time"),
        ({"time": "day", "every": "often"}, "like 1h"),
        ({"time": "day", "every": "1d", "time_zone": "Mars"}, "no time zone"),
        ({"time": "day", "since": "2030-01-01"}, "No rows fall"),
        ({"time": "day", "until": ""}, "must be a date"),
        ({"metrics": ["sucess"]}, "Did you mean 'success'"),
    ],
)
def test_summarize_rejects_invalid_group_options(options, message):
    with pytest.raises(InputError, match=message):
        summarize(WEEKS, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": False, "negative_rate": 0.1}, "cannot be corrected"),
        ({"labels": False, "metrics": ["tpr"]}, "'tpr' needs labels"),
        ({"labels": False, "require": ["auc>0.8"]}, "needs labels"),
        ({"label": None}, "labels=False"),
        ({"label": None, "labels": False, "reference": WEEKS, "prior": 0.1}, "needs its labels"),
        ({"reference": FRAUD, "by": "country"}, "In the reference: There is no column 'country'"),
        ({"reference": WEEKS, "where": "score > 99"}, "In the reference: .* no rows"),
        ({"reference_negative_rate": 0.1}, "not given"),
        ({"reference": WEEKS, "reference_negative_rate": 2}, "^reference_negative_rate must"),
        ({"label": "outcome"}, "give labels=False"),
    ],
)
def test_summarize_rejects_invalid_label_and_reference_options(options, message):
    with pytest.raises(InputError, match=message):
        summarize(WEEKS, **options)
