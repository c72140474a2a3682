"""The calibration chart, also called a reliability diagram."""

import altair as alt
import numpy as np
import polars as pl

from isoroc.report.charts import theme
from isoroc.report.charts.theme import BLUE, GRAY, LIGHT_BLUE, Chart

_BAND_LABEL = "a band of scores"
_DIAGONAL_LABEL = "calibrated"
_ALWAYS_VISIBLE_RISK = 0.1  # It defines the axis range even if no risk is positive.


def build_calibration_chart(table: pl.DataFrame, level: float) -> Chart:
    """Plot observed against expected risk for each row of `table`, with intervals at `level`.

    Both axes are logarithmic, because small risks would otherwise overlap near the origin.
    """
    table = table.filter(pl.col("expected") > 0)
    table = table.select("cut", "expected", pl.selectors.starts_with("risk"))
    table_risks = table.select("expected", "risk", "risk_high").to_numpy()
    risks = np.append(table_risks, _ALWAYS_VISIBLE_RISK)
    min_risk = risks[risks > 0].min() / 2
    max_risk = min(np.nanmax(risks) * 2, 1.0)

    # The `shown` fields are clipped to the axis range. Tooltips use the unclipped fields.
    data = table.with_columns(
        pl.col("risk_low", "risk_high").clip(min_risk, max_risk).name.suffix("_shown"),
        shown=pl.col("risk").clip(min_risk, max_risk),
    )
    x = alt.X("expected:Q", title="Expected risk (mean probability)")
    x = theme.apply_log_scale(x, min_risk, max_risk)
    y = theme.apply_log_scale(alt.Y("shown:Q", title="Observed risk"), min_risk, max_risk)
    interval_label = theme.format_interval_label(level)
    color = theme.build_color_channel(
        {_BAND_LABEL: BLUE, interval_label: LIGHT_BLUE, _DIAGONAL_LABEL: GRAY}
    )

    diagonal_rows = [
        {"expected": risk, "shown": risk, "series": _DIAGONAL_LABEL}
        for risk in (min_risk, max_risk)
    ]
    diagonal_layer = (
        alt.Chart(alt.InlineData(values=diagonal_rows))
        .mark_line(strokeDash=theme.DASH_PATTERN)
        .encode(x, y, color)
    )
    base = alt.Chart().encode(x=x, color=color)
    interval_layer = (
        base.mark_rule(strokeWidth=3)
        .transform_calculate(series=repr(interval_label))
        .encode(y=alt.Y("risk_low_shown:Q", title="Observed risk"), y2="risk_high_shown:Q")
    )
    point_layer = (
        base.mark_point(filled=True, opacity=1, size=50)
        .transform_calculate(series=repr(_BAND_LABEL))
        .encode(y=y, tooltip=theme.build_tooltips(*table.columns))
    )
    return theme.build_layered_chart(
        "Are the model's probabilities right?",
        diagonal_layer,
        interval_layer,
        point_layer,
        data=theme.nullify_non_finite(data),
    )
