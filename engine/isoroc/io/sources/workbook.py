"""The reader for Excel workbooks.

A sheet is converted to CSV, so that one parser handles title rows, blank rows and numbers as text.
"""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from isoroc.errors import InputError, UnknownNameError, format_list
from isoroc.io.scan import RawBatch, normalize_name
from isoroc.io.sources.input_file import InputFile
from isoroc.io.sources.projection import Projection
from isoroc.io.sources.text.delimited import read_delimited
from isoroc.io.sources.text.header import MAX_TITLE_LINES, find_header

MAX_UNCOMPRESSED_BYTES = 2_000_000_000
MAX_SHEET_CELLS = 50_000_000  # calamine loads the entire used range of a sheet into memory.

_BLOCK_ROWS = 100 * MAX_TITLE_LINES  # The first block must contain the header.
_DIMENSION_SEARCH_BYTES = 4096
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?(?P<column>[A-Z]+)(?P<row>\d+)"')
_ALPHABET_SIZE = 26


def read_workbook(file: InputFile, projection: Projection) -> Iterator[RawBatch]:
    """Yield the projected columns of one sheet of an .xlsx `file`.

    Without the `sheet` option, this reads the only sheet that has the requested columns.
    """
    try:
        _validate_archive(file)
        sheets = _load_sheets(file, projection.request.options.sheet)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Could not read {file.name}: {file.format_error(error)}.") from None

    matching_sheets = [sheet for sheet in sheets if _has_requested_columns(sheet, projection)]
    if len(matching_sheets) > 1:
        sheet_names = format_list(sheet.name for sheet in matching_sheets)
        raise InputError(
            f"The sheets {sheet_names} of {file.name} all have the requested columns. "
            "Choose one with sheet (--sheet)."
        )
    # If no sheet matches, reading the first one raises an error that lists its columns.
    sheet = matching_sheets[0] if matching_sheets else sheets[0]
    return read_delimited(_iter_csv_blocks(sheet), projection, "utf-8")


def _validate_archive(file: InputFile) -> None:
    """Raise InputError unless the zip archive `file` is a workbook within the size limits."""
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{file.name} is a zip archive, but not an .xlsx workbook. Unpack it first."
            )
        members = archive.infolist()
        cell_count = max(_count_declared_cells(archive, member) for member in members)
        byte_count = sum(member.file_size for member in members)
    if cell_count > MAX_SHEET_CELLS or byte_count > MAX_UNCOMPRESSED_BYTES:
        raise InputError(
            f"{file.name} exceeds the size limit for a workbook: "
            f"{MAX_UNCOMPRESSED_BYTES / 1e9:g} GB uncompressed, and {MAX_SHEET_CELLS:,} cells in a "
            "sheet. Save the sheet as CSV."
        )


def _count_declared_cells(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    """Count the cells from A1 to the last cell that `member` declares. Return 0 for a non-sheet."""
    with archive.open(member) as stream:
        last_cell = _DIMENSION.search(stream.read(_DIMENSION_SEARCH_BYTES))
    if last_cell is None:
        return 0
    column_count = 0
    for letter in last_cell["column"]:
        column_count = column_count * _ALPHABET_SIZE + (letter - ord("A") + 1)
    return column_count * int(last_cell["row"])


def _load_sheets(file: InputFile, sheet_name: str | None) -> list[CalamineSheet]:
    """Load the sheets that match `sheet_name`, or all sheets if it is None."""
    with file.open() as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        names = workbook.sheet_names
        if sheet_name is not None:
            normalized_name = normalize_name(str(sheet_name))
            names = [name for name in names if normalize_name(name) == normalized_name]
        if not names:
            raise UnknownNameError.from_candidates(
                "sheet", str(sheet_name), workbook.sheet_names, file.name
            )
        return [workbook.get_sheet_by_name(name, load_merged_cells=True) for name in names]


def _has_requested_columns(sheet: CalamineSheet, projection: Projection) -> bool:
    first_block = next(_iter_csv_blocks(sheet), b"")
    has_header = projection.request.options.header
    header = find_header(first_block, projection.required_columns, has_header)
    if header is None:
        return False
    try:
        return bool(projection.find_paths(header.names))
    except UnknownNameError:
        return False


def _iter_csv_blocks(sheet: CalamineSheet) -> Iterator[bytes]:
    for rows in batched(_iter_rows(sheet), _BLOCK_ROWS, strict=False):
        buffer = io.StringIO()
        csv.writer(buffer).writerows(rows)
        yield buffer.getvalue().encode()


def _iter_rows(sheet: CalamineSheet) -> Iterator[list[object]]:
    """Yield the cell values of each row.

    An error cell yields its text, such as #N/A. A cell that is merged across several rows yields
    its value in each of them.
    """
    if not sheet.height:
        return
    _, first_column = sheet.start or (0, 0)
    # For each top row, this lists the column index and bottom row of the merges that start there.
    merges_by_top_row: dict[int, list[tuple[int, int]]] = {}
    for (top_row, left_column), (bottom_row, _) in sheet.merged_cell_ranges or ():
        if bottom_row > top_row:
            merge = (left_column - first_column, bottom_row)
            merges_by_top_row.setdefault(top_row, []).append(merge)

    # For each column index, this has the bottom row and the value of its latest merge.
    latest_merges: dict[int, tuple[int, object]] = {}
    rows: Iterable[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for row_index, cells in enumerate(rows):
        # Excel stores integers as floats.
        row: list[object] = [
            repr(cell).removesuffix(".0") if type(cell) is float else cell for cell in cells
        ]
        for column_index, bottom_row in merges_by_top_row.get(row_index, ()):
            if 0 <= column_index < len(row):
                latest_merges[column_index] = (bottom_row, row[column_index])
        for column_index, (bottom_row, value) in latest_merges.items():
            if row_index <= bottom_row:
                row[column_index] = value
        yield row
