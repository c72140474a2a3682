"""Output of the input rows with new columns appended. A copy that would lose data is rejected."""

import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO

import polars as pl
import pyarrow as pa
lazy from pyarrow import parquet

from isoroc.errors import InputError
from isoroc.io.coerce.columns import convert_arrow_column
from isoroc.io.scan import RawBatch, TextRecords
from isoroc.io.writers.arrow_tables import iter_extended_tables, unify_schemas
from isoroc.io.writers.formats import write_frames
from isoroc.io.writers.lines import ExtendedBatch, write_lines

_PYARROW_SUFFIXES = (".parquet", ".arrow", ".ipc", ".feather")
# The Arrow types that Polars writes back unchanged.
_POLARS_TYPE_PATTERN = re.compile(
    r"u?int\d+|float|double|bool|date32\[day\]|timestamp\[[mun]s(, tz=UTC)?\]"
)


def write_copy(
    batches: Iterator[ExtendedBatch],
    schema_batches: Sequence[RawBatch],
    file: IO[bytes],
    suffix: str,
    thread_count: int,
) -> None:
    """Write the rows of `batches` with their new columns to `file`, in the format `suffix`.

    The first of `batches` has no rows. `schema_batches` has one empty batch for each input, which
    provides its columns.
    """
    sources = [batch.source_rows for batch in schema_batches]
    if isinstance(sources[0], TextRecords):
        write_lines(batches, file, suffix, thread_count)
        return

    if isinstance(sources[0], pl.DataFrame):
        frames = map(_build_extended_frame, batches)
    else:
        schema = unify_schemas([table.schema for table in sources if isinstance(table, pa.Table)])
        tables = iter_extended_tables(batches, schema)
        # Polars is preferred, because it encodes on all cores and pyarrow on one.
        if suffix in _PYARROW_SUFFIXES and not _is_preserved_by_polars(schema):
            _write_with_pyarrow(tables, file, suffix)
            return
        frames = map(_convert_to_frame, tables)
    use_semicolons = all(batch.has_semicolons for batch in schema_batches)
    try:
        write_frames(frames, file, suffix, use_semicolons)
    except (pa.ArrowException, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise _build_format_error(suffix, error) from None


def _is_preserved_by_polars(schema: pa.Schema) -> bool:
    """Return whether a round trip through Polars keeps all names, types and metadata."""
    if schema.metadata or len(set(schema.names)) < len(schema):
        return False
    return all(
        _POLARS_TYPE_PATTERN.fullmatch(str(field.type)) and field.nullable and not field.metadata
        for field in schema
    )


def _write_with_pyarrow(tables: Iterator[pa.Table], file: IO[bytes], suffix: str) -> None:
    """Write `tables` as Parquet or Arrow IPC. The first table is empty and provides the schema."""
    schema = next(tables).schema
    try:
        if suffix == ".parquet":
            # Floats seldom repeat, so a dictionary does not compress them.
            names = [field.name for field in schema if not pa.types.is_floating(field.type)]
            writer = parquet.ParquetWriter(file, schema, use_dictionary=names)
        else:
            writer = pa.ipc.new_file(file, schema)
        # The pool encodes one table while this thread reads the next.
        with writer, ThreadPoolExecutor(1) as pool:
            pending_write: Future[None] | None = None
            for table in tables:
                if not table.num_rows:
                    continue
                if pending_write:
                    pending_write.result()
                pending_write = pool.submit(writer.write_table, table)
            if pending_write:
                pending_write.result()
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise _build_format_error(suffix, error) from None


def _build_extended_frame(batch: ExtendedBatch) -> pl.DataFrame:
    frame = batch.source_rows
    assert isinstance(frame, pl.DataFrame)
    if batch.row_indices is not None:
        frame = frame[batch.row_indices]
    return frame.hstack(batch.new_columns)


def _convert_to_frame(table: pa.Table) -> pl.DataFrame:
    if len(set(table.column_names)) < table.num_columns:
        raise InputError("Several columns have one name, which only Parquet and Arrow can hold.")
    columns = {
        field.name: convert_arrow_column(values, field)
        for values, field in zip(table.columns, table.schema, strict=True)
    }
    return pl.DataFrame(columns)


def _build_format_error(suffix: str, cause: BaseException) -> InputError:
    reason = str(cause).partition("\n")[0].rstrip(".")
    hint = "" if suffix == ".parquet" else " Write .parquet."
    return InputError(f"A {suffix} file cannot hold these rows: {reason}.{hint}")
