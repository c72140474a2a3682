"""Formatting of numbers, thresholds and confidence intervals."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoroc.formatting.numbers import format_metric, format_number, format_threshold


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (None, "-"),
        (math.nan, "-"),
        (math.inf, "inf"),
        (1234567, "1,234,567"),
        (0.123456, "0.1235"),
        (999.94, "999.9"),
        (999.95, "1,000"),
        (1e15, "1e+15"),
        (0.99987654, "0.999877"),
        (1 - 1e-11, "0.99999999999"),
    ],
)
def test_format_number_selects_precision(value, expected):
    assert format_number(value) == expected


@given(st.floats(allow_nan=False))
def test_format_threshold_round_trips(threshold):
    assert float(format_threshold(threshold)) == threshold


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({"auc_low": 0.25, "auc_high": 0.75}, "0.5 (0.25 to 0.75)"),
        ({"auc_low": 0.5, "auc_high": 0.5}, "0.5"),
        ({"auc_low": math.nan, "auc_high": math.nan}, "0.5"),
        ({}, "0.5"),
    ],
)
def test_format_metric_omits_undefined_or_empty_interval(bounds, expected):
    assert format_metric({"auc": 0.5, **bounds}, "auc") == expected
