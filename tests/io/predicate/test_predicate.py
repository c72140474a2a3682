"""A condition selects the same rows from every source as its Python equivalent does."""

import math
import operator
import pickle
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple
from unittest import mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from isoroc import InputError
from isoroc.config.options import ReadOptions
from isoroc.io.coerce.dates import TimestampParser
from isoroc.io.predicate.predicate import Predicate
from isoroc.io.scan import RawBatch
from isoroc.io.sources.text import lines
from isoroc.io.validation_report import ValidationReport
from row_selection import NOON, ROWS, select_rows
from support import run_python

LARGE_ID = 2**60
SCHEMA = {"x": float, "id": int, "k": str, "t": pl.Datetime, "b": bool}
COLUMN_VALUES = {
    "x": [-1.5, 0.0, 0.3, 2.0, 1500.0, math.nan],
    "id": [LARGE_ID, LARGE_ID + 1, LARGE_ID + 2, 7],
    "k": ["NA", "US", "007", "7", "Köln"],
    "t": [NOON + timedelta(hours=hours) for hours in (0, 11, 12, 400)],
    "b": [True, False],
}
ORDERED_COLUMNS = ("x", "id", "t")
OPERATORS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    "=": operator.eq,
    "!=": operator.ne,
}


class Condition(NamedTuple):
    sql: str
    evaluate: Callable  # Maps a row to True, False, or None for unknown.


def is_missing(value):
    return value is None or value != value


def format_literal(value):
    return f"'{value}'" if isinstance(value, str | datetime) else str(value)


@st.composite
def comparisons(draw):
    name = draw(st.sampled_from(sorted(COLUMN_VALUES)))
    literals = st.sampled_from([value for value in COLUMN_VALUES[name] if not is_missing(value)])
    first = draw(literals)
    second = draw(literals)
    symbol = draw(st.sampled_from(sorted(OPERATORS) if name in ORDERED_COLUMNS else ["=", "!="]))
    compare = OPERATORS[symbol]
    first_sql = format_literal(first)
    second_sql = format_literal(second)
    forms = [
        (f"{name} {symbol} {first_sql}", lambda value: compare(value, first)),
        (f"{first_sql} {symbol} {name.upper()}", lambda value: compare(first, value)),
        (f"{name} NOT IN ({first_sql}, {second_sql})", lambda value: value not in (first, second)),
    ]
    if name in ORDERED_COLUMNS:
        between_sql = f"{name} BETWEEN {first_sql} AND {second_sql}"
        forms.append((between_sql, lambda value: first <= value <= second))
    sql, is_match = draw(st.sampled_from(forms))
    return Condition(sql, lambda row: None if is_missing(row[name]) else is_match(row[name]))


def combine_conditions(keyword, left, right):
    dominant_result = keyword == "OR"

    def evaluate(row):
        results = (left.evaluate(row), right.evaluate(row))
        if dominant_result in results:
            return dominant_result
        return None if None in results else not dominant_result

    operands = [f"({side.sql})" if " OR " in side.sql else side.sql for side in (left, right)]
    return Condition(f" {keyword} ".join(operands), evaluate)


def negate_condition(condition):
    def evaluate(row):
        result = condition.evaluate(row)
        return None if result is None else not result

    return Condition(f"NOT ({condition.sql})", evaluate)


conditions = st.recursive(
    comparisons(),
    lambda operands: (
        st.builds(combine_conditions, st.just("AND"), operands, operands)
        | st.builds(combine_conditions, st.just("OR"), operands, operands)
        | operands.map(negate_condition)
    ),
    max_leaves=3,
)
tables = st.lists(
    st.fixed_dictionaries(
        {name: st.sampled_from([*values, None]) for name, values in COLUMN_VALUES.items()}
    ),
    min_size=1,
    max_size=12,
)


def write_sources(frame, directory):
    """Return `frame` as every type of source, with the files in `directory`."""
    frame.write_parquet(directory / "a.parquet", row_group_size=2)
    parquet.write_table(frame.to_arrow(), directory / "b.parquet", row_group_size=1)
    frame.write_csv(directory / "a.csv")
    frame.write_csv(
        directory / "b.csv", separator=";", decimal_comma=True, datetime_format="%d/%m/%Y %H:%M"
    )
    frame.write_ndjson(directory / "a.jsonl")
    tokyo_times = pl.col("t").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    frame.with_columns(tokyo_times).write_ipc(directory / "a.arrow")
    frame.write_parquet(directory / "hive", partition_by=["k", "id"])
    uri = (directory / "a.parquet").as_uri()
    return [frame, frame.lazy(), frame.to_arrow(), *sorted(directory.iterdir()), uri]


@pytest.mark.extended
@settings(max_examples=max(60, settings.default.max_examples - 100))
@given(tables, conditions)
def test_predicate_selects_same_rows_from_every_source(tmp_path_factory, table, condition):
    frame = pl.DataFrame(table, SCHEMA).with_columns(label=1, score=pl.row_index())
    expected = [index for index, row in enumerate(table) if condition.evaluate(row)]
    with mock.patch.object(lines, "BLOCK_BYTES", 150):
        for data in write_sources(frame, tmp_path_factory.mktemp("where")):
            assert select_rows(data, condition.sql) == expected, data


def test_predicate_rejects_non_boolean_result():
    with pytest.raises(InputError, match="not true or false"):
        select_rows(ROWS, "a + 1")


def test_predicate_uses_time_zone_of_windows():
    frame = ROWS.with_columns(pl.col("day").dt.replace_time_zone("UTC"))
    options = {"time": "day", "since": "2026-01-01", "time_zone": "Asia/Tokyo"}
    assert select_rows(frame, "day = '2026-01-13 21:00'", **options) == [0]


def test_predicate_survives_pickling():
    options = ReadOptions(where="a > 5 AND day > '2026-01-01'")
    predicate = Predicate(options, TimestampParser("", "UTC", None))
    restored = pickle.loads(pickle.dumps(predicate))
    (batch,) = restored.filter_batches([RawBatch(ROWS.to_dict())], ValidationReport())
    assert batch.columns["score"].to_list() == [1]


@pytest.mark.slow
def test_predicate_module_defers_import_of_sqlglot():
    code = "import sys, isoroc.io.predicate.predicate; print(*sys.modules)"
    assert "sqlglot" not in run_python(code).stdout.split()
