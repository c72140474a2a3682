"""Buffer incoming batches, and store them as partitioned runs within a memory limit."""

from collections.abc import Sequence

import numpy as np

from isoroc.kernels import sizes
from isoroc.kernels.batch import ROW_INDEX, Batch, as_readonly
from isoroc.kernels.jit.compiler import Array, load_numba
from isoroc.kernels.keys import encode_score
from isoroc.kernels.partition.aggregation import merge_aggregates, try_aggregate_batches
from isoroc.kernels.partition.gather import iter_batches
from isoroc.kernels.partition.partitioner import Partitioner
from isoroc.kernels.partition.runs import NO_SPLITTERS, PartitionedRun, StoredRun
from isoroc.kernels.partition.splitters import (
    choose_splitters,
    is_single_key_bucket,
    sample_columns,
)
from isoroc.runtime.resources import ResourceManager
from isoroc.runtime.spill import load_spilled
from isoroc.runtime.threads import parallel_map

MAX_RUN_ROWS = 1 << 31

_RUN_GROWTH_DIVISOR = 8  # A stream's next run has 1/8 as many rows as all the earlier runs.
_MIN_RUN_ROWS_PER_GROUP = 32  # A run has offsets for every group, which its rows must amortize.
_TARGET_SHARDS_PER_BUCKET = 2  # The first pass adds buckets to keep them below this size.
_MAX_SHARDS_PER_BUCKET = 8  # A larger bucket causes a second pass with new splitters.
_MAX_BUCKET_GROWTH = 16  # The second pass has at most this many times `INITIAL_BUCKETS`.

# The bytes per buffered row.
_SCORE_AND_LABEL_BYTES = 9
_PAYLOAD_BYTES = 8
_GROUP_BYTES = 4


class RunStore:
    """Collects the rows of one score column as partitioned runs, in memory or spilled.

    Rows with groups are partitioned by group. Other rows are pre-aggregated if they have few
    distinct scores, and otherwise partitioned by splitters that are chosen from the first run.

    Args:
        sign: The direction of the scores, as `encode_score` takes it.
        resources: Provides the thread count, and decides when to spill.
        max_run_rows: The number of rows to buffer for each run, if memory allows. 0 means that
            the input is a stream of unknown length, whose runs grow with the rows so far.

    Attributes:
        runs: The completed runs. A caller may remove runs that it has consumed.
    """

    def __init__(self, sign: float, resources: ResourceManager, max_run_rows: int = 0) -> None:
        resources.register_store()
        self.runs: list[StoredRun] = []
        self._sign = sign
        self._resources = resources
        self._max_run_rows = max_run_rows
        self._pending_batches: list[Batch] = []
        self._pending_row_count = 0
        self._processed_row_count = 0
        self._group_count = 0
        self._range_partitioner: Partitioner | None = None
        self._aggregate: Batch | None = None  # Pre-aggregated rows that are not in a run yet.

    def add_batch(self, batch: Batch, group_count: int = 0) -> None:
        """Add `batch`. `group_count` is the number of groups so far, or 0 without groups."""
        self._group_count = group_count  # A batch whose rows were all dropped can add groups too.
        if not batch.row_count:
            return
        load_numba()  # Its memory must be in use before the available memory is measured.
        self._pending_batches.append(batch)
        self._pending_row_count += batch.row_count

        bytes_per_row = _SCORE_AND_LABEL_BYTES + _PAYLOAD_BYTES * len(batch.payloads)
        if group_count:
            bytes_per_row += _GROUP_BYTES
        is_run_full = self._pending_row_count >= self._compute_target_run_rows()
        if is_run_full or not self._resources.can_buffer(self._pending_row_count * bytes_per_row):
            self._process_pending_batches(expects_more_rows=not self._max_run_rows)

    def renumber_groups(self, new_ids: Array) -> None:
        """Replace each group id `i` with `new_ids[i]`. No rows may have been partitioned yet."""

        def renumber_batch(batch: Batch) -> Batch:
            return batch._replace(group=as_readonly(new_ids.take(batch.group)))

        thread_count = self._resources.thread_count
        self._pending_batches = parallel_map(renumber_batch, self._pending_batches, thread_count)

    def flush(self) -> None:
        """Move all buffered and pre-aggregated rows to `runs`."""
        self._process_pending_batches(expects_more_rows=False)
        self._flush_aggregate()

    def finalize(self) -> list[StoredRun]:
        """Flush, and return the runs. Without groups, they share splitters that balance them."""
        self.flush()
        if self._group_count:
            return self.runs
        if self._range_partitioner is not None:
            splitters = self._range_partitioner.splitters
        elif self._processed_row_count > sizes.SHARD_ROWS:
            splitters = NO_SPLITTERS
        else:
            return self.runs
        self._repartition_runs(splitters)
        self._rebalance_buckets(splitters)
        return self.runs

    def _compute_target_run_rows(self) -> int:
        if self._max_run_rows:
            return self._max_run_rows
        target_rows = max(
            sizes.FIRST_RUN_ROWS,
            self._processed_row_count // _RUN_GROWTH_DIVISOR,
            _MIN_RUN_ROWS_PER_GROUP * self._group_count,
        )
        return min(target_rows, sizes.RUN_ROWS)

    def _process_pending_batches(self, expects_more_rows: bool) -> None:
        """Pre-aggregate the pending batches, or partition them into a new run."""
        batches = self._pending_batches
        if not batches:
            return
        row_count = self._pending_row_count
        self._pending_batches = []
        self._pending_row_count = 0
        self._processed_row_count += row_count
        thread_count = self._resources.thread_count

        partitioner = self._range_partitioner
        if self._group_count or (partitioner is None and row_count <= sizes.SHARD_ROWS):
            partitioner = Partitioner(self._sign, group_count=self._group_count)
        else:
            sample = _sample_batches(batches, row_count, self._sign)
            if ROW_INDEX not in batches[0].payloads:
                aggregate = try_aggregate_batches(batches, sample, self._sign, thread_count)
                if aggregate is not None:
                    self._add_aggregate(aggregate)
                    return
            if partitioner is None:
                splitters = _choose_initial_splitters(sample, row_count, expects_more_rows)
                partitioner = Partitioner(self._sign, splitters)
                self._range_partitioner = partitioner
        run = partitioner.partition(batches, thread_count)
        batches.clear()  # Release the input before the run is retained or spilled.
        self._retain_run(run)

    def _retain_run(self, run: PartitionedRun) -> None:
        self.runs.append(self._resources.retain(run, run.nbytes))

    def _add_aggregate(self, aggregate: Batch) -> None:
        """Merge `aggregate` into the current one, or flush that if the result is too large."""
        if self._aggregate is not None:
            merged = merge_aggregates(self._aggregate, aggregate)
            if merged is not None:
                self._aggregate = merged
                return
            self._flush_aggregate()
        self._aggregate = aggregate

    def _flush_aggregate(self) -> None:
        aggregate = self._aggregate
        if aggregate is None:
            return
        self._aggregate = None
        partitioner = self._range_partitioner or Partitioner(self._sign)
        self._retain_run(partitioner.partition([aggregate], thread_count=1))

    def _repartition_runs(self, splitters: Array) -> None:
        """Repartition each run whose splitters differ from `splitters`."""
        for index, stored_run in enumerate(self.runs):
            if not np.array_equal(load_spilled(stored_run).splitters, splitters):
                thread_count = self._resources.thread_count
                run = repartition_run(load_spilled(stored_run), splitters, thread_count)
                self.runs[index] = self._resources.replace(stored_run, run)

    def _rebalance_buckets(self, splitters: Array) -> None:
        """Repartition by a sample of all runs, if a bucket with several keys is oversized.

        This happens if the rows that determined `splitters` were not representative.
        """
        bucket_sizes = sum(load_spilled(run).count_bucket_rows() for run in self.runs)
        is_oversized = bucket_sizes > _MAX_SHARDS_PER_BUCKET * sizes.SHARD_ROWS
        oversized_buckets = np.flatnonzero(is_oversized).tolist()
        if all(is_single_key_bucket(splitters, bucket) for bucket in oversized_buckets):
            return
        max_bucket_count = _MAX_BUCKET_GROWTH * sizes.INITIAL_BUCKETS
        bucket_rows = max(sizes.SHARD_ROWS, int(np.sum(bucket_sizes)) // max_bucket_count)
        stride = max(bucket_rows // sizes.SAMPLES_PER_BUCKET, 1)
        sample = np.concatenate([sample_keys(load_spilled(run), stride) for run in self.runs])
        self._repartition_runs(choose_splitters(sample, bucket_rows // stride))


def sample_keys(run: PartitionedRun, stride: int) -> Array:
    """Return every `stride`-th sort key of each class of `run`, unsorted."""
    return sample_columns([columns.keys for columns in run.classes], stride)


def repartition_run(run: PartitionedRun, splitters: Array, thread_count: int) -> PartitionedRun:
    """Partition `run` by `splitters`. Overwrites the sort keys of `run` in place."""
    batches = list(iter_batches(run))
    return Partitioner(1.0, splitters).partition(batches, thread_count)


def _sample_batches(batches: Sequence[Batch], row_count: int, sign: float) -> Array:
    """Return a sorted sample of sort keys that suffices for the maximum number of buckets."""
    bucket_rows = min(
        row_count // sizes.INITIAL_BUCKETS, _TARGET_SHARDS_PER_BUCKET * sizes.SHARD_ROWS
    )
    stride = max(bucket_rows // sizes.SAMPLES_PER_BUCKET, sizes.SAMPLES_PER_BUCKET // 2)
    stride |= 1  # An odd stride is less likely to coincide with a period in the data.
    scores = sample_columns([batch.score for batch in batches], stride)
    keys: Array = encode_score(scores, sign)
    return np.sort(keys)


def _choose_initial_splitters(sample: Array, row_count: int, expects_more_rows: bool) -> Array:
    """Choose splitters from a `sample` of the `row_count` rows of the first run."""
    bucket_count = sizes.INITIAL_BUCKETS
    if not expects_more_rows:
        bucket_count = min(bucket_count, row_count // sizes.SHARD_ROWS + 1)
    bucket_count = max(bucket_count, row_count // (_TARGET_SHARDS_PER_BUCKET * sizes.SHARD_ROWS))
    return choose_splitters(sample, max(len(sample) // bucket_count, 1))
