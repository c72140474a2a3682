"""The metrics of a complete curve, by name."""

from unittest import mock

import pytest

import isoroc
from isoroc.kernels.sweep.auc import AucStatistics
from isoroc.stats.curve_metrics import (
    CURVE_METRIC_NAMES,
    compute_curve_metric,
    compute_curve_metrics,
)
from support import approx_value, generate_binormal

LABELS, SCORES = generate_binormal(300)


@pytest.fixture
def curve():
    """A curve whose prior changed after its sweep."""
    return isoroc.evaluate(LABELS, SCORES).with_prior(0.05)._curve


def test_curve_metrics_match_group_metrics(curve):
    summary = isoroc.summarize(LABELS, SCORES, by=[0] * len(LABELS), prior=0.05, group_prior="same")
    metrics = compute_curve_metrics(curve)
    assert tuple(metrics) == CURVE_METRIC_NAMES
    for name, value in metrics.items():
        assert value == compute_curve_metric(curve, name)
        assert value == approx_value(summary[name].item()), name


@pytest.mark.parametrize("name", ["auc", "ks", "gini"])
def test_compute_curve_metric_needs_no_sweep_or_interval(curve, name):
    with (
        mock.patch.object(curve.shards, "map", side_effect=AssertionError),
        mock.patch.object(AucStatistics, "compute_auc_interval", side_effect=AssertionError),
    ):
        assert 0 < compute_curve_metric(curve, name) < 1


def test_compute_curve_metrics_sweeps_once_for_precision_and_once_for_interval(curve):
    with mock.patch.object(curve.shards, "map", wraps=curve.shards.map) as map_shards:
        compute_curve_metrics(curve)
    assert map_shards.call_count == 2
