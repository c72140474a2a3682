"""Splitting of CSV text into blocks of complete records, with validation of their quotes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from isoroc.errors import InputError
from isoroc.io.sources.text.header import Header, collapse_spaces
from isoroc.io.sources.text.lines import MAX_LINE_BYTES, count_lines
from isoroc.io.sources.text.records import NO_STRAY_QUOTE, RecordLayout, scan_records
from isoroc.kernels.jit.compiler import Array

NUMBER_PATTERN = re.compile(rb"\s*[-+]?[.,]?\d[\d.,eE+-]*\s*")

_LINE_CONTENT = re.compile(rb"[^\r\n]*")
_MAX_EXCERPT_BYTES = 100


class RecordBlock(NamedTuple):
    """Complete records, which can be parsed independently of other blocks."""

    text: bytes  # Escaped quotes are doubled here, as pyarrow requires.
    original_text: bytes  # This has the file's escapes, and the same length as `text`.
    preceding_line_count: int

    def compute_line_number(self, offset: int) -> int:
        """Return the one-based number in the file of the line that contains the byte `offset`."""
        return self.preceding_line_count + count_lines(self.text[:offset]) + 1


class RecordSplitter:
    """Moves block boundaries out of quoted fields, and rejects quotes that would merge rows.

    Args:
        header: The header of the file.
        numeric_indices: The indices of the columns that must contain numbers.
        source_name: The file name for error messages.
    """

    def __init__(self, header: Header, numeric_indices: Sequence[int], source_name: str) -> None:
        self._header = header
        self._numeric_indices = numeric_indices
        self._source_name = source_name
        # Spark escapes quotes with backslashes. This is None until a block shows the convention.
        self._has_backslash_escapes: bool | None = None

    def iter_blocks(self, line_blocks: Iterable[bytes]) -> Iterator[RecordBlock]:
        """Regroup `line_blocks`, the complete lines after the header, into complete records."""
        partial_record = b""
        line_count = self._header.line_count
        for line_block in line_blocks:
            if self._header.is_space_aligned:
                line_block = collapse_spaces(line_block)
            original_text = partial_record + line_block
            text = original_text
            partial_record = b""

            if b'"' in original_text:
                layout = self._scan_block(original_text)
                self._validate_quotes(original_text, layout, line_count)
                partial_record = original_text[layout.end_offset :]
                if len(partial_record) > MAX_LINE_BYTES:
                    break
                original_text = original_text[: layout.end_offset]
                text = _double_escaped_quotes(original_text, layout.escape_offsets)

            if text:
                yield RecordBlock(text, original_text, line_count)
                line_count += count_lines(text)

        if partial_record:
            problem = "opens a quote that is never closed"
            raise self._build_error(problem, partial_record, 0, line_count)

    def _scan_block(self, text: bytes) -> RecordLayout:
        """Scan `text`. The first block with a possible backslash escape decides the convention."""
        separator = self._header.separator
        layout = scan_records(text, separator, bool(self._has_backslash_escapes))
        if self._has_backslash_escapes is not None or b'\\"' not in text:
            return layout

        escaped_layout = scan_records(text, separator, has_backslash_escapes=True)
        if len(escaped_layout.escape_offsets) == 0:
            return layout
        self._has_backslash_escapes = self._is_well_formed(escaped_layout) and (
            not self._is_well_formed(layout) or escaped_layout.end_offset > layout.end_offset
        )
        return escaped_layout if self._has_backslash_escapes else layout

    def _is_well_formed(self, layout: RecordLayout) -> bool:
        if layout.stray_quote_offset != NO_STRAY_QUOTE:
            return False
        return len(layout.find_ragged_records(len(self._header.names))) == 0

    def _validate_quotes(
        self, text: bytes, layout: RecordLayout, preceding_line_count: int
    ) -> None:
        """Raise InputError for a stray quote, or for a quoted field that seems to contain a row."""
        if layout.stray_quote_offset != NO_STRAY_QUOTE:
            offset = layout.stray_quote_offset
            raise self._build_error("has a stray quote", text, offset, preceding_line_count)

        for offset in layout.quoted_line_starts.tolist():
            if not self._is_data_row(text, offset):
                continue
            # Two bytes back is in the previous line, whether that ends with LF, CR or CRLF.
            if self._is_data_row(text, _find_line_start(text, offset - 2)):
                problem = "looks like a row, but is inside a quote that an earlier line opened"
                raise self._build_error(problem, text, offset, preceding_line_count)

    def _is_data_row(self, text: bytes, offset: int) -> bool:
        """Return whether the line at `offset` would be a valid row if quotes were ignored."""
        fields = get_line(text, offset).split(self._header.separator.encode())
        if len(fields) != len(self._header.names):
            return False
        return all(NUMBER_PATTERN.fullmatch(fields[index]) for index in self._numeric_indices)

    def _build_error(
        self, problem: str, text: bytes, offset: int, preceding_line_count: int
    ) -> InputError:
        """Build the error for the line of `text` that contains the byte `offset`."""
        return build_malformed_line_error(
            problem,
            line=get_line(text, _find_line_start(text, offset)),
            line_number=preceding_line_count + count_lines(text[:offset]) + 1,
            source_name=self._source_name,
            separator=self._header.separator,
        )


def build_malformed_line_error(
    problem: str, *, line: bytes, line_number: int, source_name: str, separator: str
) -> InputError:
    """Build the error for a `line` with a `problem`, which is a phrase such as "has 2 fields"."""
    excerpt = line[:_MAX_EXCERPT_BYTES].decode(errors="replace")
    return InputError(
        f"Line {line_number:,} of {source_name} {problem}: {excerpt!r}. Correct the line. A field "
        f"that contains {separator!r} or a quote must be quoted, with its inner quotes doubled."
    )


def get_line(text: bytes, offset: int) -> bytes:
    """Return the bytes of `text` from `offset` up to the next line ending."""
    match = _LINE_CONTENT.match(text, offset)
    return match[0] if match else b""


def _find_line_start(text: bytes, offset: int) -> int:
    """Return the offset after the last CR or LF that precedes `offset`, or 0 if there is none."""
    search_end = max(offset, 0)
    after_lf = text.rfind(b"\n", 0, search_end) + 1
    after_cr = text.rfind(b"\r", after_lf, search_end) + 1
    return max(after_lf, after_cr)


def _double_escaped_quotes(text: bytes, escape_offsets: Array) -> bytes:
    """Replace the backslashes at `escape_offsets` with quotes, ignoring offsets past the end."""
    escape_offsets = escape_offsets[escape_offsets < len(text)]
    if len(escape_offsets) == 0:
        return text
    buffer = np.frombuffer(text, np.uint8).copy()
    buffer[escape_offsets] = ord('"')
    return buffer.tobytes()
