import numpy as np
import pytest

from isoroc import InputError
from isoroc.io.scan import ColumnPath, RawBatch, find_column, find_path


def test_find_column_prefers_exact_match():
    assert find_column("score", ["Score", "score"], "a.csv") == 1
    assert find_column("score", ["id", ' "SCORE" '], "a.csv") == 1
    with pytest.raises(InputError, match=r"2 columns of a\.csv are named 'score'"):
        find_column("score", ["Score", "SCORE"], "a.csv")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("a.b", ColumnPath(1, ())),
        ("a.b[0]", ColumnPath(1, (0,))),
        ("a[2].c", ColumnPath(0, (2, "c"))),
    ],
)
def test_find_path_prefers_longest_column_name(name, expected):
    assert find_path(name, ["a", "a.b"], "a.csv") == expected


def test_find_path_reports_full_name():
    with pytest.raises(InputError, match=r"no column 'c\.d\[0\]'"):
        find_path("c.d[0]", ["a"], "a.csv")


def test_filter_rows_preserves_source_locations():
    batch = RawBatch({"score": np.arange(4)}, source_name="a.csv", row_offset=1000)
    batch = batch.filter_rows(np.array([False, True, True, True]))
    batch = batch.filter_rows(np.array([False, False, True]))
    assert batch.row_count == 1
    assert batch.format_location(0) == "row 1,004 in a.csv"
