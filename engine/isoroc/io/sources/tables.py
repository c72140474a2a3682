"""Rejection of files that belong to a Delta, Iceberg, Hudi or Spark streaming table.

The directory of such a table also contains files that are no longer part of the table.
"""

from collections.abc import Iterable
from typing import NamedTuple

from isoroc.errors import InputError
from isoroc.io.sources.input_file import InputFile

DELTA_LOG_DIRECTORY = "_delta_log"


class _TableFormat(NamedTuple):
    """A table format, identified by a marker directory in the table's root directory."""

    marker_directory: str
    description: str
    hint: str
    marker_file_infix: str | None = None  # If set, a file name in the marker must contain it.


_SPARK_HINT = "Read it with Spark, and use isoroc.spark."
_TABLE_FORMATS = (
    _TableFormat(
        marker_directory=DELTA_LOG_DIRECTORY,
        description="a Delta table",
        hint="Pass the table's root directory, and select rows with where.",
    ),
    _TableFormat(
        marker_directory="metadata",
        description="an Iceberg table",
        hint="Pass polars.scan_iceberg(...) as data.",
        marker_file_infix=".metadata.json",
    ),
    _TableFormat(marker_directory=".hoodie", description="a Hudi table", hint=_SPARK_HINT),
    _TableFormat(
        marker_directory="_spark_metadata", description="a Spark stream's output", hint=_SPARK_HINT
    ),
)


def validate_outside_tables(files: Iterable[InputFile]) -> None:
    """Raise InputError if an ancestor directory of one of the `files` is the root of a table."""
    visited_directories: set[str] = set()
    for file in files:
        for directory in file.list_ancestors():
            if directory not in visited_directories:
                visited_directories.add(directory)
                _validate_ancestor(file, directory)


def _validate_ancestor(file: InputFile, directory: str) -> None:
    for table_format in _TABLE_FORMATS:
        if _has_marker(file, directory, table_format):
            raise InputError(
                f"{file.name} is inside {directory}, which is {table_format.description}. Its "
                "files include rows that were deleted, replaced or never committed. "
                f"{table_format.hint}"
            )


def _has_marker(file: InputFile, directory: str, table_format: _TableFormat) -> bool:
    marker_path = f"{directory}/{table_format.marker_directory}"
    if not file.is_directory(marker_path):
        return False
    infix = table_format.marker_file_infix
    return infix is None or any(infix in name for name in file.list_directory(marker_path))
