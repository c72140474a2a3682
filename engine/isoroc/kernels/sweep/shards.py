"""The rows of one curve, split by score into shards. No shard is empty, and no tie is split."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from isoroc.kernels import sizes
from isoroc.kernels.batch import CLASSES
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.partition.gather import select_buckets
from isoroc.kernels.partition.runs import (
    NO_SPLITTERS,
    ClassColumns,
    GatheredRows,
    PartitionedRun,
    StoredRun,
    list_summable_payload_names,
    split_into_spans,
)
from isoroc.kernels.sweep.points import PayloadSums, Shard
from isoroc.runtime.spill import load_spilled
from isoroc.runtime.threads import parallel_imap, parallel_map

# A shard reads from every run, so beyond this many runs its size grows in proportion to them.
_RUNS_PER_SHARD = 8
# The offsets of a run have shape [class, block, bucket + 1].
_SINGLE_BUCKET_SHAPE = (len(CLASSES), 1, 2)


class ShardSet(Protocol):
    """The shards of one curve. Threads, spilled runs and Spark differ only in how `map` runs.

    Attributes:
        splitters: The minimum key of each shard after the first.
        row_count: The number of stored rows, which is at least the number of distinct scores.
        prefix_sums: For each payload, [shard + 1, class]: the sum over all previous shards. The
            last row holds the totals.
    """

    splitters: Array
    row_count: int
    prefix_sums: dict[str, Array]

    def map[R](
        self, function: Callable[[int, Shard], R], indices: Sequence[int] | None = None
    ) -> list[R]:
        """Return `function(index, shard)` for the shards at `indices`, or for all, in order."""


def build_shard(prefix_sums: PayloadSums, index: int, rows: GatheredRows | PartitionedRun) -> Shard:
    """Return `rows` as the shard at `index` of a `ShardSet` with these `prefix_sums`."""
    sums_before = {name: sums[index : index + 1] for name, sums in prefix_sums.items()}
    sums_after = {name: sums[index + 1 : index + 2] for name, sums in prefix_sums.items()}
    return Shard(rows, sums_before, sums_after)


def compute_prefix_sums(shard_totals: Array) -> Array:
    """Return the cumulative sums of `shard_totals` [shard, class], after a first row of zeros."""
    prefix_sums = np.zeros((len(shard_totals) + 1, len(CLASSES)))
    np.add.accumulate(shard_totals, out=prefix_sums[1:])
    return prefix_sums


def rescale_prefix_sums(prefix_sums: Array, totals: Array) -> Array:
    """Scale each class of `prefix_sums`, so that it ends exactly at its value in `totals`."""
    old_totals = prefix_sums[-1]
    scales = totals / np.where(old_totals, old_totals, 1.0)
    scaled_sums = np.minimum(prefix_sums * scales, totals)
    return np.where(prefix_sums == old_totals, totals, scaled_sums)


class LocalShardSet:
    """A `ShardSet` whose shards are processed by threads of this process.

    All `runs` must have the same splitters. Each shard is a range of their buckets.
    """

    splitters: Array
    row_count: int
    prefix_sums: dict[str, Array]

    def __init__(self, runs: Sequence[StoredRun], thread_count: int) -> None:
        self._runs = runs
        self._thread_count = thread_count
        self._single_bucket: GatheredRows | None = None
        self._bucket_ranges: list[list[int]] = []
        first_run = load_spilled(runs[0])
        if len(runs) == 1 and first_run.offsets.shape == _SINGLE_BUCKET_SHAPE:
            self._init_single_bucket(first_run)
        else:
            self._init_bucket_ranges(first_run)

    def _init_single_bucket(self, run: PartitionedRun) -> None:
        """Use `run` as the only shard, which spares a small input the cost of gathering."""
        classes = tuple(map(ClassColumns.materialize_squares, run.classes))
        rows = GatheredRows(classes, run.offsets[:, 0])
        self._single_bucket = rows
        self.splitters = NO_SPLITTERS
        self.row_count = rows.row_count
        self.prefix_sums = {
            name: compute_prefix_sums(rows.sum_payload(name))
            for name in list_summable_payload_names(classes)
        }

    def _init_bucket_ranges(self, first_run: PartitionedRun) -> None:
        """Group consecutive buckets into shards."""
        run_row_counts = [load_spilled(run).count_bucket_rows() for run in self._runs]
        bucket_row_counts = np.sum(run_row_counts, axis=0)
        scaled_shard_rows = len(self._runs) * sizes.SHARD_ROWS // _RUNS_PER_SHARD
        spans = split_into_spans(bucket_row_counts, max(sizes.SHARD_ROWS, scaled_shard_rows))
        self._bucket_ranges = [
            [start, stop] for start, stop in spans if bucket_row_counts[start:stop].any()
        ]
        first_buckets = [start for start, _ in self._bucket_ranges]
        self.splitters = first_run.splitters[[bucket - 1 for bucket in first_buckets[1:]]]
        self.row_count = int(bucket_row_counts.sum())
        bucket_offsets = [*first_buckets, len(bucket_row_counts)]
        self.prefix_sums = {
            name: compute_prefix_sums(self._sum_payload(name, bucket_offsets))
            for name in list_summable_payload_names(first_run.classes)
        }

    def _sum_payload(self, name: str, bucket_offsets: list[int]) -> Array:
        """Return the totals of the payload `name` over all runs, with shape [shard, class]."""
        run_totals = (
            load_spilled(run).merge_buckets(bucket_offsets).sum_payload(name, self._thread_count)
            for run in self._runs
        )
        return sum(run_totals, np.zeros(len(CLASSES)))

    def _load_shard(self, index: int) -> Shard:
        if self._single_bucket is not None:
            return build_shard(self.prefix_sums, index, self._single_bucket)
        rows = select_buckets(self._runs, self._bucket_ranges[index])
        return build_shard(self.prefix_sums, index, rows)

    def map[R](
        self, function: Callable[[int, Shard], R], indices: Sequence[int] | None = None
    ) -> list[R]:
        """Return `function(index, shard)` for the shards at `indices`, or for all, in order."""
        if indices is None:
            indices = range(len(self.splitters) + 1)
        return parallel_map(
            lambda index: function(index, self._load_shard(index)), indices, self._thread_count
        )

    def imap[R](self, function: Callable[[int, Shard], R]) -> Iterator[R]:
        """Yield the results of `map` in order, for results too large to keep in memory together."""
        indices = range(len(self.splitters) + 1)
        return parallel_imap(
            lambda index: function(index, self._load_shard(index)), indices, self._thread_count
        )
