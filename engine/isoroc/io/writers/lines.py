"""Copying of the records of a text file byte for byte, with new fields appended to each."""

import codecs
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from typing import IO, NamedTuple, cast

import numpy as np
import polars as pl
import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.scan import TextRecords
from isoroc.io.sources.text.lines import get_error_handler
from isoroc.io.writers.formats import write_json_blocks
from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.jit.intrinsics import BYTE_LANES, copy_vector
from isoroc.runtime.threads import parallel_imap

# By output suffix, the field separators of the inputs whose records can be copied. "" is JSON.
COPYABLE_SEPARATORS = {".csv": (",", ";"), ".tsv": ("\t",), ".jsonl": ("",), ".json": ("",)}
_COMPRESSION_CODECS = {".csv.gz": "gzip", ".csv.zst": "zstd"}

# The columns of `TextRecords.line_offsets`.
_RECORD_START = 0
_INSERTION_POINT = 1
_RECORD_END = 2

_SPACE = ord(" ")
_LEFT_BRACE = ord("{")
_RIGHT_BRACE = ord("}")
_UNSIGNED_ONE = unsigned(1)  # Adding it to an unsigned index keeps the index unsigned.

type _Blocks = Iterable[bytes | memoryview]


class ExtendedBatch(NamedTuple):
    """Input rows with all their columns, and the columns to append to them."""

    source_rows: TextRecords | pa.Table | pl.DataFrame | None
    row_indices: Array | None  # The rows of `source_rows` to write. None means all.
    new_columns: pl.DataFrame  # One row for each row that is written.


@inline
def _copy_bytes(source: Array, start: int, stop: int, out: Array, out_offset: int) -> int:
    """Copy `source[start:stop]` to `out` at `out_offset`, and return the offset after it.

    Up to `BYTE_LANES` further bytes of `out` are overwritten.
    """
    if stop + BYTE_LANES <= len(source):
        copy_vector(source, start, out, out_offset)
        for i in range(BYTE_LANES, stop - start, BYTE_LANES):
            copy_vector(source, start + i, out, out_offset + i)
    else:
        for i in range(stop - start):
            out[out_offset + i] = source[start + i]
    return out_offset + stop - start


@kernel
def _splice_fields(
    text: Array,
    line_offsets: Array,
    entries: Array,
    entry_offsets: Array,
    entry_indices: Array,
    separator: int,
    out: Array,
) -> int:
    """Copy records to `out` with new fields inserted, and return the number of bytes written.

    Args:
        text: The bytes of the records.
        line_offsets: Shape (row_count, 3): each record's start, insertion point and end in `text`.
        entries: The bytes of the new fields. Each entry lies between two zero bytes.
        entry_offsets: The offsets of those zero bytes.
        entry_indices: Shape (row_count,): the entry to insert into each record.
        separator: The byte that precedes an entry, except in an empty JSON object.
        out: The output, with `BYTE_LANES` bytes of padding.
    """
    offset = 0
    for row in range(len(line_offsets)):
        start = line_offsets[row, _RECORD_START]
        insertion_point = line_offsets[row, _INSERTION_POINT]
        entry = entry_indices[row]
        offset = _copy_bytes(text, start, insertion_point, out, offset)

        # In a JSON object, find the last byte before the closing brace that is not whitespace.
        out[unsigned(offset)] = separator
        is_json = text[unsigned(insertion_point)] == _RIGHT_BRACE
        previous = insertion_point - 1 if is_json else start - 1
        while previous > start and text[previous] <= _SPACE:
            previous -= 1
        needs_separator = previous < start or text[previous] != _LEFT_BRACE
        offset += needs_separator

        entry_start = entry_offsets[entry] + 1
        entry_stop = entry_offsets[entry + _UNSIGNED_ONE]
        offset = _copy_bytes(entries, entry_start, entry_stop, out, offset)
        offset = _copy_bytes(text, insertion_point, line_offsets[row, _RECORD_END], out, offset)
    return offset


def _encode_entries(columns: pl.DataFrame, separator: str) -> bytes:
    """Serialize each row of `columns` as CSV fields or JSON members, followed by a zero byte."""
    if not separator:
        members = columns.write_ndjson().replace("}\n{", "\0").removeprefix("{")
        return members.replace("}\n", "\0").encode()
    buffer = BytesIO()
    columns.write_csv(
        buffer,
        separator=separator,
        decimal_comma=separator == ";",  # This matches the existing numbers of such files.
        include_header=False,
        line_terminator="\0",
    )
    return buffer.getvalue()


def _encode_batch(batch: ExtendedBatch) -> memoryview:
    """Return the selected records of `batch` with their new fields, in UTF-8."""
    records = cast(TextRecords, batch.source_rows)
    line_offsets = records.line_offsets
    if batch.row_indices is not None:
        line_offsets = line_offsets[batch.row_indices]

    columns = batch.new_columns
    is_single_flag = columns.dtypes == [pl.Boolean] and not columns.to_series().has_nulls()
    if is_single_flag:
        # Each of the two values is serialized only once.
        flags = columns.to_series()
        columns = pl.DataFrame({flags.name: [False, True]})
        entry_indices = flags.to_numpy().astype(np.uint32)
    else:
        entry_indices = np.arange(columns.height, dtype=np.uint32)
    padding = b" " * BYTE_LANES
    entries = np.frombuffer(b"\0" + _encode_entries(columns, records.separator) + padding, np.uint8)
    entry_offsets = np.flatnonzero(entries == 0)

    if is_single_flag:
        max_added_bytes = len(entry_indices) * int(np.diff(entry_offsets).max())
    else:
        max_added_bytes = len(entries)
    text = np.frombuffer(records.text, np.uint8)
    out = np.empty(len(text) + max_added_bytes + BYTE_LANES, np.uint8)
    separator = ord(records.separator or ",")
    byte_count = _splice_fields(
        text, line_offsets, entries, entry_offsets, entry_indices, separator, out
    )
    return out[:byte_count].data


def _encode_header(schema_batch: ExtendedBatch, first_batch: ExtendedBatch | None) -> bytes:
    """Return the header with the new column names, and the line ending of the first record."""
    line_ending = b"\n"
    if first_batch is not None:
        first_records = cast(TextRecords, first_batch.source_rows)
        offsets = first_records.line_offsets[0]
        line_ending = first_records.text[offsets[_INSERTION_POINT] : offsets[_RECORD_END]]
    records = cast(TextRecords, schema_batch.source_rows)
    names = schema_batch.new_columns.write_csv(separator=records.separator).removesuffix("\n")
    return records.header + (records.separator + names).encode() + line_ending


def _transcode_blocks(blocks: _Blocks, encoding: str) -> _Blocks:
    """Convert `blocks` from UTF-8 to `encoding`."""
    if encoding == "utf-8":
        return blocks
    if encoding == "utf-8-sig":
        return chain([codecs.BOM_UTF8], blocks)
    texts = (str(block, errors="surrogatepass") for block in blocks)
    return codecs.iterencode(texts, encoding, get_error_handler(encoding))


def write_lines(
    batches: Iterator[ExtendedBatch], file: IO[bytes], suffix: str, thread_count: int
) -> None:
    """Write `batches` of `TextRecords` to `file` in the input's dialect and encoding.

    The first batch has no rows, and provides the header.
    """
    schema_batch = next(batches)
    first_batch = next(batches, None)
    if first_batch is not None:
        batches = chain([first_batch], batches)
    nonempty_batches = (batch for batch in batches if batch.new_columns.height)
    blocks: _Blocks = parallel_imap(_encode_batch, nonempty_batches, thread_count)

    records = cast(TextRecords, schema_batch.source_rows)
    if not records.separator:
        write_json_blocks(map(bytes, blocks), file, suffix)
        return
    if records.header:
        blocks = chain([_encode_header(schema_batch, first_batch)], blocks)
    blocks = _transcode_blocks(blocks, records.encoding)
    codec = _COMPRESSION_CODECS.get(suffix)
    if codec:
        blocks = parallel_imap(
            lambda block: pa.compress(block, codec, asbytes=True), blocks, thread_count
        )
    try:
        file.writelines(blocks)
    except UnicodeEncodeError as error:
        raise InputError(f"The input's encoding cannot hold a new column: {error}.") from None
