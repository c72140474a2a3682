"""Formatting of numbers, thresholds and confidence intervals."""

import math
from collections.abc import Mapping

type MetricMapping = Mapping[str, float]  # The bounds of metric `m` are `m_low` and `m_high`.

_UNDEFINED_TEXT = "-"
_SIGNIFICANT_DIGITS = 4
_MAX_SIGNIFICANT_DIGITS = 12
_MIN_INTEGER_FORMAT_VALUE = 999.95  # The smallest value that rounds to 1,000 at four digits.
_MAX_INTEGER_FORMAT_VALUE = 1e15


def is_undefined(value: float | None) -> bool:
    """Return whether `value` is None or NaN."""
    return value is None or math.isnan(value)


def format_number(value: float | None) -> str:
    """Format `value` with four significant digits, or as "-" if it is None or NaN.

    Integers and large values have thousands separators and no decimals. Values just below 1 have
    more digits, because with rare positives every accuracy would otherwise round to 1.
    """
    if value is None or math.isnan(value):
        return _UNDEFINED_TEXT
    is_large = _MIN_INTEGER_FORMAT_VALUE <= abs(value) < _MAX_INTEGER_FORMAT_VALUE
    if isinstance(value, int) or is_large:
        return f"{value:,.0f}"

    digit_count = _SIGNIFICANT_DIGITS
    if 0.99 < value < 1:
        # This many digits show three significant digits of `1 - value`.
        required_digit_count = 2 - math.floor(math.log10(1 - value))
        digit_count = min(max(required_digit_count, digit_count), _MAX_SIGNIFICANT_DIGITS)
    return f"{value:.{digit_count}g}"


def format_threshold(threshold: float | None) -> str:
    """Format `threshold` so that it parses back to the same float, or as "-" if None or NaN."""
    if is_undefined(threshold):
        return _UNDEFINED_TEXT
    return repr(threshold).removesuffix(".0")


def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage: 0.25 gives "25%"."""
    return f"{format_number(100 * fraction)}%"


def format_interval(estimate: float | None, low: float | None, high: float | None) -> str:
    """Format "estimate (low to high)", or only `estimate` if `low` is undefined or is `high`."""
    if is_undefined(low) or low == high:
        return format_number(estimate)
    return f"{format_number(estimate)} ({format_number(low)} to {format_number(high)})"


def format_metric(metrics: MetricMapping, name: str) -> str:
    """Format `metrics[name]`, with its confidence interval if `metrics` contains the bounds."""
    return format_interval(metrics[name], metrics.get(f"{name}_low"), metrics.get(f"{name}_high"))
