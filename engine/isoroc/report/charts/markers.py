"""Markers for single operating points, such as the optimum."""

import math

import altair as alt

from isoroc.report.charts import theme
from isoroc.report.charts.theme import Channel, Chart
from isoroc.stats.point import Point

_TOOLTIP_FIELDS = ("threshold", "tp", "fp", "tpr", "fpr", "success", "precision")


def build_marker_datum(point: Point, series_name: str) -> dict[str, object]:
    """Build the data row of a marker at `point`. Non-finite values become None."""
    datum: dict[str, object] = {"series": series_name}
    for name in (*_TOOLTIP_FIELDS, "lr_pos_low"):
        value = getattr(point, name)
        datum[name] = value if math.isfinite(value) else None
    return datum


def build_marker_layer(data: alt.InlineData, x_field: str, y_field: str, color: Channel) -> Chart:
    """Draw `data`, whose rows are results of `build_marker_datum`."""
    markers = alt.Chart(data).mark_point(size=90, filled=True, opacity=1, stroke="white")
    tooltips = theme.build_tooltips(*_TOOLTIP_FIELDS)
    return markers.encode(x=f"{x_field}:Q", y=f"{y_field}:Q", color=color, tooltip=tooltips)
