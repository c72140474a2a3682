"""Reading of every column of a source, for a copy that appends columns and alters no value."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import polars as pl

from isoroc.config.types import PathLike
from isoroc.errors import InputError
from isoroc.io.scan import RawBatch, ScanRequest, TextRecords
from isoroc.io.sources.files import find_files, read_file
from isoroc.io.sources.frames import read_frame
from isoroc.io.sources.input_file import InputFile
from isoroc.io.sources.locations import get_locations, is_data_path, parse_local_path
from isoroc.runtime.threads import validate_polars_process


def validate_output_location(data: object, output: PathLike) -> None:
    """Raise InputError if `output` would become a data file in a directory that `data` names."""
    output_path = Path(output).expanduser().resolve()
    for location in get_locations(data):
        directory = parse_local_path(location).resolve()
        if directory in output_path.parents and is_data_path(output_path.relative_to(directory)):
            raise InputError(
                f"The output {output} is inside the input directory, whose rows would then be "
                "read twice. Write it to another directory."
            )


class CopySource:
    """A source whose batches carry their complete `source_rows`.

    Args:
        data: The locations of files, or a frame.
        request: The columns to read in addition to `source_rows`.
        separators: The field separators that the output format accepts, with "" for JSON. Text
            files are read as unparsed `TextRecords` if they all have the same header and encoding
            and one of these separators. Otherwise `source_rows` is a table.

    Attributes:
        schema_batches: One empty batch for each file, or for the frame.
        batches: The rows of the source.
    """

    def __init__(self, data: object, request: ScanRequest, separators: tuple[str, ...]) -> None:
        validate_polars_process()
        locations = get_locations(data)
        files = find_files(locations, request) if locations else []
        partition_keys = _list_partition_keys(files)
        request = request._replace(added_columns=(*request.added_columns, *partition_keys))

        self.batches: Iterator[RawBatch]
        if files:
            request, self.schema_batches = _choose_copy_mode(files, request, separators)
            self.batches = chain.from_iterable(read_file(file, request) for file in files)
        else:
            self.batches = read_frame(data, request._replace(copy_mode="table"))
            self.schema_batches = list(islice(self.batches, 1))
        if not self.schema_batches:
            raise InputError("The data is empty: it has no header and no rows.")

        self._schema_names = {
            name for batch in self.schema_batches for name in _get_stored_column_names(batch)
        }
        self._partition_keys = [key for key in partition_keys if key not in self._schema_names]
        self._partitions_by_file = {file.name: file.partitions for file in files}

    def get_column_names(self, batch: RawBatch) -> set[str]:
        """Return the column names of the schema and of `batch`, whose JSON records may add keys."""
        return {*self._schema_names, *self._partition_keys, *_get_stored_column_names(batch)}

    def get_partition_values(self, batch: RawBatch) -> dict[str, str | None]:
        """Return the value in `batch` of each partition column that the copy appends."""
        partitions = self._partitions_by_file.get(batch.source_name, {})
        stored_names = _get_stored_column_names(batch)
        return {key: partitions.get(key) for key in self._partition_keys if key not in stored_names}


def _list_partition_keys(files: Sequence[InputFile]) -> list[str]:
    """List the partition keys to copy.

    These are the keys below the directory that the user named, and those above it whose values
    differ between the `files`.
    """
    all_keys = dict.fromkeys(key for file in files for key in file.partitions)
    discovered_keys = {key for file in files for key in file.discovered_partitions}
    return [
        key
        for key in all_keys
        if key in discovered_keys or len({file.partitions.get(key) for file in files}) > 1
    ]


def _choose_copy_mode(
    files: Sequence[InputFile], request: ScanRequest, separators: tuple[str, ...]
) -> tuple[ScanRequest, list[RawBatch]]:
    """Return `request` with the `copy_mode` that suits the `files`, and their schema batches."""
    if separators:
        request = request._replace(copy_mode="lines")
        schema_batches = _read_schema_batches(files, request)
        if _has_uniform_text_layout(schema_batches, separators):
            return request, schema_batches
    request = request._replace(copy_mode="table")
    return request, _read_schema_batches(files, request)


def _read_schema_batches(files: Sequence[InputFile], request: ScanRequest) -> list[RawBatch]:
    """Read the first batch of each file, which has no rows. An empty text file has no batch."""
    return [batch for file in files for batch in islice(read_file(file, request), 1)]


def _has_uniform_text_layout(batches: Sequence[RawBatch], separators: tuple[str, ...]) -> bool:
    """Return whether all `batches` are text with the same layout and one of the `separators`."""
    layouts = set()
    for batch in batches:
        records = batch.source_rows
        if not isinstance(records, TextRecords) or records.separator not in separators:
            return False
        layouts.add((records.separator, records.header, records.names, records.encoding))
    return len(layouts) == 1


def _get_stored_column_names(batch: RawBatch) -> set[str]:
    """Return the column names of `batch.source_rows`."""
    source_rows = batch.source_rows
    if source_rows is None:
        return set()
    if isinstance(source_rows, TextRecords):
        return set(source_rows.names)
    if isinstance(source_rows, pl.DataFrame):
        return set(source_rows.columns)
    return set(source_rows.column_names)
