"""Calibration metrics and tables, compared with scikit-learn under the population's weights."""

import inspect
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss

import isoroc
from support import (
    FRAUD,
    approx_value,
    force_spill,
    generate_binormal,
    override_sizes,
    size_overrides,
)


@pytest.fixture(scope="module")
def fraud_evaluation():
    return isoroc.evaluate(
        "label",
        "score",
        data=FRAUD,
        negative_rate=0.02,
        scale="probability",
        train_negative_rate=0.02,
    )


def compute_expected_metrics(labels, probabilities, weights, prior):
    """Compute `Calibration.to_dict()` with scikit-learn. `weights` must sum to 1."""
    brier = brier_score_loss(labels, probabilities, sample_weight=weights)
    recalibrated = IsotonicRegression().fit(probabilities, labels, weights).predict(probabilities)
    regression = LogisticRegression(alpha=1e-12, solver="newton-cholesky", tol=1e-12)
    regression.fit(logit(probabilities)[:, None], labels, weights)
    return {
        "brier": brier,
        "log_loss": log_loss(labels, probabilities, sample_weight=weights),
        "observed_expected": prior / (probabilities @ weights),
        "slope": regression.coef_.item(),
        "intercept": regression.intercept_.item(),
        "miscalibration": brier - (recalibrated - labels) ** 2 @ weights,
    }


def assert_matches_scikit_learn(seed, overrides, scale, is_weighted, decimals):
    prior = 0.02
    train_prior = 0.3
    labels, logits = generate_binormal(60, seed=seed, signal=1.0)
    logits = logits.round(decimals)
    scores = logits if scale == "logit" else expit(logits)
    row_weights = np.random.default_rng(seed).lognormal(size=60) if is_weighted else np.ones(60)
    with override_sizes(overrides), force_spill(seed % 2):
        evaluation = isoroc.evaluate(
            labels,
            scores,
            prior=prior,
            scale=scale,
            train_prior=train_prior,
            weight=row_weights if is_weighted else None,
        )
        calibration = evaluation.calibration()
        actual = calibration.to_dict()
        table = calibration.table

    probabilities = expit(logits + logit(prior) - logit(train_prior))
    pos_scale = prior / row_weights[labels].sum()
    neg_scale = (1 - prior) / row_weights[~labels].sum()
    weights = row_weights * np.where(labels, pos_scale, neg_scale)
    expected = compute_expected_metrics(labels, probabilities, weights, prior)
    assert actual == pytest.approx(expected, rel=1e-6, abs=1e-8)

    upper_edges = [math.inf, *table["cut"][:-1]]
    for band, upper_edge in zip(table.to_dicts(), upper_edges, strict=True):
        band_weights = weights * ((scores >= band["cut"]) & (scores < upper_edge))
        band_total = band_weights.sum()
        assert band["share"] == approx_value(band_total)
        assert band["expected"] == approx_value(probabilities @ band_weights / band_total, 1e-9)
        assert band["risk"] == approx_value(labels @ band_weights / band_total, 1e-9)
    assert table["share"].sum() == approx_value(1)
    assert table.height <= 10


def test_calibration_matches_worked_example():
    evaluation = isoroc.evaluate([1, 0] * 3, [0.9, 0.8, 0.6, 0.4, 0.3, 0.1], prior=0.1)
    actual = evaluation.calibration(scale="probability", train_prior=0.5).to_dict()
    expected = {
        "brier": 0.0930689,
        "log_loss": 0.3264395,
        "observed_expected": 0.7163344,
        "slope": 0.5061,
        "intercept": -1.1428,
        "miscalibration": 0.0330689,
    }
    assert list(actual) == list(expected)
    assert actual == pytest.approx(expected, rel=1e-4)
    assert evaluation.gini == approx_value(2 * evaluation.auc - 1)


@pytest.mark.parametrize(
    ("seed", "shard_rows", "scale", "is_weighted", "decimals"),
    [
        (0, 1 << 17, "logit", False, 9),
        (1, 5, "logit", True, 1),
        (2, 5, "probability", False, 1),
        (3, 1 << 17, "probability", True, 9),
    ],
)
def test_calibration_matches_scikit_learn(seed, shard_rows, scale, is_weighted, decimals):
    overrides = {"SHARD_ROWS": shard_rows, "FIRST_RUN_ROWS": 9}
    assert_matches_scikit_learn(seed, overrides, scale, is_weighted, decimals)


@pytest.mark.extended
@given(
    st.integers(0, 99),
    size_overrides,
    st.sampled_from(["logit", "probability"]),
    st.booleans(),
    st.sampled_from([1, 9]),
)
def test_calibration_matches_scikit_learn_on_random_cases(
    seed, overrides, scale, is_weighted, decimals
):
    assert_matches_scikit_learn(seed, overrides, scale, is_weighted, decimals)


def test_table_defaults_to_population_deciles(fraud_evaluation):
    np.testing.assert_allclose(fraud_evaluation.calibration().table["share"], 0.1, atol=0.003)


def test_table_at_cuts_matches_bands(fraud_evaluation):
    cuts = [2, 0.5, 0.1]
    table = fraud_evaluation.calibration(cuts=cuts).table
    band_columns = table.drop("expected")
    assert band_columns.equals(fraud_evaluation.bands(cuts=cuts).select(band_columns.columns))
    assert table["expected"].is_null().to_list() == [True, False, False, False]


def test_calibration_chart_renders(fraud_evaluation):
    assert "probabilities right?" in fraud_evaluation.plot.calibration().to_json()


def test_table_annotation_resolves_to_polars_frame(fraud_evaluation):
    table_getter = type(fraud_evaluation.calibration()).table.fget
    assert inspect.signature(table_getter).return_annotation is pl.DataFrame


@pytest.mark.parametrize(
    ("options", "message"), [({}, "Give scale"), ({"scale": "probability"}, "outside 0 to 1")]
)
def test_calibration_requires_valid_scale(options, message):
    evaluation = isoroc.evaluate(*generate_binormal(100))
    with pytest.raises(isoroc.InputError, match=message):
        evaluation.calibration(**options)


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("options", [{"prior": 0.001}, {"negative_rate": 0.01}])
def test_risk_intervals_cover_expected_risk_of_calibrated_model(options):
    generator = np.random.default_rng(0)
    is_covered = pl.col("expected").is_between("risk_low", "risk_high")
    covered_by_trial = []
    ratios = []
    for _ in range(1000):
        positive_count = generator.poisson(200)
        labels = np.arange(positive_count + 1998) < positive_count
        feature = generator.normal(size=len(labels)) + 1.5 * labels
        true_logits = 1.5 * feature - 1.125 + logit(0.001)
        evaluation = isoroc.evaluate(labels, true_logits, scale="logit", **options)
        calibration = evaluation.calibration(cuts=[-5, -6, -7, -8])
        covered_by_trial.append(calibration.table.select(is_covered).to_series())
        ratios.append(calibration.observed_expected)

    top_coverage, *other_coverages = np.mean(covered_by_trial, axis=0)
    assert top_coverage >= 0.9  # The top band's expected risk depends on few negatives.
    assert min(other_coverages) >= 0.92
    assert np.mean(ratios) == pytest.approx(1, abs=0.02)
