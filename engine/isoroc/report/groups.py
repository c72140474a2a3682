"""The keys and display names of the groups of a monitoring summary.

A group is one row of the summary. A segment is the groups that differ only in their time window.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from isoroc.monitoring.result import SummaryResult

type SummaryRow = Mapping[str, Any]


def get_key_columns(summary: SummaryResult) -> list[str]:
    """Return all columns that identify a row. They precede the count columns."""
    columns = summary.frame.columns
    first_count_index = columns.index(summary.schema.count_columns[0])
    return columns[:first_count_index]


def get_grouping_columns(summary: SummaryResult) -> list[str]:
    """Return the `by` columns, followed by the window column if there is one."""
    if summary.window:
        return [*summary.by, summary.window]
    return list(summary.by)


def has_multiple_scores(summary: SummaryResult) -> bool:
    """Return whether `summary` covers more than one score column."""
    return len(summary.directions) > 1


def build_segment_keys(summary: SummaryResult) -> pl.DataFrame:
    """Build a frame that identifies the segment of each summary row.

    It has the key columns except the window, renamed to `key_0`, `key_1` and so on so that they
    cannot collide with added columns. The column `is_undated` makes rows with a null window a
    separate segment.
    """
    names = [name for name in get_key_columns(summary) if name != summary.window]
    keys = pl.DataFrame({f"key_{index}": summary.frame[name] for index, name in enumerate(names)})
    is_undated = summary.frame[summary.window].is_null() if summary.window else False
    return keys.with_columns(is_undated=is_undated)


def format_key_value(value: object) -> str:
    """Format a value of a key column. None gives "(null)"."""
    return "(null)" if value is None else str(value)


def format_group_name(summary: SummaryResult, row: SummaryRow) -> str:
    """Format the keys of `row`, including its window."""
    return _format_keys(summary, row, get_grouping_columns(summary))


def format_segment_name(summary: SummaryResult, row: SummaryRow) -> str:
    """Format the keys of `row`, excluding its window."""
    return _format_keys(summary, row, summary.by)


def abbreviate_names(names: Iterable[str], max_length: int) -> dict[str, str]:
    """Map each of `names` to a display name.

    A name longer than `max_length` has its middle replaced with an ellipsis. Distinct names whose
    abbreviations are equal are numbered.
    """
    half_length = max_length // 2
    use_counts = Counter[str]()
    abbreviations = {}
    for name in dict.fromkeys(names):
        abbreviation = name
        if len(name) > max_length:
            abbreviation = f"{name[:half_length]}…{name[-half_length:]}"
        use_counts[abbreviation] += 1
        if use_counts[abbreviation] > 1:
            abbreviation += f" ({use_counts[abbreviation]})"
        abbreviations[name] = abbreviation
    return abbreviations


def _format_keys(summary: SummaryResult, row: SummaryRow, column_names: Sequence[str]) -> str:
    if row.get("overall") or not column_names:
        labels = ["overall"]
    else:
        labels = [f"{name}={format_key_value(row[name])}" for name in column_names]
    if has_multiple_scores(summary):
        labels.append(row["score"])
    return ", ".join(labels)
