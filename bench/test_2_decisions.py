"""Decisions."""

from functools import cache

import numpy as np
import pytest
from sklearn.calibration import calibration_curve
from sklearn.metrics import brier_score_loss, log_loss

import isoroc
from inputs import PRIOR, ROW_COUNT, get_arrays
from results import Target

# By name, the target ratio against the summary, and a query of an existing evaluation.
QUERIES = {
    "a constrained optimum": (
        1,
        lambda ev: ev.best("tpr", at_least={"precision": 0.8}, at_most={"flagged": 0.1}),
    ),
    "5 bands": (1, lambda ev: ev.bands(5)),
    "gains": (1, lambda ev: ev.gains(10)),
    "DeLong's interval": (1, lambda ev: ev.auc_interval()),
    "the best `lr_pos_low`": (None, lambda ev: ev.best("lr_pos_low")),
    "partial AUC": (None, lambda ev: ev.partial_auc(0.1)),
    "the optimum at another prior": (None, lambda ev: ev.with_prior(0.01).best()),
    "the prior of ten million scores": (None, lambda ev: ev.estimate_prior(get_arrays()[1])),
}


@cache
def get_evaluation(library):
    return library.evaluate(*get_arrays(), prior=PRIOR)


def build_summary_target(ratio):
    labels, scores = get_arrays()
    return Target(
        ratio, {"isoroc's summary": lambda: isoroc.evaluate(labels, scores, prior=PRIOR).best()}
    )


def generate_challenger(scores):
    return scores + np.random.default_rng(1).normal(0, 0.1, len(scores))


@pytest.mark.parametrize("work", QUERIES)
def test_query(bench, work):
    ratio, query = QUERIES[work]
    bench.run(work, lambda library: query(get_evaluation(library)), build_summary_target(ratio))


def test_correct_probability(bench):
    _, scores = get_arrays()
    bench.run(
        "correcting ten million probabilities",
        lambda library: library.correct_probability(scores, negative_rate=0.1),
        build_summary_target(None),
    )


def test_compare(bench, ranking_libraries):
    labels, scores = get_arrays()
    challenger = generate_challenger(scores)
    two_aucs = ranking_libraries.measure("run_rapidstats_two_aucs", labels, scores, challenger)
    bench.run(
        "`compare`",
        lambda library: library.compare(labels, scores, challenger).z,
        Target(None, {"rapidstats, two AUCs and no test": two_aucs}),
    )


def test_bootstrap(bench, ranking_libraries):
    labels, scores = get_arrays(row_count=100_000)

    def compute_interval(library):
        return library.evaluate(labels, scores).bootstrap(1000).auc

    baseline = ranking_libraries.measure("run_rapidstats_bootstrap", labels, scores)
    work = "1,000 bootstrap draws, 100,000 rows"
    bench.run(work, compute_interval, Target(12, {"rapidstats": baseline}))
    assert list(compute_interval(isoroc)) == pytest.approx(baseline.answer, abs=0.001)


def test_summary_with_cost_column(bench):
    labels, scores = get_arrays()
    amounts = np.random.default_rng(1).lognormal(4, 1.5, ROW_COUNT)

    def find_best_cost(library):
        evaluation = library.evaluate(labels, scores, prior=PRIOR, cost_fn=amounts, cost_flag=30)
        return evaluation.best().cost

    bench.run("summary with a column of costs", find_best_cost, build_summary_target(1 / 1.5))


def test_calibration(bench):
    labels, scores = get_arrays()

    def compute_losses(library):
        calibration = library.evaluate(labels, scores, scale="probability").calibration()
        assert calibration.table.height == 10
        return calibration.brier + calibration.log_loss

    def compute_scikit_learn_losses():
        calibration_curve(labels, scores, n_bins=10, strategy="quantile")
        return float(brier_score_loss(labels, scores) + log_loss(labels, scores))

    bench.run(
        "Brier, log loss and the table of deciles",
        compute_losses,
        Target(8, {"scikit-learn": compute_scikit_learn_losses}),
    )


def test_contrast(bench):
    labels, scores = get_arrays(row_count=100_000)
    challenger = generate_challenger(scores)

    def compute_contrast(library):
        comparison = library.compare(labels, scores, challenger)
        return comparison.contrast("tpr", at_most={"fpr": 0.001}).low

    bootstrap = {"isoroc's `bootstrap`": lambda: isoroc.evaluate(labels, scores).bootstrap(1000)}
    bench.run("1,000 draws of `contrast`, 100,000 rows", compute_contrast, Target(1 / 3, bootstrap))
