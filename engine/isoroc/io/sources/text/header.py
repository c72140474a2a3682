"""Detection of the header and the field separator of a CSV file.

The header is the first line that contains the requested column names under some separator.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO, TextIOWrapper
from itertools import islice
from typing import NamedTuple

from isoroc.io.scan import normalize_name

MAX_TITLE_LINES = 200

_SAMPLE_ROWS = 50
# The tab comes first, so that a file with a single column may contain decimal commas.
_HEADER_SEPARATORS = "\t,;|"
_HEADERLESS_SEPARATORS = "\t;|, "
_COMMENT_PREFIX = re.compile(r"\s*(#+|%|//) *")
_ALIGNMENT_SPACES = re.compile(
    rb"""
    (?P<quoted>"[^"]*")            # A quoted field is preserved.
    | (?<![^\r\n])[ \t]+           # Indentation is removed.
    | [ \t]+(?=[\r\n])             # Trailing whitespace is removed.
    | [ \t]*(?P<space>[ ])[ \t]*   # Whitespace between fields becomes one space.
    """,
    re.VERBOSE,
)


class Header(NamedTuple):
    """The column names and the dialect of a CSV file.

    Attributes:
        names: The column names.
        separator: The field separator.
        line_count: The number of lines before the first row, including title lines.
        text: The header as it appears in the file, or "" if the file has none.
        is_space_aligned: Whether the columns are padded with several spaces.
        end_offset: The number of bytes before the first row.
    """

    names: list[str]
    separator: str
    line_count: int
    text: str = ""
    is_space_aligned: bool = False
    end_offset: int = 0


def find_header(
    block: bytes, required_names: Sequence[str], has_header: bool = True
) -> Header | None:
    """Find the header in `block`, the start of a file. Return None if all lines are blank.

    If no line contains all `required_names`, the result is the most probable header, so that an
    error message can list its columns. If `has_header` is false, the names are column_1 and so on.
    """
    stream = TextIOWrapper(BytesIO(block), "utf-8", "surrogateescape", newline="")
    lines = list(islice(stream, MAX_TITLE_LINES + _SAMPLE_ROWS))
    header = _search_header(lines, required_names) if has_header else _generate_header(lines)
    if header is None:
        return None

    data_lines = lines[header.line_count :]
    if header.separator == " ":
        header = _detect_space_alignment(header, data_lines)
    if has_header and _has_row_names(header, data_lines):
        header = header._replace(names=["", *header.names])
    preamble = "".join(lines[: header.line_count]).encode(errors="surrogateescape")
    return header._replace(end_offset=len(preamble))


def collapse_spaces(block: bytes) -> bytes:
    """Convert the space-aligned columns in `block` to fields that one space separates."""
    return _ALIGNMENT_SPACES.sub(rb"\g<quoted>\g<space>", block)


def _search_header(lines: list[str], required_names: Sequence[str]) -> Header | None:
    """Return the first candidate that has all `required_names`, or else the most probable one."""
    normalized_names = set(map(normalize_name, required_names))

    def count_matches(header: Header) -> int:
        return len(normalized_names.intersection(map(normalize_name, header.names)))

    def compute_rank(header: Header) -> tuple[int, int, int]:
        alphabetic_count = sum(any(map(str.isalpha, name)) for name in header.names)
        return count_matches(header), alphabetic_count, len(header.names)

    incomplete_candidates = []
    for header in _iter_candidates(lines, _HEADER_SEPARATORS):
        if count_matches(header) == len(normalized_names):
            return header
        incomplete_candidates.append(header)

    # The space is tried last, because a title may mention the column names.
    for header in _iter_candidates(lines, " "):
        if count_matches(header) == len(normalized_names) and _is_width_plausible(header, lines):
            return header
    return max(incomplete_candidates, key=compute_rank, default=None)


def _iter_candidates(lines: list[str], separators: str) -> Iterator[Header]:
    """Parse each of the first `lines` under each separator, with and without a comment prefix."""
    for line_index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in separators:
            for variant in _list_line_variants(line, separator):
                # A quoted name may continue on the following lines.
                reader = csv.reader([variant, *lines[line_index + 1 :]], delimiter=separator)
                try:
                    names = next(reader)
                except csv.Error:
                    continue
                if any(name.strip() for name in names):
                    line_count = line_index + reader.line_num
                    text = "".join(lines[line_index:line_count])
                    yield Header(names, separator, line_count, text)


def _list_line_variants(line: str, separator: str) -> list[str]:
    """List `line` with and without its comment prefix, in order of preference."""
    prefix = _COMMENT_PREFIX.match(line)
    if prefix is None:
        return [line]
    uncommented_line = line[prefix.end() :]
    # With a space as the separator, the prefix would become an additional column.
    return [uncommented_line, line] if separator == " " else [line, uncommented_line]


def _is_width_plausible(header: Header, lines: list[str]) -> bool:
    """Return whether the row after a space-separated `header` has a compatible field count.

    Otherwise the candidate is a sentence. The row may have one additional field, its row name.
    """
    first_row = next(_iter_sample_rows(lines[header.line_count :], " ", is_aligned=True), None)
    if first_row is None:
        return True
    column_count = sum(1 for name in header.names if name)
    if len(first_row) == 1:
        return column_count == 1
    return len(first_row) <= column_count + 1


def _generate_header(lines: list[str]) -> Header:
    """Number the columns, under the first separator that splits most `lines` into fields."""
    for separator in _HEADERLESS_SEPARATORS:
        rows = _iter_sample_rows(lines, separator, is_aligned=separator == " ")
        frequencies = Counter(map(len, rows))
        column_count = max(frequencies, key=frequencies.__getitem__, default=0)
        if column_count > 1:
            names = [f"column_{number}" for number in range(1, column_count + 1)]
            return Header(names, separator, line_count=0)
    return Header(["column_1"], "\t", line_count=0)


def _detect_space_alignment(header: Header, data_lines: list[str]) -> Header:
    """Mark a space-separated `header` as aligned if it or the `data_lines` are padded."""
    names = [name for name in header.names if name]
    is_indented = any(line.startswith(" ") for line in data_lines)
    field_counts = set(map(len, _iter_sample_rows(data_lines, " ")))
    if names != header.names or is_indented or field_counts != {len(names)}:
        return header._replace(names=names, is_space_aligned=True)
    return header


def _has_row_names(header: Header, data_lines: list[str]) -> bool:
    """Return whether each row starts with a row name, which R and pandas omit from the header."""
    rows = list(_iter_sample_rows(data_lines, header.separator, header.is_space_aligned))
    if not rows or any(len(row) != len(header.names) + 1 for row in rows):
        return False
    has_unique_first_fields = len({row[0] for row in rows}) == len(rows)
    has_trailing_separators = not any(row[-1].strip() for row in rows)
    if not has_unique_first_fields or has_trailing_separators:
        return False
    # An additional comma may also be a decimal comma, so only R's quotes are conclusive there.
    return header.separator != "," or data_lines[0].startswith('"')


def _iter_sample_rows(
    lines: Sequence[str], separator: str, is_aligned: bool = False
) -> Iterator[list[str]]:
    """Yield the fields of the first non-blank rows in `lines`, and stop at a malformed row."""
    if is_aligned:
        lines = [line.strip() for line in lines]
    with suppress(csv.Error):
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=is_aligned)
        yield from islice((row for row in rows if "".join(row).strip()), _SAMPLE_ROWS)
