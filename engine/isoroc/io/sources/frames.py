"""The reader for data frames, lazy frames, mappings of columns and Arrow streams."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl
lazy import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.coerce.columns import to_series
from isoroc.io.scan import RawBatch, ScanRequest
from isoroc.io.sources.arrays import convert_columns, is_instance_of
from isoroc.io.sources.projection import Projection
from isoroc.kernels import sizes
from isoroc.runtime.threads import validate_polars_process
lazy from isoroc.io.sources.arrow import read_batches


def read_frame(data: object, request: ScanRequest) -> Iterator[RawBatch]:
    """Yield the columns of `data` that `request` names. For a copy, the first batch is empty."""
    validate_polars_process()
    try:
        yield from _dispatch_reader(data, Projection(request))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Could not read the data: {error}") from error


def _dispatch_reader(data: object, projection: Projection) -> Iterator[RawBatch]:
    if is_instance_of(data, "pandas", "DataFrame"):
        if projection.request.copy_mode:
            return _copy_pandas_frame(data, projection)
        return _read_pandas_frame(data, projection)
    if isinstance(data, Mapping):
        return _read_polars_frame(_build_frame(list(data.items()), projection), projection)
    if isinstance(data, pl.DataFrame):
        return _read_polars_frame(data, projection)
    if isinstance(data, pl.LazyFrame):
        return _read_lazy_frame(data, projection)
    _validate_arrow_stream(data)
    return read_batches(pa.RecordBatchReader.from_stream(data), projection)


def _build_frame(items: Sequence[tuple[object, object]], projection: Projection) -> pl.DataFrame:
    """Build a frame from (name, values) `items`, converting only the projected columns."""
    names = [str(name) for name, _ in items]
    arrays = [values for _, values in items]
    indices = projection.get_column_indices(names)
    columns = convert_columns({names[index]: arrays[index] for index in indices})
    return pl.DataFrame({name: to_series(column) for name, column in columns.items()})


def _read_pandas_frame(frame: Any, projection: Projection) -> Iterator[RawBatch]:
    """Read a pandas `frame`, whose named index levels count as columns."""
    items = list(frame.items())
    for name in frame.index.names:
        if name is not None and name not in frame:
            items.append((name, frame.index.get_level_values(name)))
    return projection.iter_batches([_build_frame(items, projection)])


def _copy_pandas_frame(frame: Any, projection: Projection) -> Iterator[RawBatch]:
    """Read all columns of a pandas `frame` through Arrow, which preserves its types and index."""
    has_named_index = any(name is not None for name in frame.index.names)
    try:
        # With None, pyarrow stores a RangeIndex as metadata and any other index as a column.
        table = pa.Table.from_pandas(frame, preserve_index=True if has_named_index else None)
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        raise InputError(f"The pandas frame cannot be copied without loss: {error}") from None
    return projection.iter_batches([table[:0], table])


def _read_polars_frame(frame: pl.DataFrame, projection: Projection) -> Iterator[RawBatch]:
    indices = projection.get_column_indices(frame.columns)
    projected_frame = pl.DataFrame([frame.to_series(index) for index in indices])
    return projection.iter_batches([projected_frame.clear(), projected_frame])


def _read_lazy_frame(frame: pl.LazyFrame, projection: Projection) -> Iterator[RawBatch]:
    indices = projection.get_column_indices(frame.collect_schema().names())
    projected_frame = frame.select(pl.nth(indices))
    # A fixed size makes floating-point sums independent of how Polars schedules its threads.
    chunk_size = None if projection.request.copy_mode else sizes.BATCH_ROWS
    chunks = projected_frame.collect_batches(chunk_size=chunk_size)
    empty_frame = pl.DataFrame(schema=projected_frame.collect_schema())
    return projection.iter_batches(chain([empty_frame], chunks))


def _validate_arrow_stream(data: object) -> None:
    """Raise InputError unless `data` is a local table that exports an Arrow stream."""
    if type(data).__module__.startswith("pyspark"):
        raise InputError(
            "The data is a Spark DataFrame. Use isoroc.spark.evaluate or isoroc.spark.summarize, "
            "which process the rows on the cluster."
        )
    is_series = is_instance_of(data, "pandas", "Series") or isinstance(data, pl.Series)
    if is_series or not hasattr(data, "__arrow_c_stream__"):
        raise InputError(
            "A data source must be a path, a list of paths, or a Polars, pandas or Arrow table, "
            f"not this {type(data).__name__}."
        )
