"""The stratified bootstrap, compared with row-level resampling and with a known population."""

import numpy as np
import pytest

import isoroc
from simulation import (
    TRIAL_COUNT,
    compute_coverage,
    compute_optimal_threshold,
    draw_downsampled,
    draw_sample,
)
from support import generate_binormal


@pytest.mark.parametrize("direction", ["higher", "lower"])
def test_intervals_are_percentiles_of_draws(direction):
    labels, scores = generate_binormal(500)
    signed_scores = scores if direction == "higher" else -scores
    evaluation = isoroc.evaluate(labels, signed_scores, direction=direction, level=0.8)
    bootstrap = evaluation.bootstrap(101)
    assert bootstrap.draws.columns == ["auc", "average_precision", "ks", "threshold", "optimism"]
    for name in ("auc", "average_precision", "ks", "threshold"):
        sorted_values = bootstrap.draws[name].sort()
        assert getattr(bootstrap, name) == (sorted_values[10], sorted_values[90])
    assert bootstrap.optimism == pytest.approx(bootstrap.draws["optimism"].mean())


@pytest.mark.slow
def test_weighted_bootstrap_matches_row_resampling():
    generator = np.random.default_rng(0)
    labels, scores, rates = draw_downsampled(generator, "all_high_scores")
    evaluation = isoroc.evaluate(labels, scores, negative_rate=rates)
    expected_draws = {"auc": [], "optimism": []}
    for _ in range(TRIAL_COUNT):
        weights = generator.poisson(1, len(labels)) / np.where(labels, 1, rates)
        resampled = isoroc.evaluate(labels, scores, weight=weights, prior=evaluation.prior)
        optimum = resampled.best()
        optimism = optimum.success - evaluation.at(optimum.threshold).success
        expected_draws["auc"].append(resampled.auc)
        expected_draws["optimism"].append(optimism)

    actual_draws = evaluation.bootstrap(TRIAL_COUNT).draws
    for name, expected in expected_draws.items():
        actual = actual_draws[name]
        assert actual.mean() == pytest.approx(np.mean(expected), abs=0.2 * np.std(expected))
        assert actual.std() == pytest.approx(np.std(expected), rel=0.15)


def test_threshold_interval_is_nan_with_few_errors():
    bootstrap = isoroc.evaluate(*generate_binormal(200, signal=10)).bootstrap(20)
    assert np.isnan(bootstrap.threshold).all()


@pytest.mark.slow
@pytest.mark.extended
def test_threshold_interval_covers_or_is_nan():
    generator = np.random.default_rng(0)

    def simulate_intervals(prior):
        intervals = []
        for _ in range(150):
            evaluation = isoroc.evaluate(*draw_sample(generator, 500, 2000), prior=prior)
            intervals.append(evaluation.bootstrap(200).threshold)
        return intervals

    assert np.isnan(simulate_intervals(0.001)).mean() > 0.98
    assert compute_coverage(simulate_intervals(0.1), compute_optimal_threshold(0.1)) >= 0.9
