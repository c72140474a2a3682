"""The analytic correction of a model's output."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

import isoroc
from isoroc import InputError, analytic_threshold, correct_logit, correct_probability
from support import approx_value, generate_binormal

PRIORS = {"train_prior": 0.5, "prior": 0.35}
PROBABILITIES = [0.0, 0.5, 1.0]
CORRECTED_PROBABILITIES = [0.0, 0.35, 1.0]


@given(st.floats(0, 1), st.floats(0.01, 0.99), st.floats(1e-6, 0.99))
def test_correction_matches_bayes_rule(probability, train_prior, prior):
    priors = {"train_prior": train_prior, "prior": prior}
    pos_density = probability * prior / train_prior
    neg_density = (1 - probability) * (1 - prior) / (1 - train_prior)
    expected = pos_density / (pos_density + neg_density)
    assert correct_probability(probability, **priors) == approx_value(expected)
    assert correct_probability(0.0, **priors) == 0
    assert correct_probability(1.0, **priors) == 1

    if 1e-9 < probability < 1:
        logit = math.log(probability / (1 - probability))
        assert correct_logit(logit, **priors) == pytest.approx(math.log(pos_density / neg_density))

    threshold = analytic_threshold(scale="probability", cost_fn=3, **priors)
    assert correct_probability(threshold, **priors) == approx_value(0.25, 1e-6)


@pytest.mark.parametrize(
    "probabilities",
    [
        pl.Series(PROBABILITIES, dtype=pl.Float32),
        np.array(PROBABILITIES, np.float32),
        pd.Series(PROBABILITIES),
    ],
    ids=["polars", "numpy", "pandas"],
)
def test_correct_probability_preserves_container_type(probabilities):
    actual = correct_probability(probabilities, **PRIORS)
    assert type(actual) is type(probabilities)
    assert list(actual) == pytest.approx(CORRECTED_PROBABILITIES, rel=1e-14)


def test_correct_probability_accepts_polars_expression():
    frame = pl.DataFrame({"score": pl.Series(PROBABILITIES, dtype=pl.Float32)})
    actual = frame.select(correct_probability(pl.col("score"), **PRIORS))["score"]
    assert actual.to_list() == pytest.approx(CORRECTED_PROBABILITIES)


def test_correct_logit_accepts_list_and_negative_rate():
    assert correct_logit([0, 1], negative_rate=0.5).tolist() == [math.log(0.5), 1 + math.log(0.5)]


@pytest.mark.parametrize("values", [1.5, [0.5, -0.1], pl.Series([None, 2.0])])
def test_correct_probability_rejects_values_outside_unit_range(values):
    with pytest.raises(InputError, match="from 0 to 1"):
        correct_probability(values, **PRIORS)


def test_correct_logit_requires_both_priors():
    with pytest.raises(InputError, match="both train_prior and prior"):
        correct_logit(0.0, prior=0.1)


def test_analytic_threshold_is_infinite_if_flag_costs_more_than_false_negative():
    assert analytic_threshold(scale="logit", cost_fn=1, cost_flag=2, **PRIORS) == math.inf


@pytest.mark.parametrize("model_class", [LinearDiscriminantAnalysis, LogisticRegression])
def test_correction_calibrates_model_trained_on_balanced_sample(model_class):
    labels, feature = generate_binormal(400_000, prior=0.05, signal=2)
    features = feature[:, None]
    train_indices = np.concatenate([np.flatnonzero(labels == label)[:10_000] for label in (0, 1)])
    model = model_class().fit(features[train_indices], labels[train_indices])
    priors = {"train_prior": 0.5, "prior": 0.05}

    probabilities = correct_probability(model.predict_proba(features)[:, 1], **priors)
    assert probabilities.mean() == pytest.approx(0.05, abs=0.002)
    intercept = correct_logit(model.intercept_[0], **priors)
    assert intercept == pytest.approx(math.log(1 / 19) - 2, abs=0.1)

    evaluation = isoroc.evaluate(labels, model.decision_function(features))
    uncorrected_success = evaluation.at(0).success
    corrected_success = evaluation.at(analytic_threshold(scale="logit", **priors)).success
    assert uncorrected_success + 0.05 < evaluation.best().success - 0.0005 < corrected_success
