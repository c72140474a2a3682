"""Selection of the requested columns from the tables that a reader decodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import cast

import numpy as np
lazy import polars as pl
lazy import pyarrow as pa

from isoroc.io.scan import (
    Column,
    ColumnPath,
    RawBatch,
    ScanRequest,
    SourceRows,
    find_path,
    normalize_name,
)
from isoroc.io.sources.arrays import is_instance_of
from isoroc.io.sources.range_index import RangeIndex
from isoroc.kernels import sizes
from isoroc.kernels.jit.compiler import Array
lazy from isoroc.io.coerce.columns import extract_column

MAX_BATCH_BYTES = 1 << 25  # This limit applies in addition to `sizes.BATCH_ROWS`.

_ARROW_TO_NUMPY_TYPES = {
    "double": "float64",
    "float": "float32",
    "bool": "bool",
    "int8": "int8",
    "int16": "int16",
    "int32": "int32",
    "int64": "int64",
}
_EXTENSION_NAME_KEY = b"ARROW:extension:name"


class Projection:
    """Applies a `ScanRequest` to one file or frame, and counts the rows that have been read.

    Args:
        request: The columns to read.
        source_name: The file name, or "" for data in memory.
        partitions: The values of the columns that come from the file's path, as in country=FR/.
    """

    def __init__(
        self,
        request: ScanRequest,
        source_name: str = "",
        partitions: Mapping[str, str | None] | None = None,
    ) -> None:
        self.request = request
        self.source_name = source_name
        self.display_name = source_name or "the data"
        self._partitions = partitions or {}
        self._range_index: RangeIndex | None = None
        self._row_offset = 0

    @property
    def required_columns(self) -> list[str]:
        """The requested columns that the file must contain, because its path does not."""
        partition_keys = set(map(normalize_name, self._partitions))
        return [name for name in self.request.columns if normalize_name(name) not in partition_keys]

    def detect_range_index(self, schema: pa.Schema) -> None:
        """Make the pandas RangeIndex in the metadata of `schema`, if any, available as a column."""
        self._range_index = RangeIndex.from_schema(schema)

    def find_paths(self, names: Sequence[str]) -> dict[str, ColumnPath]:
        """Resolve the requested columns against the source's column `names`.

        The result omits the columns that come from the file's path or from its range index.

        Raises:
            UnknownNameError: A requested column does not exist.
        """
        virtual_names = list(self._partitions)
        if self._range_index:
            virtual_names.append(self._range_index.name)
        all_names = [*names, *(name for name in virtual_names if name not in names)]
        paths = {
            name: find_path(name, all_names, self.display_name) for name in self.request.columns
        }
        return {name: path for name, path in paths.items() if path.column_index < len(names)}

    def get_column_indices(self, names: Sequence[str]) -> list[int]:
        """Return the ascending indices into `names` of the columns to decode.

        A copy decodes all columns. Any other request decodes at least one, for the row count.
        """
        indices = {path.column_index for path in self.find_paths(names).values()}
        if self.request.copy_mode:
            return list(range(len(names)))
        return sorted(indices) or [0]

    def skip_rows(self, row_count: int) -> None:
        """Advance by `row_count` unread rows, so that error messages keep the file's numbering."""
        self._row_offset += row_count

    def build_batch(
        self,
        decoded_columns: Mapping[str, Column],
        row_count: int,
        source_rows: SourceRows,
        *,
        is_text_file: bool = False,
    ) -> RawBatch:
        """Build the batch of the next `row_count` rows.

        Args:
            decoded_columns: The requested columns by name, except the partition columns.
            row_count: The length of each column.
            source_rows: All columns of these rows. The batch retains them only for a copy.
            is_text_file: Whether a string column may represent values of any type.
        """
        columns: dict[str, Column] = {}
        untyped_columns = []
        partition_columns = []
        for name in self.request.columns:
            column = decoded_columns.get(name)
            if column is None:
                column = self._build_partition_column(name, row_count)
                partition_columns.append(name)
                untyped_columns.append(name)
            elif is_text_file and column.dtype == pl.String:
                untyped_columns.append(name)
            columns[name] = column if isinstance(column, np.ndarray) else column.alias(name)

        batch = RawBatch(
            columns=columns,
            source_name=self.source_name,
            row_offset=self._row_offset,
            untyped_columns=tuple(untyped_columns),
            partition_columns=tuple(partition_columns),
            source_rows=source_rows if self.request.copy_mode else None,
        )
        self._row_offset += row_count
        return batch

    def iter_batches(self, tables: Iterable[pa.Table | pl.DataFrame]) -> Iterator[RawBatch]:
        """Split `tables` into batches of at most `sizes.BATCH_ROWS` rows.

        An empty table yields an empty batch. A copy expects one first, to obtain the schema.
        """
        for table in tables:
            if is_instance_of(table, "pyarrow", "Table"):
                if self._range_index:
                    table = self._range_index.append_to_table(table, self._row_offset)
                paths = self.find_paths(cast("pa.Table", table).column_names)
            else:
                paths = self.find_paths(table.columns)

            for start in range(0, max(len(table), 1), sizes.BATCH_ROWS):
                table_slice = table.slice(start, sizes.BATCH_ROWS)
                columns = {
                    name: self._decode_column(table_slice, path, name)
                    for name, path in paths.items()
                }
                yield self.build_batch(columns, len(table_slice), table_slice)

    def _build_partition_column(self, name: str, row_count: int) -> pl.Series:
        keys = list(self._partitions)
        key = keys[find_path(name, keys, self.display_name).column_index]
        return pl.repeat(self._partitions[key], row_count, dtype=pl.String, eager=True)

    def _decode_column(self, table: pa.Table | pl.DataFrame, path: ColumnPath, name: str) -> Column:
        """Return a NumPy array where the request allows one, which avoids importing Polars."""
        is_numpy_allowed = name in self.request.numpy_columns and not path.steps
        if is_numpy_allowed and is_instance_of(table, "pyarrow", "Table"):
            array = _convert_to_numpy(table, path.column_index)
            if array is not None:
                return array
        return extract_column(table, path, name)


def _convert_to_numpy(table: pa.Table, column_index: int) -> Array | None:
    """Return a column as an array, or None unless it has a primitive type and no nulls.

    This reads the Arrow buffer directly, because pyarrow's `to_numpy` imports pandas.
    """
    column = table.column(column_index)
    field = table.field(column_index)
    dtype = _ARROW_TO_NUMPY_TYPES.get(str(field.type))
    if dtype is None or column.null_count or _EXTENSION_NAME_KEY in (field.metadata or ()):
        return None
    if len(column) == 0:
        return np.empty(0, dtype)

    chunk = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    _, value_buffer = chunk.buffers()
    start = chunk.offset
    stop = start + len(chunk)
    if dtype != "bool":
        return np.frombuffer(value_buffer, dtype, stop)[start:]

    # Arrow packs eight Booleans into each byte.
    first_byte, first_bit = divmod(start, 8)
    packed_bits = np.frombuffer(value_buffer, np.uint8)[first_byte : stop // 8 + 1]
    bits = np.unpackbits(packed_bits, bitorder="little").view(bool)
    return bits[first_bit : first_bit + len(chunk)]
