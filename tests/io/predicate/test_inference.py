"""The types that a condition gives its columns."""

import pytest

from isoroc import InputError
from row_selection import ROWS, select_rows


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inference")
    ROWS.write_csv(directory / "a.csv")
    ROWS.write_parquet(directory / "a.parquet")
    return [ROWS, directory / "a.csv", directory / "a.parquet"]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("a > c", [1]),
        ("abs(a - 6) < 2 -- it's near", [0]),
        ("a * 0.1 = 0.5 or a % 2 = 0", [0, 1]),
        ("live", [0]),
        ("length(zip) = 3 AND zip LIKE '00%'", [0]),
        ("zip = '75'", [1]),
        ("zip = ''", [2]),
        ("zip != '' and coalesce(a, 0) < 6", [0]),
        ("a IS NULL", [2]),
        ("zip IS NOT NULL", [0, 1]),
        ("zip <=> ''", [2]),
        ("zip IS DISTINCT FROM '007'", [1, 2]),
        ("coalesce(zip, 'x') = '007'", [0]),
        ("cast(a as varchar) = '5'", [0]),
        ("c = '1' OR a = '5.0'", [0, 2]),
        ("live = 1", [0]),
        ("live = 'True'", [0]),
        ("day < '31 Jan 2026' AND day > '2026/01/01' AND day < '31.01.2026'", [0]),
        ("day < 'Jan 31, 2026'", [0]),
        ("day + INTERVAL '1 day' > '2026-02-01'", [1]),
        ("extract(day from day) = 12", [1]),
        ("CAST(day AS DATE) = '2026-01-13'", [0]),
        ("day >= '2026-02'", [1]),
        ("day <= '2026-01-13 17:30:00+05:30'", [0]),
        ("CASE WHEN a > 5 AND c > 0 THEN true ELSE false END", [1]),
    ],
)
def test_inferred_types_select_same_rows_from_typed_and_text_sources(sources, where, expected):
    for data in sources:
        assert select_rows(data, where) == expected, data


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("zip = '7' OR zip > 9", "both text and number"),
        ("day = '20260113'", "text that is not a date"),
        ("day > 5", "must hold numbers"),
        ("a >= '5'", "would be compared as text"),
    ],
)
def test_inference_rejects_conflicting_types(where, message):
    with pytest.raises(InputError, match=message):
        select_rows(ROWS, where)
