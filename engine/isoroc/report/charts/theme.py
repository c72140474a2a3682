"""Colors, axes, legends and layout that all charts share.

User-supplied text enters a chart only as data or as a title, never as part of an expression.
"""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from isoroc.formatting.numbers import format_percent

# Altair's builder methods return instances of many unrelated classes.
type Chart = Any
type Channel = Any  # An encoding channel, such as `alt.X` or `alt.Color`.

# The palette of Okabe and Ito, whose colors remain distinct with color vision deficiency.
BLUE = "#0072B2"
ORANGE = "#E69F00"
GREEN = "#009E73"
RED = "#D55E00"
PALETTE = [BLUE, ORANGE, GREEN, "#CC79A7", "#56B4E9", "#000000"]
GRAY = "#666666"
LIGHT_BLUE = "#B3D5E8"

WIDTH = 340
HEIGHT = 250
DASH_PATTERN = [4, 3]
UNIT_SCALE = alt.Scale(domain=[0, 1])
UNROUNDED_FIELDS = ("threshold", "until", "cut", "tp", "fp")

_TITLE_LINE_WIDTH = 38  # This many characters fit on a phone screen.
_MIN_DECADE_TICKS = 3
_MAX_DECADE_TICKS = 9
_MIN_FIXED_POINT_TICK = 1e-4


def nullify_non_finite(frame: pl.DataFrame) -> pl.DataFrame:
    """Replace NaN and infinity with null, because neither an axis nor JSON can represent them."""
    floats = pl.selectors.float()
    return frame.with_columns(pl.when(floats.is_finite()).then(floats))


def format_interval_label(level: float) -> str:
    """Format the legend label of a confidence interval at `level`."""
    return f"{format_percent(level)} limits"


def build_color_channel(color_by_series: Mapping[str, str]) -> Channel:
    """Build the color channel and the legend of the field `series`."""
    legend = alt.Legend(orient="bottom", title=None, columns=2, labelLimit=150, symbolOpacity=1)
    scale = alt.Scale(domain=list(color_by_series), range=list(color_by_series.values()))
    return alt.Color("series:N", scale=scale, legend=legend)


def build_tooltips(*field_names: str) -> list[alt.Tooltip]:
    """Build tooltips that show thresholds and counts exactly, and other fields to four digits."""
    return [
        alt.Tooltip(f"{name}:Q", format="" if name in UNROUNDED_FIELDS else ".4~g")
        for name in field_names
    ]


def apply_log_scale(channel: Channel, low: float, high: float) -> Channel:
    """Return `channel` with a logarithmic scale from `low` to `high`.

    The ticks are at powers of ten only, if the range contains enough of them.
    """
    exponents = range(math.ceil(math.log10(low)), int(math.log10(high)) + 1)
    decades = [10.0**exponent for exponent in exponents]
    # Stepping down from the largest decade keeps that one as a tick.
    stride = 1 + len(decades) // _MAX_DECADE_TICKS
    ticks = decades[::-stride] if len(decades) >= _MIN_DECADE_TICKS else alt.Undefined
    tick_format = "~e" if low < _MIN_FIXED_POINT_TICK else ",~g"
    axis = alt.Axis(values=ticks, format=tick_format, labelOverlap=True)
    return channel.scale(type="log", domain=[low, high], nice=False).axis(axis)


def build_hover_layer(base: Chart, *field_names: str) -> Chart:
    """Build transparent points that give the line of `base` tooltips with `field_names`."""
    points = base.mark_circle(size=120, opacity=0, aria=False, clip=True)
    return points.encode(tooltip=build_tooltips(*field_names))


def build_title(text: str, subtitle: str = "") -> alt.Title:
    """Build a left-aligned title, with `text` wrapped into short lines."""
    lines = textwrap.wrap(text, _TITLE_LINE_WIDTH)
    return alt.Title(lines, subtitle=subtitle, anchor="start", fontSize=14, subtitleFontSize=12)


def build_layered_chart(title: str, *layers: Chart, data: pl.DataFrame) -> Chart:
    """Combine `layers` at the default size. A layer without a data source inherits `data`."""
    return alt.layer(*layers, data=data, title=build_title(title), width=WIDTH, height=HEIGHT)
