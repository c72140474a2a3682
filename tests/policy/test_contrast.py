"""The options of a contrast, and the coverage of its confidence interval."""

import math

import numpy as np
import pytest
from scipy.stats import norm

import isoroc
from model_pairs import generate_model_pair


def test_contrast_rejects_confidence_bound_as_criterion():
    comparison = isoroc.compare(*generate_model_pair(np.random.default_rng(0), 50))
    with pytest.raises(isoroc.InputError, match="confidence bound 'lr_pos_low'"):
        comparison.contrast("lr_pos_low")


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(("positive_clusters", "cluster_size"), [(30, 1), (150, 1), (60, 5)])
def test_intervals_cover_true_difference_with_clusters(positive_clusters, cluster_size):
    trial_count = 300
    row_count = 2000
    max_fpr = 0.01
    row_noise = 0.2  # Each row adds this much noise to the score of its cluster.
    score_std = math.hypot(1, row_noise)
    signals = np.array([1.8, 1.5]) / score_std
    first_tpr, second_tpr = norm.sf(norm.isf(max_fpr) - signals)
    first_auc, second_auc = norm.cdf(signals / math.sqrt(2))

    def covers_auc_difference(comparison):
        return comparison.difference_low <= first_auc - second_auc <= comparison.difference_high

    random = np.random.default_rng(0)
    cluster_count = row_count // cluster_size
    clusters = np.repeat(np.arange(cluster_count), cluster_size)
    contrast_covered_count = 0
    auc_covered_count = 0
    unclustered_covered_count = 0
    for _ in range(trial_count):
        cluster_labels, *cluster_scores = generate_model_pair(
            random, cluster_count, signal_gap=0.3, prior=positive_clusters / cluster_count
        )
        labels = cluster_labels[clusters]
        scores = [
            model_scores[clusters] + random.normal(0, row_noise, row_count)
            for model_scores in cluster_scores
        ]
        clustered = isoroc.compare(labels, *scores, prior=0.001, cluster=clusters)
        unclustered = isoroc.compare(labels, *scores, prior=0.001)
        contrast = clustered.contrast("tpr", at_most={"fpr": max_fpr}, draws=200)
        contrast_covered_count += contrast.low <= first_tpr - second_tpr <= contrast.high
        auc_covered_count += covers_auc_difference(clustered)
        unclustered_covered_count += covers_auc_difference(unclustered)

    assert contrast_covered_count >= 0.92 * trial_count
    assert auc_covered_count >= 0.92 * trial_count
    if cluster_size > 1:
        assert unclustered_covered_count < 0.8 * trial_count


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("cluster_count", [5, 10])
def test_contrast_controls_type_1_error_with_few_clusters(cluster_count):
    trial_count = 200
    row_count = 500
    random = np.random.default_rng(0)
    clusters = np.arange(row_count) % cluster_count
    rejection_count = 0
    for _ in range(trial_count):
        comparison = isoroc.compare(*generate_model_pair(random, row_count), cluster=clusters)
        contrast = comparison.contrast("tpr", at_most={"fpr": 0.1}, draws=400)
        if not contrast.low <= 0 <= contrast.high:
            rejection_count += 1
    assert rejection_count <= 0.08 * trial_count
