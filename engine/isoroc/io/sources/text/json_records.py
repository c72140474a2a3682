"""Parsing of JSON Lines into Python objects, and discovery of their keys."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from isoroc.errors import InputError
from isoroc.io.sources.text.lines import count_lines

type Record = dict[str, object]

_SAMPLE_RECORDS = 100


class JsonBlock(NamedTuple):
    """Complete lines of a file, each of which is blank or contains one JSON object."""

    text: bytes
    preceding_line_count: int
    source_name: str

    def iter_numbered_records(self) -> Iterator[tuple[int, Record]]:
        """Yield the one-based line number and the object of each non-blank line.

        This is slower than Polars, but it accepts the NaN and Infinity that Python writes, and its
        error names the invalid line.
        """
        lines = self.text.split(b"\n")
        for line_number, line in enumerate(lines, start=self.preceding_line_count + 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line.decode(errors="surrogateescape"))
            except (ValueError, RecursionError) as error:
                raise self._build_error(line_number, getattr(error, "msg", str(error))) from None
            if not isinstance(record, dict):
                raise self._build_error(line_number, "it is not an object")
            yield line_number, record

    def parse_records(self) -> list[Record]:
        """Return the object of each non-blank line."""
        return [record for _, record in self.iter_numbered_records()]

    def _build_error(self, line_number: int, reason: str) -> InputError:
        return InputError(
            f"Could not read line {line_number:,} of {self.source_name} as JSON: {reason}."
        )


def iter_json_blocks(line_blocks: Iterable[bytes], source_name: str) -> Iterator[JsonBlock]:
    """Attach its position in the file to each of the `line_blocks`."""
    line_count = 0
    for text in line_blocks:
        yield JsonBlock(text, line_count, source_name)
        line_count += count_lines(text)


def iter_keys(blocks: Iterable[JsonBlock], searched_names: Iterable[str]) -> Iterator[str]:
    """Yield the keys of a sample of the records in `blocks`, with repetitions.

    The sample consists of the first records of the file, and of all records in each block whose
    text contains one of the `searched_names` as a key.
    """
    key_pattern = _compile_key_pattern(searched_names)
    for block in blocks:
        records = block.iter_numbered_records()
        if not key_pattern.search(block.text):
            if block.preceding_line_count > 0:
                continue
            records = islice(records, _SAMPLE_RECORDS)
        for _, record in records:
            yield from record


def _compile_key_pattern(names: Iterable[str]) -> re.Pattern[bytes]:
    """Compile a pattern that matches any of the `names` as a key, ignoring case and padding."""
    key_patterns = []
    for name in names:
        for ensure_ascii in (False, True):
            literal = json.dumps(name, ensure_ascii=ensure_ascii)
            key_patterns.append(re.escape(literal[1:-1]))  # The slice removes the quotes.
    alternatives = "|".join(key_patterns)
    return re.compile(rf'"\s*({alternatives})\s*"\s*:'.encode(), re.IGNORECASE)
