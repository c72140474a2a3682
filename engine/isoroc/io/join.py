"""The join of labels from a separate source to the scored rows, by id.

Both sources are read once, and buffered in memory or on disk. Polars joins only the ids: all at
once if they fit in memory, and otherwise one hash partition at a time. The rows keep their order.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.coerce.keys import GroupKeyEncoder, get_join_keys
from isoroc.io.scan import Column, RawBatch
from isoroc.kernels.jit.compiler import Array
from isoroc.runtime.resources import ResourceManager
from isoroc.runtime.spill import Spilled, load_spilled
from isoroc.runtime.threads import parallel_imap

_NO_LABEL = 255  # The uint8 label code of a row whose id has no match.
_JOIN_BYTES_PER_ID = 64  # The memory that the join needs for an id, apart from its text.
_JOIN_MEMORY_FACTOR = 4  # The ratio of the memory required to be free to the estimated need.
_STRING_VIEW_BYTES = 16  # `Series.estimated_size` omits this much for each string.


class _SpillableColumns:
    """Columns that are pickled as Arrow arrays, whose buffers the spill file writes directly."""

    def __init__(self, columns: Mapping[str, Column | pa.Array], is_mapped: bool = False) -> None:
        self._columns = columns
        self._is_mapped = is_mapped

    def __reduce__(self) -> tuple[type, tuple[object, bool]]:
        columns = dict(self._columns)
        for name, values in self._columns.items():
            if isinstance(values, pl.Series):
                columns[name] = values.to_arrow(compat_level=pl.CompatLevel.oldest())
        return _SpillableColumns, (columns, True)

    def read_rows(self, row_slice: slice = slice(None)) -> dict[str, Column]:
        """Return `row_slice` of each column. Spilled data is copied, to release its mapping."""
        columns: dict[str, Column] = {}
        for name, values in self._columns.items():
            if isinstance(values, pa.Array):
                columns[name] = pl.Series(name, pa.concat_arrays([values[row_slice]]))
            elif self._is_mapped:
                columns[name] = np.array(values[row_slice])
            else:
                columns[name] = values[row_slice]
        return columns


type _BufferedColumns = _SpillableColumns | Spilled[_SpillableColumns]


def _buffer_columns(columns: Mapping[str, Column], resources: ResourceManager) -> _BufferedColumns:
    """Keep `columns` in memory if `resources` allows it, and otherwise spill them."""
    byte_count = 0
    for values in columns.values():
        if isinstance(values, np.ndarray):
            byte_count += values.nbytes
        else:
            byte_count += int(values.estimated_size()) + _STRING_VIEW_BYTES * len(values)
    return resources.retain(_SpillableColumns(columns), byte_count)


class _BufferedBatch(NamedTuple):
    """A batch of scored rows that awaits its labels."""

    metadata: RawBatch  # The batch without its columns.
    columns: _BufferedColumns
    row_slice: slice  # The batch's range in the concatenation of all batches.


class _IdTable:
    """One side of the join: the columns "id" and "value", in one chunk for each batch.

    Attributes:
        has_text_ids: Whether any chunk's ids are text, so that all must be compared as text.
        join_bytes: An estimate of the memory that joining all ids at once would need.
    """

    def __init__(self, resources: ResourceManager) -> None:
        self.has_text_ids = False
        self.join_bytes = 0
        self._resources = resources
        self._chunks: list[_BufferedColumns] = []
        self._partition_offsets: list[list[int]] = []  # For each chunk.

    def add_chunk(self, ids: pl.Series, values: Array) -> None:
        """Append `ids`, each with an integer of `values`, as a chunk with a single partition."""
        self.has_text_ids |= ids.dtype == pl.String
        self.join_bytes += _JOIN_BYTES_PER_ID * len(ids) + 2 * int(ids.estimated_size())
        self._chunks.append(_buffer_columns({"id": ids, "value": values}, self._resources))
        self._partition_offsets.append([0, len(ids)])

    def partition_by_hash(self, partition_count: int, id_dtype: type[pl.DataType]) -> None:
        """Reorder each chunk into `partition_count` partitions by the hash of its ids."""
        for index, chunk in enumerate(self._chunks):
            frame = pl.DataFrame(load_spilled(chunk).read_rows()).cast({"id": id_dtype})
            partitions = (frame["id"].hash() % partition_count).to_numpy().astype(np.uint16)
            frame = frame[np.argsort(partitions, kind="stable")]
            self._chunks[index] = _buffer_columns(frame.to_dict(), self._resources)
            row_counts = np.bincount(partitions, minlength=partition_count).tolist()
            self._partition_offsets[index] = [0, *accumulate(row_counts)]

    def read_partition(self, index: int, id_dtype: type[pl.DataType]) -> pl.DataFrame:
        """Return partition `index` of all chunks."""
        frames = []
        for chunk, offsets in zip(self._chunks, self._partition_offsets, strict=True):
            columns = load_spilled(chunk).read_rows(slice(offsets[index], offsets[index + 1]))
            frames.append(pl.DataFrame(columns).cast({"id": id_dtype}))
        return pl.concat(frames)


class LabelJoin(NamedTuple):
    """A left join of the scored rows with their labels.

    Attributes:
        names: The name of the label column, followed by any variants of it that `where` uses.
        on: The name of the id column in both sources.
        resources: The memory limit and thread count.
    """

    names: list[str]
    on: str
    resources: ResourceManager

    def iter_joined_batches(
        self, batches: Iterable[RawBatch], label_batches: Iterable[RawBatch], is_in_memory: bool
    ) -> Iterator[RawBatch]:
        """Yield `batches` with the label columns added, which are null where no id matches.

        If `is_in_memory`, the caller holds the data of `batches` anyway, so it is never spilled.
        """
        try:
            label_ids, labels = self._read_labels(label_batches)
        except InputError as error:
            raise InputError(f"In the labels: {error}") from None

        row_ids = _IdTable(self.resources)
        buffer: deque[_BufferedBatch] = deque()
        row_count = 0
        for batch, ids in self._iter_with_ids(batches):
            row_slice = slice(row_count, row_count + batch.row_count)
            row_count = row_slice.stop
            if is_in_memory:
                columns: _BufferedColumns = _SpillableColumns(batch.columns)
            else:
                columns = _buffer_columns(batch.columns, self.resources)
            buffer.append(_BufferedBatch(batch._replace(columns={}), columns, row_slice))
            row_ids.add_chunk(ids, np.arange(row_slice.start, row_slice.stop))

        label_codes = self._match_label_codes(row_ids, label_ids, row_count)
        del row_ids, label_ids  # This frees their memory for the consumer.
        labels = labels.extend_constant(None, _NO_LABEL + 1 - len(labels))
        while buffer:
            buffered = buffer.popleft()
            batch_labels = labels.gather(label_codes[buffered.row_slice])
            label_columns = {name: batch_labels.alias(name) for name in self.names}
            yield buffered.metadata._replace(
                columns=load_spilled(buffered.columns).read_rows() | label_columns
            )

    def _iter_with_ids(self, batches: Iterable[RawBatch]) -> Iterator[tuple[RawBatch, pl.Series]]:
        """Yield each batch that has rows, with its join keys."""
        return parallel_imap(
            lambda batch: (batch, get_join_keys(batch, self.on)),
            (batch for batch in batches if batch.row_count),
            self.resources.thread_count,
        )

    def _read_labels(self, label_batches: Iterable[RawBatch]) -> tuple[_IdTable, pl.Series]:
        """Return the ids with their label codes, and the distinct labels indexed by code."""
        label_name = self.names[0]
        label_ids = _IdTable(self.resources)
        encoder = GroupKeyEncoder([label_name])
        for batch, ids in self._iter_with_ids(label_batches):
            label_codes = encoder.encode(batch)
            if encoder.group_count >= _NO_LABEL:
                raise InputError(f"Column {label_name!r} must hold two classes.")
            label_ids.add_chunk(ids, label_codes.astype(np.uint8))
        if not encoder.group_count:
            return label_ids, pl.Series(dtype=pl.Boolean)
        return label_ids, encoder.build_key_frame().to_series()

    def _match_label_codes(self, row_ids: _IdTable, label_ids: _IdTable, row_count: int) -> Array:
        """Return the label code of each of the `row_count` rows, or `_NO_LABEL`."""
        hint = "Join them beforehand, or allow more memory."
        self.resources.require_memory("The labels", row_count, hint)
        label_codes = np.full(row_count, _NO_LABEL, np.uint8)
        if not row_count or not label_ids.join_bytes:
            return label_codes

        id_dtype = pl.String if row_ids.has_text_ids or label_ids.has_text_ids else pl.Int64
        required_bytes = _JOIN_MEMORY_FACTOR * (row_ids.join_bytes + label_ids.join_bytes)
        partition_count = 1
        while not self.resources.has_memory_for(required_bytes // partition_count):
            partition_count *= 2
        if partition_count > 1:
            row_ids.partition_by_hash(partition_count, id_dtype)
            label_ids.partition_by_hash(partition_count, id_dtype)

        for index in range(partition_count):
            left = row_ids.read_partition(index, id_dtype)
            right = label_ids.read_partition(index, id_dtype).drop_nulls("id")
            try:
                matches = left.join(right, on="id", validate="m:1")
            except pl.exceptions.ComputeError:
                duplicate_ids = right["id"].filter(right["id"].is_duplicated())
                raise build_duplicate_key_error(self.on, duplicate_ids) from None
            label_codes[matches["value"].to_numpy()] = matches["value_right"].to_numpy()
        return label_codes


def build_duplicate_key_error(on: str, duplicate_ids: Sequence[object] | pl.Series) -> InputError:
    """Build the error for labels whose id column `on` repeats each of `duplicate_ids`."""
    return InputError(
        f"The labels hold {on} = {duplicate_ids[0]!r} more than once. Keep one row for each id, "
        "such as its latest."
    )
