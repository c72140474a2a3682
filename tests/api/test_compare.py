"""`compare` with clustered rows, and its command."""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import t as student_t

import isoroc
from model_pairs import generate_model_pair, has_enough_clusters
from support import FRAUD, approx_value, override_sizes, run_cli, run_cli_json, size_overrides


def compute_cluster_residuals(labels, first, second, weights, clusters, auc_difference):
    """Return each cluster's weighted sum of the centered differences in placement values."""
    class_totals = np.where(labels, weights[labels].sum(), weights[~labels].sum())
    fractions = weights / class_totals
    # Entry [i, j] is 1 if only the first model ranks row i above row j, and -1 if only the second.
    pair_differences = 1.0 * np.greater.outer(first, first) - np.greater.outer(second, second)
    positive_placements = pair_differences @ (fractions * ~labels)
    negative_placements = (fractions * labels) @ pair_differences
    placements = np.where(labels, positive_placements, negative_placements)
    _, cluster_indices = np.unique(clusters, return_inverse=True)
    return np.bincount(cluster_indices, fractions * (placements - auc_difference))


@given(st.integers(0, 999), size_overrides, st.booleans())
def test_auc_interval_sums_placements_by_cluster(seed, overrides, is_weighted):
    row_count = 40
    random = np.random.default_rng(seed)
    labels, first, second = generate_model_pair(random, row_count)
    clusters = random.integers(9, size=row_count)
    weights = random.lognormal(size=row_count) if is_weighted else np.ones(row_count)
    assume(has_enough_clusters(labels, clusters))
    with override_sizes(overrides):
        comparison = isoroc.compare(
            labels, first, second, cluster=clusters, weight=weights if is_weighted else None
        )

    residuals = compute_cluster_residuals(
        labels, first, second, weights, clusters, comparison.difference
    )
    sum_of_squares = (residuals**2).sum()
    standard_error = math.sqrt(len(residuals) / (len(residuals) - 1) * sum_of_squares)
    degrees_of_freedom = sum_of_squares**2 / (residuals**4).sum()
    expected_half_width = standard_error * student_t.ppf(0.975, degrees_of_freedom)
    actual_half_width = comparison.difference_high - comparison.difference
    assert actual_half_width == approx_value(expected_half_width, 1e-7)


def test_row_with_null_cluster_is_singleton_cluster():
    labels, *scores = generate_model_pair(np.random.default_rng(0), 50)
    nullable_clusters = [f"c{index // 2}" if index < 30 else None for index in range(50)]
    filled_clusters = [name or str(index) for index, name in enumerate(nullable_clusters)]
    actual = isoroc.compare(labels, *scores, cluster=nullable_clusters)
    expected = isoroc.compare(labels, *scores, cluster=filled_clusters)
    assert actual.p_value == approx_value(expected.p_value)


def test_compare_rejects_too_few_clusters():
    labels, *scores = generate_model_pair(np.random.default_rng(0), 50)
    with pytest.raises(isoroc.InputError, match="only 1 cluster"):
        isoroc.compare(labels, *scores, cluster=labels)


@pytest.mark.slow
@pytest.mark.extended
def test_compare_command_prints_contrast_before_auc_test(tmp_path):
    command = ["compare", FRAUD, "--score", "score", "--score", "challenger", "--cluster", "card"]
    objective_flags = ["--criterion", "tpr", "--at-most", "fpr=1%", "--draws", 300]
    report_path = tmp_path / "report.html"
    result = run_cli(*command, *objective_flags, "--report", report_path)
    text = " ".join(result.stdout.split())
    assert text.index("paired bootstrap of 300 draws") < text.index("DeLong")
    assert text.index("DeLong") < text.index("only challenger")
    assert "paired bootstrap" in report_path.read_text()

    assert run_cli_json(*command)["contrast"] is None
    assert run_cli_json(*command, "--cost-fn", 9)["contrast"]["criterion"] == "cost"
    result = run_cli(*command, *objective_flags, "--require", "contrast_high<0", status=3)
    assert "contrast_high" in result.stderr
