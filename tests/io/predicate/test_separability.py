"""A condition may not depend on other rows."""

import polars as pl
import pytest

from isoroc import InputError
from row_selection import ROWS, select_rows


@pytest.mark.parametrize(
    ("where", "name"),
    [
        ("a > 0.9 * max(a)", "MAX"),
        ("a > avg(a * 2)", "AVG"),
        ("count(*) > 1", "COUNT"),
        ("corr(a, c) > 0", "CORR"),
        ("a > quantile_cont(a, 0.5)", "QUANTILE_CONT"),
        ("row_number() OVER (ORDER BY a) < 2", "ROW_NUMBER"),
        ("abs(a) OVER (ORDER BY a) < 2", "OVER"),
        ("a IN (SELECT 5)", "SELECT"),
        ("row_number() < a", "ROW_NUMBER"),
        ("a > ALL(c)", "ALL"),
        ("a = ANY(c)", "ANY"),
        ("c > 0 AND a < SOME (c + 1)", "SOME"),
    ],
)
def test_separability_check_rejects_aggregates_windows_and_subqueries(where, name):
    with pytest.raises(InputError, match=f"{name} depends on other rows"):
        select_rows(ROWS, where)


@pytest.mark.parametrize("function", ["date", "timestamp", "to_date"])
def test_separability_check_accepts_functions_that_infer_a_format(function):
    frame = ROWS.with_columns(text=pl.Series(["2026-01-10", "2026-01-20", "2026-01-30"]))
    assert select_rows(frame, f"{function}(text) > '2026-01-15'") == [1, 2]


@pytest.mark.parametrize("where", ["a = ANY(options)", "a = ANY(ARRAY[10, 11])"])
def test_separability_check_accepts_quantifier_over_list(where):
    assert select_rows(ROWS.with_columns(options=pl.Series([[1], [10, 2], [3]])), where) == [1]
