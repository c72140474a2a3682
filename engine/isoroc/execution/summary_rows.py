"""The rows of a summary, in order: one for each group that was measured or that is missing."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from isoroc.errors import InputError
from isoroc.execution.group_statistics import measure_pooled_group
from isoroc.execution.scan_result import ScanResult
from isoroc.execution.sink import PooledScore
from isoroc.execution.totals import GroupTotals
from isoroc.io.coerce.keys import cast_to_common_type
from isoroc.io.reader import build_no_rows_error
from isoroc.kernels.batch import CLASSES
from isoroc.kernels.histogram import FIRST_SEGMENT_INDEX
from isoroc.kernels.jit.compiler import Array
from isoroc.monitoring.checks import GROUP_SIZE_COLUMN, GroupCheck, compute_tail_probability
from isoroc.monitoring.estimates import GroupStatistics
from isoroc.monitoring.missing_groups import (
    EmptyWindows,
    build_missing_segments,
    find_empty_windows,
)
from isoroc.monitoring.schema import GroupStatus, SummarySchema
from isoroc.monitoring.summary import ReferenceGroups, SummaryBuilder, compute_sort_order


class SummaryRowBuilder:
    """Assembles the rows of a summary from the statistics of its groups.

    Attributes:
        segment_columns: The names that the columns of `by` have in the result.
        window_column: Likewise for the time column, if it is divided into windows.
        index_columns: The columns that together identify a row.
    """

    def __init__(
        self,
        scan: ScanResult,
        schema: SummarySchema,
        checks: Sequence[GroupCheck],
        chunks: list[GroupStatistics],
        reference_scores: list[ReferenceGroups],
    ) -> None:
        self._scan = scan
        self._plan = scan.plan
        self._schema = schema
        self._checks = checks
        self._chunks = chunks
        self._reference_scores = reference_scores

        groups = scan.plan.groups
        self._key_columns = [self._rename_key(key) for key in groups.key_columns]
        self._overall_columns = ["overall"] if groups.has_overall_row else []
        self.segment_columns = self._key_columns[: len(groups.segment_columns)]
        self.window_column = None if groups.window_column is None else self._key_columns[-1]
        self.index_columns = [*self._key_columns, "score", *self._overall_columns]

    def _rename_key(self, key: str) -> str:
        """Prefix `key` with "by_" for as long as it collides with another column of the result."""
        reserved_names = {*self._schema.columns, "score", "overall"}
        if self._checks:
            reserved_names.add("failed")
        reserved_names.update(other for other in self._plan.groups.key_columns if other != key)
        name = key
        while name in reserved_names:
            name = f"by_{name}"
        return name

    def build_rows(self, min_rows: int) -> tuple[pl.DataFrame, int]:
        """Return the sorted rows, and the number of segments whose empty windows were omitted.

        Groups with fewer than `min_rows` rows are not counted as tests of an alarm.
        """
        measured_frames = self._build_measured_frames(min_rows)
        rows = pl.concat(measured_frames, how="diagonal")
        rows = rows.with_columns(
            pl.lit(None).alias(key) for key in self._key_columns if key not in rows
        )
        empty_windows = self._find_empty_windows(rows)
        if not rows.height:
            self._validate_empty_result(empty_windows)

        missing_frames = []
        window_count = 1
        if empty_windows:
            missing_frames.append(empty_windows.rows)
            window_count = max(rows[self._key_columns[-1]].n_unique(), 1)
        missing_segments = self._find_missing_segments(window_count)
        if missing_segments is not None:
            missing_frames.append(missing_segments)
        missing_frames = [frame for frame in missing_frames if frame.height]
        for frame in missing_frames:
            rows = self._append_missing_groups(rows, frame)

        sort_columns = self._overall_columns + self._key_columns
        if sort_columns and len(measured_frames) + len(missing_frames) > 1:
            # The sort is stable, so the scores of one group stay in the order they were named in.
            rows = rows[compute_sort_order(rows, sort_columns)]
        return rows, empty_windows.omitted_segment_count if empty_windows else 0

    def _validate_empty_result(self, empty_windows: EmptyWindows | None) -> None:
        """Refuse an input without rows, unless `since` and `until` define windows to report."""
        grouping = self._plan.scan.grouping
        if empty_windows and grouping.since and grouping.until:
            return
        if grouping.since or grouping.until:
            raise InputError("No rows fall between since and until.")
        raise build_no_rows_error(self._plan.scan, 0)

    def _build_measured_frames(self, min_rows: int) -> list[pl.DataFrame]:
        """Return a frame for each chunk, sorted by its keys. Without any, one shows the columns."""
        alarms = [check for check in self._checks if check.uses_interval]
        group_count = sum(np.count_nonzero(chunk.group_sizes >= min_rows) for chunk in self._chunks)
        level = self._plan.population_options.level
        tail_probability = compute_tail_probability(level, int(group_count) * len(alarms))
        thread_count = self._scan.resources.thread_count
        builder = SummaryBuilder(self._schema, alarms, tail_probability, thread_count)
        baselines = [builder.build_baseline(score) for score in self._reference_scores]

        frames = []
        for chunk in self._chunks or [self._measure_empty_group()]:
            keys = None if chunk.keys is None else chunk.keys.rename(self._rename_key)
            baseline = baselines[chunk.score_index] if baselines else None
            frame = builder.build_frame(chunk._replace(keys=keys), baseline)
            if not chunk.group_sizes.all():  # Every row of such a group has a weight of 0.
                frame = frame.filter(pl.col(GROUP_SIZE_COLUMN) > 0)
            frames.append(self._add_score_columns(frame, chunk.score_index, keys is None))
        return frames

    def _measure_empty_group(self) -> GroupStatistics:
        no_rows = PooledScore(None, GroupTotals.create_empty(self._plan, 0))
        return measure_pooled_group(self._scan, 0, no_rows)

    def _add_score_columns(
        self, rows: pl.DataFrame, score_index: int, is_overall: bool
    ) -> pl.DataFrame:
        """Add the columns that are constant for one score."""
        columns = {"score": pl.lit(self._plan.binding.scores[score_index])}
        if self._overall_columns:
            columns["overall"] = pl.lit(is_overall)
        if self._schema.has_rule:
            threshold = self._scan.get_deployed_threshold(score_index)
            columns["threshold"] = pl.lit(threshold, pl.Float64).fill_nan(None)
        return rows.with_columns(**columns)

    def _find_empty_windows(self, rows: pl.DataFrame) -> EmptyWindows | None:
        windows = self._plan.scan.build_windows()
        if windows is None or self.window_column is None:
            return None
        first_score_rows = rows.filter(score=self._plan.binding.scores[0])
        window_starts = windows.list_windows(first_score_rows[self.window_column].drop_nulls())
        if window_starts.is_empty():
            return None
        groups = first_score_rows.select(*self._key_columns, GROUP_SIZE_COLUMN)
        return find_empty_windows(
            groups, self.segment_columns, window_starts.alias(self.window_column)
        )

    def _find_missing_segments(self, window_count: int) -> pl.DataFrame | None:
        """Return the segments that have rows in the reference, but none now."""
        reference_bins = self._plan.groups.reference_bins
        if reference_bins is None or reference_bins.segment_keys is None:
            return None
        reference = self._reference_scores[0]
        reference_chunks = _select_segment_chunks(reference.labelled)
        current_chunks = _select_segment_chunks(self._chunks)
        reference_counts = np.concatenate([chunk.observation_counts for chunk in reference_chunks])

        is_present = np.zeros(FIRST_SEGMENT_INDEX + len(reference_counts), bool)
        current_totals = np.zeros(len(CLASSES))
        for chunk in current_chunks:
            is_present[chunk.baseline_indices[chunk.group_sizes > 0]] = True
            current_totals += chunk.observation_counts.sum(axis=0)
        is_missing = reference_counts.any(axis=1) & ~is_present[FIRST_SEGMENT_INDEX:]

        if reference.is_sampled and not self._plan.has_labels:
            current_totals = current_totals.sum() * _compute_class_fractions(reference_chunks)
        growth_factors = current_totals / np.maximum(reference_counts.sum(axis=0), 1)
        keys = reference_bins.segment_keys.rename(self._rename_key).filter(is_missing)
        return build_missing_segments(
            keys, reference_counts[is_missing], growth_factors, window_count
        )

    def _append_missing_groups(self, rows: pl.DataFrame, missing: pl.DataFrame) -> pl.DataFrame:
        """Append a row with the status "no_rows" for each `missing` group and each score."""
        for key in self.index_columns:
            if key in missing:
                row_keys, missing_keys = cast_to_common_type(rows[key], missing[key])
                rows = rows.with_columns(row_keys)
                missing = missing.with_columns(missing_keys)
        zero_counts = {name: pl.lit(0, rows.schema[name]) for name in self._schema.count_columns}
        missing = missing.with_columns(**zero_counts, status=pl.lit(GroupStatus.NO_ROWS.text))
        frames = [
            self._add_score_columns(missing, score_index, is_overall=False)
            for score_index in range(self._plan.score_count)
        ]
        return pl.concat([rows, *frames], how="diagonal_relaxed")


def _select_segment_chunks(chunks: Sequence[GroupStatistics]) -> list[GroupStatistics]:
    """Return the chunks of the first score, without the pooled group."""
    return [chunk for chunk in chunks if chunk.keys is not None and chunk.score_index == 0]


def _compute_class_fractions(chunks: Sequence[GroupStatistics]) -> Array:
    """Return each class's fraction of the population that all these groups were drawn from."""
    population_options = chunks[0].evaluator.population_options
    if population_options.prior:
        return np.array([1 - population_options.prior, population_options.prior])
    negative_weight = 0.0
    positive_weight = 0.0
    for chunk in chunks:
        populations = chunk.evaluator.group_populations
        negative_weight += np.sum(populations.weight_neg) or np.sum(populations.n_neg)
        positive_weight += np.sum(populations.n_pos)
    weights = np.array(
        [negative_weight / (population_options.negative_rate or 1.0), positive_weight]
    )
    return np.asarray(weights / weights.sum())
