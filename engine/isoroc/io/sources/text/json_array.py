"""Streaming conversion of a JSON array to JSON Lines."""

from collections.abc import Iterable, Iterator

import numpy as np

from isoroc.kernels.jit.compiler import Array, kernel

_QUOTE = ord('"')
_BACKSLASH = ord("\\")
_COMMA = ord(",")
_LF = ord("\n")
_CR = ord("\r")
_SPACE = ord(" ")
_OPENING_BRACE = ord("{")
_CLOSING_BRACE = ord("}")
_BRACE_BIT = 0x20  # Setting this bit converts "[" to "{" and "]" to "}".


def convert_to_json_lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Rewrite the `chunks` of a JSON array so that each element is on a separate line.

    Raises:
        ValueError: The input ends before the array does.
    """
    depth = 0
    is_in_string = False
    is_escaped = False
    for chunk in chunks:
        text = np.frombuffer(chunk, np.uint8).copy()
        depth, is_in_string, is_escaped = _rewrite_delimiters(text, depth, is_in_string, is_escaped)
        yield text.tobytes()
    if depth != 0 or is_in_string:
        raise ValueError("its JSON array is never closed")


@kernel
def _rewrite_delimiters(
    text: Array, depth: int, is_in_string: bool, is_escaped: bool
) -> tuple[int, bool, bool]:
    """Rewrite the uint8 array `text` in place, so that a line ends exactly where an element does.

    The other parameters are the scanner's state before `text`, and the result is its state after
    `text`. `depth` is 0 outside the array and 1 between its elements.
    """
    for offset in range(len(text)):
        byte = text[offset]
        if is_escaped:
            is_escaped = False
        elif is_in_string:
            is_in_string = byte != _QUOTE
            is_escaped = byte == _BACKSLASH
        elif byte == _QUOTE:
            is_in_string = True
        elif byte | _BRACE_BIT == _OPENING_BRACE:
            if depth == 0:
                text[offset] = _SPACE
            depth += 1
        elif byte | _BRACE_BIT == _CLOSING_BRACE:
            if depth <= 1:
                text[offset] = _LF
            depth -= 1
        elif byte == _COMMA and depth == 1:
            text[offset] = _LF
        elif byte == _LF or byte == _CR:  # noqa: SIM109
            text[offset] = _SPACE
    return depth, is_in_string, is_escaped
