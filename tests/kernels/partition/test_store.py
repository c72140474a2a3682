"""Rows and payloads stay aligned through partitioning, pre-aggregation and spilling."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

import isoroc
import support
from isoroc.kernels import sizes
from isoroc.kernels.batch import NEGATIVE, POSITIVE, ROW_INDEX, WEIGHT, Batch, as_readonly
from isoroc.kernels.keys import decode_key
from isoroc.kernels.partition.store import RunStore
from isoroc.kernels.sweep.shards import LocalShardSet
from isoroc.runtime.resources import ResourceManager
from support import (
    assert_running_sums,
    force_spill,
    generate_binormal,
    override_sizes,
    size_overrides,
)

THREAD_COUNT = 2

tied_scores = support.scores | st.just(1.0)
payload_values = st.sampled_from([0.25, 1.0, 3.5, 1000.0])  # Their sums are exact.
payload_labels = st.sampled_from([None, NEGATIVE, POSITIVE])  # None means both classes.


def build_shards(batch):
    store = RunStore(-1.0, ResourceManager(THREAD_COUNT, None))
    for start in range(0, batch.row_count, sizes.BATCH_ROWS):
        store.add_batch(batch.take(slice(start, start + sizes.BATCH_ROWS)))
    return LocalShardSet(store.finalize(), THREAD_COUNT)


@given(
    st.lists(st.tuples(tied_scores, st.booleans()), min_size=1, max_size=40),
    st.dictionaries(st.sampled_from([WEIGHT, "amount", "cost"]), payload_labels),
    size_overrides,
    st.booleans(),
    st.data(),
)
def test_store_preserves_payload_sums_of_each_class(
    rows, labels_by_payload, overrides, spill, data
):
    columns = st.lists(payload_values, min_size=len(rows), max_size=len(rows))
    payloads = {name: as_readonly(np.array(data.draw(columns))) for name in labels_by_payload}
    class_specific = {name: label for name, label in labels_by_payload.items() if label is not None}
    scores, labels = (as_readonly(np.array(column)) for column in zip(*rows, strict=True))
    batch = Batch(scores, labels, payloads=payloads, class_specific=class_specific)
    with override_sizes(overrides), force_spill(spill):
        assert_running_sums(build_shards(batch), batch)


@given(st.lists(tied_scores, min_size=1, max_size=40), size_overrides, st.booleans())
def test_store_never_aggregates_rows_with_row_index(score_values, overrides, spill):
    scores = as_readonly(np.array(score_values))
    row_indices = as_readonly(np.arange(len(scores), dtype=float))
    batch = Batch(scores, as_readonly(row_indices % 3 == 0), payloads={ROW_INDEX: row_indices})

    with override_sizes(overrides), force_spill(spill):
        classes_by_shard = build_shards(batch).map(lambda _, shard: shard.rows.classes)

    for label, shard_columns in enumerate(zip(*classes_by_shard, strict=True)):
        indices = np.concatenate([columns.payloads[ROW_INDEX] for columns in shard_columns])
        indices = indices.astype(int)
        assert sorted(indices) == np.flatnonzero(batch.label == label).tolist()
        keys = np.concatenate([columns.keys for columns in shard_columns])
        assert decode_key(keys, -1.0).tolist() == scores[indices].tolist()


def join_halves(first, second):
    """Return the first half of `first`, followed by the second half of `second`."""
    return np.where(np.arange(len(first)) < len(first) // 2, first, second)


SCORE_TRANSFORMS = {
    "ascending": np.sort,
    "descending": lambda scores: np.sort(scores)[::-1],
    "shift_at_midpoint": lambda scores: join_halves(scores, 1e6 + scores / 1e6),
    "tied_then_distinct": lambda scores: join_halves(scores.round(), scores),
    "distinct_then_constant": lambda scores: join_halves(scores, 0.25),
    "two_narrow_modes": lambda scores: 1 / (1 + np.exp(-np.sign(scores) * 20 - scores)),
}


@pytest.mark.parametrize("spill", [False, True])
@pytest.mark.parametrize("transform_name", SCORE_TRANSFORMS)
def test_store_balances_shards_when_first_run_is_unrepresentative(transform_name, spill):
    labels, scores = generate_binormal(60_000)
    scores = SCORE_TRANSFORMS[transform_name](scores)
    overrides = {"BATCH_ROWS": 1000, "FIRST_RUN_ROWS": 4000, "SHARD_ROWS": 500}
    with override_sizes(overrides), force_spill(spill):
        evaluation = isoroc.evaluate("y", "s", data=pl.LazyFrame({"y": labels, "s": scores}))
        shard_sizes = evaluation._curve.shards.map(lambda _, shard: shard.rows.row_count)
        table = evaluation.table()

    assert max(shard_sizes) <= 4000
    fpr, tpr, thresholds = roc_curve(labels, scores, drop_intermediate=False)
    assert table["threshold"].to_list() == thresholds.tolist()
    np.testing.assert_allclose(table.select("fpr", "tpr"), np.column_stack([fpr, tpr]), rtol=1e-14)
    assert evaluation.auc == pytest.approx(np.trapezoid(tpr, fpr), rel=1e-12)
