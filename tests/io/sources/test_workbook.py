import zipfile

import pytest
import xlsxwriter

from isoroc import InputError
from isoroc.io.sources import workbook
from source_support import (
    LABELS,
    SCORES,
    TUNING_FRAME,
    assert_matches_tuning,
    count_group_rows,
    evaluate_source,
    list_thresholds,
    write_workbook,
)
from support import TUNING

TUNING_ROWS = [TUNING_FRAME.columns, *TUNING_FRAME.rows()]
PRECISE_SCORE = 0.1234567890123456


@pytest.fixture
def path(tmp_path):
    return tmp_path / "workbook.xlsx"


@pytest.fixture
def two_sheet_path(path):
    precise_rows = [TUNING_FRAME.columns, [1, PRECISE_SCORE], [0, "0,1"]]
    write_workbook(path, data=TUNING_ROWS, precise=precise_rows)
    return path


def test_read_workbook_finds_sheet_with_requested_columns(path):
    write_workbook(path, notes=[["read me"]], blank=[], data=TUNING_ROWS)
    assert_matches_tuning(path)


def test_read_workbook_reads_named_sheet_at_full_precision(two_sheet_path):
    assert list_thresholds(evaluate_source(two_sheet_path, sheet="Precise")) == [PRECISE_SCORE, 0.1]


@pytest.mark.parametrize(
    ("sheet", "message"), [(None, "Choose one with sheet"), ("x", "no sheet 'x'")]
)
def test_read_workbook_rejects_ambiguous_or_unknown_sheet(two_sheet_path, sheet, message):
    with pytest.raises(InputError, match=message):
        evaluate_source(two_sheet_path, sheet=sheet)


def test_read_workbook_limits_uncompressed_size(two_sheet_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNCOMPRESSED_BYTES", 1000)
    with pytest.raises(InputError, match="size limit"):
        evaluate_source(two_sheet_path)


def test_read_workbook_limits_cell_count(path):
    with xlsxwriter.Workbook(path) as writer:
        sheet = writer.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", 1)
    with pytest.raises(InputError, match="size limit"):
        evaluate_source(path)


def test_read_workbook_rejects_other_zip_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(TUNING, "tuning.csv")
    with pytest.raises(InputError, match="Unpack"):
        evaluate_source(path)


def test_read_workbook_fills_merged_cells_and_treats_error_cells_as_missing(path):
    with xlsxwriter.Workbook(path) as writer:
        sheet = writer.add_worksheet()
        sheet.write_row("B3", ["label", "score", "k"])
        sheet.write_column("B4", LABELS)
        sheet.write_column("C4", SCORES)
        sheet.merge_range("D4:D6", "north")
        for cell in ("B8", "C8"):
            sheet.write_formula(cell, "=NA()", None, "#N/A")
    assert count_group_rows(path, missing="drop") == {"north": 3, None: 1}
    assert evaluate_source(path, missing="drop").n_dropped == 1
