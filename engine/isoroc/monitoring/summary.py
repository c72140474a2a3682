"""Build the rows of a summary: each group's metrics, and its comparison with a reference."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import polars as pl

from isoroc.kernels import sizes
from isoroc.kernels.batch import NEGATIVE, POSITIVE
from isoroc.kernels.jit.compiler import Array
from isoroc.monitoring.alarm_intervals import compute_alarm_intervals
from isoroc.monitoring.checks import GROUP_SIZE_COLUMN, UNSCORED_COUNT_COLUMN, GroupCheck
from isoroc.monitoring.drift import DRIFT_METRICS, Drift, build_histogram, is_counted_by_class
from isoroc.monitoring.estimates import GroupStatistics, compute_changes, compute_estimates
from isoroc.monitoring.schema import CHANGE_SUFFIX, STATUS_NAMES, GroupStatus, SummarySchema
from isoroc.runtime.threads import parallel_map
from isoroc.stats.deciles import Deciles
from isoroc.stats.evaluator import Columns, build_frame

_MOVED_VALUES = ("neither", "higher", "lower", None)


class ReferenceGroups(NamedTuple):
    """The groups of one score of the reference, in the chunks in which they were swept.

    Attributes:
        labelled: The statistics of the rows that have labels.
        all_rows: The same groups, including any rows whose labels have not arrived.
        is_sampled: The reference was sampled by class.
    """

    labelled: list[GroupStatistics]
    all_rows: list[GroupStatistics]
    is_sampled: bool

    def compute_deciles(self) -> Deciles:
        """Compute the deciles for each row of the baseline."""
        arrays = [groups.results.deciles for groups in self.all_rows]
        deciles = Deciles.from_array(_stack_baseline_rows(self.all_rows, arrays))
        if not self.is_sampled:
            return deciles
        chunk_max_sizes = [groups.max_effective_sizes for groups in self.all_rows]
        max_sizes = _stack_baseline_rows(self.all_rows, chunk_max_sizes)
        return deciles._replace(histogram=deciles.histogram.cap_effective_sizes(max_sizes))


class Baseline(NamedTuple):
    """The values of one score of the reference. `GroupStatistics.baseline_indices` indexes them.

    Attributes:
        deciles: The result of `Deciles.to_array`.
        estimates: The metrics, with confidence bounds at the job's level.
        alarm_intervals: The metrics whose change has an alarm, with the bounds for alarms.
    """

    deciles: Array
    estimates: Columns
    alarm_intervals: Columns

    def take(self, row_indices: Array) -> Baseline:
        """Select the rows at `row_indices`."""
        return Baseline(
            deciles=self.deciles[row_indices],
            estimates=_take_rows(self.estimates, row_indices),
            alarm_intervals=_take_rows(self.alarm_intervals, row_indices),
        )


class SummaryBuilder(NamedTuple):
    """Converts `GroupStatistics` to rows of a summary.

    Attributes:
        schema: The columns to compute.
        alarms: The alarms that are evaluated on confidence bounds.
        tail_probability: The error probability of each of those bounds.
        thread_count: The number of threads.
    """

    schema: SummarySchema
    alarms: Sequence[GroupCheck]
    tail_probability: float
    thread_count: int

    def build_baseline(self, reference: ReferenceGroups) -> Baseline:
        """Compute the values of `reference` that groups are compared with."""
        chunk_estimates = []
        chunk_intervals = []
        for chunk in reference.labelled:
            groups = chunk.take(slice(None))  # This gives each group's point its own subarray.
            estimates = compute_estimates(groups, self.schema, with_prior_bounds=True)
            chunk_estimates.append(estimates)
            chunk_intervals.append(
                compute_alarm_intervals(groups, estimates, self._change_metrics, self._alarm_z)
            )
        return Baseline(
            deciles=reference.compute_deciles().to_array(),
            estimates=_stack_baseline_columns(reference.labelled, chunk_estimates),
            alarm_intervals=_stack_baseline_columns(reference.labelled, chunk_intervals),
        )

    def build_frame(self, groups: GroupStatistics, baseline: Baseline | None) -> pl.DataFrame:
        """Build a row for each of `groups`, in the order of their keys.

        The frame has the keys, the schema's columns, and the internal columns that
        `evaluate_group_checks` reads.
        """
        keys = groups.keys
        sort_order = None
        if keys is not None and not groups.is_sorted:
            sort_order = compute_sort_order(keys, keys.columns, stable=False)
            keys = keys[sort_order]

        # Slices keep the temporary arrays in the CPU cache.
        def build_slice(start: int) -> pl.DataFrame:
            group_slice = slice(start, start + sizes.GROUPS_PER_CHUNK)
            group_indices = group_slice if sort_order is None else sort_order[group_slice]
            return self._build_rows(groups.take(group_indices), baseline)

        starts = range(0, len(groups.observation_counts), sizes.GROUPS_PER_CHUNK)
        frame = pl.concat(parallel_map(build_slice, starts, self.thread_count))
        return frame if keys is None else keys.hstack(frame)

    @property
    def _alarm_z(self) -> float:
        """The normal quantile of the alarms' confidence bounds."""
        return -NormalDist().inv_cdf(self.tail_probability)

    @property
    def _alarm_metrics(self) -> list[str]:
        """The metrics with an alarm on their value or their change, except the drift metrics."""
        names = [alarm.check.name.removesuffix(CHANGE_SUFFIX) for alarm in self.alarms]
        return [name for name in dict.fromkeys(names) if name not in DRIFT_METRICS]

    @property
    def _change_metrics(self) -> list[str]:
        """The metrics with an alarm on their change."""
        alarm_names = {alarm.check.name for alarm in self.alarms}
        return [name for name in self._alarm_metrics if name + CHANGE_SUFFIX in alarm_names]

    def _build_rows(self, groups: GroupStatistics, baseline: Baseline | None) -> pl.DataFrame:
        schema = self.schema
        with_prior_bounds = baseline is not None or bool(self.alarms)
        estimates = compute_estimates(groups, schema, with_prior_bounds)
        intervals = {}
        if self.alarms:
            intervals = compute_alarm_intervals(
                groups, estimates, self._alarm_metrics, self._alarm_z
            )
        status_codes = _compute_status_codes(groups, schema.has_labels)
        if baseline is None:
            return self._assemble_frame(groups, estimates, intervals, status_codes)

        baseline = baseline.take(groups.baseline_indices)
        drift = _build_drift(groups, Deciles.from_array(baseline.deciles))
        level = groups.evaluator.population_options.level
        estimates |= compute_changes(estimates, baseline.estimates, schema.compared_metrics)
        estimates |= drift.compute_metrics(groups.evaluator.population.z, 1.0 - level)
        if self.alarms:
            intervals |= compute_changes(intervals, baseline.alarm_intervals, self._change_metrics)
            intervals |= drift.compute_metrics(self._alarm_z, self.tail_probability)
        has_no_reference = np.isnan(drift.reference.effective_sizes)
        status_codes[has_no_reference & (status_codes == GroupStatus.OK)] = GroupStatus.NO_REFERENCE
        return self._assemble_frame(groups, estimates, intervals, status_codes)

    def _assemble_frame(
        self, groups: GroupStatistics, estimates: Columns, intervals: Columns, status_codes: Array
    ) -> pl.DataFrame:
        """Arrange the schema's columns in order, followed by the internal columns."""
        schema = self.schema
        column_names = schema.columns
        columns = estimates | _get_count_columns(groups)
        columns["threshold"] = np.full(len(status_codes), math.nan)  # The caller fills it in.
        frame = build_frame({name: columns[name] for name in column_names if name in columns})

        text_columns = [pl.Series("status", STATUS_NAMES).gather(status_codes)]
        if "shift" in estimates:
            text_columns.append(_build_moved_column(estimates))
        frame = frame.hstack(text_columns).cast(dict.fromkeys(schema.integer_columns, pl.Int64))

        internal_columns = {
            GROUP_SIZE_COLUMN: groups.group_sizes,
            UNSCORED_COUNT_COLUMN: groups.unscored_counts,
        }
        internal_columns |= {alarm.column: intervals[alarm.bound_name] for alarm in self.alarms}
        return frame.select(column_names).hstack(build_frame(internal_columns))


def compute_sort_order(frame: pl.DataFrame, keys: list[str], stable: bool = True) -> Array:
    """Return the row indices that sort `frame` by the columns `keys`, with nulls last."""
    # Polars reads some names as patterns, so the query uses aliases for the user's names.
    aliased = pl.DataFrame({str(index): frame[key] for index, key in enumerate(keys)})
    order = aliased.select(pl.arg_sort_by(aliased.columns, nulls_last=True, maintain_order=stable))
    return order.to_series().to_numpy().astype(int)


def _stack_baseline_rows(chunks: Sequence[GroupStatistics], arrays: Sequence[Array]) -> Array:
    """Stack an array for each of `chunks` in the row order of a baseline.

    The order is `UNMATCHED_INDEX`, `POOLED_INDEX`, and the segments from `FIRST_SEGMENT_INDEX` on.
    The unmatched row is NaN, and so is the pooled row if no chunk is the group of all rows.
    """
    unmatched_row = np.full((1, *arrays[0].shape[1:]), np.nan)
    pooled_row = unmatched_row
    segment_rows = []
    for chunk, array in zip(chunks, arrays, strict=True):
        if chunk.keys is None:
            pooled_row = array
        else:
            segment_rows.append(array)
    return np.concatenate([unmatched_row, pooled_row, *segment_rows])


def _stack_baseline_columns(
    chunks: Sequence[GroupStatistics], chunk_columns: Sequence[Columns]
) -> Columns:
    return {
        name: _stack_baseline_rows(chunks, [columns[name] for columns in chunk_columns])
        for name in chunk_columns[0]
    }


def _take_rows(columns: Columns, row_indices: Array) -> Columns:
    return {name: values[row_indices] for name, values in columns.items()}


def _build_drift(groups: GroupStatistics, reference_deciles: Deciles) -> Drift:
    priors = np.asarray(groups.evaluator.group_populations.prior)
    histogram = build_histogram(groups.histogram_counts, priors)
    if is_counted_by_class(groups.histogram_counts):
        histogram = histogram.cap_effective_sizes(groups.max_effective_sizes)
    return Drift(
        current=histogram,
        reference=reference_deciles.histogram,
        bin_edges=reference_deciles.bin_edges,
        sign=groups.evaluator.score_order.sign,
    )


def _get_count_columns(groups: GroupStatistics) -> Columns:
    class_totals = groups.evaluator.class_totals
    return {
        "n_pos": class_totals[:, POSITIVE],
        "n_neg": class_totals[:, NEGATIVE],
        "n_rows": groups.observation_counts[:, NEGATIVE],  # Unlabelled rows count as negatives.
        "n_dropped": groups.dropped_counts,
        "rows_pos": groups.row_counts[:, POSITIVE],
        "rows_neg": groups.row_counts[:, NEGATIVE],
    }


def _compute_status_codes(groups: GroupStatistics, has_labels: bool) -> Array:
    """Compute each group's `GroupStatus` from its class totals."""
    class_totals = groups.evaluator.class_totals
    has_no_positives = class_totals[:, POSITIVE] == 0
    has_no_negatives = class_totals[:, NEGATIVE] == 0
    codes = np.full(len(class_totals), GroupStatus.OK)
    if has_labels:
        codes[has_no_positives] = GroupStatus.NO_POSITIVES
        codes[has_no_negatives] = GroupStatus.NO_NEGATIVES
    codes[has_no_positives & has_no_negatives] = GroupStatus.ALL_DROPPED
    return codes


def _build_moved_column(estimates: Columns) -> pl.Series:
    """Build the column `moved`: the direction of `shift`, if its interval excludes 0."""
    codes = np.full(len(estimates["shift"]), _MOVED_VALUES.index("neither"))
    codes[estimates["shift_low"] > 0] = _MOVED_VALUES.index("higher")
    codes[estimates["shift_high"] < 0] = _MOVED_VALUES.index("lower")
    codes[np.isnan(estimates["shift"])] = _MOVED_VALUES.index(None)
    return pl.Series("moved", _MOVED_VALUES).gather(codes)
