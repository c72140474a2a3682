"""Gather the fragments of buckets into contiguous arrays, or convert a run back to batches."""

from collections.abc import Iterator, Sequence

import numpy as np

from isoroc.kernels import sizes
from isoroc.kernels.batch import (
    CLASSES,
    NEGATIVE,
    NO_GROUP,
    POSITIVE,
    ROW_INDEX,
    WEIGHT,
    Batch,
    as_readonly,
)
from isoroc.kernels.jit.compiler import Array, kernel, unsigned
from isoroc.kernels.jit.intrinsics import prefetch
from isoroc.kernels.keys import write_scores
from isoroc.kernels.partition.runs import (
    ClassColumns,
    GatheredRows,
    PartitionedRun,
    StoredRun,
    allocate_columns,
    list_summable_payload_names,
)
from isoroc.kernels.partition.splitters import is_single_key_bucket
from isoroc.runtime.spill import Spilled, load_spilled

_VALUES_PER_CACHE_LINE = 8
_MAX_PREFETCH_VALUES = 64 * _VALUES_PER_CACHE_LINE


@kernel
def _copy_fragments(column: Array, fragment_offsets: Array, cursors: Array, out: Array) -> None:
    """Append the fragments of each bucket to `out` at its cursor, and advance that cursor.

    `fragment_offsets` has shape [block, bucket + 1].
    """
    for block in range(len(fragment_offsets)):
        # The fragments of the next block are too distant for the hardware prefetcher.
        next_start = fragment_offsets[min(block + 1, len(fragment_offsets) - 1), 0]
        row_count = fragment_offsets[block, -1] - fragment_offsets[block, 0]
        for i in range(0, min(row_count, _MAX_PREFETCH_VALUES), _VALUES_PER_CACHE_LINE):
            prefetch(column, next_start + i)
        for bucket in range(len(cursors)):
            start = unsigned(fragment_offsets[block, bucket])
            cursor = unsigned(cursors[bucket])
            count = unsigned(fragment_offsets[block, bucket + 1]) - start
            for i in range(count):
                out[cursor + i] = column[start + i]
            cursors[bucket] = cursor + count


def gather_keys(keys: Array, fragment_offsets: Array) -> tuple[Array, Array]:
    """Copy the fragments of `keys` to a new array with one subarray per bucket.

    `fragment_offsets` has shape [block, bucket + 1]. Returns the array and its subarray offsets.
    """
    summed_offsets = np.add.reduce(fragment_offsets)
    offsets = summed_offsets - summed_offsets[0]
    gathered_keys = np.empty(offsets.item(-1), np.int64)
    _copy_fragments(keys, fragment_offsets, offsets[:-1].copy(), gathered_keys)
    return gathered_keys, offsets


def combine_runs(runs: Sequence[PartitionedRun]) -> GatheredRows:
    """Copy `runs`, which have the same buckets, to a new buffer with one subarray per bucket.

    Squared payloads are materialized in the result.
    """
    square_sources_by_class = [columns.square_sources for columns in runs[0].classes]
    for run in runs[1:]:
        if [columns.square_sources for columns in run.classes] != square_sources_by_class:
            # Pre-aggregated runs have materialized squares, so materialize those of the others.
            return combine_runs([_copy_run(run) for run in runs])

    summed_offsets = runs[0].offsets.sum(axis=1)
    for run in runs[1:]:
        summed_offsets += run.offsets.sum(axis=1)
    offsets = summed_offsets - summed_offsets[:, :1]
    _, class_views = allocate_columns(
        offsets.item(NEGATIVE, -1),
        offsets.item(POSITIVE, -1),
        _list_materialized_payloads(runs, NEGATIVE),
        _list_materialized_payloads(runs, POSITIVE),
    )
    classes = []
    for label, view in enumerate(class_views):
        _copy_class(runs, label, offsets[label], view)
        columns = ClassColumns(view.keys, view.payloads, square_sources_by_class[label])
        classes.append(columns.materialize_squares())
    return GatheredRows(tuple(classes), offsets)


def _copy_run(run: PartitionedRun) -> PartitionedRun:
    """Copy `run` to a single block in memory, with materialized squares."""
    return combine_runs([run]).to_partitioned_run()


def _list_materialized_payloads(runs: Sequence[PartitionedRun], label: int) -> list[str]:
    return sorted({name for run in runs for name in run.classes[label].payloads})


def _copy_class(
    runs: Sequence[PartitionedRun], label: int, out_offsets: Array, out: ClassColumns
) -> None:
    """Copy class `label` of all `runs` to the subarrays of `out` that `out_offsets` delimits."""
    cursors = out_offsets[:-1].copy()
    if WEIGHT in out.payloads and len(runs) > 1:
        out.payloads[WEIGHT].fill(1.0)  # It may be that only the pre-aggregated runs have weights.
    for run in runs:
        columns = run.classes[label]
        fragment_offsets = run.offsets[label]
        for name, values in columns.payloads.items():
            # Viewed as int64, payloads share the compiled signature of the keys.
            out_column = out.payloads[name].view(np.int64)
            _copy_fragments(values.view(np.int64), fragment_offsets, cursors.copy(), out_column)
        _copy_fragments(columns.keys, fragment_offsets, cursors, out.keys)


def gather_buckets(stored_runs: Sequence[StoredRun], boundaries: Array | list[int]) -> GatheredRows:
    """Gather the buckets `boundaries[i] : boundaries[i + 1]` of all runs into subarray `i`."""
    return combine_runs([_load_buckets(stored_run, boundaries) for stored_run in stored_runs])


def select_buckets(
    stored_runs: Sequence[StoredRun], boundaries: Array | list[int]
) -> PartitionedRun | GatheredRows:
    """Select the same rows as `gather_buckets`, but without copying a single run in memory."""
    if len(stored_runs) == 1:
        return _load_buckets(stored_runs[0], boundaries)
    return gather_buckets(stored_runs, boundaries)


def _load_buckets(stored_run: StoredRun, boundaries: Array | list[int]) -> PartitionedRun:
    """Return the buckets of one run, merged by `boundaries`. A single-key bucket is aggregated."""
    run = load_spilled(stored_run)
    selected = run.merge_buckets(boundaries)
    first_bucket = boundaries[0]
    if (
        boundaries[-1] - first_bucket == 1
        and is_single_key_bucket(run.splitters, first_bucket)
        and ROW_INDEX not in run.classes[NEGATIVE].payloads
    ):
        return _aggregate_single_key(selected, run.splitters.item(first_bucket - 1))
    if isinstance(stored_run, Spilled):
        return _copy_run(selected)  # The copy lets the file be unmapped.
    return selected


def _aggregate_single_key(run: PartitionedRun, key: int) -> PartitionedRun:
    """Reduce a run of one bucket, whose rows all have `key`, to at most one row per class."""
    totals = {name: run.sum_payload(name)[0] for name in list_summable_payload_names(run.classes)}
    classes = []
    for label, columns in enumerate(run.classes):
        row_count = 1 if totals[WEIGHT][label] > 0 else 0
        payloads = {
            name: np.full(row_count, totals[name][label])
            for name in (*columns.payload_names, WEIGHT)
        }
        classes.append(ClassColumns(np.full(row_count, key), payloads))
    offsets = np.array([[0, len(columns.keys)] for columns in classes])
    return GatheredRows(tuple(classes), offsets).to_partitioned_run()


def iter_batches(run: PartitionedRun) -> Iterator[Batch]:
    """Yield the rows of `run` as batches, whose scores encode to the same keys with sign +1.

    To save memory, the scores overwrite the keys of `run` in place.
    """
    payload_names = dict.fromkeys(name for columns in run.classes for name in columns.payloads)
    square_sources = {
        name: base for columns in run.classes for name, base in columns.square_sources.items()
    }
    class_specific = _find_class_specific_payloads(run)
    for label, row_slice in _iter_batch_slices(run):
        columns = run.classes[label]
        keys = columns.keys[row_slice]
        scores = keys.view(np.float64)
        write_scores(keys, 1.0, scores)
        labels = np.full(len(keys), label == POSITIVE)
        payloads = {
            name: as_readonly(values[row_slice]) for name, values in columns.payloads.items()
        }
        for name in payload_names:
            if name not in payloads:
                payloads[name] = as_readonly(np.zeros(len(keys)))
        yield Batch(
            as_readonly(scores),
            as_readonly(labels),
            NO_GROUP,
            payloads,
            class_specific,
            square_sources,
        )


def _find_class_specific_payloads(run: PartitionedRun) -> dict[str, int]:
    """Map each payload that only one class of `run` carries to the label of that class."""
    class_specific = {}
    for label in CLASSES:
        other_class_names = run.classes[1 - label].payload_names
        for name in run.classes[label].payload_names:
            if name not in other_class_names:
                class_specific[name] = label
    return class_specific


def _iter_batch_slices(run: PartitionedRun) -> Iterator[tuple[int, slice]]:
    """Yield a label and a slice of that class's columns for each batch, block by block."""
    for block_offsets in run.offsets.swapaxes(0, 1):
        for label in CLASSES:
            block_start = block_offsets.item(label, 0)
            block_stop = block_offsets.item(label, -1)
            for start in range(block_start, block_stop, sizes.BATCH_ROWS):
                yield label, slice(start, min(start + sizes.BATCH_ROWS, block_stop))
