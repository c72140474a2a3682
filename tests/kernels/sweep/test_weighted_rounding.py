"""Rounding errors in sums of weights do not depend on shards, and do not reach the results."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
import reference
from key_support import seeds
from support import generate_binormal, override_sizes


@given(seeds)
def test_running_sums_of_skewed_weights_end_exactly_at_totals(seed):
    random = np.random.default_rng(seed)
    scores = random.random(40)
    weights = random.lognormal(0, 3, 40)
    with override_sizes({"SHARD_ROWS": 3}):
        evaluation = isoroc.evaluate(np.arange(40) % 2, scores, weight=weights)
        table = evaluation.table()
    assert table.select("tp", "fp").row(-1) == (evaluation.n_pos, evaluation.n_neg)
    for name in ("tp", "fp"):
        assert table[name].is_sorted()
        assert table[name].n_unique() == 21


@pytest.mark.parametrize("shard_rows", [1, 2, 3, 4, 100])
def test_tie_tolerance_is_relative_to_optimum_of_all_shards(shard_rows):
    # Success increases by a relative 0.4e-12 at each positive, so only the last three are tied.
    labels = [1, *[0, 1] * 6, 0]
    weights = [1, *[1e-3, 1e-3 + 0.8e-12] * 6, 1]
    scores = np.arange(len(labels))[::-1]
    expected = reference.Curve(labels, scores, weights).best("success")
    with override_sizes({"SHARD_ROWS": shard_rows}):
        evaluation = isoroc.evaluate(labels, scores, weight=weights)
        actual = evaluation.best("success", at_least={"tpr": 0})
    assert actual.threshold == expected["threshold"] == 5


@given(seeds, st.sampled_from([7, 1 << 17]))
def test_hull_and_table_have_identical_sums(seed, shard_rows):
    labels, scores = generate_binormal(300, seed=seed)
    weights = np.random.default_rng(seed).lognormal(0, 3, 300)
    with override_sizes({"SHARD_ROWS": shard_rows}):
        evaluation = isoroc.evaluate(labels, scores, weight=weights)
        hull_points = evaluation.hull(["tp", "fp"]).select("tp", "fp").rows()
        table_points = evaluation.table(["tp", "fp"]).rows()
    assert set(hull_points) <= set(table_points)


def test_delong_interval_is_nan_for_single_weighted_positive():
    for weights in np.random.default_rng(0).exponential(size=(300, 4)):
        evaluation = isoroc.evaluate([0, 1, 0, 0], [4, 3, 2, 1], weight=weights)
        assert np.isnan(evaluation.auc_interval("delong")).all()
