"""The exact text of the generated SQL."""

import math

import pytest

from isoroc.policy.sql import SqlExpression, format_double, format_threshold_condition

MAX_DOUBLE = "1.7976931348623157E+308"


@pytest.mark.parametrize(
    ("value", "expected"), [(0.25, "0.25E0"), (3, "3.0E0"), (-0.0, "0.0E0"), (1e-7, "1E-07")]
)
def test_format_double_includes_exponent(value, expected):
    assert format_double(value) == expected


@pytest.mark.parametrize(
    ("threshold", "direction", "expected"),
    [
        (0.5, "higher", "(x >= 0.5E0 AND -1E0 * x <= -0.5E0)"),
        (0.5, "lower", "x <= 0.5E0"),
        (math.nan, "higher", "1 = 0"),
        (-math.inf, "higher", "(x <= 0 OR -1E0 * x <= 0)"),
        (math.inf, "lower", "(x <= 0 OR -1E0 * x <= 0)"),
        (math.inf, "higher", f"(x > {MAX_DOUBLE} AND -1E0 * x < -{MAX_DOUBLE})"),
        (-math.inf, "lower", f"x < -{MAX_DOUBLE}"),
    ],
)
def test_threshold_condition_matches_expected_text(threshold, direction, expected):
    assert format_threshold_condition("x", threshold, direction) == expected


def test_sql_expression_quotes_columns_and_formats_numbers():
    expression = 1 - SqlExpression.from_column('a"b').round_to_float32().exp()
    assert expression.text == '(1.0E0 - EXP((1E0 * CAST("a""b" AS REAL))))'


def test_sql_expression_clip_compares_only_with_less_than():
    expected = "CASE WHEN x < -1.0E0 THEN -1.0E0 WHEN -1E0 * x < -2.0E0 THEN 2.0E0 ELSE x END"
    assert SqlExpression("x").clip(-1, 2).text == expected
