"""`SparkExecutor`: the `Executor` for rows in a Spark DataFrame."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from pyspark.sql import DataFrame

from isoroc.config.options import GroupOptions
from isoroc.errors import InputError
from isoroc.execution.executor import GroupedRows, LocalExecutor, PooledRows, create_resources
from isoroc.execution.group_sink import GroupSink
from isoroc.execution.group_statistics import build_pooled_class_sizes
from isoroc.execution.plan import QueryPlan
from isoroc.execution.scan_result import ScanResult
from isoroc.io.source import JoinedSource, Source, TableSource
from isoroc.io.validate import ValidatedBatch
from isoroc.spark.groups import infer_time_date_order, shuffle_by_group
from isoroc.spark.join import join_labels
from isoroc.spark.scan import (
    build_task_request,
    collect_validated,
    encode_column_names,
    map_validated_rows,
    select_columns,
)
from isoroc.spark.shards import collect_score
from isoroc.spark.transport import DRIVER_TAG, Messages


class SparkExecutor:
    """Runs a plan on a cluster. Pooled rows are swept as shards, and each group in one task."""

    def collect_pooled(self, plan: QueryPlan, source: Source) -> PooledRows:
        """Validate the rows of `source`, and partition each score into shards."""
        return _collect_pooled(*_prepare_frame(plan, source))

    def collect_grouped(self, plan: QueryPlan, source: Source) -> GroupedRows:
        """Validate the rows of `source`, and compute the statistics of each group."""
        if plan.groups.is_reference and not isinstance(_get_data(source), DataFrame):
            return LocalExecutor().collect_grouped(plan, source)  # It is files, or a local table.
        frame, plan = _prepare_frame(plan, source)

        pooled_scores = []
        implied_rates = []
        # A task sees only its own groups, so the rate that all rows imply needs a pass of its own.
        if plan.groups.needs_pooled_rows or plan.population_options.group_prior == "implied":
            scan, scores = _collect_pooled(frame, plan)
            for score_index, score in enumerate(scores):
                class_sizes = build_pooled_class_sizes(scan, score)
                implied_rates.append(scan.compute_implied_rate(score_index, class_sizes))
            has_rows = bool(scan.report.dtypes)
            if plan.groups.needs_pooled_rows and has_rows:
                pooled_scores = scores
            if not plan.groups.key_columns:
                return GroupedRows(scan, [], pooled_scores)

        task_plan = replace(plan, groups=replace(plan.groups, has_overall_row=False))
        task = partial(_measure_partition, implied_rates)
        messages = map_validated_rows(shuffle_by_group(frame, plan), task_plan, task)
        report, groups = collect_validated(messages, plan.scan)
        scan = ScanResult(plan, report, create_resources(plan.scan.options))
        return GroupedRows(scan, groups, pooled_scores)


def _get_data(source: Source) -> object:
    """Return what the user passed as the rows of `source`, or None if those are arrays."""
    if isinstance(source, JoinedSource):
        return source.rows.data
    return source.data if isinstance(source, TableSource) else None


def _prepare_frame(plan: QueryPlan, source: Source) -> tuple[DataFrame, QueryPlan]:
    """Return the needed columns with encoded names, and the plan for the tasks that read them."""
    frame = _get_data(source)
    if not isinstance(frame, DataFrame):
        raise InputError(f"data must be a Spark DataFrame, not this {type(frame).__name__}.")
    scan = plan.scan
    if scan.time_zone == GroupOptions.time_zone:  # `where` then means what it would in Spark SQL.
        session_zone = frame.sparkSession.conf.get("spark.sql.session.timeZone")
        scan = replace(scan, time_zone=_convert_time_zone(session_zone or scan.time_zone))

    request = build_task_request(scan)
    if isinstance(source, JoinedSource):
        labels = source.labels.data
        if not isinstance(labels, DataFrame):
            raise InputError(
                "To be joined by Spark, both data and labels must be Spark DataFrames."
            )
        frame = join_labels(frame, labels, request)
    frame = select_columns(encode_column_names(frame), request)
    scan = replace(scan, time_date_order=infer_time_date_order(frame, scan))
    return frame, replace(plan, scan=scan)


def _convert_time_zone(name: str) -> str:
    """Return Polars' name for a Spark time zone: "+02:00" and "GMT+2" are both "Etc/GMT-2"."""
    if offset := re.fullmatch(r"(?:GMT|UTC|UT)?([-+])0?(\d{1,2})(?::?00)?", name):
        sign, hours = offset.groups()
        return f"Etc/GMT{'-' if sign == '+' else '+'}{hours}"
    return "UTC" if name == "Z" else name


def _collect_pooled(frame: DataFrame, plan: QueryPlan) -> PooledRows:
    """Run one pass for each score. Each validates every column, so their reports are equal."""
    passes = [collect_score(frame, plan, score_index) for score_index in range(plan.score_count)]
    reports, scores = zip(*passes, strict=True)
    scan = ScanResult(plan, reports[0], create_resources(plan.scan.options))
    return PooledRows(scan, list(scores))


def _measure_partition(
    implied_rates: Sequence[float | None], scan: ScanResult, batches: Iterator[ValidatedBatch]
) -> Messages:
    sink = GroupSink(scan.plan, scan.resources, max_run_rows=0)
    sink.add_batches(batches)
    for statistics in sink.measure_groups(scan, implied_rates):
        yield DRIVER_TAG, statistics
