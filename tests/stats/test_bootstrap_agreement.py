"""The bootstrap against DeLong's interval, and against resampling the rows."""

import numpy as np
import pytest

import isoroc
from curve_support import WEIGHT_KINDS, evaluate_binormal_sample
from support import approx_value, generate_binormal


@pytest.mark.parametrize("weight_kind", WEIGHT_KINDS)
def test_bootstrap_auc_interval_matches_delong(weight_kind):
    evaluation = evaluate_binormal_sample(weight_kind, seed=1)
    expected = evaluation.auc_interval("delong")
    assert evaluation.bootstrap(3000).auc == pytest.approx(expected, abs=0.006)


@pytest.mark.extended
def test_bootstrap_draws_match_resampled_rows():
    draw_count = 2000
    labels, scores = generate_binormal(100, prior=0.5)
    evaluation = isoroc.evaluate(labels, scores, prior=0.35)
    class_rows = [np.flatnonzero(labels == label) for label in (0, 1)]
    random = np.random.default_rng(0)
    expected_draws = []
    for _ in range(draw_count):
        indices = np.concatenate([random.choice(rows, len(rows)) for rows in class_rows])
        draw = isoroc.evaluate(labels[indices], scores[indices], prior=0.35)
        best = draw.best()
        optimism = best.success - evaluation.at(best.threshold).success
        expected_draws.append([draw.auc, draw.average_precision, draw.ks, best.threshold, optimism])

    bootstrap = evaluation.bootstrap(draw_count)
    for actual, expected in zip(bootstrap.draws, np.transpose(expected_draws), strict=True):
        standard_error = expected.std() * np.sqrt(2 / draw_count)  # Of a difference of two means.
        assert actual.mean() == pytest.approx(expected.mean(), abs=4 * standard_error)
        assert actual.std() == pytest.approx(expected.std(), rel=0.1)
    assert bootstrap.optimism == approx_value(bootstrap.draws["optimism"].mean())
    assert bootstrap.threshold.low <= evaluation.best().threshold < bootstrap.threshold.high


def test_bootstrap_depends_on_the_seed_but_not_on_the_thread_count():
    labels, scores = generate_binormal(20_000)
    serial = isoroc.evaluate(labels, scores, threads=1)
    parallel = isoroc.evaluate(labels, scores, threads=4)
    expected = serial.bootstrap(50, seed=3)
    assert parallel.bootstrap(50, seed=3).draws.equals(expected.draws)
    assert serial.bootstrap(50, seed=4).auc != expected.auc
