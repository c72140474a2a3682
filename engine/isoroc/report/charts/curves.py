"""The gains, lift and precision-recall charts. `outline` is a downsampled threshold table."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from isoroc.formatting.numbers import format_number
from isoroc.report.charts import theme
from isoroc.report.charts.theme import BLUE, GRAY, UNIT_SCALE, Channel, Chart

_MAX_LOG_AXIS_START = 0.1  # A logarithmic axis spans at least one decade.


def build_gains_chart(outline: pl.DataFrame) -> Chart:
    """Plot the true positive rate against the flagged fraction."""
    x = alt.X("flagged:Q", title="Share of the population flagged", scale=UNIT_SCALE)
    y = alt.Y("tpr:Q", title="Share of the positives caught", scale=UNIT_SCALE)
    return _build_curve_chart("Gains", outline, x, y, baseline=[(0, 0), (1, 1)])


def build_lift_chart(outline: pl.DataFrame) -> Chart:
    """Plot the lift against the flagged fraction.

    The x axis is logarithmic, because with rare positives only the first percent is relevant.
    """
    outline = outline.filter(pl.col("flagged") > 0)
    min_flagged = min(outline["flagged"][0], _MAX_LOG_AXIS_START)
    x = alt.X("flagged:Q", title="Share of the population flagged")
    x = theme.apply_log_scale(x, min_flagged, 1)
    y = alt.Y("lift:Q", title="Lift")
    return _build_curve_chart("Lift", outline, x, y, baseline=[(min_flagged, 1), (1, 1)])


def build_precision_recall_chart(outline: pl.DataFrame, prior: float) -> Chart:
    """Plot precision against recall. `prior` is the prior that `outline` was computed at."""
    x = alt.X("tpr:Q", title="Recall (true positive rate)", scale=UNIT_SCALE)
    y = alt.Y("precision:Q", title="Precision", scale=UNIT_SCALE)
    title = f"Precision and recall at a prior of {format_number(prior)}"
    return _build_curve_chart(title, outline, x, y, baseline=[(0, prior), (1, prior)])


def _build_curve_chart(
    title: str,
    outline: pl.DataFrame,
    x: Channel,
    y: Channel,
    baseline: Sequence[tuple[float, float]],
) -> Chart:
    """Plot `outline`, and a dashed line through `baseline`: the (x, y) of a random classifier."""
    x_field = x.shorthand.removesuffix(":Q")
    y_field = y.shorthand.removesuffix(":Q")
    baseline_rows = [{x_field: x_value, y_field: y_value} for x_value, y_value in baseline]
    baseline_layer = (
        alt.Chart(alt.InlineData(values=baseline_rows))
        .mark_line(color=GRAY, strokeDash=theme.DASH_PATTERN, strokeWidth=1)
        .encode(x=x, y=y)
    )
    base = alt.Chart().encode(x=x, y=y)
    return theme.build_layered_chart(
        title,
        baseline_layer,
        base.mark_line(color=BLUE, order=False),
        theme.build_hover_layer(base, "threshold", x_field, y_field),
        data=theme.nullify_non_finite(outline.select("threshold", x_field, y_field)),
    )
