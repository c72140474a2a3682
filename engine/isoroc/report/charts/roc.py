"""The ROC chart."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Self

import altair as alt
import numpy as np
import polars as pl

from isoroc.report.charts import theme
from isoroc.report.charts.markers import build_marker_datum, build_marker_layer
from isoroc.report.charts.theme import GRAY, RED, Channel, Chart
from isoroc.stats.point import Point

ISO_PERFORMANCE_LABEL = "line of equal cost"
ROC_FIELDS = ("threshold", "tp", "fp", "tpr", "fpr")

_HULL_LABEL = "convex hull"
_OPTIMUM_LABEL = "optimum"
_MAX_LOG_AXIS_START = 0.1  # A logarithmic axis spans at least one decade.
_LINE_SAMPLE_COUNT = 200  # A straight line is curved on a logarithmic axis, so it is sampled.


@dataclass(frozen=True)
class RocPlot:
    """ROC curves on shared axes, to which callers add layers."""

    data: pl.DataFrame
    min_fpr: float  # The start of the x axis. The axis is logarithmic if this is above 0.

    @classmethod
    def from_outlines(cls, outlines: Mapping[str, pl.DataFrame], *, is_log_scale: bool) -> Self:
        """Combine `outlines`, which maps a legend label to a downsampled curve."""
        data = pl.concat(
            outline.select(pl.col(ROC_FIELDS).cast(float), series=pl.lit(label))
            for label, outline in outlines.items()
        )
        if is_log_scale:
            data = data.filter(pl.col("fpr") > 0)
        min_fpr = float(min(data["fpr"].to_numpy().min(), _MAX_LOG_AXIS_START))
        return cls(theme.nullify_non_finite(data), min_fpr)

    @property
    def x(self) -> Channel:
        """The channel of the false positive rate."""
        if not self.min_fpr:
            return alt.X("fpr:Q", title="False positive rate", scale=theme.UNIT_SCALE)
        channel = alt.X("fpr:Q", title="False positive rate (log scale)")
        return theme.apply_log_scale(channel, self.min_fpr, 1)

    @property
    def y(self) -> Channel:
        """The channel of the true positive rate."""
        return alt.Y("tpr:Q", title="True positive rate", scale=theme.UNIT_SCALE)

    def build_iso_performance_layer(self, source: Chart, slope: str, color: Channel) -> Chart:
        """Draw a line through the point in the data of `source`. `slope` is a Vega expression."""
        samples = source.transform_calculate(step=f"sequence(0, {_LINE_SAMPLE_COUNT + 1})")
        sample_tpr = f"datum.step / {_LINE_SAMPLE_COUNT}"
        line = samples.transform_flatten(["step"]).transform_calculate(
            fpr=f"datum.fpr + ({sample_tpr} - datum.tpr) / ({slope})",
            tpr=sample_tpr,
            series=repr(ISO_PERFORMANCE_LABEL),
        )
        line = line.transform_filter(f"datum.fpr >= {self.min_fpr} && datum.fpr <= 1")
        return line.mark_line(strokeWidth=1.2, order=False).encode(self.x, self.y, color)

    def build_chart(self, title: str, color: Channel, *layers: Chart) -> Chart:
        """Draw the curves, and `layers` on top of them."""
        base = alt.Chart().encode(self.x, self.y, color)
        curves = base.mark_line(order=False)
        hover_layer = theme.build_hover_layer(base, *ROC_FIELDS)
        return theme.build_layered_chart(title, curves, hover_layer, *layers, data=self.data)


def build_roc_chart(
    outlines: Mapping[str, pl.DataFrame],
    hull: pl.DataFrame,
    optimum: Point,
    cost_ratio: float,
    *,
    is_log_scale: bool,
) -> Chart:
    """Build ROC curves, with the convex hull, optimum and iso-performance line of the first.

    Args:
        outlines: Downsampled curves, by legend label.
        hull: The vertices of the convex hull.
        optimum: The point with the lowest cost.
        cost_ratio: The number of false positives that one true positive compensates. There is no
            iso-performance line unless it is positive.
        is_log_scale: Whether the axis of the false positive rate is logarithmic.
    """
    color_by_series = dict(zip(outlines, cycle(theme.PALETTE)))
    color_by_series |= {_HULL_LABEL: GRAY, ISO_PERFORMANCE_LABEL: RED, _OPTIMUM_LABEL: RED}
    color = theme.build_color_channel(color_by_series)
    plot = RocPlot.from_outlines(outlines, is_log_scale=is_log_scale)

    hull = hull.select("fpr", "tpr")
    if is_log_scale:
        fprs = np.geomspace(plot.min_fpr, 1, _LINE_SAMPLE_COUNT)
        hull = pl.DataFrame({"fpr": fprs, "tpr": np.interp(fprs, hull["fpr"], hull["tpr"])})
    hull_source = alt.Chart(hull.with_columns(series=pl.lit(_HULL_LABEL)))
    hull_line = hull_source.mark_line(strokeDash=theme.DASH_PATTERN, strokeWidth=1, order=False)
    layers = [hull_line.encode(plot.x, plot.y, color)]

    optimum_data = alt.InlineData(values=[build_marker_datum(optimum, _OPTIMUM_LABEL)])
    if cost_ratio > 0:
        slope = (1 - optimum.prior) / optimum.prior / cost_ratio
        layers.append(plot.build_iso_performance_layer(alt.Chart(optimum_data), repr(slope), color))
    if optimum.fpr >= plot.min_fpr:
        layers.append(build_marker_layer(optimum_data, "fpr", "tpr", color))
    return plot.build_chart("ROC curve", color, *layers)
