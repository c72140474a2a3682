"""The check that a condition is row-separable: its result for a row depends only on that row.

Otherwise the selected rows would depend on how the input is divided into batches.

Each function is checked separately. A check of the entire expression would need the column
types, which are unknown before the data is read, and would reject `DATE(text)`, because Polars
infers its format from the first value.
"""

from contextlib import suppress
from itertools import pairwise

import polars as pl

from isoroc.io.predicate.tokens import (
    Code,
    ConditionError,
    Token,
    build_expression,
    match_parentheses,
)

_CROSS_ROW_KEYWORDS = ("over", "select")
_QUANTIFIERS = ("all", "any", "some")

# Every aggregate function accepts one of the first four argument lists. The last one shows that
# a function which parses times, such as TO_DATE, is separable once it has a format.
_PROBE_ARGUMENTS = ("", "x", "x, x", "x, 0.5e0", "x, '%Y'")
_PROBE_SCHEMA = {"x": pl.Float64}


def validate_row_separable(tokens: list[Token]) -> None:
    """Raise `ConditionError` if `tokens` has an aggregate function, a window or a subquery."""
    for token, following in pairwise(tokens):
        if token.code != Code.OTHER:
            continue
        is_call = following.code == Code.LEFT_PAREN
        if token.word in _CROSS_ROW_KEYWORDS or (is_call and _is_aggregate(token.word)):
            raise ConditionError(
                f"{token.word.upper()} depends on other rows, but each row is evaluated separately"
            )


def validate_quantifiers(tokens: list[Token], frame: pl.DataFrame) -> None:
    """Raise `ConditionError` unless each ANY, SOME and ALL has a list in every row of `frame`.

    For any other operand, Polars compares with its values in all rows.
    """
    for right_index, left_index in match_parentheses(tokens).items():
        keyword = tokens[left_index - 1].word
        if keyword not in _QUANTIFIERS:
            continue
        operand = build_expression(tokens[left_index : right_index + 1])
        if not frame.select(operand).to_series().dtype.is_nested():
            raise ConditionError(
                f"{keyword.upper()} depends on other rows unless its operand is a list"
            )


def _is_aggregate(function_name: str) -> bool:
    """Return whether the function accepts some probe arguments, and is separable with none."""
    results = []
    for arguments in _PROBE_ARGUMENTS:
        with suppress(pl.exceptions.PolarsError):  # The function does not take these arguments.
            call = pl.sql_expr(f"{function_name}({arguments})")
            results.append(call.meta.is_row_separable(schema=_PROBE_SCHEMA))
    return bool(results) and not any(results)
