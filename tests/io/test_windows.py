"""The starts of calendar windows."""

import pickle
from datetime import date, datetime

import polars as pl

from isoroc.config.options import GroupOptions
from isoroc.io.scan import RawBatch
from isoroc.io.windows import TimeWindows


def test_windows_count_from_since_after_pickling():
    windows = TimeWindows("t", GroupOptions(every="2d", since="2026-01-02"), None)
    restored = pickle.loads(pickle.dumps(windows))
    batch = RawBatch({"t": pl.Series(["2026-01-01", "2026-01-03", "2026-01-04"])})
    starts = restored.assign_windows(batch).columns["t"]
    assert starts.to_list() == [date(2026, 1, 2), date(2026, 1, 4)]
    assert restored.origin == date(2026, 1, 2)


def test_list_windows_omits_hour_skipped_by_daylight_saving_time():
    windows = TimeWindows("t", GroupOptions(every="1h", time_zone="Europe/Paris"), None)
    observed_starts = pl.Series([datetime(2026, 3, 29, 0), datetime(2026, 3, 29, 4)])
    assert windows.list_windows(observed_starts).dt.hour().to_list() == [0, 1, 3, 4]
