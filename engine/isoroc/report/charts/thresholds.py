"""Charts that have the threshold on one axis. `outline` is a downsampled threshold table."""

import math
from collections.abc import Iterable
from typing import Literal

import altair as alt
import numpy as np
import polars as pl

from isoroc.report.charts import theme
from isoroc.report.charts.markers import build_marker_datum, build_marker_layer
from isoroc.report.charts.theme import BLUE, GRAY, GREEN, LIGHT_BLUE, ORANGE, RED, Channel, Chart
from isoroc.stats.point import Point

_CORRECTED_LABEL = "corrected for the prior"
_APPARENT_LABEL = "apparent, in the file"
_EMPTY_SELECTION_LABEL = "flagging nobody"
_OPTIMUM_LABEL = "optimum"
_ANALYTIC_LABEL = "analytic threshold"
_MARKER_COLORS = {_OPTIMUM_LABEL: RED, _ANALYTIC_LABEL: GREEN}
_CUMULATIVE_RATIO_LABEL = "LR+ of all flagged"
_BAND_RATIO_LABEL = "LR within a risk band"

_CENTRAL_RATE_SUMS = (0.01, 1.99)  # Points with `tpr + fpr` outside this range are in a tail.
_MIN_RATIO_RANGE = (0.5, 2.0)  # The likelihood ratio axis always covers this range.
_MAX_PRIOR_AXIS_START = 1e-3


def build_success_chart(
    outline: pl.DataFrame, optimum: Point, analytic_point: Point | None
) -> Chart:
    """Plot corrected and apparent accuracy, marking the points whose threshold is finite."""
    points = {_OPTIMUM_LABEL: optimum, _ANALYTIC_LABEL: analytic_point}
    marked_points = {
        label: point
        for label, point in points.items()
        if point is not None and math.isfinite(point.threshold)
    }
    color_by_series = {_CORRECTED_LABEL: BLUE, _APPARENT_LABEL: ORANGE}
    color_by_series[_EMPTY_SELECTION_LABEL] = GRAY
    color_by_series |= {label: _MARKER_COLORS[label] for label in marked_points}
    color = theme.build_color_channel(color_by_series)

    column_by_series = {_CORRECTED_LABEL: "success", _APPARENT_LABEL: "apparent_success"}
    data = pl.concat(
        outline.select("threshold", "tp", "fp", success=column, series=pl.lit(label))
        for label, column in column_by_series.items()
    )
    marked_thresholds = [point.threshold for point in marked_points.values()]
    x = _build_threshold_channel(_compute_threshold_domain(outline, marked_thresholds))
    y = alt.Y("success:Q", title="Success rate", scale=theme.UNIT_SCALE)
    base = alt.Chart().encode(x=x, y=y, color=color)

    baseline_datum = {"success": 1 - optimum.prior, "series": _EMPTY_SELECTION_LABEL}
    baseline = alt.Chart(alt.InlineData(values=[baseline_datum]))
    marker_rows = [build_marker_datum(point, label) for label, point in marked_points.items()]
    return theme.build_layered_chart(
        "Success by threshold",
        base.mark_line(interpolate=_get_step_interpolation(outline), clip=True),
        baseline.mark_rule(strokeDash=theme.DASH_PATTERN).encode(y=y, color=color),
        theme.build_hover_layer(base, "threshold", "success", "tp", "fp"),
        build_marker_layer(alt.InlineData(values=marker_rows), "threshold", "success", color),
        data=theme.nullify_non_finite(data),
    )


def build_likelihood_ratio_chart(outline: pl.DataFrame, bands: pl.DataFrame, level: float) -> Chart:
    """Plot LR+ with its confidence interval at `level`, and the likelihood ratio of `bands`."""
    outline = outline.select("threshold", "tpr", "fpr", "lr_pos", "lr_pos_low", "lr_pos_high")
    interval_label = theme.format_interval_label(level)
    color = theme.build_color_channel(
        {_CUMULATIVE_RATIO_LABEL: BLUE, interval_label: LIGHT_BLUE, _BAND_RATIO_LABEL: RED}
    )
    min_threshold, max_threshold = _compute_threshold_domain(outline)
    min_ratio, max_ratio = _compute_ratio_domain(outline, bands)
    x = _build_threshold_channel((min_threshold, max_threshold))
    y = theme.apply_log_scale(alt.Y("lr_pos:Q", title="Likelihood ratio"), min_ratio, max_ratio)
    interpolation = _get_step_interpolation(outline)

    data = outline.with_columns(
        bottom=pl.col("lr_pos_low").clip(min_ratio, max_ratio),
        top=pl.col("lr_pos_high").clip(min_ratio, max_ratio),
        lr_pos=pl.when(pl.col("lr_pos") > 0).then("lr_pos"),
        series=pl.lit(_CUMULATIVE_RATIO_LABEL),
    )
    base = alt.Chart().encode(x=x)
    interval_layer = (
        base.mark_area(interpolate=interpolation, clip=True)
        .transform_calculate(series=repr(interval_label))
        .encode(y=alt.Y("bottom:Q", title="Likelihood ratio"), y2="top:Q", color=color)
    )
    line_layer = base.mark_line(interpolate=interpolation, clip=True).encode(y=y, color=color)
    hover_layer = theme.build_hover_layer(
        base.encode(y=y), "threshold", "lr_pos", "lr_pos_low", "lr_pos_high"
    )

    # A band extends from its cut to the previous band's. The first extends to the end of the axis.
    strictest_threshold = min_threshold if interpolation == "step-after" else max_threshold
    clipped_cut = pl.col("cut").clip(min_threshold, max_threshold)
    band_data = bands.select(
        "cut",
        "lr",
        "risk",
        threshold=clipped_cut,
        until=clipped_cut.shift(1, fill_value=strictest_threshold),
        lr_pos=pl.col("lr").clip(min_ratio, max_ratio),
        series=pl.lit(_BAND_RATIO_LABEL),
    )
    band_tooltips = theme.build_tooltips("cut", "lr", "risk")
    band_layer = (
        alt.Chart(theme.nullify_non_finite(band_data))
        .mark_rule(strokeWidth=2.5)
        .encode(x=x, x2="until:Q", y=y, color=color, tooltip=band_tooltips)
    )
    return theme.build_layered_chart(
        "Likelihood ratio by threshold",
        interval_layer,
        line_layer,
        hover_layer,
        band_layer,
        data=theme.nullify_non_finite(data),
    )


def build_threshold_by_prior_chart(hull: pl.DataFrame, optimum: Point) -> Chart:
    """Plot the threshold of each `hull` vertex over the priors at which it is optimal."""
    min_prior = min(optimum.prior / 10, _MAX_PRIOR_AXIS_START)
    vertices = hull.filter(pl.col("prior_max") > min_prior, pl.col("threshold").is_finite())
    prior_range = pl.concat_list(pl.col("prior_min", "prior_max").clip(min_prior, 1))
    data = vertices.select("threshold", "tpr", "fpr", prior=prior_range)
    data = data.explode("prior", empty_as_null=False)

    x = alt.X("prior:Q", title="Prior (where there is no line, flag nobody)")
    x = theme.apply_log_scale(x, min_prior, 1)
    y = alt.Y("threshold:Q", title="Best threshold").scale(zero=False)
    base = alt.Chart().encode(x=x, y=y)
    marker_datum = build_marker_datum(optimum, _OPTIMUM_LABEL) | {"prior": optimum.prior}
    marker_data = alt.InlineData(values=[marker_datum])
    return theme.build_layered_chart(
        "Best threshold by prior",
        base.mark_line(color=BLUE, order=False),
        theme.build_hover_layer(base, "prior", "threshold", "tpr", "fpr"),
        build_marker_layer(marker_data, "prior", "threshold", alt.value(RED)),
        data=data,
    )


def _compute_threshold_domain(
    outline: pl.DataFrame, marked_thresholds: Iterable[float] = ()
) -> tuple[float, float]:
    """Compute an axis range that covers the central thresholds and `marked_thresholds`.

    It excludes distant outliers, which would compress all other points against one edge.
    """
    is_central = (pl.col("tpr") + pl.col("fpr")).is_between(*_CENTRAL_RATE_SUMS)
    candidates = [*outline.filter(is_central)["threshold"].drop_nulls(), *marked_thresholds]
    required = [threshold for threshold in candidates if math.isfinite(threshold)] or [0.0]
    margin = (max(required) - min(required)) / 2 or math.inf

    thresholds = outline["threshold"]
    is_near = thresholds.is_between(min(required) - margin, max(required) + margin)
    visible = [*thresholds.filter(thresholds.is_finite() & is_near), *required]
    return min(visible), max(visible)


def _compute_ratio_domain(outline: pl.DataFrame, bands: pl.DataFrame) -> tuple[float, float]:
    """Compute a padded axis range that covers every finite, positive likelihood ratio."""
    ratios = np.concatenate([outline["lr_pos"], bands["lr"], _MIN_RATIO_RANGE])
    ratios = ratios[np.isfinite(ratios) & (ratios > 0)]
    return ratios.min() / 1.5, ratios.max() * 2


def _build_threshold_channel(domain: tuple[float, float]) -> Channel:
    return alt.X("threshold:Q", title="Threshold", scale=alt.Scale(domain=list(domain), nice=False))


def _get_step_interpolation(outline: pl.DataFrame) -> Literal["step-after", "step-before"]:
    """Return the interpolation in which a threshold between two scores acts as the stricter."""
    thresholds = outline["threshold"].drop_nulls()
    return "step-after" if thresholds[0] < thresholds[-1] else "step-before"
