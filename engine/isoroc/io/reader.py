"""The boundary of the engine: raw batches are filtered, assigned to windows and validated here."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from isoroc.config.options import GroupOptions, ReadOptions
from isoroc.config.scalars import validate_logit_range
from isoroc.errors import InputError, format_count
from isoroc.io.binding import ColumnBinding
from isoroc.io.coerce.labels import has_too_many_labels, validate_two_classes
from isoroc.io.scan import RawBatch, ScanRequest
from isoroc.io.source import Source
from isoroc.io.validate import ValidatedBatch, validate_batch
from isoroc.io.validation_report import ValidationReport
from isoroc.kernels.batch import CLASSES, WEIGHT
from isoroc.runtime.resources import ResourceManager
from isoroc.runtime.threads import parallel_imap, parallel_map
lazy from isoroc.io.coerce.dates import TimestampParser
lazy from isoroc.io.predicate.predicate import Predicate
lazy from isoroc.io.windows import TimeWindows

logger = logging.getLogger("isoroc")


@dataclass(frozen=True, kw_only=True)
class ScanPlan:
    """The columns to read, and how to filter and validate their rows.

    Attributes:
        binding: The label and the numeric columns.
        options: The read options, which include the predicate `where`.
        key_columns: The group, time, cluster and id columns.
        time_column: The column that `grouping` divides into windows, if any.
        grouping: The windows and the time range.
        time_zone: The zone of the times that `where` compares.
        time_date_order: The date order of `time_column`, if an earlier scan has established it.
        sums_unfiltered_weights: Whether to total each class's weight before `where` applies.
        allows_one_class: Whether the label that `positive` names may be absent.
    """

    binding: ColumnBinding
    options: ReadOptions
    key_columns: tuple[str, ...] = ()
    time_column: str | None = None
    grouping: GroupOptions = GroupOptions()
    time_zone: str = GroupOptions.time_zone
    time_date_order: str | None = None
    sums_unfiltered_weights: bool = False
    allows_one_class: bool = False

    def build_windows(self) -> TimeWindows | None:
        """Return the windows of `time_column`, or None if there is no such column."""
        if self.time_column is None:
            return None
        date_order = self.time_date_order or self.options.date_order
        return TimeWindows(self.time_column, self.grouping, date_order)

    def build_predicate(self) -> Predicate | None:
        """Parse `where`, or return None if it was not given."""
        if not self.options.where:
            return None
        parser = TimestampParser(
            self.time_column or "", self.time_zone, self.options.date_order, self.grouping.time_unit
        )
        return Predicate(self.options, parser)


class Reader:
    """The state of one scan.

    Attributes:
        report: What validation has found so far.
    """

    def __init__(self, plan: ScanPlan, resources: ResourceManager) -> None:
        self._plan = plan
        self._resources = resources
        self._windows = plan.build_windows()
        self._predicate = plan.build_predicate()
        self.report = ValidationReport()

    def build_request(self) -> ScanRequest:
        """Return the request that a source must answer for this scan."""
        plan = self._plan
        binding = plan.binding
        numeric_columns = binding.numeric_columns
        label_columns = () if binding.label is None else (binding.label,)
        value_columns = (*label_columns, *numeric_columns)
        columns = (*value_columns, *plan.key_columns)
        numpy_columns = tuple(name for name in value_columns if name not in plan.key_columns)
        chunk_filter = None
        if self._predicate:
            columns += self._predicate.columns
            numpy_columns = ()
            if not plan.sums_unfiltered_weights:
                chunk_filter = self._predicate.compute_chunk_mask
        return ScanRequest(
            columns=tuple(dict.fromkeys(columns)),
            numeric_columns=numeric_columns,
            options=plan.options,
            thread_count=self._resources.thread_count,
            label_column=binding.label or "",
            numpy_columns=numpy_columns,
            chunk_filter=chunk_filter,
            id_column=binding.join_key,
        )

    def read_source(self, source: Source) -> Iterator[ValidatedBatch]:
        """Scan `source`, and yield its validated batches."""
        return self.iter_validated_batches(source.scan(self.build_request(), self._resources))

    def iter_validated_batches(
        self, raw_batches: Iterable[RawBatch], is_whole_input: bool = True
    ) -> Iterator[ValidatedBatch]:
        """Yield validated batches up to the first invalid one.

        The remaining batches are then read only to count the invalid rows for the error message.

        Args:
            raw_batches: The answer to `build_request`.
            is_whole_input: False for one partition of the input, which may lack a class or the
                evidence for a decimal separator. The caller then validates the merged reports.
        """
        report = self.report
        row_count = 0
        is_valid = True
        for batch, batch_report in self._validate_batches(self._select_rows(raw_batches)):
            report.merge(batch_report)
            is_valid = not report.problems and len(report.labels) <= len(CLASSES)
            if is_valid:
                yield batch
            elif has_too_many_labels(report):
                break
            row_count += batch.raw.row_count
            logger.debug("Read %s rows", f"{row_count:,}")
        if is_whole_input or not is_valid or report.problems:
            validate_report(self._plan, report)

    def _select_rows(self, raw_batches: Iterable[RawBatch]) -> Iterable[RawBatch]:
        """Apply the predicate and the time range."""
        if self._plan.sums_unfiltered_weights:
            raw_batches = self._iter_summing_weights(_skip_empty(raw_batches))
        if self._predicate:
            raw_batches = self._predicate.filter_batches(_skip_empty(raw_batches), self.report)
        if self._windows:
            thread_count = self._resources.thread_count
            raw_batches = self._windows.iter_windowed_batches(
                _skip_empty(raw_batches), thread_count
            )
        return raw_batches

    def _validate_batches(
        self, raw_batches: Iterable[RawBatch]
    ) -> Iterable[tuple[ValidatedBatch, ValidationReport]]:
        validate = partial(validate_batch, self._plan.binding, self._plan.options)
        thread_count = self._resources.thread_count
        if isinstance(raw_batches, list):  # They are in memory, so nothing limits the read-ahead.
            return parallel_map(validate, raw_batches, thread_count)
        return parallel_imap(validate, _skip_empty(raw_batches), thread_count)

    def _iter_summing_weights(self, raw_batches: Iterable[RawBatch]) -> Iterator[RawBatch]:
        """Yield `raw_batches` unchanged, adding their class weights to the report.

        The prior describes the rows that `where` rejects too, so they also need valid values.
        """
        binding = self._plan.binding
        options = replace(self._plan.options, missing="drop")
        for raw_batch in raw_batches:
            in_time_range = raw_batch
            if self._windows and self._windows.has_time_range:
                in_time_range = self._windows.assign_windows(raw_batch)
            if in_time_range.row_count:
                batch, report = validate_batch(binding, options, in_time_range)
                report.class_weights.update(_sum_class_weights(batch))
                self.report.merge(report)
            yield raw_batch


def _skip_empty(raw_batches: Iterable[RawBatch]) -> Iterator[RawBatch]:
    return (batch for batch in raw_batches if batch.row_count)


def _sum_class_weights(batch: ValidatedBatch) -> dict[tuple[int, int], float]:
    """Return the total weight of the kept rows, by (score index, label)."""
    class_weights = {}
    for score_index in range(len(batch.scores)):
        rows, _ = batch.select_kept_rows(score_index)
        totals = np.bincount(rows.label, rows.payloads.get(WEIGHT), len(CLASSES))
        for label in CLASSES:
            class_weights[score_index, label] = totals.item(label)
    return class_weights


def validate_report(plan: ScanPlan, report: ValidationReport) -> None:
    """Raise InputError for the first problem in `report`, which covers the whole input."""
    if not has_too_many_labels(report):
        report.raise_first_problem()
    report.validate_decimal_separators()
    for row_count, has_value_outside_unit_range in report.logit_ranges.values():
        validate_logit_range(has_value_outside_unit_range, row_count)

    positive = plan.options.positive
    is_allowed_one_class = (
        plan.allows_one_class and positive is not None and len(report.labels) == 1
    )
    if plan.binding.label is not None and not is_allowed_one_class:
        validate_two_classes(plan.binding.label, positive, report)


def build_no_rows_error(plan: ScanPlan, dropped_count: int) -> InputError:
    """Return the error for a scan that kept no row, of which `dropped_count` lacked a value."""
    if dropped_count:
        return InputError(f"No rows are left: {format_count(dropped_count)} had a missing value.")
    conditions = []
    if plan.options.where:
        conditions.append(" that the condition selects")
    if plan.binding.weight is not None:
        conditions.append(" of a weight above 0")
    return InputError(f"The data has no rows{' and'.join(conditions)}.")
