"""The bias of the `regret` column in a simulated population."""

import numpy as np
import pytest

import isoroc
from simulation import compute_optimal_threshold, compute_true_metrics, draw_sample

PRIOR = 0.1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("positive_count", "negative_count"), [(10, 40), (30, 100), (3000, 10_000)]
)
@pytest.mark.parametrize("decimals", [0, 9])
def test_regret_has_no_upward_bias(positive_count, negative_count, decimals):
    group_count = 100_000 // positive_count
    optimal_threshold = compute_optimal_threshold(PRIOR)
    poor_threshold = optimal_threshold - 2
    generator = np.random.default_rng(0)
    labels, scores = draw_sample(
        generator, positive_count * group_count, negative_count * group_count
    )
    # The rounding grid is shifted so that the optimal threshold lies between two tied values.
    scores = (scores - optimal_threshold + 0.5).round(decimals) + optimal_threshold - 0.5
    group_ids = np.arange(len(labels)) % group_count

    def compute_mean_regret(threshold):
        frame = isoroc.summarize(
            labels, scores, threshold=threshold, by=group_ids, prior=PRIOR, group_prior="same"
        )
        return frame["regret"].mean()

    optimal_cost = compute_true_metrics(optimal_threshold, PRIOR)["cost"]
    assert -0.4 < compute_mean_regret(optimal_threshold) / optimal_cost < 0.03

    expected = compute_true_metrics(poor_threshold, PRIOR)["cost"] - optimal_cost
    tolerance = (0.4 if positive_count < 100 else 0.03) * optimal_cost
    assert compute_mean_regret(poor_threshold) == pytest.approx(expected, abs=tolerance)
