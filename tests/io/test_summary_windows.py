"""The time windows of `summarize`: their starts, time zones and time ranges."""

from datetime import date, datetime, timedelta

import polars as pl
import pytest

from isoroc import InputError
from monitoring_support import count_rows_by_window, summarize


def test_windows_follow_time_zone():
    naive_times = pl.Series([datetime(2026, 3, 31, 22, 30)])
    for utc_times in (naive_times.dt.replace_time_zone("UTC"), ["2026-03-31T22:30:00Z"]):
        assert count_rows_by_window(utc_times, every="1mo") == {date(2026, 3, 1): 1}
        paris_counts = count_rows_by_window(utc_times, every="1mo", time_zone="Europe/Paris")
        assert paris_counts == {date(2026, 4, 1): 1}
    tokyo_counts = count_rows_by_window(naive_times, every="1h", time_zone="Asia/Tokyo")
    assert tokyo_counts == {datetime(2026, 3, 31, 22): 1}


def test_windows_omit_hour_skipped_by_daylight_saving():
    hours = pl.datetime_range(datetime(2026, 3, 28, 22), datetime(2026, 3, 29, 4), "1h", eager=True)
    rows = pl.DataFrame({"time": hours.dt.replace_time_zone("UTC"), "score": 1.0})
    summary = summarize(rows, labels=False, time="time", every="1h", time_zone="Europe/Paris")
    assert summary["n_rows"].to_list() == [1] * 7


def test_time_range_includes_since_and_excludes_until():
    days = [date(2026, 1, day) for day in (4, 5, 6, 7)]
    counts = count_rows_by_window(days, every="1w", since="2026-01-04", until=date(2026, 1, 7))
    assert counts == {date(2025, 12, 29): 1, date(2026, 1, 5): 2}


def test_time_range_excludes_rows_before_validation():
    times = ["2026-01-01", "2026-01-01", "2026-02-01"]
    frame = pl.DataFrame({"label": [1, 0, None], "score": [2, 1, 3], "time": times})
    summary = summarize(frame, time="time", until="2026-02-01")
    assert summary.select("auc", "n_dropped").row(0) == (1, 0)
    with pytest.raises(InputError, match="first at row 3"):
        summarize(frame, time="time", since="2026-01-15")


@pytest.mark.parametrize(
    ("every", "since", "expected_starts"),
    [
        ("7d", "2026-01-06", ["2026-01-06", "2026-01-13"]),
        ("2w", "2026-01-07", ["2026-01-07", "2026-01-21"]),
        ("2mo", "2025-12-31", ["2025-12-31", "2026-02-28", "2026-04-30"]),
        ("2q", "2026-02-01", ["2026-02-01", "2026-08-01"]),
        ("36h", "2026-01-01 06:30", ["2026-01-01 06:30:00", "2026-01-02 18:30:00"]),
    ],
)
def test_windows_of_several_units_start_at_since(every, since, expected_starts):
    starts = map(datetime.fromisoformat, expected_starts)
    times = [start + timedelta(seconds=offset) for start in starts for offset in (-1, 0)]
    rows = pl.DataFrame({"time": times, "score": 1.0})
    summary = summarize(rows, labels=False, time="time", every=every, since=since)
    assert list(map(str, summary["time"])) == expected_starts
    assert summary["n_rows"].to_list() == [2] * (len(expected_starts) - 1) + [1]
