"""Reading of a text file as UTF-8 blocks of complete lines. The encoding is never guessed.

Undecodable bytes stay invalid, so they cause an error only if a requested field contains them.
"""

import codecs
import re
from collections.abc import Generator, Iterable, Iterator

import numpy as np
import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.sources.input_file import InputFile
from isoroc.kernels.jit.compiler import Array, kernel, unsigned
from isoroc.kernels.jit.intrinsics import BYTE_LANES, count_trailing_zeros, match_byte

BLOCK_BYTES = 1 << 22
MAX_LINE_BYTES = 1 << 22
ENCODING_HINT = "If it was saved by Excel, try encoding='cp1252' (--encoding cp1252)."

# These are the columns of an array of line offsets. The line ending is between the last two.
LINE_START = 0
CONTENT_END = 1
LINE_END = 2
OFFSETS_PER_LINE = 3

_LF = ord("\n")
_CR = ord("\r")
_COUNT_TILE_BYTES = 192  # A tile's count fits in a uint8, so each SIMD lane needs only one byte.
_SURROGATE = re.compile("[\ud800-\udfff]")
_COMPRESSIONS_BY_MAGIC = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh9": "bz2"}
_ENCODINGS_BY_BOM = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


class TextFile:
    """Decompresses `file`, and transcodes it to UTF-8.

    Args:
        file: The file to read.
        encoding: The user's encoding, or None for UTF-8. A byte-order mark takes precedence.

    Attributes:
        encoding: The canonical name of the file's encoding.
    """

    def __init__(self, file: InputFile, encoding: str | None) -> None:
        self._file = file
        self._compression = _match_prefix(file.read_head(), _COMPRESSIONS_BY_MAGIC)
        with self._open_stream() as stream:
            bom_encoding = _match_prefix(stream.read(len(codecs.BOM_UTF8)), _ENCODINGS_BY_BOM)

        self.encoding = codecs.lookup(encoding or "utf-8").name.removesuffix("-sig")
        # The little-endian byte-order mark of UTF-32 starts with that of UTF-16.
        if bom_encoding and self.encoding != "utf-32":
            self.encoding = bom_encoding

    def iter_chunks(self) -> Generator[bytes]:
        """Yield the content from its start, in at least one chunk. A chunk may end mid-line."""
        decoder = codecs.getincrementaldecoder(self.encoding)(get_error_handler(self.encoding))
        is_utf8 = self.encoding.startswith("utf-8")
        with self._open_stream() as stream:
            if self.encoding == "utf-8-sig":
                stream.read(len(codecs.BOM_UTF8))
            while chunk := stream.read(BLOCK_BYTES):
                yield chunk if is_utf8 else decoder.decode(chunk).encode(errors="surrogatepass")
        yield decoder.decode(b"", final=True).encode(errors="surrogatepass")

    def _open_stream(self) -> pa.NativeFile:
        return pa.input_stream(self._file.open(), compression=self._compression)


def _match_prefix(head: bytes, values_by_prefix: dict[bytes, str]) -> str | None:
    """Return the value of the first prefix that `head` starts with, or None."""
    for prefix, value in values_by_prefix.items():
        if head.startswith(prefix):
            return value
    return None


def get_error_handler(encoding: str) -> str:
    """Return the codec error handler with which undecodable bytes survive a round trip."""
    return "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def has_undecodable_bytes(text: str) -> bool:
    """Return whether `text` contains a surrogate, which represents an undecodable byte."""
    return _SURROGATE.search(text) is not None


def build_decoding_error(line_number: int, source_name: str, column_name: str) -> InputError:
    """Build the error for a field that contains undecodable bytes."""
    return InputError(
        f"Line {line_number:,} of {source_name} has bytes in column {column_name!r} that are "
        f"invalid in the file's encoding, which is UTF-8 by default. {ENCODING_HINT}"
    )


def iter_line_blocks(chunks: Iterable[bytes], source_name: str) -> Iterator[bytes]:
    """Regroup `chunks` into blocks that end with a line ending, adding a final LF if necessary.

    Raises:
        InputError: A line that spans several chunks exceeds `MAX_LINE_BYTES`.
    """
    partial_line = b""
    for chunk in chunks:
        if len(partial_line) + _find_first_line_end(chunk) > MAX_LINE_BYTES:
            raise InputError(f"{source_name} has a line of more than {MAX_LINE_BYTES >> 20} MiB.")
        block_end = _find_last_line_end(chunk)
        if block_end > 0:
            yield b"".join([partial_line, memoryview(chunk)[:block_end]])
            partial_line = b""
        partial_line += chunk[block_end:]
    if partial_line:
        yield partial_line if partial_line.endswith(b"\r") else partial_line + b"\n"


def _find_first_line_end(chunk: bytes) -> int:
    """Return the offset after the first line ending, or the length of `chunk` if it has none."""
    index = chunk.find(b"\n")
    if index < 0:
        index = chunk.find(b"\r")
    return len(chunk) if index < 0 else index + 1


def _find_last_line_end(chunk: bytes) -> int:
    """Return the offset after the last line ending, or 0 if `chunk` has none."""
    index = chunk.rfind(b"\n")
    if index < 0:
        index = chunk.rfind(b"\r", 0, -1)  # A CR in the last byte may be the start of a CRLF.
    return index + 1


def count_lines(text: bytes) -> int:
    """Count the LF bytes in `text`, or the CR bytes if there is no LF."""
    return _count_byte(np.frombuffer(text, np.uint8), _LF) or text.count(b"\r")


def compute_line_offsets(block: bytes) -> tuple[Array, bool]:
    """Locate the lines of `block` that end with LF or CRLF.

    Returns:
        The byte offsets, of shape (line_count, OFFSETS_PER_LINE), and whether `block` contains a
        CR that is not followed by an LF.
    """
    text = np.frombuffer(block, np.uint8)
    line_offsets = np.empty((_count_byte(text, _LF), OFFSETS_PER_LINE), np.int64)
    crlf_count = _fill_line_offsets(text, line_offsets)
    has_bare_cr = b"\r" in block and _count_byte(text, _CR) > crlf_count
    return line_offsets, has_bare_cr


@kernel
def _count_byte(text: Array, byte: int) -> int:
    """Count the occurrences of `byte` in the uint8 array `text`."""
    total_count = 0
    for start in range(0, len(text), _COUNT_TILE_BYTES):
        tile = text[start : start + _COUNT_TILE_BYTES]
        tile_count = np.uint8(0)
        for index in range(len(tile)):
            tile_count = np.uint8(tile_count + (tile[index] == np.uint8(byte)))
        total_count += int(tile_count)
    return total_count


@kernel
def _fill_line_offsets(text: Array, line_offsets: Array) -> int:
    """Write one row of `line_offsets` for each LF in `text`, and return the number of CRLFs."""
    line_index = 0
    line_start = 0
    crlf_count = 0
    for offset in range(0, len(text), BYTE_LANES):
        # Bit i of the mask is set if text[offset + i] is an LF.
        if offset + BYTE_LANES <= len(text):
            lf_mask = match_byte(text, offset, _LF)
        else:
            lf_mask = unsigned(0)
            for lane in range(len(text) - offset):
                lf_mask |= unsigned(text[offset + lane] == _LF) << unsigned(lane)

        while lf_mask:
            lf_offset = offset + count_trailing_zeros(lf_mask)
            lf_mask &= lf_mask - unsigned(1)  # This clears the lowest set bit.
            is_crlf = text[unsigned(max(lf_offset - 1, 0))] == _CR
            line_offsets[line_index, LINE_START] = line_start
            line_offsets[line_index, CONTENT_END] = lf_offset - is_crlf
            line_offsets[line_index, LINE_END] = lf_offset + 1
            line_index += 1
            line_start = lf_offset + 1
            crlf_count += is_crlf
    return crlf_count
