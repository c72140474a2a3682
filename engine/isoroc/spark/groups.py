"""The shuffle that brings all rows of a group to one task."""

from contextlib import suppress
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from isoroc.errors import InputError
from isoroc.execution.plan import QueryPlan
from isoroc.io.coerce.columns import to_series
from isoroc.io.coerce.dates import AMBIGUOUS_DATE_PATTERN, infer_date_order
from isoroc.io.coerce.keys import canonicalize_keys, get_key_column
from isoroc.io.reader import ScanPlan
from isoroc.io.scan import RawBatch, ScanRequest
from isoroc.io.windows import TimeWindows
from isoroc.kernels.jit.compiler import Array
from isoroc.spark.scan import build_task_request, iter_raw_batches, select_columns
from isoroc.spark.transport import (
    DRIVER_TAG,
    Messages,
    RecordBatches,
    collect_messages,
    map_partitions,
)

_HASH_COLUMN = "group_hash"


def infer_time_date_order(frame: DataFrame, plan: ScanPlan) -> str | None:
    """Return whether the time column has the day or the month first, from all its partitions.

    Every task then parses it alike. Returns None if the order was given, or if no value needs one.
    """
    if plan.time_column is None or plan.options.date_order:
        return None
    request = build_task_request(plan)._replace(columns=(plan.time_column,))
    times = select_columns(frame, request)
    ((_, type_name),) = times.dtypes
    if "string" not in type_name:
        return None
    messages = collect_messages(map_partitions(times, partial(_extract_ambiguous_dates, request)))
    return infer_date_order(pl.concat(dates for _, dates in messages)) if messages else None


def _extract_ambiguous_dates(request: ScanRequest, batches: RecordBatches) -> Messages:
    for batch in iter_raw_batches(batches, request):
        (column,) = batch.columns.values()
        times = to_series(column)
        if times.dtype == pl.String:
            yield DRIVER_TAG, times.str.extract(AMBIGUOUS_DATE_PATTERN, 0).unique()


def shuffle_by_group(frame: DataFrame, plan: QueryPlan) -> DataFrame:
    """Repartition `frame` by a hash of each row's canonical group keys."""
    schema = frame.withColumn(_HASH_COLUMN, functions.lit(None).cast("long")).schema
    hashed = frame.mapInArrow(partial(_append_group_hashes, plan), schema)
    return hashed.repartition(_HASH_COLUMN).drop(_HASH_COLUMN)


def _append_group_hashes(plan: QueryPlan, batches: RecordBatches) -> RecordBatches:
    request = build_task_request(plan.scan)._replace(columns=plan.groups.key_columns)
    windows = plan.scan.build_windows()
    for batch in batches:
        hashes = [np.empty(0, np.int64)]
        for raw_batch in iter_raw_batches(iter([batch]), request):
            if raw_batch.row_count:
                hashes.append(_hash_group_keys(raw_batch, windows))
        yield batch.append_column(_HASH_COLUMN, pa.array(np.concatenate(hashes)))


def _hash_group_keys(batch: RawBatch, windows: TimeWindows | None) -> Array:
    """Hash the keys of each row. An invalid key counts as null; its task will report the error."""
    keys = []
    for name, column in batch.columns.items():
        values = _build_nulls(batch.row_count)
        if windows and name == windows.parser.name:
            values = _format_window_starts(to_series(column), windows)
        else:
            with suppress(InputError):
                values = get_key_column(batch, name)
        keys.append(canonicalize_keys(values).alias(name))
    return pl.DataFrame(keys).hash_rows().to_numpy().view(np.int64)


def _format_window_starts(times: pl.Series, windows: TimeWindows) -> pl.Series:
    """Return each row's window as text, or null for a time that cannot be parsed.

    `where` may yet remove such rows, so bisection isolates them from the valid times.
    """
    with suppress(InputError):
        return windows.compute_starts(windows.parser.parse_column(times)).cast(pl.String)
    distinct_times = times.unique()
    if len(distinct_times) == 1:
        return _build_nulls(len(times))
    middle = len(distinct_times) // 2
    halves = (distinct_times[:middle], distinct_times[middle:])
    starts = pl.concat(_format_window_starts(half, windows) for half in halves)
    return times.replace_strict(distinct_times, starts)


def _build_nulls(row_count: int) -> pl.Series:
    return pl.repeat(None, row_count, dtype=pl.String, eager=True)
