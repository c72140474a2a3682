"""Detection of the format of a text file, and dispatch to its reader."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import chain

from isoroc.errors import InputError
from isoroc.io.scan import RawBatch
from isoroc.io.sources.input_file import InputFile
from isoroc.io.sources.projection import Projection
from isoroc.io.sources.text.lines import TextFile, iter_line_blocks
lazy from isoroc.io.sources.text.delimited import read_delimited
lazy from isoroc.io.sources.text.json_array import convert_to_json_lines
lazy from isoroc.io.sources.text.json_lines import read_json_lines

_HEAD_BYTES = 1000
_JSON_PREFIX_SEARCH_BYTES = 200
_JSON_PREFIXES = (b'{"', b"{}", b"[{", b"[]")
_JSON_RECORD_START = re.compile(rb'^[ \t]*\[?\{"[^"]*" *:', re.MULTILINE)
_CSV_SEPARATOR = re.compile(rb"[,;|\t]")


def read_text(file: InputFile, projection: Projection) -> Iterator[RawBatch]:
    """Yield the projected columns of a CSV or JSON `file`, which may be compressed."""
    text_file = TextFile(file, projection.request.options.encoding)
    chunks = text_file.iter_chunks()
    first_chunk = next(chunks)
    head = first_chunk[:_HEAD_BYTES]
    first_line, _, _ = head.partition(b"\n")
    if b"\0" in first_line:
        raise InputError(
            f"{file.name} is not Parquet, Arrow, .xlsx or text. If it is UTF-16 with no "
            "byte-order mark, pass encoding='utf-16-le' (--encoding)."
        )

    compact_head = b"".join(head[:_JSON_PREFIX_SEARCH_BYTES].split())
    if compact_head.startswith(_JSON_PREFIXES):
        chunks.close()
        is_array = compact_head.startswith(b"[")
        open_blocks = partial(_iter_json_blocks, text_file, file.name, is_array)
        return read_json_lines(open_blocks, projection)

    if _JSON_RECORD_START.search(head) and not _CSV_SEPARATOR.search(first_line):
        raise InputError(f"{file.name} seems to be JSON with text above it. Remove that text.")
    blocks = iter_line_blocks(chain([first_chunk], chunks), file.name)
    return read_delimited(blocks, projection, text_file.encoding)


def _iter_json_blocks(text_file: TextFile, source_name: str, is_array: bool) -> Iterator[bytes]:
    """Read `text_file` from its start, as blocks of JSON Lines that end with LF."""
    chunks: Iterator[bytes] = text_file.iter_chunks()
    if is_array:
        chunks = convert_to_json_lines(chunks)
    for block in iter_line_blocks(chunks, source_name):
        yield block.replace(b"\r", b"\n") if block.endswith(b"\r") else block
