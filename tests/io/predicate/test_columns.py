"""The conversion of a condition's columns from text files."""

import pytest

from isoroc import InputError
from isoroc.io.sources.text import lines
from row_selection import select_rows


@pytest.mark.parametrize("where", ["x > 1", "x > score"])
def test_converter_reports_invalid_value_in_later_batch(tmp_path, monkeypatch, where):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 64)
    path = tmp_path / "a.csv"
    path.write_text("label,score,x\n" + "1,0,5\n" * 40 + "1,1,many\n")
    with pytest.raises(InputError, match=r"'x' holds text .* row 41"):
        select_rows(path, where)


def test_converter_applies_decimal_separator(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text('label,score,x\n1,0,900\n1,1,"1,500"\n')
    assert select_rows(path, "x < 1000", decimal=".") == [0]
    assert select_rows(path, "x < 2", decimal=",") == [1]
    with pytest.raises(InputError, match="ambiguous"):
        select_rows(path, "x < 1000")


def test_converter_reads_na_as_null_among_numbers_but_not_among_text(tmp_path):
    for key, value in (("1", "NA"), ("NA", "2"), ("US", "many")):
        directory = tmp_path / f"k={key}"
        directory.mkdir()
        (directory / "a.csv").write_text(f"label,score,x\n1,{len(value)},{value}\n")
    assert select_rows(tmp_path, "k IS NOT NULL") == [1, 2, 4]
    assert select_rows(tmp_path, "x != ''") == [1, 2, 4]
    assert select_rows(tmp_path / "k=[1N]*", "x IS NULL") == [2]
    with pytest.raises(InputError, match="may be values"):
        select_rows(tmp_path, "x IS NULL")
