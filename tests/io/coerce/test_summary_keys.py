"""The coercion of the group keys and dates that `summarize` reads."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import isoroc
from isoroc import InputError
from monitoring_support import count_rows_by_window, summarize
from support import override_sizes


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["10", "9"], [9, 10]),
        (["007", "7"], ["007", "7"]),
        (["NA", ""], ["NA", None]),
        (["a ", "a"], ["a"]),
    ],
)
def test_group_keys_from_text_file_are_canonicalized(tmp_path, keys, expected):
    path = tmp_path / "rows.csv"
    path.write_text("label,score,status\n" + "".join(f"1,1,{key}\n" for key in keys))
    assert summarize(path, by="status")["by_status"].to_list() == expected


@pytest.mark.parametrize(
    "keys",
    [
        [0.0, -0.0, 1.5, None],
        [True, True, False, None],
        [2**63, 2**63, 1, None],
        [date.min, date.min, date.max, None],
    ],
)
def test_group_keys_accept_any_dtype(keys):
    summary = isoroc.summarize([1, 0, 1, 1], [2, 1, 1, 1], by=pl.Series(keys))
    assert dict(summary.select("group", "auc").rows()) == {keys[0]: 1.0, keys[2]: None, None: None}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (pd.Series(["", None, "nan"], dtype=object), ["nan", None]),
        ([10, None, 9], [9, 10, None]),
        (
            pd.Series(pd.period_range("2026-01", periods=3, freq="M")),
            ["2026-01", "2026-02", "2026-03"],
        ),
        (pd.Series(pd.cut([1, 2, 9], [0, 1, 2])), ["(0.0, 1.0]", "(1.0, 2.0]", None]),
        (np.array(["2026-01"] * 3, "datetime64[s]"), [datetime(2026, 1, 1)]),
    ],
)
def test_group_keys_accept_python_and_pandas_values(keys, expected):
    assert isoroc.summarize([1, 1, 1], [1, 2, 3], by=keys)["group"].to_list() == expected


@pytest.mark.parametrize(
    "date_format",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d-%m-%Y",
        "%m/%d/%y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.%f",
        "%m/%d/%Y %I:%M %p",
        "%Y-%m-%d %H:%M:%S+01:00",
        "%Y-%m-%d %H:%M:%S UTC",
        "%d/%m/%Y %H:%M",
    ],
)
def test_time_column_parses_common_formats(date_format):
    times = [datetime(2026, 2, day, 15).strftime(date_format) for day in (1, 1, 3, 25)]
    # The only day above 12, which determines the date order, is in a later batch than the others.
    with override_sizes({"BATCH_ROWS": 1}):
        counts = count_rows_by_window([*times, None])
    assert counts == {date(2026, 2, 1): 2, date(2026, 2, 3): 1, date(2026, 2, 25): 1, None: 1}


def test_date_order_resolves_ambiguous_date():
    assert count_rows_by_window(["01/02/2026"], date_order="month") == {date(2026, 1, 2): 1}


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2026", "03/04/2026"], "date_order"),
        (["13/02/2026", "02/13/2026"], "mixes"),
        (["2026-02-30"], "no date"),
        (["26-03-02"], "no date"),
        ([1767225600], "no date"),
    ],
)
def test_time_column_rejects_ambiguous_or_invalid_dates(times, message):
    with pytest.raises(InputError, match=message):
        count_rows_by_window(times)
