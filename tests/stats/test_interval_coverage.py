"""Simulated coverage and width of the confidence intervals of points and curves."""

import numpy as np
import pytest
from scipy.stats import norm

import isoroc
from simulation import (
    MIN_COVERAGE,
    SAMPLING_DESIGNS,
    SIGNAL,
    TRIAL_COUNT,
    TRUE_AUC,
    compute_coverage,
    compute_true_metrics,
    draw_downsampled,
    draw_sample,
)

pytestmark = [pytest.mark.slow, pytest.mark.extended]

INTERVAL_METRICS = [
    *("tpr", "fpr", "success", "precision", "npv"),
    *("cost", "flagged", "lift", "lr_pos", "lr_neg"),
]
NORMAL_INTERVAL_WIDTH = 3.92  # The width of a 95% interval, in standard deviations.


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def assert_metrics_covered(points, true_metrics):
    for name in INTERVAL_METRICS:
        intervals = [(point[f"{name}_low"], point[f"{name}_high"]) for point in points]
        assert compute_coverage(intervals, true_metrics[name]) >= MIN_COVERAGE, name


@pytest.mark.parametrize("positive_count", [2, 5, 15, 50])
def test_auc_interval_covers_with_few_positives(generator, positive_count):
    intervals = [
        isoroc.evaluate(*draw_sample(generator, positive_count, 200)).auc_interval()
        for _ in range(TRIAL_COUNT)
    ]
    assert compute_coverage(intervals, TRUE_AUC) >= MIN_COVERAGE


def test_auc_interval_is_narrow_on_large_samples(generator):
    evaluations = [isoroc.evaluate(*draw_sample(generator, 1000, 5000)) for _ in range(TRIAL_COUNT)]
    mean_width = np.mean([np.diff(evaluation.auc_interval()) for evaluation in evaluations])
    standard_deviation = np.std([evaluation.auc for evaluation in evaluations])
    assert mean_width < 1.15 * NORMAL_INTERVAL_WIDTH * standard_deviation


def test_auc_interval_is_wide_on_four_rows():
    low, _ = isoroc.evaluate([1, 1, 0, 0], [4, 3, 2, 1]).auc_interval()
    assert low < 0.5


@pytest.mark.parametrize(
    ("negative_rate", "threshold"),
    [
        pytest.param(None, 2.3, marks=pytest.mark.extended),
        (0.1, 2.3),
        pytest.param(0.1, 1.0, marks=pytest.mark.extended),
        pytest.param(None, 3.5, marks=pytest.mark.extended),
    ],
)
def test_point_intervals_cover_with_estimated_prior(generator, negative_rate, threshold):
    class_counts = generator.poisson([100, 20_000 * (negative_rate or 1)], (TRIAL_COUNT, 2))
    points = []
    for positive_count, negative_count in class_counts:
        labels, scores = draw_sample(generator, positive_count, negative_count)
        evaluation = isoroc.evaluate(labels, scores, negative_rate=negative_rate, cost_fn=50)
        points.append(evaluation.at(threshold).to_dict())
    assert_metrics_covered(points, compute_true_metrics(threshold, 100 / 20_100, cost_fn=50))


def test_group_intervals_cover_with_implied_priors(generator):
    labels, scores = draw_sample(generator, 40 * TRIAL_COUNT, 400 * TRIAL_COUNT)
    frame = isoroc.summarize(
        labels,
        scores,
        by=generator.integers(TRIAL_COUNT, size=len(labels)),
        prior=0.01,
        group_prior="implied",
        threshold=2,
        metrics=[f"{name}_{bound}" for name in INTERVAL_METRICS for bound in ("low", "high")],
    )
    assert_metrics_covered(frame.to_dicts(), compute_true_metrics(2, 0.01))
    assert compute_coverage(frame.select("auc_low", "auc_high").rows(), TRUE_AUC) >= MIN_COVERAGE


@pytest.mark.parametrize("design", SAMPLING_DESIGNS)
def test_intervals_cover_with_negative_rate_column(generator, design):
    points = []
    auc_intervals = []
    for _ in range(TRIAL_COUNT):
        labels, scores, rates = draw_downsampled(generator, design)
        evaluation = isoroc.evaluate(labels, scores, negative_rate=rates, cost_fn=50)
        points.append(evaluation.at(2.3).to_dict())
        auc_intervals.append(evaluation.auc_interval())

    assert_metrics_covered(points, compute_true_metrics(2.3, 400 / 40_400, cost_fn=50))
    assert compute_coverage(auc_intervals, TRUE_AUC) >= MIN_COVERAGE
    mean_width = np.mean([point["fpr_high"] - point["fpr_low"] for point in points])
    standard_deviation = np.std([point["fpr"] for point in points])
    assert mean_width < 1.3 * NORMAL_INTERVAL_WIDTH * standard_deviation


@pytest.mark.parametrize("negative_count", [100, 5000])
def test_average_precision_interval_covers_with_few_negatives(generator, negative_count):
    prior = 0.001
    positive_quantiles = SIGNAL + norm.isf((np.arange(10_000) + 0.5) / 10_000)
    tp = prior * norm.sf(positive_quantiles - SIGNAL)
    fp = (1 - prior) * norm.sf(positive_quantiles)
    true_average_precision = np.mean(tp / (tp + fp))

    intervals = []
    for _ in range(TRIAL_COUNT):
        evaluation = isoroc.evaluate(*draw_sample(generator, 200, negative_count), prior=prior)
        intervals.append(evaluation.average_precision_interval())
    assert compute_coverage(intervals, true_average_precision) >= MIN_COVERAGE
