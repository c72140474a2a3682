"""Partition batches into buckets: by class, then by group or range of sort keys.

Each block of rows is counted and then scattered while it is in the CPU cache, into a separate
region of the output buffer. The input is thus read from memory once, and blocks are independent.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from isoroc.kernels import sizes
from isoroc.kernels.batch import CLASSES, NEGATIVE, POSITIVE, Batch
from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.jit.intrinsics import PREFETCH_DISTANCE, prefetch, select
from isoroc.kernels.keys import encode_score
from isoroc.kernels.partition.buckets import BucketAssigner
from isoroc.kernels.partition.runs import (
    NO_SPLITTERS,
    ClassColumns,
    GatheredRows,
    PartitionedRun,
    allocate_columns,
)
from isoroc.runtime.threads import parallel_map

type _Block = list[Batch]

_VECTOR_SIZE = 512  # Rows for which the scatter loop is chosen together.
_SELECTION_SIZE = 4 * _VECTOR_SIZE  # Rows that are filtered by class together.
_WRITE_AHEAD = 16  # A bucket's output is prefetched this many values, or two cache lines, ahead.
_IN_CACHE_BUCKETS = 1 << 15  # With more buckets, their cursors and outputs miss the cache.

_TARGET_FRAGMENT_ROWS = 2048  # Memory or a disk reads a fragment of this length at full speed.
_MIN_FRAGMENT_ROWS = 5  # With shorter fragments, the offsets would be large relative to the rows.
_TARGET_BLOCK_COUNT = 8  # Enough blocks to occupy the threads.


class Partitioner:
    """Partitions rows by `splitters`, by `group_count` groups, or else only by class.

    `sign` is the direction of the scores, as `encode_score` takes it.
    """

    def __init__(self, sign: float, splitters: Array = NO_SPLITTERS, group_count: int = 0) -> None:
        self.splitters = splitters
        self._sign = sign
        self._bucket_count = group_count or len(splitters) + 1
        self._assigner = BucketAssigner(splitters, sign)

    def partition(self, batches: Sequence[Batch], thread_count: int) -> PartitionedRun:
        """Partition `batches`, which all have the same payloads, into a new run.

        The order of the rows within a bucket does not depend on `thread_count`.
        """
        first_batch = batches[0]
        if len(batches) == 1 and self._bucket_count == 1 and not first_batch.payloads:
            rows = partition_by_class(first_batch.score, first_batch.label, self._sign)
            if rows is not None:
                return rows.to_partitioned_run()

        blocks = self._split_into_blocks(batches)
        block_starts = _compute_block_starts(blocks)
        negative_count = block_starts[NEGATIVE][-1]
        positive_count = block_starts[POSITIVE][-1]
        buffer, class_views = allocate_columns(
            negative_count,
            positive_count,
            first_batch.list_materialized_payloads(NEGATIVE),
            first_batch.list_materialized_payloads(POSITIVE),
        )
        class_starts = (0, negative_count)
        offsets = np.empty((len(CLASSES), len(blocks), self._bucket_count + 1), np.int64)

        def partition_block(index: int) -> None:
            # The array holds row counts at first, which are then converted to write cursors.
            cursors = np.zeros(len(CLASSES) * self._bucket_count, np.int64)
            bucket_ids = [self._assigner.assign_rows(batch, cursors) for batch in blocks[index]]
            cursors_by_class = cursors.reshape(len(CLASSES), self._bucket_count)
            for label in CLASSES:
                _convert_counts_to_cursors(
                    cursors_by_class[label],
                    block_starts[label][index],
                    class_starts[label],
                    offsets[label, index],
                )
            self._scatter_block(blocks[index], bucket_ids, cursors, buffer)

        parallel_map(partition_block, range(len(blocks)), thread_count)
        classes = tuple(
            view._replace(square_sources=first_batch.get_square_sources(label))
            for label, view in enumerate(class_views)
        )
        return PartitionedRun(classes, offsets, self.splitters)

    def _split_into_blocks(self, batches: Sequence[Batch]) -> list[_Block]:
        """Group consecutive `batches` into blocks of similar size.

        Large blocks give long fragments, but the threads need several blocks. With very many
        buckets, the fragment length takes priority.
        """
        total_rows = sum(batch.row_count for batch in batches)
        target_rows = max(
            min(_TARGET_FRAGMENT_ROWS * self._bucket_count, total_rows // _TARGET_BLOCK_COUNT),
            _MIN_FRAGMENT_ROWS * self._bucket_count,
            sizes.BATCH_ROWS // 2,
        )
        block_count = max(round(total_rows / target_rows), 1)
        rows_per_block = total_rows / block_count

        blocks: list[_Block] = []
        assigned_rows = 0
        for batch in batches:
            if assigned_rows >= rows_per_block * len(blocks):
                blocks.append([])
            blocks[-1].append(batch)
            assigned_rows += batch.row_count
        return blocks

    def _scatter_block(
        self, block: _Block, bucket_ids: list[Array], cursors: Array, buffer: ClassColumns
    ) -> None:
        """Write the payloads and keys of `block` to `buffer`, given each batch's `bucket_ids`."""
        for name, column in buffer.payloads.items():
            payload_cursors = cursors.copy()
            selection = np.empty(_SELECTION_SIZE, np.uint32)
            for batch, batch_ids in zip(block, bucket_ids, strict=True):
                first_label = batch.class_specific.get(name, NEGATIVE)
                last_label = batch.class_specific.get(name, POSITIVE)
                start_id = first_label * self._bucket_count
                stop_id = (last_label + 1) * self._bucket_count
                values = batch.payloads[name]
                _scatter_payload(
                    values, batch_ids, start_id, stop_id, payload_cursors, selection, column
                )
        for batch, batch_ids in zip(block, bucket_ids, strict=True):
            _scatter_keys(batch.score, self._sign, batch_ids, cursors, buffer.keys)


def partition_by_class(scores: Array, labels: Array, sign: float) -> GatheredRows | None:
    """Encode `scores` as sort keys, in one subarray per class.

    The input need not be validated: the result is None if a score is NaN or a label is not 0 or 1.
    """
    keys = np.empty(len(scores), np.int64)
    offsets = np.zeros((2, 2), np.int64)
    if not _split_by_class(scores, labels, sign, keys, offsets):
        return None
    negative_count = offsets.item(NEGATIVE, 1)
    negatives = ClassColumns(keys[:negative_count], {})
    positives = ClassColumns(keys[negative_count:], {})
    return GatheredRows((negatives, positives), offsets)


def _compute_block_starts(blocks: list[_Block]) -> tuple[list[int], list[int]]:
    """Return, for each class, its row count before each block and finally its total."""
    negative_counts = []
    positive_counts = []
    for block in blocks:
        row_count = sum(batch.row_count for batch in block)
        positive_count = sum(int(np.count_nonzero(batch.label)) for batch in block)
        negative_counts.append(row_count - positive_count)
        positive_counts.append(positive_count)
    return [0, *accumulate(negative_counts)], [0, *accumulate(positive_counts)]


@kernel
def _split_by_class(scores: Array, labels: Array, sign: float, keys: Array, offsets: Array) -> bool:
    """Fill `keys` with negatives from the front and positives from the back, if all are valid."""
    invalid_count = 0
    for i in range(len(scores)):
        is_nan = scores[i] != scores[i]
        invalid_count += is_nan | ((labels[i] != 0) & (labels[i] != 1))
    if invalid_count:
        return False

    front = unsigned(0)
    back = unsigned(len(keys) - 1)
    for i in range(len(scores)):
        # Writing to both ends avoids a branch. A later row overwrites the unused copy.
        key = encode_score(scores[i], sign)
        keys[front] = key
        keys[back] = key
        front += unsigned(labels[i] == 0)
        back -= unsigned(labels[i] != 0)
    offsets[NEGATIVE, 1] = front
    offsets[POSITIVE, 1] = unsigned(len(keys)) - front
    return True


@kernel
def _convert_counts_to_cursors(
    counts: Array, block_start: int, class_start: int, offsets: Array
) -> None:
    """Replace the bucket `counts` of one class and block with write indices into the buffer.

    `offsets` receives the bucket boundaries. They and `block_start` are relative to `class_start`,
    the index of the class in the buffer.
    """
    offset = block_start
    offsets[0] = offset
    for bucket in range(len(counts)):
        count = counts[bucket]
        counts[bucket] = class_start + offset
        offset += count
        offsets[bucket + 1] = offset


@inline
def _has_only_ids(bucket_ids: Array, negative_id: int, positive_id: int) -> bool:
    if bucket_ids[-1] != negative_id and bucket_ids[-1] != positive_id:
        return False
    mismatch_count = 0
    for i in range(len(bucket_ids)):
        mismatch_count += (bucket_ids[i] != negative_id) & (bucket_ids[i] != positive_id)
    return not mismatch_count


@inline
def _append_to_bucket(value: float, bucket_id: int, cursors: Array, out: Array) -> None:
    cursor = cursors[bucket_id]
    cursors[bucket_id] = cursor + 1
    out[unsigned(cursor)] = value
    prefetch(out, cursor + _WRITE_AHEAD)


@kernel
def _scatter_keys(
    scores: Array, sign: float, bucket_ids: Array, cursors: Array, out: Array
) -> None:
    """Write the sort key of each row to `out` at its bucket's cursor, and advance that cursor."""
    bucket_count = len(cursors) // 2
    for start in range(0, len(scores), _VECTOR_SIZE):
        vector = scores[start : start + _VECTOR_SIZE]
        vector_ids = bucket_ids[start : start + _VECTOR_SIZE]
        negative_id = vector_ids[0] - bucket_count * (vector_ids[0] >= bucket_count)
        positive_id = negative_id + bucket_count
        if _has_only_ids(vector_ids, negative_id, positive_id):
            # This is typical of sorted input. The two cursors stay in registers, or every row
            # would wait for the previous row's store to its cursor.
            negative_cursor = cursors[negative_id]
            positive_cursor = cursors[positive_id]
            for i in range(len(vector)):
                is_positive = vector_ids[i] != negative_id
                cursor = select(is_positive, positive_cursor, negative_cursor)
                out[unsigned(cursor)] = encode_score(vector[i], sign)
                negative_cursor += not is_positive
                positive_cursor += is_positive
            cursors[negative_id] = negative_cursor
            cursors[positive_id] = positive_cursor
        elif bucket_count > _IN_CACHE_BUCKETS:
            # Without prefetching, every row would miss the cache for its cursor and its output.
            remaining_ids = bucket_ids[start:]
            last_index = len(bucket_ids) - start - 1
            for i in range(len(vector)):
                far_id = remaining_ids[unsigned(min(i + 2 * PREFETCH_DISTANCE, last_index))]
                prefetch(cursors, far_id)
                near_id = remaining_ids[unsigned(min(i + PREFETCH_DISTANCE, last_index))]
                prefetch(out, cursors[near_id])
                out[unsigned(cursors[vector_ids[i]])] = encode_score(vector[i], sign)
                cursors[vector_ids[i]] += 1
        else:
            for i in range(len(vector)):
                _append_to_bucket(encode_score(vector[i], sign), vector_ids[i], cursors, out)


@kernel
def _scatter_payload(
    values: Array,
    bucket_ids: Array,
    start_id: int,
    stop_id: int,
    cursors: Array,
    selection: Array,
    out: Array,
) -> None:
    """Scatter `values` like the keys, but only for bucket ids in `range(start_id, stop_id)`.

    `selection` is scratch for the indices of those rows.
    """
    id_count = stop_id - start_id
    if id_count == len(cursors):
        for i in range(len(values)):
            _append_to_bucket(values[i], bucket_ids[i], cursors, out)
        return
    for start in range(0, len(values), len(selection)):
        vector = values[start : start + len(selection)]
        vector_ids = bucket_ids[start:]
        selected_count = unsigned(0)
        for i in range(len(vector)):  # This loop has no branch, because the class is unpredictable.
            selection[selected_count] = i
            selected_count += unsigned(unsigned(vector_ids[i] - start_id) < unsigned(id_count))
            prefetch(vector, i)  # The hardware prefetcher does not predict the sparse reads below.
        for i in range(selected_count):
            _append_to_bucket(vector[selection[i]], vector_ids[selection[i]], cursors, out)
