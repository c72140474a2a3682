"""Groups that are expected but have no rows: empty windows, and segments of the reference only."""

from typing import NamedTuple

import numpy as np
import polars as pl

from isoroc.kernels.jit.compiler import Array
from isoroc.monitoring.checks import GROUP_SIZE_COLUMN, INTERNAL_PREFIX, NEG_LOG_PROBABILITY_COLUMN

MAX_EMPTY_WINDOW_ROWS = 100_000  # It rises to the number of groups or windows, if that is larger.

_WINDOW_COLUMN = f"{INTERNAL_PREFIX}window"
_WINDOW_COUNT_COLUMN = f"{INTERNAL_PREFIX}window_count"  # The windows in which a segment has rows.
_FRACTION_COLUMN = f"{INTERNAL_PREFIX}fraction"  # The fraction of all rows that a window has.


class EmptyWindows(NamedTuple):
    """The windows in which a segment has no rows.

    Attributes:
        rows: The windows' keys, `GROUP_SIZE_COLUMN` and `NEG_LOG_PROBABILITY_COLUMN`.
        omitted_segment_count: The segments whose empty windows exceed the row limit.
    """

    rows: pl.DataFrame
    omitted_segment_count: int


def find_empty_windows(groups: pl.DataFrame, by: list[str], windows: pl.Series) -> EmptyWindows:
    """Find each segment's empty windows, from the largest segment down, up to the row limit.

    Args:
        groups: The keys and `GROUP_SIZE_COLUMN` of the groups that have rows.
        by: The key columns that identify a segment.
        windows: The start of every window, under the name of the window's key column.
    """
    # Polars reads some names as patterns, so the queries use aliases for the user's names.
    segment_aliases = {name: str(index) for index, name in enumerate(by)}
    aliases = segment_aliases | {windows.name: _WINDOW_COLUMN, GROUP_SIZE_COLUMN: GROUP_SIZE_COLUMN}
    segment_keys = list(segment_aliases.values())
    observed = pl.DataFrame({alias: groups[name] for name, alias in aliases.items()})
    observed = observed.drop_nulls(_WINDOW_COLUMN).cast({_WINDOW_COLUMN: windows.dtype})

    segments = _find_incomplete_segments(observed, segment_keys, len(windows))
    max_row_count = max(MAX_EMPTY_WINDOW_ROWS, groups.height, len(windows))
    empty_window_count = len(windows) - pl.col(_WINDOW_COUNT_COLUMN)
    listed_segments = segments.filter(empty_window_count.cum_sum() <= max_row_count)

    rows = listed_segments.join(_compute_window_fractions(observed, windows), how="cross")
    if observed.height:
        rows = rows.join(observed, on=[*segment_keys, _WINDOW_COLUMN], how="anti", nulls_equal=True)
    rows = _estimate_empty_windows(rows, len(windows))

    # If no group has rows, the segment keys are absent.
    original_names = {alias: name for name, alias in aliases.items()}
    rows = rows.rename(original_names, strict=False)
    return EmptyWindows(rows, omitted_segment_count=segments.height - listed_segments.height)


def build_missing_segments(
    keys: pl.DataFrame, reference_counts: Array, growth_factors: Array, window_count: int
) -> pl.DataFrame:
    """Build a row for each segment that only the reference has.

    Args:
        keys: The keys of those segments.
        reference_counts: [segment, class], their observations in the reference.
        growth_factors: [class], the current observations divided by those of the reference.
        window_count: The number of windows that the current rows span.
    """
    expected_sizes = reference_counts @ growth_factors / window_count
    neg_log_probabilities = reference_counts @ np.log1p(growth_factors)
    return keys.with_columns(
        pl.Series(GROUP_SIZE_COLUMN, expected_sizes),
        pl.Series(NEG_LOG_PROBABILITY_COLUMN, neg_log_probabilities),
    )


def _find_incomplete_segments(
    observed: pl.DataFrame, segment_keys: list[str], window_count: int
) -> pl.DataFrame:
    """Return the total size and window count of each segment that lacks a window, largest first."""
    aggregates = [
        pl.col(GROUP_SIZE_COLUMN).sum(),
        pl.len().cast(pl.Int64).alias(_WINDOW_COUNT_COLUMN),
    ]
    is_incomplete = pl.col(_WINDOW_COUNT_COLUMN) < window_count
    if not segment_keys or observed.is_empty():
        return observed.select(aggregates).filter(is_incomplete)
    segments = observed.group_by(segment_keys).agg(aggregates).filter(is_incomplete)
    return segments.sort([GROUP_SIZE_COLUMN, *segment_keys], descending=True)


def _compute_window_fractions(observed: pl.DataFrame, windows: pl.Series) -> pl.DataFrame:
    """Return every window with its fraction of all rows, which is null if it has none."""
    fraction = pl.col(GROUP_SIZE_COLUMN).sum() / observed[GROUP_SIZE_COLUMN].sum()
    fractions = observed.group_by(_WINDOW_COLUMN).agg(fraction.alias(_FRACTION_COLUMN))
    return windows.alias(_WINDOW_COLUMN).to_frame().join(fractions, on=_WINDOW_COLUMN, how="left")


def _estimate_empty_windows(rows: pl.DataFrame, window_count: int) -> pl.DataFrame:
    """Replace the segments' totals in `rows` with each window's expected size and probability.

    A segment's row is assumed to fall into a window with that window's fraction of all rows. A
    window that is empty in every segment takes the fraction of a uniform distribution.
    """
    segment_size = pl.col(GROUP_SIZE_COLUMN)
    fraction = pl.col(_FRACTION_COLUMN).fill_null(1 / max(window_count, 2))
    neg_log_probability = -segment_size * (-fraction).log1p()
    expected_size = segment_size / pl.col(_WINDOW_COUNT_COLUMN).clip(1)
    rows = rows.with_columns(
        neg_log_probability.alias(NEG_LOG_PROBABILITY_COLUMN),
        expected_size.alias(GROUP_SIZE_COLUMN),
    )
    return rows.drop(_WINDOW_COUNT_COLUMN, _FRACTION_COLUMN)
