"""Quoted names, nested paths, literals and comments in a condition."""

import polars as pl
import pytest

from isoroc.io.predicate.tokenizer import tokenize_condition
from isoroc.io.predicate.tokens import Code
from row_selection import ROWS, select_rows

FRAME = ROWS.with_columns(
    pl.col("a").alias("my column"),
    pl.col("a").alias('with "quotes"'),
    p=pl.struct("a"),
    q=pl.concat_list("c", "a"),
    date=pl.col("a"),
    note=pl.Series(["it's", "-- a", "/* b"]),
)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("p.a > 5", [1]),
        ('`p`."a" > 5', [1]),
        ("q[1] < 5", [2]),
        ('"q[1]" < 6', [0]),
        ("`my column` > 5", [1]),
        ('"with ""quotes""" > 5', [1]),
        ("date > 5 AND day::date > DATE '2026-01-01'", [1]),
        ("note IN ('it''s', '-- a', '/* b')", [0, 1, 2]),
        (r"note = E'it\'s'", [0]),
        ("a /* it's */ > 5 -- or not\nOR c < 2", [1, 2]),
        ("note !~ '^it'", [1, 2]),
    ],
)
def test_tokenizer_preserves_meaning_of_condition(where, expected):
    assert select_rows(FRAME, where) == expected


def test_tokenizer_merges_lexemes_of_one_token():
    tokens = tokenize_condition("q[2] is  not distinct from .5")
    assert [token.code for token in tokens] == [Code.COLUMN, Code.EQUALITY, Code.NUMBER]
    assert tokens[0].column == "q[1]"
