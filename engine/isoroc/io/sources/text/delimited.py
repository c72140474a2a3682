"""The reader for CSV and its dialects.

pyarrow parses each block, because it rejects rows that have too many or too few fields.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import NamedTuple, cast

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from isoroc.errors import InputError, UnknownNameError, format_count
from isoroc.io.coerce.columns import convert_to_polars
from isoroc.io.scan import RawBatch, TextRecords
from isoroc.io.sources.projection import Projection
from isoroc.io.sources.text.header import Header, find_header
from isoroc.io.sources.text.lines import (
    ENCODING_HINT,
    LINE_START,
    build_decoding_error,
    compute_line_offsets,
    has_undecodable_bytes,
)
from isoroc.io.sources.text.record_blocks import (
    NUMBER_PATTERN,
    RecordBlock,
    RecordSplitter,
    build_malformed_line_error,
    get_line,
)
from isoroc.io.sources.text.records import RecordLayout, scan_records
from isoroc.io.validation_report import MAX_EXACT_INTEGER
from isoroc.kernels.jit.compiler import Array
from isoroc.runtime.threads import parallel_imap

_EMPTY_BLOCK = RecordBlock(text=b"", original_text=b"", preceding_line_count=0)


class _ParsedBlock(NamedTuple):
    """The rows of a block."""

    table: pa.Table  # Each column is named by its index in the header.
    text_records: TextRecords | None  # This is None unless the copy mode is "lines".


def read_delimited(
    blocks: Iterator[bytes], projection: Projection, encoding: str
) -> Iterator[RawBatch]:
    """Yield an empty batch and then the projected columns, or nothing if there is no header.

    Args:
        blocks: The content of the file, as UTF-8 blocks of complete lines.
        projection: The columns to read.
        encoding: The encoding of the file, in which a copy is written.
    """
    # The header may be the last line of the first block, and the row after it is needed too.
    head = next(blocks, b"") + next(blocks, b"")
    header = find_header(head, projection.required_columns, projection.request.options.header)
    if header is None:
        return

    parser = _BlockParser(header, projection, encoding, get_line(head, header.end_offset))
    splitter = RecordSplitter(header, parser.numeric_indices, projection.source_name)
    line_blocks = chain([head[header.end_offset :]], blocks)
    record_blocks = chain([_EMPTY_BLOCK], splitter.iter_blocks(line_blocks))
    thread_count = projection.request.thread_count
    for parsed_block in parallel_imap(parser.parse_block, record_blocks, thread_count):
        yield parser.build_batch(parsed_block)


class _BlockParser:
    """Parses the record blocks of one file.

    Args:
        header: The header of the file.
        projection: The columns to read.
        encoding: The encoding of the file.
        first_row: The line after the header, from which the label column's type is inferred.

    Attributes:
        numeric_indices: The indices of the columns that must contain numbers.
    """

    def __init__(
        self, header: Header, projection: Projection, encoding: str, first_row: bytes
    ) -> None:
        self._header = header
        self._projection = projection
        self._request = projection.request
        self._encoding = encoding
        self._column_count = len(header.names)

        self._indices_by_name = _find_column_indices(header, projection)
        if self._request.copy_mode == "table":
            self._parsed_indices = list(range(self._column_count))
        else:
            # At least one column is parsed, for the row count.
            self._parsed_indices = sorted(set(self._indices_by_name.values())) or [0]
        self.numeric_indices = [
            self._indices_by_name[name]
            for name in self._request.numeric_columns
            if name in self._indices_by_name
        ]

        self._float_indices = self._select_float_indices()
        self._column_types = dict.fromkeys(self._float_indices, pa.float64())
        label_index = self._find_binary_label_index(first_row)
        if label_index is not None:
            # A Boolean accepts exactly "0" and "1", whereas pyarrow's integers also accept "0x1".
            self._column_types[label_index] = pa.bool_()

    def parse_block(self, block: RecordBlock) -> _ParsedBlock:
        """Parse `block`. Several threads may call this concurrently."""
        return self._parse_regular_block(block) or self._parse_irregular_block(block)

    def build_batch(self, parsed_block: _ParsedBlock) -> RawBatch:
        """Convert the next `parsed_block` of the file to a batch."""
        table = parsed_block.table
        columns = {}
        for name, index in self._indices_by_name.items():
            column = _get_column(table, index)
            columns[name] = column.cast(pl.Int8) if column.dtype == pl.Boolean else column

        if self._request.copy_mode == "table":
            copy_names = _build_copy_names(self._header.names, self._projection.source_name)
            table = table.rename_columns(copy_names)
        source_rows = parsed_block.text_records or table
        batch = self._projection.build_batch(columns, len(table), source_rows, is_text_file=True)
        return batch._replace(has_semicolons=self._header.separator == ";")

    def _select_float_indices(self) -> list[int]:
        """Return the indices of the columns that pyarrow may convert to float64."""
        # A float would lose the text that a copy preserves, and the decimal separator.
        may_have_decimal_commas = (
            self._header.separator == ";" or self._request.options.decimal == ","
        )
        if self._request.copy_mode == "table" or may_have_decimal_commas:
            return []
        string_indices = {
            index
            for name, index in self._indices_by_name.items()
            if name not in self._request.numeric_columns
        }
        return [index for index in self.numeric_indices if index not in string_indices]

    def _find_binary_label_index(self, first_row: bytes) -> int | None:
        """Return the index of the label column if it may be parsed as 0 and 1, or else None."""
        name = self._request.label_column
        if self._request.copy_mode == "table" or name not in self._request.numpy_columns:
            return None
        index = self._indices_by_name.get(name)
        if index is None or index in self.numeric_indices:
            return None
        fields = first_row.split(self._header.separator.encode())
        is_binary = index < len(fields) and fields[index] in (b"0", b"1")
        return index if is_binary else None

    def _parse_regular_block(self, block: RecordBlock) -> _ParsedBlock | None:
        """Parse `block` without scanning it. Return None if it may have blank or malformed rows."""
        try:
            table = self._parse_typed(block.text)
        except pa.ArrowInvalid:
            return None
        # A blank row is blank in every column, so it suffices to test one.
        probe_index = (self.numeric_indices or self._parsed_indices)[0]
        if _has_blank_values(_get_column(table, probe_index)):
            return None
        if self._request.copy_mode != "lines":
            return _ParsedBlock(table, None)

        line_offsets, has_bare_cr = compute_line_offsets(block.text)
        if has_bare_cr or len(line_offsets) != len(table):
            return None  # The lines do not correspond to the rows.
        return _ParsedBlock(table, self._build_text_records(block, line_offsets))

    def _parse_irregular_block(self, block: RecordBlock) -> _ParsedBlock:
        """Parse `block` without its blank records, or raise an error that names a line."""
        layout = scan_records(block.text, self._header.separator)
        self._validate_field_counts(block, layout)

        # In a file with a single column, a blank record is a missing value.
        is_row = (layout.field_counts > 0) | (self._column_count == 1)
        line_offsets = layout.get_line_offsets(np.flatnonzero(is_row))
        text = block.text
        if not is_row.all():
            byte_mask = np.repeat(is_row, np.diff(layout.record_offsets))
            text = np.frombuffer(text, np.uint8)[byte_mask].tobytes()

        try:
            table = self._parse_typed(text)
        except pa.ArrowInvalid as error:
            decoding_error = self._find_decoding_error(block, text, line_offsets[:, LINE_START])
            raise decoding_error or error from None
        if self._request.copy_mode != "lines":
            return _ParsedBlock(table, None)
        return _ParsedBlock(table, self._build_text_records(block, line_offsets))

    def _validate_field_counts(self, block: RecordBlock, layout: RecordLayout) -> None:
        ragged_indices = layout.find_ragged_records(self._column_count)
        if len(ragged_indices) == 0:
            return
        record_index = ragged_indices[0]
        offset = int(layout.record_offsets[record_index])
        field_count = int(layout.field_counts[record_index])
        raise build_malformed_line_error(
            f"has {format_count(field_count, 'field')}, not {self._column_count}",
            line=get_line(block.original_text, offset),
            line_number=block.compute_line_number(offset),
            source_name=self._projection.source_name,
            separator=self._header.separator,
        )

    def _find_decoding_error(
        self, block: RecordBlock, text: bytes, row_starts: Array
    ) -> InputError | None:
        """Return the error for the first parsed field that is not UTF-8, or None.

        `text` contains the non-blank rows of `block`, and `row_starts` their offsets in `block`.
        """
        table = self._parse_csv(text, {}, pa.large_binary())
        for row_start, row in zip(row_starts, table.to_pylist(), strict=True):
            for index in self._parsed_indices:
                value = row[str(index)]
                if value and has_undecodable_bytes(value.decode(errors="surrogateescape")):
                    return build_decoding_error(
                        block.compute_line_number(row_start),
                        self._projection.source_name,
                        self._header.names[index],
                    )
        return None

    def _parse_typed(self, text: bytes) -> pa.Table:
        """Parse `text` with typed columns if that is lossless, or else as strings to validate."""
        if self._column_types:
            with suppress(pa.ArrowInvalid):
                table = self._parse_csv(text, self._column_types, pa.large_string())
                float_columns = (_get_column(table, index) for index in self._float_indices)
                if not any(map(_exceeds_exact_integer_range, float_columns)):
                    return table
        return self._parse_csv(text, {}, pa.large_string())

    def _parse_csv(
        self, text: bytes, column_types: Mapping[int, pa.DataType], default_type: pa.DataType
    ) -> pa.Table:
        """Parse `text` with pyarrow. A column that is not in `column_types` has `default_type`."""
        types_by_name = {
            str(index): column_types.get(index, default_type) for index in self._parsed_indices
        }
        if not text:
            return pa.Table.from_batches([], pa.schema(types_by_name))

        read_options = csv.ReadOptions(
            use_threads=False,
            block_size=len(text) + 1,
            column_names=[str(index) for index in range(self._column_count)],
        )
        parse_options = csv.ParseOptions(
            delimiter=self._header.separator,
            newlines_in_values=True,
            # In a file with a single column, an empty line is a missing value.
            ignore_empty_lines=self._column_count > 1,
        )
        convert_options = csv.ConvertOptions(
            column_types=types_by_name,
            include_columns=list(types_by_name),
            null_values=[""],
            true_values=["1"],
            false_values=["0"],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        )
        return csv.read_csv(pa.BufferReader(text), read_options, parse_options, convert_options)

    def _build_text_records(self, block: RecordBlock, line_offsets: Array) -> TextRecords:
        return TextRecords(
            text=block.original_text,
            line_offsets=line_offsets,
            separator=self._header.separator,
            header=self._header.text.rstrip("\r\n").encode(errors="surrogateescape"),
            names=tuple(self._header.names),
            encoding=self._encoding,
        )


def _find_column_indices(header: Header, projection: Projection) -> dict[str, int]:
    """Map each requested column that is not a partition column to its index in `header`."""
    try:
        paths = projection.find_paths(header.names)
    except UnknownNameError as error:
        message = f"{error} {_format_header_hint(header)}".strip()
        raise UnknownNameError(message, error.name) from None
    for name, path in paths.items():
        if path.steps:  # A CSV column has no nested values.
            raise UnknownNameError.from_candidates(
                "column", name, header.names, projection.display_name
            )
    return {name: path.column_index for name, path in paths.items()}


def _format_header_hint(header: Header) -> str:
    """Return the probable reason why `header` lacks a requested column, or "" if there is none."""
    if any(NUMBER_PATTERN.fullmatch(name.encode(errors="replace")) for name in header.names):
        return (
            "If the file has no header, pass header=False (--no-header), and refer to its columns "
            "as column_1, column_2 and so on."
        )
    return ENCODING_HINT if has_undecodable_bytes(header.text) else ""


def _build_copy_names(names: list[str], source_name: str) -> list[str]:
    """Return unique column names for a copy. Empty `names` after the first become column_N."""
    copy_names: list[str] = []
    for number, name in enumerate(names, start=1):
        is_repeated_empty_name = name == "" and "" in copy_names
        copy_names.append(f"column_{number}" if is_repeated_empty_name else name)

    for name in copy_names:
        if has_undecodable_bytes(name):
            raise build_decoding_error(1, source_name, name.encode(errors="replace").decode())
        if copy_names.count(name) > 1:
            raise InputError(
                f"Several columns of {source_name} are named {name!r}. Rename all but one."
            )
    return copy_names


def _get_column(table: pa.Table, index: int) -> pl.Series:
    """Return the column of a parsed `table` that has the position `index` in the header."""
    return convert_to_polars(table[str(index)])


def _has_blank_values(column: pl.Series) -> bool:
    """Return whether `column` contains a null, an empty string or only whitespace in a value."""
    # Blank strings sort before "!", so this comparison usually avoids stripping every value.
    if column.dtype == pl.String and (column < "!").any():
        return (column.str.strip_chars().fill_null("") == "").any()
    return column.has_nulls()


def _exceeds_exact_integer_range(column: pl.Series) -> bool:
    """Return whether the float `column` has a value so large that parsing may have rounded it."""
    minimum = cast(float, column.min() or 0)
    maximum = cast(float, column.max() or 0)
    return abs(minimum) >= MAX_EXACT_INTEGER or abs(maximum) >= MAX_EXACT_INTEGER
