"""The charts of a monitoring report: one metric by segment, over time if there are windows."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from isoroc.kernels.metrics import strip_bound_suffix
from isoroc.monitoring.checks import CheckResult
from isoroc.monitoring.result import SummaryResult
from isoroc.report.charts import theme
from isoroc.report.charts.theme import BLUE, GRAY, RED, Channel, Chart
from isoroc.report.groups import abbreviate_names, build_segment_keys, format_segment_name

# These limits keep the page readable and under 3 MB.
MAX_POINTS = 900
_MAX_SEGMENTS_WITH_WINDOWS = 12
_MAX_SEGMENTS_WITHOUT_WINDOWS = 40
_MAX_CHARTS = 6
_MAX_NAME_LENGTH = 44

# Sizes are in pixels.
_PANEL_WIDTH = 230
_PANEL_HEIGHT = 120
_SEGMENT_AXIS_WIDTH = 100
_UNDEFINED_MARKER_INSET = 6  # A failure without a value is drawn at the edge of the plot.

_MILLISECONDS_PER_DAY = 86_400_000
_TITLES = {
    "auc": "Does the model still rank the cases well?",
    "average_precision": "Are the top scores still the positives?",
    "flagged": "What share of the cases does the rule flag?",
    "psi": "Have the scores drifted from the reference?",
    "shift": "Are the scores higher or lower than the reference's?",
    "saved": "What does the rule save for each case?",
    "tpr": "What share of the positives does the rule catch?",
    "fpr": "What share of the negatives does the rule flag?",
    "precision": "How many of the flagged cases are positive?",
    "observed_expected": "Are there as many positives as the model expects?",
    "regret": "What would a new threshold save?",
}


class _MarkerStyle(NamedTuple):
    """The appearance of the points with one check outcome."""

    color: str
    shape: str
    size: int


_PASSED = "passed"
_FAILED = "failed"
_FAILED_UNDEFINED = "failed, no figure"
_NOT_EVALUATED = "not judged"
_STYLE_BY_OUTCOME = {
    _PASSED: _MarkerStyle(BLUE, "circle", 26),
    _FAILED: _MarkerStyle(RED, "triangle-down", 110),
    _FAILED_UNDEFINED: _MarkerStyle(RED, "cross", 90),
    _NOT_EVALUATED: _MarkerStyle(GRAY, "diamond", 36),
}
_IS_FAILED_UNDEFINED = f"datum.outcome == '{_FAILED_UNDEFINED}'"


def get_max_segment_count(summary: SummaryResult) -> int:
    """Return the maximum number of segments that a chart of `summary` draws."""
    return _MAX_SEGMENTS_WITH_WINDOWS if summary.window else _MAX_SEGMENTS_WITHOUT_WINDOWS


def build_monitoring_charts(summary: SummaryResult, priorities: pl.Series) -> dict[str, Chart]:
    """Build charts of the checked metrics and then of the default metrics, keyed by metric name.

    `priorities` has an integer for each summary row. Segments with a higher maximum come first.
    """
    row_indices = _select_row_indices(summary, priorities)
    frame = summary.chart_frame[row_indices]
    key_data = _build_key_data(summary, frame)

    charts = {}
    for metric_name in _list_chart_metrics(summary):
        results = [
            result
            for result in summary.checks.results
            if _get_checked_metric(summary, result) in (metric_name, None)
        ]
        values = frame[metric_name].cast(pl.Float64)
        outcomes = _compute_outcomes(results, row_indices.to_numpy(), values)
        data = key_data.with_columns(
            low=frame.get_column(f"{metric_name}_low", default=values),
            high=frame.get_column(f"{metric_name}_high", default=values),
            value=values,
            outcome=outcomes,
            size=pl.Series([_STYLE_BY_OUTCOME[outcome].size for outcome in outcomes]),
        )
        data = theme.nullify_non_finite(data)
        title = theme.build_title(_format_title(metric_name), subtitle=metric_name)
        if summary.window:
            charts[metric_name] = _build_time_series_chart(data, title, results)
        else:
            charts[metric_name] = _build_dot_chart(data, title, results)
    return charts


def _select_row_indices(summary: SummaryResult, priorities: pl.Series) -> pl.Series:
    """Select segments by priority and then by size, and return the rows of their latest windows."""
    segment_keys = build_segment_keys(summary)
    size_columns = ["n_pos", "n_neg"] if summary.schema.has_labels else ["n_rows", "n_dropped"]
    sizes = summary.frame.select(size_columns).sum_horizontal()
    rows = segment_keys.with_columns(priority=priorities, size=sizes).with_row_index("row_index")
    if not rows["is_undated"].all():
        rows = rows.filter(~pl.col("is_undated"))

    segments = (
        rows.group_by(segment_keys.columns, maintain_order=True)
        .agg("row_index", pl.col("priority").max(), pl.col("size").sum())
        .sort("priority", "size", descending=True, maintain_order=True)
        .head(get_max_segment_count(summary))
    )
    max_window_count = MAX_POINTS // segments.height
    return segments["row_index"].list.tail(max_window_count).explode(empty_as_null=False)


def _build_key_data(summary: SummaryResult, frame: pl.DataFrame) -> pl.DataFrame:
    """Build the fields of `frame` that every chart has: segment, status, order and time."""
    names = pl.Series([format_segment_name(summary, row) for row in frame.iter_rows(named=True)])
    columns = {
        "segment": names.replace(abbreviate_names(names, _MAX_NAME_LENGTH)),
        "status": frame["status"],
        "display_order": pl.int_range(frame.height, eager=True),
    }
    if summary.window:
        columns["window"] = frame[summary.window].cast(pl.String)
        columns["time"] = frame[summary.window].dt.epoch("ms")
    return pl.DataFrame(columns)


def _get_checked_metric(summary: SummaryResult, result: CheckResult) -> str | None:
    """Return the metric whose chart shows `result`, or None if every chart shows it."""
    name = result.group_check.check.name
    if name == "status":
        return None
    estimate_name = strip_bound_suffix(name)
    return estimate_name if estimate_name in summary.chart_frame.columns else name


def _list_chart_metrics(summary: SummaryResult) -> list[str]:
    schema = summary.schema
    checked_names = [_get_checked_metric(summary, result) for result in summary.checks.results]
    names = [name for name in checked_names if name is not None]
    if schema.has_labels:
        names.append("auc")
    if schema.has_reference:
        names.append("psi")
    names += [name for name in ("flagged", "saved") if name in schema.rule_columns]
    if schema.has_scale:
        names.append("observed_expected")
    return list(dict.fromkeys(names))[:_MAX_CHARTS] or ["n_rows"]


def _compute_outcomes(
    results: Sequence[CheckResult], row_indices: NDArray[np.integer], values: pl.Series
) -> pl.Series:
    """Return a key of `_STYLE_BY_OUTCOME` for each of `row_indices`, whose metric is `values`.

    Without `results`, every row passes.
    """
    is_failed = np.zeros(len(row_indices), bool)
    is_evaluated = np.full(len(row_indices), not results)
    for result in results:
        is_failed |= result.failed[row_indices] & result.evaluated[row_indices]
        is_evaluated |= result.evaluated[row_indices]
    is_undefined = ~np.isfinite(values.to_numpy())
    outcomes = np.select(
        [is_failed & is_undefined, is_failed, is_evaluated],
        [_FAILED_UNDEFINED, _FAILED, _PASSED],
        default=_NOT_EVALUATED,
    )
    return pl.Series(outcomes)


def _format_title(metric_name: str) -> str:
    if metric_name.endswith("_change"):
        return f"How has {metric_name.removesuffix('_change')} changed from the reference?"
    return _TITLES.get(metric_name, f"How high is {metric_name}?")


def _build_dot_chart(data: pl.DataFrame, title: alt.Title, results: Sequence[CheckResult]) -> Chart:
    """Plot each segment's value and confidence interval on a separate row."""
    y = alt.Y("segment:N", title=None, sort=None).axis(labelLimit=140)
    x = alt.X("value:Q", title=None).scale(zero=False).axis(tickCount=4)
    base = alt.Chart().encode(y=y)
    points = _build_point_layer(base, data, has_legend=bool(results))
    return alt.layer(
        base.mark_rule(color=BLUE).encode(x="low:Q", x2="high:Q"),
        points.encode(x=x),
        points.transform_filter(_IS_FAILED_UNDEFINED).encode(x=alt.value(_UNDEFINED_MARKER_INSET)),
        *_build_target_layers(results, "x"),
        data=data,
        title=title,
        width=theme.WIDTH - _SEGMENT_AXIS_WIDTH,
    )


def _build_time_series_chart(
    data: pl.DataFrame, title: alt.Title, results: Sequence[CheckResult]
) -> Chart:
    """Plot each segment's values and confidence band over time in a separate panel."""
    y = alt.Y("value:Q", title=None).scale(zero=False).axis(tickCount=4)
    undefined_y = alt.value(_PANEL_HEIGHT - _UNDEFINED_MARKER_INSET)
    base = alt.Chart().encode(x=_build_time_channel(data["time"]))
    points = _build_point_layer(base, data, has_legend=bool(results))
    panel = alt.layer(
        base.mark_area(color=BLUE, opacity=0.18).encode(y="low:Q", y2="high:Q"),
        base.mark_line(color=BLUE, strokeWidth=1.5).encode(y=y),
        *_build_target_layers(results, "y"),
        points.encode(y=y),
        points.transform_filter(_IS_FAILED_UNDEFINED).encode(y=undefined_y),
        data=data,
    )
    panel = panel.properties(width=_PANEL_WIDTH, height=_PANEL_HEIGHT)
    facet = alt.Facet(
        "segment:N",
        title=None,
        sort=alt.EncodingSortField("display_order", op="min"),
        header=alt.Header(labelFontSize=12, labelAnchor="start"),
    )
    return panel.facet(facet, columns=3, title=title).resolve_axis(x="independent")


def _build_point_layer(base: Chart, data: pl.DataFrame, *, has_legend: bool) -> Chart:
    """Draw points that are styled by outcome. The legend lists only the outcomes in `data`."""
    outcomes = [outcome for outcome in _STYLE_BY_OUTCOME if outcome in data["outcome"]]
    colors = [_STYLE_BY_OUTCOME[outcome].color for outcome in outcomes]
    shapes = [_STYLE_BY_OUTCOME[outcome].shape for outcome in outcomes]
    color_scale = alt.Scale(type="ordinal", domain=outcomes, range=colors)
    shape_scale = alt.Scale(type="ordinal", domain=outcomes, range=shapes)
    legend = alt.Legend(title=None, orient="top", columns=2) if has_legend else None

    text_fields = [f"{name}:N" for name in ("segment", "window", "status") if name in data.columns]
    return base.mark_point(filled=True, opacity=1).encode(
        color=alt.Color("outcome:N", scale=color_scale, legend=legend),
        shape=alt.Shape("outcome:N", scale=shape_scale, legend=legend),
        size=alt.Size("size:Q", scale=None),
        tooltip=[*text_fields, *theme.build_tooltips("value", "low", "high")],
    )


def _build_target_layers(results: Sequence[CheckResult], axis: str) -> list[Chart]:
    """Draw a dashed line at each finite numeric target of `results`, on `axis` "x" or "y"."""
    # Without the aggregation, the line would be drawn once for each data row.
    line: Chart = alt.Chart().mark_rule(color=RED, strokeDash=theme.DASH_PATTERN)
    line = line.transform_aggregate(n="count()")
    targets = [result.group_check.check.target for result in results]
    return [
        line.encode(**{axis: alt.datum(target)})
        for target in targets
        if isinstance(target, float) and math.isfinite(target)
    ]


def _build_time_channel(timestamps: pl.Series) -> Channel:
    """Build an axis with ticks at the first, middle and last of `timestamps`, in milliseconds."""
    window_starts = timestamps.drop_nulls().unique().sort().to_list()
    ticks = []
    if window_starts:
        middle_index = len(window_starts) // 2
        ticks = sorted({window_starts[0], window_starts[middle_index], window_starts[-1]})
    are_dates = all(start % _MILLISECONDS_PER_DAY == 0 for start in window_starts)
    tick_format = "%d %b %Y" if are_dates else "%d %b %H:%M"
    return alt.X("time:T", title=None).scale(type="utc").axis(values=ticks, format=tick_format)
