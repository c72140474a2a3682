"""The HTML report of `monitor`: which segments are failing and since when, and their metrics."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from isoroc.errors import format_count
from isoroc.formatting.elements import Section, TableRows
from isoroc.formatting.numbers import format_percent
from isoroc.monitoring.checks import CheckResult
from isoroc.monitoring.result import SummaryResult
from isoroc.report import assumptions, checks, groups
from isoroc.report.charts.monitoring import (
    MAX_POINTS,
    build_monitoring_charts,
    get_max_segment_count,
)
from isoroc.report.html.glossary import build_glossary_rows
from isoroc.report.html.page import PageContent, render_page
from isoroc.report.monitoring import (
    OUTPUT_HINT,
    build_summary_assumption_rows,
    build_summary_table,
    list_displayed_columns,
)

_MAX_TABLE_ROWS = 100
_MAX_CELL_LENGTH = 200
_PAST_FAILURE_PRIORITY = 1
_ONGOING_FAILURE_PRIORITY = 2


def render_monitoring_page(summary: SummaryResult) -> bytes:
    """Render the report of `summary`, whose title states the outcome of its checks."""
    results = summary.checks.results
    title = format_count(summary.frame.height, "group")
    alert_sections = []
    priorities = pl.zeros(summary.frame.height, pl.Int32, eager=True)
    if results:
        streaks = _find_all_failure_streaks(summary)
        title = _format_outcome_title(summary, streaks)
        if streaks.height:
            alert_sections.append(_build_failure_section(summary, streaks))
        priorities.scatter(streaks["last_index"], _PAST_FAILURE_PRIORITY)
        priorities.scatter(streaks.filter("is_ongoing")["last_index"], _ONGOING_FAILURE_PRIORITY)

    unevaluated_results = [result for result in results if not result.evaluated.any()]
    predicate_suffix = assumptions.format_predicate_suffix(summary.input_description)
    charts = build_monitoring_charts(summary, priorities)
    content = PageContent(
        subtitle=f"Monitoring report{predicate_suffix}",
        title=title,
        introduction=checks.format_check_notes(summary),
        warnings=[checks.format_failure_headline(result) for result in unevaluated_results],
        alert_sections=alert_sections,
        assumption_rows=_build_assumption_rows(summary),
        charts=charts,
        chart_note=_format_chart_note(summary),
        detail_sections=[_build_latest_window_section(summary)],
        glossary_rows=build_glossary_rows([*list_displayed_columns(summary), *charts]),
    )
    return render_page(content)


def _find_failure_streaks(segment_keys: pl.DataFrame, result: CheckResult) -> pl.DataFrame:
    """Find the last streak of consecutive failed windows in each segment that failed `result`.

    A window that was not evaluated neither ends nor extends a streak.

    Returns:
        A row for each such segment, with its keys and these columns: `first_index` and
        `last_index` (the summary rows at the ends of the streak), `is_ongoing` (whether the latest
        evaluated window failed), and `failed_count` and `evaluated_count` (over all its windows).
    """
    row_index = pl.col("row_index")
    is_failed = pl.col("is_failed")
    rows = segment_keys.with_columns(is_failed=result.failed).with_row_index("row_index")
    rows = rows.filter(result.evaluated).filter(is_failed.any().over(segment_keys.columns))

    last_failed_index = row_index.filter(is_failed).max()
    signed_index = row_index.cast(pl.Int64)
    is_earlier_pass = ~is_failed & (row_index < last_failed_index)
    previous_pass_index = signed_index.filter(is_earlier_pass).max().fill_null(-1)
    return rows.group_by(segment_keys.columns).agg(
        first_index=row_index.filter(signed_index > previous_pass_index).min(),
        last_index=last_failed_index,
        is_ongoing=is_failed.last(),
        failed_count=is_failed.sum(),
        evaluated_count=pl.len(),
    )


def _find_all_failure_streaks(summary: SummaryResult) -> pl.DataFrame:
    """Find the streaks of every check, with a `check_index`: ongoing first, then most recent."""
    segment_keys = groups.build_segment_keys(summary)
    streaks = pl.concat(
        _find_failure_streaks(segment_keys, result).with_columns(check_index=check_index)
        for check_index, result in enumerate(summary.checks.results)
    )
    last_window = None
    if summary.window:
        last_window = summary.frame[summary.window].gather(streaks["last_index"])
    return streaks.with_columns(last_window=last_window).sort(
        ["is_ongoing", "last_window", "last_index", "check_index"],
        descending=[True, True, False, False],
    )


def _format_outcome_title(summary: SummaryResult, streaks: pl.DataFrame) -> str:
    if not all(result.evaluated.any() for result in summary.checks.results):
        return "Failed: a condition could judge no group"

    segment_keys = groups.build_segment_keys(summary).drop("is_undated")
    is_segment = _build_segment_mask(summary)
    noun = "segment" if summary.window else "group"
    total_text = format_count(segment_keys.filter(is_segment).n_unique(), noun)

    ongoing_streaks = streaks.filter("is_ongoing")
    segment_streaks = ongoing_streaks.filter(is_segment.gather(ongoing_streaks["last_index"]))
    failing_count = segment_streaks.select(segment_keys.columns).n_unique()
    if failing_count:
        prefix = "Failing now" if summary.window else "Failing"
        return f"{prefix}: {failing_count:,} of {total_text}"
    if ongoing_streaks.height:
        return f"Failing: all rows together, but none of {total_text}"
    if streaks.height:
        return f"Failed earlier, but none of {total_text} is failing now"
    return f"Nothing failed, in {total_text}"


def _build_segment_mask(summary: SummaryResult) -> pl.Series:
    """Mark the rows that count as segments. Overall rows count only if there are no others."""
    if "overall" in groups.get_key_columns(summary) and not summary.frame["overall"].all():
        return ~summary.frame["overall"]
    return pl.repeat(True, summary.frame.height, eager=True)


def _build_failure_section(summary: SummaryResult, streaks: pl.DataFrame) -> Section:
    header = ["Segment", "Condition"]
    if summary.window:
        header += ["Failing", "Windows failed"]
    header.append("Last finding")

    rows = []
    for streak in streaks.head(_MAX_TABLE_ROWS).iter_rows(named=True):
        result = summary.checks.results[streak["check_index"]]
        last_row = summary.frame.row(streak["last_index"], named=True)
        cells = [
            groups.format_segment_name(summary, last_row),
            checks.format_group_check(result.group_check),
        ]
        if summary.window:
            cells.append(_format_streak_period(summary.frame[summary.window], streak))
            cells.append(f"{streak['failed_count']:,} of {streak['evaluated_count']:,}")
        compared_value = result.values[streak["last_index"]]
        cells.append(checks.format_failure_reason(result.group_check, last_row, compared_value))
        rows.append(cells)
    note = _format_truncation_note(streaks.height)
    return Section("What failed", [header, *_abbreviate_cells(rows)], note)


def _format_streak_period(windows: pl.Series, streak: Mapping[str, Any]) -> str:
    last_window = windows[streak["last_index"]]
    if not streak["is_ongoing"]:
        return f"no longer: last on {groups.format_key_value(last_window)}"
    if last_window is None:
        return "throughout"
    return f"since {groups.format_key_value(windows[streak['first_index']])}"


def _build_latest_window_section(summary: SummaryResult) -> Section:
    is_latest = groups.build_segment_keys(summary).to_struct().is_last_distinct()
    frame = summary.frame.filter(is_latest)
    table = build_summary_table(summary, frame.head(_MAX_TABLE_ROWS))
    heading = "Each segment's latest window" if summary.window else "All groups"
    note = f"{_format_truncation_note(frame.height)} {OUTPUT_HINT}"
    return Section(heading, _abbreviate_cells(table), note)


def _abbreviate_cells(rows: TableRows) -> TableRows:
    cells = [cell for row in rows for cell in row]
    abbreviations = groups.abbreviate_names(cells, _MAX_CELL_LENGTH)
    return [[abbreviations[cell] for cell in row] for row in rows]


def _format_truncation_note(row_count: int) -> str:
    return f"The first {_MAX_TABLE_ROWS} of {row_count:,}." if row_count > _MAX_TABLE_ROWS else ""


def _build_assumption_rows(summary: SummaryResult) -> TableRows:
    rows = assumptions.build_file_rows("Files", summary.input_description)
    rows += assumptions.build_file_rows("Labels", summary.label_description)
    if summary.reference:
        rows += assumptions.build_file_rows("Reference files", summary.reference.input_description)
    rows += build_summary_assumption_rows(summary)
    for result in summary.checks.results:
        rows.append(["Condition", checks.format_group_check(result.group_check)])
    return rows


def _format_chart_note(summary: SummaryResult) -> str:
    level = format_percent(summary.population_options.level)
    return (
        f"Shading and bars are {level} confidence intervals; alarms are judged on wider ones. "
        f"A dashed line is a condition. Up to {get_max_segment_count(summary)} segments are drawn, "
        f"failing ones first, with the latest {MAX_POINTS} points at most."
    )
