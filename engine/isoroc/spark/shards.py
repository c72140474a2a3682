"""A `ShardSet` whose shards are cached on the executors.

Each partition is validated and stored in runs. The driver chooses splitters from a sample of their
keys. The runs are repartitioned by those, shuffled as whole buckets, and combined into one cached
row for each shard.
"""

import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from isoroc.errors import InputError
from isoroc.execution.plan import QueryPlan
from isoroc.execution.scan_result import ScanResult
from isoroc.execution.sink import PooledScore, ScoreSink
from isoroc.execution.totals import GroupTotals
from isoroc.io.validate import ValidatedBatch
from isoroc.io.validation_report import ValidationReport
from isoroc.kernels.batch import WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.partition.gather import combine_runs, gather_buckets
from isoroc.kernels.partition.runs import list_summable_payload_names
from isoroc.kernels.partition.splitters import choose_splitters
from isoroc.kernels.partition.store import repartition_run, sample_keys
from isoroc.kernels.sweep.points import PayloadSums, Shard
from isoroc.kernels.sweep.shards import build_shard, compute_prefix_sums
from isoroc.runtime.spill import load_spilled
from isoroc.spark.scan import collect_validated, map_validated_rows
from isoroc.spark.transport import (
    DRIVER_TAG,
    MESSAGE_SCHEMA,
    MessageEncoder,
    Messages,
    RecordBatches,
    collect_messages,
    decode_messages,
    map_partitions,
    try_persist,
    try_unpersist,
)

RUN_ROWS = 1 << 21  # The rows of a run, and of a shard.
_SAMPLES_PER_SHARD = 64
_RUN_TAG = 0


class ShardIndex(NamedTuple):
    """What a task needs to turn a cached row into a `Shard`."""

    tags: Array  # The bucket number of each shard, which tags its row.
    weights: Array  # [shard, class], to detect rows that Spark recomputed differently.
    prefix_sums: PayloadSums

    def iter_shards(self, batches: RecordBatches) -> Iterator[tuple[int, Shard]]:
        """Yield the index and the shard of each cached row in `batches`."""
        for tag, rows in decode_messages(batches):
            index = min(int(np.searchsorted(self.tags, tag)), len(self.tags) - 1)
            (weights,) = rows.sum_payload(WEIGHT)
            if not np.allclose(weights, self.weights[index], rtol=1e-9, atol=0):
                raise InputError(
                    "Spark lost cached rows and computed different ones. Checkpoint the data, "
                    "or write it out, so that it is the same each time it is read."
                )
            yield index, build_shard(self.prefix_sums, index, rows)


class _ShardTotals(NamedTuple):
    row_count: int
    payload_sums: dict[str, Array]  # For each class.


class SparkShardSet:
    """The shards of one score.

    Attributes:
        frame: One cached message for each shard.
    """

    def __init__(self, runs: DataFrame, splitters: Array) -> None:
        """Shuffle `runs`, a frame of messages, into the score ranges that `splitters` define."""
        encoder = MessageEncoder.from_frame(runs)
        buckets = map_partitions(runs, partial(_split_runs, splitters))
        buckets = buckets.repartitionByRange(len(splitters) + 1, "tag")
        # Spark inspects the parameters of this function, so it cannot be a `partial`.
        shards = buckets.groupBy("tag").applyInArrow(
            lambda table: _combine_buckets(encoder, table), MESSAGE_SCHEMA
        )
        self.frame = try_persist(shards)
        finalizer = weakref.finalize(self, try_unpersist, self.frame)
        finalizer.atexit = False

        totals_by_tag = dict(collect_messages(map_partitions(self.frame, _compute_shard_totals)))
        self._tags = np.array(sorted(totals_by_tag))
        totals = [totals_by_tag[tag] for tag in self._tags]
        payload_sums = {
            name: np.array([shard.payload_sums[name] for shard in totals])
            for name in totals[0].payload_sums
        }
        self._weights = payload_sums[WEIGHT]
        self.row_count = sum(shard.row_count for shard in totals)
        self.splitters = splitters[self._tags[1:] - 1]
        self.prefix_sums = {name: compute_prefix_sums(sums) for name, sums in payload_sums.items()}

    @property
    def index(self) -> ShardIndex:
        """The part of this object that tasks need."""
        return ShardIndex(self._tags, self._weights, self.prefix_sums)

    def map[R](
        self, function: Callable[[int, Shard], R], indices: Sequence[int] | None = None
    ) -> list[R]:
        """Return `function(index, shard)` for the shards at `indices` or for all, as one job."""
        if indices is None:
            indices = range(len(self._tags))
        rows = self.frame
        if len(indices) < len(self._tags):
            rows = rows.where(functions.col("tag").isin(self._tags[list(indices)].tolist()))
        task = partial(_map_shards, self.index, function)
        results = dict(collect_messages(map_partitions(rows, task)))
        return [results[index] for index in indices]


def collect_score(
    frame: DataFrame, plan: QueryPlan, score_index: int
) -> tuple[ValidationReport, PooledScore]:
    """Validate the rows of `frame`, and partition one score into shards.

    The totals come back as messages, because an accumulator would count a retried task twice.
    """
    task = partial(_store_partition, score_index, RUN_ROWS)
    messages = try_persist(map_validated_rows(frame, plan, task))
    is_for_driver = functions.col("tag") == DRIVER_TAG
    try:
        report, partition_results = collect_validated(messages.where(is_for_driver), plan.scan)
        totals = GroupTotals.create_empty(plan, score_index)
        key_samples = []
        for partition_totals, partition_samples in partition_results:
            totals.merge(partition_totals)
            key_samples += partition_samples
        if not key_samples:
            return report, PooledScore(None, totals)
        splitters = choose_splitters(np.concatenate(key_samples), min(_SAMPLES_PER_SHARD, RUN_ROWS))
        return report, PooledScore(SparkShardSet(messages.where(~is_for_driver), splitters), totals)
    finally:
        try_unpersist(messages)


def _store_partition(
    score_index: int, max_run_rows: int, scan: ScanResult, batches: Iterator[ValidatedBatch]
) -> Messages:
    """Yield each run as soon as it is complete, and then the totals and the sampled keys."""
    sink = ScoreSink(scan.plan, score_index, scan.resources, max_run_rows)
    sample_stride = max(max_run_rows // _SAMPLES_PER_SHARD, 1)
    key_samples = []

    def drain_runs() -> Messages:
        while sink.store.runs:
            run = load_spilled(sink.store.runs.pop(0))
            key_samples.append(sample_keys(run, sample_stride))
            yield _RUN_TAG, run

    for batch in batches:
        sink.add_batch(batch)
        yield from drain_runs()
    sink.store.flush()
    yield from drain_runs()
    yield DRIVER_TAG, (sink.totals, key_samples)


def _split_runs(splitters: Array, batches: RecordBatches) -> Messages:
    """Yield each non-empty bucket of each run, tagged with its number."""
    for _, run in decode_messages(batches):
        repartitioned = repartition_run(run, splitters, 1)
        for bucket in np.flatnonzero(repartitioned.count_bucket_rows()).tolist():
            rows = gather_buckets([repartitioned], [bucket, bucket + 1])
            yield bucket, rows.to_partitioned_run()


def _combine_buckets(encoder: MessageEncoder, buckets: pa.Table) -> pa.Table:
    """Combine the messages of one tag into one."""
    tags, runs = zip(*decode_messages(buckets.to_batches()), strict=True)
    return pa.Table.from_batches([encoder.encode(tags[0], combine_runs(runs))])


def _compute_shard_totals(batches: RecordBatches) -> Messages:
    for tag, rows in decode_messages(batches):
        sums = {
            name: rows.sum_payload(name)[0] for name in list_summable_payload_names(rows.classes)
        }
        yield tag, _ShardTotals(rows.row_count, sums)


def _map_shards(
    shard_index: ShardIndex, function: Callable[[int, Shard], object], batches: RecordBatches
) -> Messages:
    for index, shard in shard_index.iter_shards(batches):
        yield index, function(index, shard)
