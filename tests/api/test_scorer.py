"""`scorer`, alone and inside the libraries that call it."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
lazy import lightgbm
lazy import pandas as pd
lazy import xgboost
lazy from sklearn.datasets import make_classification
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.metrics import make_scorer, roc_auc_score
lazy from sklearn.model_selection import cross_val_score

import isoroc
import reference
from isoroc.execution.fast_auc import FAST_PATH_LABEL_DTYPES
from isoroc.stats.curve_metrics import CURVE_METRIC_NAMES
from support import approx_value, cases, generate_binormal


@pytest.fixture(scope="module")
def training_data():
    return make_classification(600, flip_y=0.2, random_state=0)


@given(cases(), st.sampled_from(sorted(map(str, FAST_PATH_LABEL_DTYPES))), st.sampled_from([1, -1]))
def test_scorer_curve_metrics_match_reference(case, label_dtype, stride):
    labels, scores, options = case
    expected = reference.Curve(labels, scores, **options)
    weights = options.pop("weight")
    rows = (labels.astype(label_dtype)[::stride], scores[::stride], weights and weights[::stride])
    for name in ("auc", "average_precision", "ks"):
        assert isoroc.scorer(name, **options)(*rows) == approx_value(getattr(expected, name))


@given(cases(), st.sampled_from([("tpr", 0.0), ("mcc", -1.0), ("fnr", 1.0), ("cost", None)]))
def test_scorer_gives_best_value_or_else_worst_value(case, criterion):
    labels, scores, options = case
    name, worst_value = criterion
    if worst_value is None:
        worst_value = options["cost_fn"]
    constraints = {"precision": 0.5}
    best_point = reference.Curve(labels, scores, **options).best(name, constraints)
    weights = options.pop("weight")
    scorer = isoroc.scorer(name, at_least=constraints, **options)
    expected = best_point[name] if best_point else worst_value
    assert scorer(labels, scores, weights) == approx_value(expected, 1e-9)
    assert scorer.greater_is_better == (name in ("tpr", "mcc"))


def test_scorer_matches_evaluate_after_pickling():
    labels, scores = generate_binormal(300)
    expected = isoroc.evaluate(labels, scores, prior=0.1).to_dict()
    for name in CURVE_METRIC_NAMES:
        scorer = pickle.loads(pickle.dumps(isoroc.scorer(name, prior=0.1)))
        assert scorer(labels, scores) == scorer(pd.Series(labels), list(scores)) == expected[name]
    assert isoroc.scorer()(2 * labels - 1, scores) == expected["auc"]
    assert isoroc.scorer(positive=0)(labels * 1, scores) == approx_value(1 - expected["auc"])
    assert isoroc.scorer(missing="drop")(np.array([1, 0, 0]), np.array([2, 1, np.nan])) == 1


@pytest.mark.parametrize(
    ("labels", "scores", "message"),
    [
        ([1, 0, 0], [1, np.nan, 0], "missing .* row 2"),
        ([1, np.nan, 0], [1, 2, 0], "missing .* row 2"),
        ([1, 0, 2], [1, 2, 0], "two classes"),
        ([1, 0, 0.5], [1, 2, 0], "two classes"),
        ([1, 1], [1, 2], "no negative rows"),
        ([], [], "no rows"),
        ([1, 0], [1, 2, 3], "same number of rows"),
        ([1, 0], [[0.1, 0.9], [0.8, 0.2]], "predict_proba"),
    ],
)
def test_scorer_validates_rows_on_every_call(labels, scores, message):
    with pytest.raises(isoroc.InputError, match=message):
        isoroc.scorer()(np.array(labels), np.array(scores, float))


@pytest.mark.parametrize(
    ("metric", "options", "message"),
    [
        ("recall", {}, "Did you mean 'tpr'"),
        ("auc", {"at_most": {"fpr": 0.1}}, "takes no at_least or at_most"),
        ("tpr", {"at_most": {"fpr": 5}}, "give 0.05"),
        ("auc", {"prior": 35}, "give 0.35"),
        ("auc", {"negative_rate": "rate"}, "must be a number"),
        ("auc", {"direction": "up"}, "direction must be"),
        ("auc", {"threads": 0}, "threads must be"),
    ],
)
def test_scorer_validates_options_on_creation(metric, options, message):
    with pytest.raises(isoroc.InputError, match=message):
        isoroc.scorer(metric, **options)


def test_scorer_requires_positive_for_text_labels():
    with pytest.raises(isoroc.InputError, match="give positive="):
        isoroc.scorer()(["Yes", "no"], [2, 1])


def test_scorer_receives_positive_class_probabilities_from_scikit_learn(training_data):
    features, classes = training_data
    expected = cross_val_score(LogisticRegression(), features, classes, scoring="roc_auc")
    for labels, positive in ((classes, None), (np.where(classes, "fraud", "ok"), "fraud")):
        scoring = make_scorer(isoroc.scorer(positive=positive), response_method="predict_proba")
        actual = cross_val_score(LogisticRegression(), features, labels, scoring=scoring)
        assert actual == pytest.approx(expected, abs=0.03)
        assert "auc" in repr(scoring)


@pytest.mark.slow
@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(300) % 3])
def test_scorer_matches_scikit_learn_in_every_lightgbm_round(training_data, weights):
    features, labels = training_data
    metrics = {"isoroc": isoroc.scorer("auc"), "scikit-learn": roc_auc_score}

    def evaluate_round(scores, dataset):
        return [
            (name, metric(dataset.get_label(), scores, sample_weight=dataset.get_weight()), True)
            for name, metric in metrics.items()
        ]

    history = {}
    lightgbm.train(
        {"objective": "binary", "verbose": -1, "num_threads": 1},
        lightgbm.Dataset(features[:300], labels[:300]),
        5,
        [lightgbm.Dataset(features[300:], labels[300:], weight=weights)],
        feval=evaluate_round,
        callbacks=[lightgbm.record_evaluation(history)],
    )
    rounds = history["valid_0"]
    assert rounds["isoroc"] == pytest.approx(rounds["scikit-learn"], rel=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("weights", [None, 1.0 + np.arange(300) % 3])
def test_scorer_matches_builtin_auc_in_every_xgboost_round(training_data, weights):
    features, labels = training_data

    def train_with_metric(metric):
        model = xgboost.XGBClassifier(n_estimators=5, eval_metric=metric, n_jobs=1)
        model.fit(
            features[:300],
            labels[:300],
            eval_set=[(features[300:], labels[300:])],
            sample_weight_eval_set=[weights],
            verbose=False,
        )
        return model.evals_result()["validation_0"]["auc"]

    assert train_with_metric(isoroc.scorer("auc")) == pytest.approx(
        train_with_metric("auc"), abs=1e-6
    )
