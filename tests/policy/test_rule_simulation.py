"""The true performance of recommended rules in a simulated population."""

import numpy as np
import pytest

import isoroc
from simulation import TRIAL_COUNT, compute_optimal_threshold, compute_true_metrics, draw_sample

pytestmark = [pytest.mark.slow, pytest.mark.extended]


def iter_true_rule_metrics(positive_count, negative_count, prior, is_weighted=False, **objective):
    """Yield the true metrics of the rule of each trial in which `rule(**objective)` finds one."""
    generator = np.random.default_rng(0)
    row_count = positive_count + negative_count
    for _ in range(TRIAL_COUNT):
        weights = generator.choice([1, 10], row_count) if is_weighted else None
        labels, scores = draw_sample(generator, positive_count, negative_count)
        evaluation = isoroc.evaluate(labels, scores, prior=prior, weight=weights)
        try:
            rule = evaluation.rule(**objective)
        except isoroc.InputError as error:
            assert "It would take" in str(error) or "No threshold" in str(error)
        else:
            yield compute_true_metrics(rule.threshold, prior)


@pytest.mark.parametrize("is_weighted", [False, pytest.param(True, marks=pytest.mark.extended)])
@pytest.mark.parametrize("negative_count", [300, pytest.param(3000, marks=pytest.mark.extended)])
def test_default_rule_rarely_costs_more_than_empty_selection(negative_count, is_weighted):
    prior = 0.001  # This is also the cost of the empty selection.
    trials = iter_true_rule_metrics(500, negative_count, prior, is_weighted)
    assert np.mean([metrics["cost"] > prior for metrics in trials]) < 0.1


def test_default_rule_is_nearly_optimal_on_large_samples():
    prior = 0.1
    costs = [metrics["cost"] for metrics in iter_true_rule_metrics(500, 3000, prior)]
    optimal_cost = compute_true_metrics(compute_optimal_threshold(prior), prior)["cost"]
    assert np.mean(costs) < 1.02 * optimal_cost


@pytest.mark.parametrize(
    ("prior", "positive_count", "negative_count", "min_precision"),
    [(0.001, 500, 5000, 0.9), (0.05, 500, 5000, 0.5), (0.3, 30, 60, 0.6)],
)
def test_precision_constraint_holds_in_population(
    prior, positive_count, negative_count, min_precision
):
    trials = iter_true_rule_metrics(
        positive_count,
        negative_count,
        prior,
        criterion="tpr",
        at_least={"precision": min_precision},
    )
    violation_count = sum(metrics["precision"] < min_precision for metrics in trials)
    assert violation_count <= 0.05 * TRIAL_COUNT
