"""Columns are read with the types that Arrow, pandas and Spark give them."""

import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import isoroc
from isoroc import InputError
from source_support import (
    LABELS,
    SCORES,
    assert_matches_sample,
    build_sample_table,
    count_group_rows,
    write_arrow_sources,
    write_content,
)
from support import run_cli_json

DECIMAL_LABELS = [Decimal(label) for label in LABELS]
DECIMAL_SCORES = [Decimal(score) for score in SCORES]
UNIX_SECONDS_AT_2026 = 1_767_225_600


@pytest.mark.parametrize(
    "columns",
    [
        {
            "unused": pa.array(range(4), pa.timestamp("ms", "+05:30")),
            "wide": pa.array(DECIMAL_SCORES, pa.decimal256(60, 3)),
        },
        {"label": DECIMAL_LABELS},
        {"label": pa.array(DECIMAL_LABELS, pa.decimal256(40, 2))},
        {"score": pa.array(DECIMAL_SCORES, pa.decimal256(20, 3))},
        {"score": pa.array(DECIMAL_SCORES, pa.decimal256(76, 40))},
    ],
)
def test_arrow_columns_accept_decimals_and_offset_time_zones(tmp_path, columns):
    for data in write_arrow_sources(build_sample_table(**columns), tmp_path):
        assert_matches_sample(data)


@pytest.fixture
def nested_records():
    dense_vectors = [
        {"type": 1, "size": None, "indices": None, "values": [1 - score, score]}
        for score in SCORES[:2]
    ]
    sparse_vectors = [
        {"type": 0, "size": 2, "indices": [index], "values": [0.25]} for index in (1, 0)
    ]
    return [
        {
            "label": label,
            "probs": {"p0": 1 - score, "P1": score},
            "q": [1 - score, score],
            "v": vector,
            "r": [{"s": score}],
            "q[0]": score,
        }
        for label, score, vector in zip(LABELS, SCORES, dense_vectors + sparse_vectors, strict=True)
    ]


def test_column_path_selects_fields_elements_and_spark_vectors(tmp_path, nested_records):
    json_path = write_content(tmp_path, "\n".join(map(json.dumps, nested_records)))
    table = pa.Table.from_pylist(nested_records)
    arrow_sources = write_arrow_sources(table, tmp_path)
    for data in (json_path, pl.DataFrame(table), table.to_pandas(), *arrow_sources):
        for name in ("probs.P1", "q[1]", "v[1]", "r[0].s", "q[0]"):
            assert_matches_sample(data, score=name)


@pytest.mark.parametrize(
    ("name", "message"),
    [("v", r"ML vector.*'v\[1\]'"), ("probs", "'probs.[pP]"), ("q[2]", "missing")],
)
def test_column_path_must_select_a_number(nested_records, name, message):
    with pytest.raises(InputError, match=message):
        isoroc.evaluate("label", name, data=pa.Table.from_pylist(nested_records))


def build_period_frame(frequency):
    periods = pd.period_range("2026-01-05", periods=2, freq=frequency).repeat(2).rename("k")
    return pd.DataFrame({"label": LABELS, "score": SCORES}, index=periods)


@pytest.mark.parametrize(
    ("frequency", "expected_starts"),
    [
        ("M", ["01-01", "02-01"]),
        ("Q", ["01-01", "04-01"]),
        ("D", ["01-05", "01-06"]),
        ("W", ["01-05", "01-12"]),
    ],
)
def test_period_index_is_a_key_and_a_time(tmp_path, frequency, expected_starts):
    frame = build_period_frame(frequency)
    path = tmp_path / "a.parquet"
    frame.to_parquet(path)
    for data in (frame, path):
        assert count_group_rows(data) == dict.fromkeys(frame.index.astype(str), 2)
        days = count_group_rows(data, by=None, time="k", every="1d")
        assert [f"{day:%m-%d}" for day in days] == expected_starts


@pytest.mark.slow
def test_periods_are_recognized_before_pandas_is_imported(tmp_path):
    # In a new process, the extension type is not registered, so only the field metadata names it.
    path = tmp_path / "a.parquet"
    build_period_frame("M").to_parquet(path)
    rows = run_cli_json("monitor", path, "--by", "k")["rows"]
    assert [row["k"] for row in rows] == ["2026-01", "2026-02"]


def count_daily_rows(times, **options):
    table = build_sample_table(t=times)
    return count_group_rows(table, by=None, time="t", every="1d", **options)


@pytest.mark.parametrize(
    ("unit", "ticks_per_second"), [("s", 1), ("ms", 10**3), ("us", 10**6), ("ns", 10**9)]
)
def test_time_column_accepts_unix_times(unit, ticks_per_second):
    ticks = [(UNIX_SECONDS_AT_2026 + seconds) * ticks_per_second for seconds in (-1, 0, 3600)]
    expected = {date(2025, 12, 31): 1, date(2026, 1, 1): 2, None: 1}
    for times in ([*ticks, None], [*map(str, ticks), "NA"], [*map(float, ticks), np.nan]):
        assert count_daily_rows(times, time_unit=unit) == expected

    actual = count_daily_rows(
        [*ticks, 0], time_unit=unit, time_zone="Asia/Tokyo", since="2026-01-01"
    )
    assert actual == {date(2026, 1, 1): 3}

    wrong_unit = None if unit == "s" else "s"
    with pytest.raises(InputError, match="time_unit"):
        count_daily_rows([float(ticks[0]), 0, 0, 0], time_unit=wrong_unit)


def test_time_column_accepts_missing_value_markers():
    actual = count_daily_rows(["2026-01-01", "#N/A", "\\N", "?"])
    assert actual == {date(2026, 1, 1): 1, None: 3}


def test_ordered_category_error_suggests_codes():
    categories = ["low", "high"]
    values = ["high", "low"] * 2
    pandas_scores = pd.Series(pd.Categorical(values, categories, ordered=True))
    polars_scores = pl.Series(values, dtype=pl.Enum(categories))
    for scores in (pandas_scores, polars_scores):
        with pytest.raises(InputError, match=r"\.cat\.codes"):
            isoroc.evaluate(LABELS, scores)
