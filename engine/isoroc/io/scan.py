"""The request that a source receives, and the unvalidated batches that it returns."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

lazy import polars as pl
lazy import pyarrow as pa

from isoroc.config.options import ReadOptions
from isoroc.errors import InputError, UnknownNameError
from isoroc.kernels.jit.compiler import Array

# A NamedTuple evaluates its annotations, so it names the lazy imports only through these aliases.
type Column = Array | pl.Series
type ColumnRanges = Mapping[str, tuple[pl.Series, pl.Series]]  # Each chunk's minimum and maximum.
type SourceRows = TextRecords | pa.Table | pl.DataFrame
type CopyMode = Literal["lines", "table"]

_LAST_PATH_STEP = re.compile(r"\.(?P<field>[^.\[\]]+)$|\[(?P<index>\d+)\]$")


class ScanRequest(NamedTuple):
    """The columns to read from a source, and how to read them.

    Attributes:
        columns: The column names as the user spells them.
        numeric_columns: The subset of `columns` that must contain numbers.
        options: The user's read options.
        thread_count: The number of threads that may decode the source.
        label_column: The name of the label column, or "" if there is none.
        numpy_columns: The subset of `columns` that only validation reads. A source may return
            these as NumPy arrays.
        chunk_filter: Maps the value ranges of chunks (row groups, files or partitions) to a mask
            that is false for each chunk in which no row can satisfy `where`.
        copy_mode: If not None, each batch also carries its complete `source_rows`. With "lines",
            a text file returns them as `TextRecords`.
        added_columns: The names of the columns that the copy appends.
        id_column: The name of a column whose values rarely repeat.
    """

    columns: tuple[str, ...]
    numeric_columns: tuple[str, ...]
    options: ReadOptions
    thread_count: int = 1
    label_column: str = ""
    numpy_columns: tuple[str, ...] = ()
    chunk_filter: Callable[[ColumnRanges], Array] | None = None
    copy_mode: CopyMode | None = None
    added_columns: tuple[str, ...] = ()
    id_column: str | None = None


class TextRecords(NamedTuple):
    """Unparsed records of a text file.

    Attributes:
        text: The records, transcoded to UTF-8.
        line_offsets: Byte offsets into `text`, of shape (row_count, 3): the start of each row, the
            position at which new fields are inserted, and the end of its line ending.
        separator: The field separator, or "" for JSON.
        header: The header without its line ending.
        names: The column names. For JSON, only the keys that collide with `added_columns`.
        encoding: The encoding of the file.
    """

    text: bytes
    line_offsets: Array
    separator: str
    header: bytes
    names: tuple[str, ...]
    encoding: str


class RawBatch(NamedTuple):
    """Consecutive rows of a source, before validation.

    Attributes:
        columns: The requested columns by name, all of the same length.
        source_name: The file name for error messages, or "" for data in memory.
        row_offset: The number of rows of the source that precede this batch.
        has_semicolons: Whether the field separator is ";", which suggests decimal commas.
        untyped_columns: The columns that are strings only because their source has no types.
        partition_columns: The subset of `untyped_columns` that comes from the file's path.
        source_rows: All columns of the unfiltered rows, if the request has a `copy_mode`.
        row_indices: The index of each row in the unfiltered batch, or None if no row was removed.
    """

    columns: dict[str, Column]
    source_name: str = ""
    row_offset: int = 0
    has_semicolons: bool = False
    untyped_columns: tuple[str, ...] = ()
    partition_columns: tuple[str, ...] = ()
    source_rows: SourceRows | None = None
    row_indices: Array | None = None

    @property
    def row_count(self) -> int:
        """The length of each column."""
        return len(next(iter(self.columns.values())))

    def format_location(self, row_index: int) -> str:
        """Format the one-based position in the source of the row at `row_index`."""
        if self.row_indices is not None:
            row_index = int(self.row_indices[row_index])
        location = f"row {self.row_offset + row_index + 1:,}"
        return f"{location} in {self.source_name}" if self.source_name else location

    def filter_rows(self, mask: Array) -> RawBatch:
        """Return the rows for which `mask` is true. `source_rows` stays unfiltered."""
        indices = mask.nonzero()[0]
        if len(indices) == len(mask):
            return self
        columns: dict[str, Column] = {
            name: column[indices] for name, column in self.columns.items()
        }
        row_indices = indices if self.row_indices is None else self.row_indices[indices]
        return self._replace(columns=columns, row_indices=row_indices)


class ColumnPath(NamedTuple):
    """The position of a column, or of a value that is nested in one."""

    column_index: int
    steps: tuple[str | int, ...]  # Struct field names and list indices, outermost first.


class InputDescription(NamedTuple):
    """Identifies the rows that were read, for display."""

    files: list[str]  # As the user named them, without credentials.
    where: str | None


def normalize_name(name: str) -> str:
    """Return `name` in NFC, case-folded, and without surrounding whitespace or double quotes."""
    return unicodedata.normalize("NFC", name).strip().strip('"').strip().casefold()


def find_column(name: str, names: Sequence[str], source_name: str) -> int:
    """Return the index of `name` in `names`, preferring an exact match to a normalized one.

    Raises:
        UnknownNameError: No column of `source_name` matches.
        InputError: Several columns match.
    """
    indices = [index for index, candidate in enumerate(names) if candidate == name]
    if not indices:
        normalized_name = normalize_name(name)
        indices = [
            index
            for index, candidate in enumerate(names)
            if normalize_name(candidate) == normalized_name
        ]
    if not indices:
        raise UnknownNameError.from_candidates("column", name, names, source_name)
    if len(indices) > 1:
        raise InputError(
            f"{len(indices)} columns of {source_name} are named {name!r}. Rename all but one."
        )
    return indices[0]


def find_path(name: str, names: Sequence[str], source_name: str) -> ColumnPath:
    """Resolve a `name` such as `score`, `probs.p1` or `probability[1]` against the column `names`.

    The longest prefix of `name` that is a column name takes precedence.
    """
    prefix = name
    steps: tuple[str | int, ...] = ()
    while True:
        with suppress(UnknownNameError):
            return ColumnPath(find_column(prefix, names, source_name), steps)
        last_step = _LAST_PATH_STEP.search(prefix)
        if last_step is None:
            raise UnknownNameError.from_candidates("column", name, names, source_name)
        prefix = prefix[: last_step.start()]
        steps = (last_step["field"] or int(last_step["index"]), *steps)
