"""`where` selects the same rows from typed and untyped sources."""

import polars as pl
import pytest

from isoroc import InputError
from source_support import evaluate_source, write_content
from support import WEEKS


@pytest.mark.parametrize("source_format", ["csv", "parquet", "frame"])
def test_where_matches_polars_filter(tmp_path, source_format):
    frame = pl.read_csv(WEEKS, try_parse_dates=True).with_columns(zip=pl.lit("007"))
    data = frame
    if source_format != "frame":
        data = tmp_path / f"weeks.{source_format}"
        getattr(frame, f"write_{source_format}")(data)

    where = "Country = 'ES' AND challenger > -0.5 AND zip = '007' AND day >= DATE '2026-01-20'"
    expected_rows = frame.filter(pl.sql_expr(where.replace("Country", "country")))
    assert 0 < expected_rows.height < frame.height
    assert evaluate_source(data, where=where).table().equals(evaluate_source(expected_rows).table())

    first_day_rows = frame.filter(day=frame["day"][0])
    assert evaluate_source(data, where="day < '2026-01-06'").n_pos == first_day_rows["label"].sum()

    for invalid_where, message in (
        ("nope > 1", "no column"),
        ("score >", "condition"),
        ("score > 99", "no rows"),
    ):
        with pytest.raises(InputError, match=message):
            evaluate_source(data, where=invalid_where)


def test_where_never_orders_dates_or_numbers_as_strings(tmp_path):
    content = "label,score,day,size\n1,2,05/01/2026,5\n0,1,25/01/2026 10:00,10\n1,1,05/03/2026,10"
    path = write_content(tmp_path, content)
    assert evaluate_source(path, where="day < '2026-01-25T11:00:00'").n_pos == 1
    assert evaluate_source(path, where="size = '10'").n_pos == 1
    for where in ("size >= '5'", "size = 5 stray"):
        with pytest.raises(InputError, match="Cannot use the condition"):
            evaluate_source(path, where=where)

    path = write_content(tmp_path, content.replace("25/", "06/"))
    with pytest.raises(InputError, match="day or the month"):
        evaluate_source(path, where="day < '2026-02-01'")
