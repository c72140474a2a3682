"""A state machine that finds the record boundaries in a block of CSV text.

It also detects stray quotes, after which a CSV parser would silently merge several rows into one.
"""

from typing import NamedTuple

import numpy as np

from isoroc.io.sources.text.lines import OFFSETS_PER_LINE
from isoroc.kernels.jit.compiler import Array, kernel

NO_STRAY_QUOTE = -1

_QUOTE = ord('"')
_LF = ord("\n")
_CR = ord("\r")
_SPACE = ord(" ")
_BACKSLASH = ord("\\")

# These are the states of the scanner.
_FIELD_START = 0
_UNQUOTED = 1
_QUOTED = 2
_AFTER_QUOTE = 3  # The previous byte closed the field, unless this byte is a second quote.
_AFTER_QUOTED_FIELD = 4  # Spaces have followed the closing quote.
_AFTER_BACKSLASH = 5


class RecordLayout(NamedTuple):
    """The complete records of a block. All offsets count bytes from the start of the block.

    Attributes:
        boundaries: Shape (2 * record_count + 1,). Record `i` starts at `boundaries[2 * i]`, and its
            line ending extends from `boundaries[2 * i + 1]` to `boundaries[2 * i + 2]`.
        field_counts: The number of fields in each record, or 0 if all its fields are blank.
        stray_quote_offset: The opening quote of the first field in which text follows the closing
            quote, or `NO_STRAY_QUOTE`. The scan stops at that field.
        quoted_line_starts: The offsets of the lines that start inside a quoted field.
        escape_offsets: The offsets of the backslashes that escape a quote.
    """

    boundaries: Array
    field_counts: Array
    stray_quote_offset: int
    quoted_line_starts: Array
    escape_offsets: Array

    @property
    def end_offset(self) -> int:
        """The offset after the last complete record."""
        return int(self.boundaries[-1])

    @property
    def record_offsets(self) -> Array:
        """The start of each record, followed by `end_offset`."""
        return self.boundaries[::2]

    def get_line_offsets(self, record_indices: Array) -> Array:
        """Return the offsets of the records at `record_indices`, as in `TextRecords`."""
        boundary_indices: Array = 2 * record_indices[:, None] + np.arange(OFFSETS_PER_LINE)
        return self.boundaries[boundary_indices]

    def find_ragged_records(self, column_count: int) -> Array:
        """Return the indices of the non-blank records that do not have `column_count` fields."""
        return np.flatnonzero(~np.isin(self.field_counts, (0, column_count)))


def scan_records(block: bytes, separator: str, has_backslash_escapes: bool = False) -> RecordLayout:
    """Find the records of `block`, which starts at a record boundary.

    As in pyarrow, a quote inside an unquoted field is an ordinary character. If
    `has_backslash_escapes` is true, a backslash in a quoted field escapes the next byte.
    """
    boundaries = np.empty(2 * len(block) + 1, np.int64)
    field_counts = np.empty(len(block) + 1, np.int64)
    quoted_line_starts = np.empty(len(block) + 1, np.int64)
    escape_offsets = np.empty(len(block) + 1, np.int64)
    record_count, quoted_line_count, escape_count, stray_quote_offset = _fill_record_layout(
        np.frombuffer(block, np.uint8),
        ord(separator),
        has_backslash_escapes,
        boundaries,
        field_counts,
        quoted_line_starts,
        escape_offsets,
    )
    return RecordLayout(
        boundaries=boundaries[: 2 * record_count + 1],
        field_counts=field_counts[:record_count],
        stray_quote_offset=stray_quote_offset,
        quoted_line_starts=quoted_line_starts[:quoted_line_count],
        escape_offsets=escape_offsets[:escape_count],
    )


@kernel
def _fill_record_layout(
    text: Array,
    separator: int,
    has_backslash_escapes: bool,
    boundaries: Array,
    field_counts: Array,
    quoted_line_starts: Array,
    escape_offsets: Array,
) -> tuple[int, int, int, int]:
    """Scan the uint8 array `text`, and fill the four arrays that `RecordLayout` describes.

    Returns:
        The numbers of records, quoted line starts and escapes, and the stray quote offset.
    """
    record_count = 0
    quoted_line_count = 0
    escape_count = 0
    stray_quote_offset = NO_STRAY_QUOTE
    boundaries[0] = 0

    state = _FIELD_START
    opening_quote_offset = 0
    field_count = 1
    has_content = False
    for offset in range(len(text)):
        byte = text[offset]
        # The most frequent case comes first. Whitespace and line endings are less than the quote.
        if state == _UNQUOTED and byte > _QUOTE and byte != separator:
            has_content = True
        elif state == _AFTER_BACKSLASH:
            if byte == _QUOTE:
                escape_offsets[escape_count] = offset - 1
                escape_count += 1
            state = _QUOTED
        elif state == _QUOTED:
            has_content |= byte > _SPACE and byte != _QUOTE
            if byte == _QUOTE:
                state = _AFTER_QUOTE
            elif has_backslash_escapes and byte == _BACKSLASH:
                state = _AFTER_BACKSLASH
            elif byte == _LF or (
                byte == _CR and offset + 1 < len(text) and text[offset + 1] != _LF
            ):
                quoted_line_starts[quoted_line_count] = offset + 1
                quoted_line_count += 1
        elif byte == separator:
            state = _FIELD_START
            field_count += 1
        elif byte == _LF and offset > 0 and text[offset - 1] == _CR:
            # The CR has already ended the record, so the LF only extends its line ending.
            boundaries[2 * record_count] = offset + 1
        elif byte == _LF or byte == _CR:  # noqa: SIM109
            boundaries[2 * record_count + 1] = offset
            boundaries[2 * record_count + 2] = offset + 1
            field_counts[record_count] = field_count if has_content else 0
            record_count += 1
            state = _FIELD_START
            field_count = 1
            has_content = False
        elif state == _FIELD_START and byte == _QUOTE:
            state = _QUOTED
            opening_quote_offset = offset
        elif state == _FIELD_START or state == _UNQUOTED:  # noqa: SIM109
            state = _UNQUOTED
            has_content |= byte > _SPACE
        elif state == _AFTER_QUOTE and byte == _QUOTE:
            state = _QUOTED
            has_content = True
        elif byte == _SPACE:
            state = _AFTER_QUOTED_FIELD
        else:
            stray_quote_offset = opening_quote_offset
            break
    return record_count, quoted_line_count, escape_count, stray_quote_offset
