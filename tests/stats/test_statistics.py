"""The statistics of one shard, and their merge over the shards of a curve."""

from functools import partial
from unittest import mock

import numpy as np
import pytest

import isoroc
from isoroc.stats import statistics
from isoroc.stats.losses import ProbabilityCorrection, compute_loss_sums
from isoroc.stats.statistics import StatisticsRequest, compute_merged_statistics
from support import generate_binormal, override_sizes

LOSS_FUNCTION = partial(compute_loss_sums, correction=ProbabilityCorrection("logit", 1.0))


def build_curve(**options):
    labels, scores = generate_binormal(500)
    return isoroc.evaluate(labels, scores, **options)._curve


def compute_mergeable_statistics(curve):
    request = StatisticsRequest(
        curve.evaluator,
        with_auc=True,
        with_precision_bounds=True,
        with_shape=True,
        with_savings=True,
        loss_function=LOSS_FUNCTION,
    )
    return compute_merged_statistics(curve.shards, request)


@pytest.mark.parametrize("weight", [None, 1.0 + np.arange(500) % 3], ids=["uniform", "nonuniform"])
def test_merged_statistics_match_single_shard(weight):
    expected = compute_mergeable_statistics(build_curve(weight=weight))
    with override_sizes({"SHARD_ROWS": 20}):
        actual = compute_mergeable_statistics(build_curve(weight=weight))
    assert len(expected.shape.flat_starts) == 1 < len(actual.shape.flat_starts)
    for name in ("auc_sums", "precision_bounds", "held_out_savings", "loss_sums"):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-9)
    np.testing.assert_array_equal(actual.shape.hull.keys, expected.shape.hull.keys)


def test_compute_statistics_runs_no_sweep_for_losses():
    curve = build_curve()
    request = StatisticsRequest(curve.evaluator, loss_function=LOSS_FUNCTION)
    with (
        mock.patch.object(statistics, "sweep_all_points", side_effect=AssertionError),
        mock.patch.object(statistics, "sweep_corner_points", side_effect=AssertionError),
    ):
        result = compute_merged_statistics(curve.shards, request)
    assert result.loss_sums.size > 0
    assert result.auc_sums.size == 0
