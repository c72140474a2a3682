"""Queries on the footer of a Parquet file."""

from collections.abc import Sequence

import pyarrow as pa
from pyarrow import parquet

from isoroc.io.scan import ColumnRanges
from isoroc.io.sources.projection import Projection
lazy from isoroc.io.coerce.columns import convert_arrow_column


def list_row_groups(parquet_file: parquet.ParquetFile) -> list[parquet.RowGroupMetaData]:
    """List the metadata of every row group."""
    return list(map(parquet_file.metadata.row_group, range(parquet_file.num_row_groups)))


def find_leaf_indices(parquet_file: parquet.ParquetFile, field_names: Sequence[str]) -> list[int]:
    """Return the indices of the physical columns that store the top-level `field_names`."""
    schema = parquet_file.schema
    paths = [schema.column(index).path for index in range(len(schema))]
    prefixes = tuple(f"{name}." for name in field_names)
    return [
        index
        for index, path in enumerate(paths)
        if path in field_names or path.startswith(prefixes)
    ]


def find_last_chunk_offset(parquet_file: parquet.ParquetFile) -> int:
    """Return the byte offset of the data of the last column chunk, or 0 if there is none."""
    if parquet_file.num_row_groups == 0:
        return 0
    last_row_group = parquet_file.metadata.row_group(parquet_file.num_row_groups - 1)
    chunks = map(last_row_group.column, range(len(parquet_file.schema)))
    return max((chunk.data_page_offset for chunk in chunks), default=0)


def read_column_ranges(parquet_file: parquet.ParquetFile, projection: Projection) -> ColumnRanges:
    """Return the minimum and maximum in each row group of the projected columns.

    The result contains only the numeric and temporal columns that have valid statistics in every
    row group.
    """
    schema = parquet_file.schema_arrow
    row_groups = list_row_groups(parquet_file)
    ranges = {}
    for name, path in projection.find_paths(schema.names).items():
        field = schema.field(path.column_index)
        raw_type = _get_statistics_type(field.type)
        if raw_type is None:
            continue
        leaf_index = find_leaf_indices(parquet_file, [field.name])[0]
        statistics = [row_group.column(leaf_index).statistics for row_group in row_groups]
        if not all(map(_has_valid_range, statistics)):
            continue

        minima = pa.chunked_array([[entry.min_raw for entry in statistics]], raw_type)
        maxima = pa.chunked_array([[entry.max_raw for entry in statistics]], raw_type)
        ranges[name] = (
            convert_arrow_column(minima.cast(field.type), field),
            convert_arrow_column(maxima.cast(field.type), field),
        )
    return ranges


def _get_statistics_type(column_type: pa.DataType) -> pa.DataType | None:
    """Return the type of the raw statistics of a column, or None if they are not used."""
    if pa.types.is_floating(column_type) and column_type != pa.float16():
        return column_type
    if pa.types.is_date32(column_type):
        return pa.int32()
    if pa.types.is_signed_integer(column_type) or pa.types.is_timestamp(column_type):
        return pa.int64()
    return None


def _has_valid_range(statistics: parquet.Statistics | None) -> bool:
    # The comparison is also false if either bound is NaN.
    return bool(statistics and statistics.has_min_max and statistics.min_raw <= statistics.max_raw)
