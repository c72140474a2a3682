"""A scan on Spark: each task validates its partition, and the driver merges their reports.

`mapInArrow` cannot take a column whose name has a dot, so the names are hex-encoded.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame

from isoroc.errors import InputError
from isoroc.execution.plan import QueryPlan
from isoroc.execution.scan_result import ScanResult
from isoroc.io.reader import Reader, ScanPlan, validate_report
from isoroc.io.scan import RawBatch, ScanRequest
from isoroc.io.sources.arrow import read_batches
from isoroc.io.sources.projection import Projection
from isoroc.io.validate import ValidatedBatch
from isoroc.io.validation_report import ValidationReport
from isoroc.runtime.resources import ResourceManager
from isoroc.spark.transport import (
    DRIVER_TAG,
    Messages,
    RecordBatches,
    fetch_messages,
    map_partitions,
    raise_task_error,
)

# The `ScanResult` describes the partition once the iterator is exhausted.
type RowTask = Callable[[ScanResult, Iterator[ValidatedBatch]], Messages]


def encode_column_names(frame: DataFrame) -> DataFrame:
    """Return `frame` with names that `mapInArrow` accepts."""
    return frame.toDF(*(f"c{name.encode().hex()}" for name in frame.columns))


def decode_column_names(names: Iterable[str]) -> list[str]:
    """Reverse `encode_column_names`."""
    return [bytes.fromhex(name.removeprefix("c")).decode() for name in names]


def select_columns(frame: DataFrame, request: ScanRequest) -> DataFrame:
    """Return the columns that `request` needs, of a `frame` whose names are encoded."""
    indices = Projection(request).get_column_indices(decode_column_names(frame.columns))
    return frame.select(*(frame.columns[index] for index in indices))


def create_task_resources(plan: ScanPlan) -> ResourceManager:
    """Return the resources of one task, which has one core unless `threads` says otherwise."""
    return ResourceManager(plan.options.threads or 1, plan.options.memory)


def build_task_request(plan: ScanPlan) -> ScanRequest:
    """Return the request that each task's partition answers."""
    return Reader(plan, create_task_resources(plan)).build_request()


def iter_raw_batches(batches: RecordBatches, request: ScanRequest) -> Iterator[RawBatch]:
    """Yield the columns that `request` names, from a partition whose names are encoded."""
    first_batch = next(batches, None)
    if first_batch is None:
        return
    names = decode_column_names(first_batch.schema.names)
    schema = first_batch.rename_columns(names).schema
    renamed_batches = (batch.rename_columns(names) for batch in chain([first_batch], batches))
    context = TaskContext.get()
    source_name = f"partition {context.partitionId() if context else 0}"
    stream = pa.RecordBatchReader.from_batches(schema, renamed_batches)
    yield from read_batches(stream, Projection(request, source_name))


def map_validated_rows(frame: DataFrame, plan: QueryPlan, task: RowTask) -> DataFrame:
    """Return the messages of `task` for each partition, followed by its validation report."""

    def validate_and_run(batches: RecordBatches) -> Messages:
        resources = create_task_resources(plan.scan)
        reader = Reader(plan.scan, resources)
        raw_batches = iter_raw_batches(batches, reader.build_request())
        validated_batches = reader.iter_validated_batches(raw_batches, is_whole_input=False)
        try:
            yield from task(ScanResult(plan, reader.report, resources), validated_batches)
        except InputError as error:
            yield DRIVER_TAG, error
        yield DRIVER_TAG, reader.report

    return map_partitions(frame, validate_and_run)


def collect_validated(messages: DataFrame, plan: ScanPlan) -> tuple[ValidationReport, list[Any]]:
    """Run a job from `map_validated_rows`. Return the merged report, and the tasks' other values.

    The merged report is validated first, so that an error counts the invalid rows of all tasks.
    """
    fetched = fetch_messages(messages)
    report = ValidationReport()
    values = []
    for _, value in fetched:
        if isinstance(value, ValidationReport):
            report.merge(value)
        else:
            values.append(value)
    validate_report(plan, report)
    raise_task_error(fetched)
    return report, values
