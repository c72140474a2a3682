"""The Parquet reader.

It uses pyarrow, which supports every encoding and ignores the columns that are not requested.
"""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from isoroc.io.scan import RawBatch, normalize_name
from isoroc.io.sources.arrow import validate_not_concatenated
from isoroc.io.sources.input_file import InputFile
from isoroc.io.sources.int96 import choose_int96_unit
from isoroc.io.sources.parquet_metadata import (
    find_last_chunk_offset,
    find_leaf_indices,
    list_row_groups,
    read_column_ranges,
)
from isoroc.io.sources.projection import MAX_BATCH_BYTES, Projection
from isoroc.kernels import sizes
from isoroc.kernels.jit.compiler import is_numba_loaded
from isoroc.runtime.resources import get_available_memory
from isoroc.runtime.threads import parallel_imap

_MAGIC = b"PAR1"
_STREAM_BUFFER_BYTES = 1 << 20
_SAMPLE_ROWS = 1000
_FIXED_WIDTH_VALUE_BYTES = 8
_OFFSET_BYTES = 4  # This is the size of a string offset or of a dictionary index.
_PREFETCH_BYTES = 160 << 20  # One core decodes about this much while another imports numba.
_MIN_MEMORY_FOR_PREFETCH = 2 << 30


class _ReadMode(Enum):
    """How a row group is read."""

    SKIP = auto()  # Its statistics show that no row satisfies `where`.
    PARALLEL = auto()  # It is small, so it is decoded in one call, in parallel with others.
    STREAM = auto()  # It is large, so it is decoded in batches.


def read_parquet(file: InputFile, projection: Projection) -> Iterator[RawBatch]:
    """Yield the projected columns of a Parquet `file`. The first batch is empty."""
    with file.open_for_arrow() as stream:
        metadata = parquet.read_metadata(stream)
        open_file = partial(parquet.ParquetFile, stream, metadata=metadata, pre_buffer=False)
        int96_unit = "us"
        if projection.request.copy_mode:
            int96_unit = choose_int96_unit(open_file, file.name)
        open_file = partial(open_file, coerce_int96_timestamp_unit=int96_unit)

        parquet_file = open_file()
        validate_not_concatenated(stream, _MAGIC, find_last_chunk_offset(parquet_file), file.name)
        projection.detect_range_index(parquet_file.schema_arrow)
        yield from _RowGroupReader(parquet_file, open_file, projection).iter_batches()


class _RowGroupReader:
    """Decodes the row groups of one file in order, in bounded memory.

    Args:
        parquet_file: The open file, which is used only for its metadata.
        open_file: Opens another reader of the file, given keyword arguments of `ParquetFile`.
        projection: The columns to decode.
    """

    def __init__(
        self,
        parquet_file: parquet.ParquetFile,
        open_file: Callable[..., parquet.ParquetFile],
        projection: Projection,
    ) -> None:
        self._projection = projection
        self._request = projection.request
        self._row_groups = list_row_groups(parquet_file)

        file_schema = parquet_file.schema_arrow
        indices = projection.get_column_indices(file_schema.names)
        fields = [file_schema.field(index) for index in indices]
        self._schema = pa.schema(fields, file_schema.metadata)
        self._leaf_indices = find_leaf_indices(parquet_file, self._schema.names)

        self._column_names: list[str] | None = None  # With None, pyarrow reads all columns.
        self._open_file = open_file
        if not self._request.copy_mode:
            self._column_names = self._schema.names
            self._open_file = partial(open_file, read_dictionary=self._list_dictionary_columns())

        self._row_group_mask = self._compute_row_group_mask(parquet_file)
        self._min_row_bytes = self._sample_row_bytes()

    def iter_batches(self) -> Iterator[RawBatch]:
        """Yield an empty batch, and then the rows of every row group that is not skipped."""
        yield from self._projection.iter_batches([pa.Table.from_batches([], self._schema)])
        for mode, index_group in groupby(range(len(self._row_groups)), self._choose_read_mode):
            indices = list(index_group)
            match mode:
                case _ReadMode.SKIP:
                    row_count = sum(self._row_groups[index].num_rows for index in indices)
                    self._projection.skip_rows(row_count)
                case _ReadMode.PARALLEL:
                    yield from self._projection.iter_batches(self._decode_in_parallel(indices))
                case _ReadMode.STREAM:
                    yield from self._projection.iter_batches(self._decode_as_stream(indices))

    def _list_dictionary_columns(self) -> list[str]:
        """List the string columns to read as dictionaries, which store a repeated value once."""
        id_column = normalize_name(self._request.id_column or "")
        return [
            field.name
            for field in self._schema
            if "string" in str(field.type)
            and field.type.num_fields == 0
            and normalize_name(field.name) != id_column
        ]

    def _compute_row_group_mask(self, parquet_file: parquet.ParquetFile) -> list[bool]:
        """Return for each row group whether its statistics allow a row to satisfy `where`."""
        if self._request.chunk_filter and self._row_groups:
            ranges = read_column_ranges(parquet_file, self._projection)
            if ranges:
                return list(self._request.chunk_filter(ranges))
        return [True] * len(self._row_groups)

    def _sample_row_bytes(self) -> int:
        """Estimate the decoded size of a row from the first rows of the file.

        Repeated strings take far more bytes in memory than the file's metadata reports.
        """
        parquet_file = self._open_file(buffer_size=_STREAM_BUFFER_BYTES)
        leaves = [parquet_file.schema.column(index) for index in self._leaf_indices]
        if all(leaf.physical_type != "BYTE_ARRAY" for leaf in leaves):
            return _FIXED_WIDTH_VALUE_BYTES * len(leaves)

        row_bytes = _OFFSET_BYTES * len(leaves)
        sample = next(parquet_file.iter_batches(_SAMPLE_ROWS, columns=self._column_names), None)
        if sample:
            for column in sample.columns:
                if not pa.types.is_dictionary(column.type):
                    row_bytes += column.get_total_buffer_size() // len(column)
        return row_bytes

    def _estimate_row_bytes(self, index: int) -> float:
        """Estimate the decoded size of a row of the row group at `index`."""
        row_group = self._row_groups[index]
        chunks = map(row_group.column, self._leaf_indices)
        byte_count = sum(chunk.total_uncompressed_size for chunk in chunks)
        return float(max(byte_count / max(row_group.num_rows, 1), self._min_row_bytes))

    def _compute_batch_rows(self, index: int) -> int:
        """Return the number of rows of the row group at `index` that fit in one batch."""
        return int(min(sizes.BATCH_ROWS, MAX_BATCH_BYTES / self._estimate_row_bytes(index) + 1))

    def _choose_read_mode(self, index: int) -> _ReadMode:
        if not self._row_group_mask[index]:
            return _ReadMode.SKIP
        if self._row_groups[index].num_rows <= 2 * self._compute_batch_rows(index):
            return _ReadMode.PARALLEL
        return _ReadMode.STREAM

    def _compute_prefetch_count(self, indices: list[int]) -> int:
        """Return how many of the row groups at `indices` to decode while numba is imported."""
        if is_numba_loaded() or self._request.copy_mode:
            return 0
        byte_counts = [
            self._row_groups[index].num_rows * self._estimate_row_bytes(index) for index in indices
        ]
        if sum(byte_counts) < MAX_BATCH_BYTES:
            return 0
        if get_available_memory(None) <= _MIN_MEMORY_FOR_PREFETCH:
            return 0
        return int(np.count_nonzero(np.cumsum(byte_counts) < _PREFETCH_BYTES))

    def _decode_row_group(self, index: int) -> pa.Table:
        return self._open_file().read_row_group(index, self._column_names, use_threads=False)

    def _decode_in_parallel(self, indices: list[int]) -> Iterator[pa.Table]:
        prefetch_count = self._compute_prefetch_count(indices)
        thread_count = self._request.thread_count
        return parallel_imap(self._decode_row_group, indices, thread_count, prefetch_count)

    def _decode_as_stream(self, indices: list[int]) -> Iterator[pa.Table]:
        batch_rows = min(map(self._compute_batch_rows, indices))
        parquet_file = self._open_file(buffer_size=_STREAM_BUFFER_BYTES)
        for record_batch in parquet_file.iter_batches(batch_rows, indices, self._column_names):
            yield pa.Table.from_batches([record_batch])
