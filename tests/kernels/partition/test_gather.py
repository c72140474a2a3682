"""Gathering buckets from several runs."""

import numpy as np
import polars as pl
import pytest

import isoroc
from isoroc.kernels.batch import NEGATIVE, POSITIVE, WEIGHT_SQUARES
from isoroc.kernels.partition.store import RunStore
from isoroc.kernels.sweep.merge import sweep_all_points
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.runtime.spill import load_spilled
from support import force_spill, generate_binormal, override_sizes


@pytest.fixture
def finalized_runs(monkeypatch):
    """A list that receives the runs of every store that is finalized during the test."""
    runs = []
    finalize = RunStore.finalize

    def record_runs(store):
        stored_runs = finalize(store)
        runs.extend(stored_runs)
        return stored_runs

    monkeypatch.setattr(RunStore, "finalize", record_runs)
    return runs


@pytest.mark.parametrize("spill", [False, True])
def test_gather_combines_materialized_and_deferred_squares(spill, finalized_runs):
    labels, scores = generate_binormal(40_000)
    scores[:20_000] = scores[:20_000].round()  # These rows are pre-aggregated.
    frame = pl.DataFrame({"y": labels, "s": scores, "w": 1.0 + np.arange(40_000) % 7})
    overrides = {"BATCH_ROWS": 1000, "FIRST_RUN_ROWS": 4000, "SHARD_ROWS": 500}
    with override_sizes(overrides), force_spill(spill):
        shards = isoroc.evaluate("y", "s", weight="w", data=frame.lazy())._curve.shards
        shard_points = shards.map(
            lambda index, shard: sweep_all_points(shard).drop_shared_start(index)
        )

    is_deferred = {
        bool(load_spilled(run).classes[NEGATIVE].square_sources) for run in finalized_runs
    }
    assert is_deferred == {False, True}
    actual = CurvePoints.concatenate(shard_points).sums[WEIGHT_SQUARES][1:, POSITIVE]
    positive_squares = (pl.col("w") ** 2).filter("y").sum()
    by_score = frame.group_by("s").agg(positive_squares).sort("s", descending=True)
    np.testing.assert_allclose(actual, by_score["w"].cum_sum(), rtol=1e-12)


def test_single_key_bucket_is_gathered_as_one_row():
    row_indices = np.arange(900_000)
    scores = np.where(row_indices % 3, 0.5, np.linspace(0, 1, 900_000))
    shards = isoroc.evaluate(row_indices % 2, scores)._curve.shards
    assert max(shards.map(lambda _, shard: shard.rows.row_count)) < 300_000
