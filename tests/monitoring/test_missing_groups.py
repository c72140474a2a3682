"""Empty windows, and segments that only the reference has."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoroc import InputError
from isoroc.monitoring import missing_groups
from monitoring_support import DAILY, build_daily_rows, count_failures, summarize

shop_calendars = st.dictionaries(
    st.sampled_from("abc"), st.sets(st.integers(2, 9), min_size=1), min_size=1
)


@given(days_by_shop=shop_calendars, has_time_range=st.booleans())
def test_empty_window_gets_row_and_fails_requirement(days_by_shop, has_time_range):
    if has_time_range:
        time_range = {"since": "2026-01-01", "until": "2026-01-11"}
        days = range(1, 11)
    else:
        time_range = {}
        observed_days = set().union(*days_by_shop.values())
        days = range(min(observed_days), max(observed_days) + 1)
    checks = {"require": ["n_dropped<1"], "alarm": ["auc<0.5"]}
    rows = build_daily_rows(**days_by_shop)
    summary = summarize(rows, by="shop", **DAILY, **time_range, **checks)

    expected = [
        (shop, day, day in days_by_shop[shop]) for shop in sorted(days_by_shop) for day in days
    ]
    actual = summary.select("shop", pl.col("day").dt.day(), pl.col("status") == "ok").rows()
    assert actual == expected
    empty_windows = summary.filter(status="no_rows")
    assert set(empty_windows.select("n_pos", "n_neg", "auc").rows()) <= {(0, 0, None)}
    fails_requirement = summary["failed"].list.contains("n_dropped<1")
    assert (fails_requirement == (summary["status"] == "no_rows")).all()


def test_missing_group_fires_alarm_only_if_significant():
    large_shops = build_daily_rows(large=[1, 2, 3, 7], complete=range(1, 8))
    rows = large_shops.vstack(build_daily_rows(small=[1, 5]).gather_every(20))
    reference_rows = rows.vstack(build_daily_rows(missing=[1]))

    summary = summarize(rows, by="shop", **DAILY, alarm=["auc<0.5"], reference=reference_rows)
    failures = summary.filter(count_failures(summary) > 0).select("shop", pl.col("day").dt.day())
    assert failures.rows() == [("large", 4), ("large", 5), ("large", 6), ("missing", None)]

    summary = summarize(rows, by="shop", **DAILY, require=["auc>0.5"], min_rows=10)
    assert set(summary.filter(count_failures(summary) > 0)["shop"]) == {"large"}


@pytest.mark.parametrize(("row_count", "failure_count"), [(2000, 0), (200_000, 1)])
@pytest.mark.parametrize(
    "check", [{"alarm": ["psi>0.1"]}, {"require": ["psi<0.1"], "min_rows": 10}], ids=str
)
def test_missing_segment_is_checked_at_expected_size(row_count, failure_count, check):
    reference_rows = pl.DataFrame(
        {
            "shop": ["large", "large", "tiny"],
            "label": [0, 1, 1],
            "score": 1.0,
            "frequency": [1000, 100, 50],
        }
    )
    summary = summarize(
        reference_rows.head(1).with_columns(frequency=row_count),
        by="shop",
        labels=False,
        weight="frequency",
        weight_kind="frequency",
        reference=reference_rows,
        reference_negative_rate=0.01,
        **check,
    )
    assert count_failures(summary).to_list() == [0, failure_count]


def test_row_limit_lists_empty_windows_of_largest_segments(monkeypatch):
    monkeypatch.setattr(missing_groups, "MAX_EMPTY_WINDOW_ROWS", 10)
    summary = summarize(build_daily_rows(small=[5], large=[1, 9]), by="shop", **DAILY)
    assert summary.filter(status="no_rows")["shop"].to_list() == ["large"] * 7


@pytest.mark.slow
@pytest.mark.extended
def test_empty_window_rows_are_limited_for_sparse_keys():
    shops = np.arange(300_000)
    first_day = 20_454  # 2026-01-01, in days since 1970.
    sparse_rows = pl.DataFrame(
        {"shop": shops, "day": first_day + shops % 365, "label": True, "score": 1.0}
    )
    rows = sparse_rows.cast({"shop": str, "day": pl.Date}).vstack(build_daily_rows(large=[1]))
    summary = summarize(rows, by="shop", **DAILY)
    assert summary.height <= 2 * 300_001
    assert summary.filter(shop="large").height == 365
    with pytest.raises(InputError, match="1,000,000 windows of 1s have no rows"):
        summarize(rows, time="day", every="1s")
