"""Containers for sort keys and payloads, split by class: partitioned, and gathered for a sweep."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from isoroc.kernels.batch import CLASSES, NEGATIVE, POSITIVE, ROW_INDEX, WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.runtime.spill import Spilled
from isoroc.runtime.threads import parallel_imap

NO_SPLITTERS = np.empty(0, np.int64)


class ClassColumns(NamedTuple):
    """The rows of one class.

    Attributes:
        keys: The int64 sort keys.
        payloads: The materialized payloads by name, each aligned with `keys`.
        square_sources: Maps each payload that is not materialized until the rows are gathered to
            the payload that it squares.
    """

    keys: Array
    payloads: dict[str, Array]
    square_sources: Mapping[str, str] = {}

    @property
    def payload_names(self) -> list[str]:
        """The names of all payloads, materialized or not."""
        return [*self.payloads, *self.square_sources]

    def materialize_squares(self) -> ClassColumns:
        """Return columns in which the payloads of `square_sources` are materialized."""
        squares = {name: self.payloads[base] ** 2 for name, base in self.square_sources.items()}
        return ClassColumns(self.keys, self.payloads | squares)


class GatheredRows(NamedTuple):
    """Rows in contiguous, unsorted subarrays. A subarray is a group or a range of sort keys.

    Attributes:
        classes: The columns of each class, indexed by label.
        offsets: Shape [class, subarray + 1]. Subarray `i` of `classes[label]` is the slice
            `offsets[label, i] : offsets[label, i + 1]`.
    """

    classes: tuple[ClassColumns, ...]
    offsets: Array

    @property
    def row_count(self) -> int:
        """The number of rows in both classes."""
        return len(self.classes[NEGATIVE].keys) + len(self.classes[POSITIVE].keys)

    @property
    def subarray_count(self) -> int:
        """The number of subarrays in each class."""
        return int(self.offsets.shape[1]) - 1

    def to_partitioned_run(self) -> PartitionedRun:
        """View the rows as a run of one block, whose buckets are the subarrays."""
        return PartitionedRun(self.classes, self.offsets[:, None])

    def sum_payload(self, name: str) -> Array:
        """Return the sums of the payload `name`, with shape [subarray, class].

        For a class without that payload, the sum is the row count for `WEIGHT`, and otherwise 0.
        """
        row_counts = self.offsets[:, 1:] - self.offsets[:, :-1]
        default_value = 1.0 if name == WEIGHT else 0.0
        sums: Array = row_counts * default_value
        for label in CLASSES:
            columns = self.classes[label]
            if name not in columns.payload_names:
                continue
            offsets = self.offsets[label]
            row_slice = slice(offsets[0], offsets[-1])
            if name in columns.square_sources:
                values = columns.payloads[columns.square_sources[name]][row_slice] ** 2
            else:
                values = columns.payloads[name][row_slice]
            is_nonempty = row_counts[label] > 0  # `reduceat` cannot sum an empty subarray.
            starts = offsets[:-1][is_nonempty] - offsets[0]
            sums[label, is_nonempty] = np.add.reduceat(values, starts)
        return sums.T


class PartitionedRun(NamedTuple):
    """Blocks of rows that are each partitioned into the same buckets.

    Attributes:
        classes: The columns of each class, indexed by label.
        offsets: Shape [class, block, bucket + 1]. The fragment of bucket `i` in a block is the
            slice `offsets[label, block, i] : offsets[label, block, i + 1]` of `classes[label]`.
        splitters: The minimum key of each bucket but the first. Empty if the buckets are groups.
    """

    classes: tuple[ClassColumns, ...]
    offsets: Array
    splitters: Array = NO_SPLITTERS

    @property
    def row_count(self) -> int:
        """The number of rows in both classes."""
        return len(self.classes[NEGATIVE].keys) + len(self.classes[POSITIVE].keys)

    @property
    def nbytes(self) -> int:
        """The size of the keys, payloads and offsets in bytes."""
        byte_count = self.offsets.nbytes
        for columns in self.classes:
            byte_count += columns.keys.nbytes * (1 + len(columns.payloads))
        return byte_count

    def merge_buckets(self, boundaries: Array | list[int]) -> PartitionedRun:
        """Return a view whose bucket `i` joins the buckets `boundaries[i] : boundaries[i + 1]`.

        Buckets past the last count as empty, because an early run lacks groups that appear later.
        The view has no splitters.
        """
        return PartitionedRun(self.classes, self.offsets.take(boundaries, axis=2, mode="clip"))

    def count_bucket_rows(self) -> Array:
        """Return the number of rows in each bucket, over both classes and all blocks."""
        summed_offsets = self.offsets.sum(axis=(0, 1))
        return np.asarray(summed_offsets[1:] - summed_offsets[:-1])

    def sum_payload(self, name: str, thread_count: int = 1) -> Array:
        """Return the sums of the payload `name`, with shape [bucket, class]."""
        if not any(name in columns.payload_names for columns in self.classes):
            thread_count = 1  # The sums follow from the offsets, so no rows are read.

        def sum_block(block_offsets: Array) -> Array:
            return GatheredRows(self.classes, block_offsets).sum_payload(name)

        block_sums = parallel_imap(sum_block, self.offsets.swapaxes(0, 1), thread_count)
        return sum(block_sums, np.zeros(len(CLASSES)))


type StoredRun = PartitionedRun | Spilled[PartitionedRun]


def list_summable_payload_names(classes: tuple[ClassColumns, ...]) -> list[str]:
    """Return the names of the summable payloads. `WEIGHT` is always included, and comes last."""
    names = {*classes[NEGATIVE].payload_names, *classes[POSITIVE].payload_names}
    return [*sorted(names - {WEIGHT, ROW_INDEX}), WEIGHT]


def allocate_columns(
    negative_count: int,
    positive_count: int,
    negative_payloads: list[str],
    positive_payloads: list[str],
) -> tuple[ClassColumns, tuple[ClassColumns, ClassColumns]]:
    """Allocate uninitialized keys and payloads for both classes, negatives first.

    If only one class carries a payload, the pages of the other class are never touched, so they
    use no physical memory.

    Returns:
        The shared buffer, and each class's view of it with only the payloads of that class.
    """
    row_count = negative_count + positive_count
    buffer = ClassColumns(np.empty(row_count, np.int64), {})
    for name in (*negative_payloads, *positive_payloads):
        if name not in buffer.payloads:
            buffer.payloads[name] = np.empty(row_count)
    negatives = ClassColumns(
        buffer.keys[:negative_count],
        {name: buffer.payloads[name][:negative_count] for name in negative_payloads},
    )
    positives = ClassColumns(
        buffer.keys[negative_count:],
        {name: buffer.payloads[name][negative_count:] for name in positive_payloads},
    )
    return buffer, (negatives, positives)


def split_into_spans(row_counts: Array, target_row_count: int) -> list[tuple[int, int]]:
    """Split the indices of `row_counts` into (start, stop) spans of about `target_row_count` rows.

    An item with more rows than that forms a span by itself.
    """
    cumulative_counts = np.cumsum(row_counts)
    targets = np.arange(target_row_count, cumulative_counts[-1], target_row_count)
    regular_boundaries = np.searchsorted(cumulative_counts, targets, side="right")
    oversized_indices = np.flatnonzero(row_counts > target_row_count)
    boundaries = np.concatenate([regular_boundaries, oversized_indices, oversized_indices + 1])
    return list(pairwise(sorted({0, len(row_counts), *boundaries.tolist()})))
