"""A population with known true metrics, for seeded simulations of coverage and bias.

The scores of the negatives are standard normal. Those of the positives are shifted by `SIGNAL`.
"""

from statistics import NormalDist

import numpy as np
from scipy.stats import norm

import reference

SIGNAL = 2.0
TRUE_AUC = NormalDist().cdf(SIGNAL / 2**0.5)
TRIAL_COUNT = 600
MIN_COVERAGE = 0.92  # The simulated coverage that a 95% interval must reach.

# Each sampling design maps the scores to the probability that a negative row is kept.
SAMPLING_DESIGNS = {
    "all_high_scores": lambda scores, generator: np.where(scores > 1.65, 1, 0.02),
    "few_high_scores": lambda scores, generator: np.where(scores > 1.65, 0.02, 0.2),
    "logistic_in_score": lambda scores, generator: 1 / (1 + np.exp(4 - 2 * scores)),
    "by_segment": lambda scores, generator: np.where(
        generator.random(len(scores)) < 0.5, 0.5, 0.05
    ),
}


def draw_sample(generator, positive_count, negative_count):
    """Return labels and scores, with the positives first."""
    row_count = positive_count + negative_count
    labels = np.arange(row_count) < positive_count
    return labels, generator.normal(size=row_count) + SIGNAL * labels


def draw_downsampled(generator, design, mean_positive_count=400, mean_negative_count=40_000):
    """Return the labels, scores and negative rates of the rows that the sampling `design` keeps."""
    positive_count = generator.poisson(mean_positive_count)
    negative_count = generator.poisson(mean_negative_count)
    labels, scores = draw_sample(generator, positive_count, negative_count)
    rates = SAMPLING_DESIGNS[design](scores, generator)
    is_kept = labels | (generator.random(len(labels)) < rates)
    return labels[is_kept], scores[is_kept], rates[is_kept]


def compute_true_metrics(threshold, prior, cost_fn=1):
    """Return the population's metrics at `threshold`, by name."""
    tpr = norm.sf(threshold - SIGNAL)
    fpr = norm.sf(threshold)
    return reference.compute_metrics(tpr, fpr, prior, cost_fn)


def compute_optimal_threshold(prior):
    """Return the threshold with the highest accuracy in the population."""
    return SIGNAL / 2 + np.log((1 - prior) / prior) / SIGNAL


def compute_coverage(intervals, true_value):
    """Return the fraction of the (low, high) pairs in `intervals` that contain `true_value`."""
    low, high = np.transpose(intervals)
    return np.mean((low <= true_value) & (true_value <= high))
