"""Reading of files: location lookup, format detection and dispatch to a reader.

A file's first bytes determine its format, because pipes and Spark's part files have no suffix.
To support another format, import its reader lazily and add a branch to `_select_reader`.
"""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

lazy import polars as pl

from isoroc.config.types import PathLike
from isoroc.errors import InputError
from isoroc.io.scan import RawBatch, ScanRequest
from isoroc.io.sources.delta import DeltaTable
from isoroc.io.sources.input_file import InputFile, PipedFile
from isoroc.io.sources.locations import (
    STDIN_LOCATION,
    STDIN_NAME,
    is_uri,
    list_local_files,
    parse_local_path,
)
from isoroc.io.sources.projection import Projection
from isoroc.io.sources.tables import DELTA_LOG_DIRECTORY, validate_outside_tables
from isoroc.runtime.threads import validate_polars_process
lazy from isoroc.io.sources.arrow import read_ipc_file, read_ipc_streams
lazy from isoroc.io.sources.parquet import read_parquet
lazy from isoroc.io.sources.remote import list_remote_files
lazy from isoroc.io.sources.text.formats import read_text
lazy from isoroc.io.sources.workbook import read_workbook

type _FileReader = Callable[[InputFile, Projection], Iterator[RawBatch]]

_BINARY_SUFFIXES = (".parquet", ".arrow", ".xlsx", ".gz", ".zst")


class _UnsupportedFormat(NamedTuple):
    """A file format that is recognized only to give a helpful error message."""

    description: str
    loader: str  # The Python function that reads the format.
    head_pattern: bytes


_UNSUPPORTED_FORMATS = (
    _UnsupportedFormat(
        "a SAS", "pandas.read_sas", rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB"
    ),
    _UnsupportedFormat("an SPSS", "pandas.read_spss", rb"\$FL[23]"),
    _UnsupportedFormat("a Stata", "pandas.read_stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\0"),
    _UnsupportedFormat("an ARFF", "scipy.io.arff.loadarff", rb"(?i:(\s|%[^\n]*\n)*+@relation\s)"),
    _UnsupportedFormat("an ORC", "pyarrow.orc.read_table", rb"ORC.{0,60}?[\0-\x08]"),
    _UnsupportedFormat(
        "a NumPy", "dict(numpy.load(...))", rb"\x93NUMPY|PK\x03\x04.{26}[ -~]*?\.npy"
    ),
    _UnsupportedFormat("an Avro", "polars.read_avro", rb"Obj\x01"),
    _UnsupportedFormat("an old or encrypted Excel", "pandas.read_excel", rb"\xd0\xcf\x11\xe0"),
)


def read_files(locations: Iterable[PathLike], request: ScanRequest) -> Iterator[RawBatch]:
    """Yield the columns that `request` names from every file at `locations`, in order."""
    validate_polars_process()
    for file in find_files(locations, request):
        yield from read_file(file, request)


def find_files(locations: Iterable[PathLike], request: ScanRequest) -> list[InputFile]:
    """List the files at `locations`, except in partitions that `request.chunk_filter` excludes."""
    files_by_real_path: dict[str, InputFile] = {}
    for location in locations:
        for file in _list_files(location, request):
            real_path = os.path.realpath(file.name)
            if real_path in files_by_real_path:
                raise InputError(f"{file.name} is named twice, so its rows would be counted twice.")
            files_by_real_path[real_path] = file

    files = list(files_by_real_path.values())
    validate_outside_tables(files)
    return _prune_partitions(files, request)


def read_file(file: InputFile, request: ScanRequest) -> Iterator[RawBatch]:
    """Yield the columns that `request` names from `file`. A read error becomes an InputError."""
    projection = Projection(request, file.name, file.partitions)
    try:
        if isinstance(file, DeltaTable):
            yield from file.read_batches(projection)
        else:
            read_format = _select_reader(file)
            yield from read_format(file, projection)
        return
    except InputError:
        raise
    except (OSError, ValueError, NotImplementedError) as error:
        reason = file.format_error(error)
    # This clause is separate, so that the exceptions above do not import Polars.
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = file.format_error(error)
    # Outside the handlers, the error has no chained exception that could contain a secret.
    raise InputError(f"Could not read {file.name}: {reason.rstrip('.')}.")


def _select_reader(file: InputFile) -> _FileReader:
    """Return the reader for the format of `file`. No other reader is imported."""
    head = file.read_head()
    _validate_head(head, file.name)
    if head.startswith(b"PAR1"):
        return read_parquet
    if head.startswith(b"ARROW1"):
        return read_ipc_file
    if head.startswith(b"\xff\xff\xff\xff"):
        return read_ipc_streams
    if head.startswith(b"PK\x03\x04"):
        return read_workbook
    return read_text


def _validate_head(head: bytes, source_name: str) -> None:
    """Raise InputError if `head` is the start of an incomplete file or an unsupported format."""
    if not head and source_name.endswith(_BINARY_SUFFIXES):
        raise InputError(f"{source_name} is empty, so writing it did not finish.")
    for file_format in _UNSUPPORTED_FORMATS:
        if re.match(file_format.head_pattern, head, re.DOTALL):
            raise InputError(
                f"{source_name} is {file_format.description} file, which isoroc does not read. "
                f"Save it as Parquet or CSV, or load it with {file_format.loader} and pass its "
                "columns from Python."
            )


def _list_files(location: PathLike, request: ScanRequest) -> list[InputFile]:
    """List the files at `location`, or raise InputError if there are none."""
    if location == STDIN_LOCATION:
        if sys.stdin is None:
            raise InputError("Standard input is closed, so the path '-' cannot be read.")
        return [PipedFile(STDIN_NAME, sys.stdin.buffer)]
    if is_uri(location):
        return list_remote_files(str(location), request.options.storage_options or {})

    # Path would interpret an empty string as the working directory.
    if location:
        path = parse_local_path(location)
        if os.path.isdir(path / DELTA_LOG_DIRECTORY):  # noqa: PTH112
            return [DeltaTable(str(path), {})]
        files = list_local_files(location)
        if files:
            return files
    raise InputError(f"No data file was found at {os.fspath(location)!r}.")


def _prune_partitions(files: list[InputFile], request: ScanRequest) -> list[InputFile]:
    """Remove the `files` whose partition values cannot satisfy `where`.

    At least one file remains, to provide the schema.
    """
    common_keys = [
        key
        for key in files[0].discovered_partitions
        if all(key in file.discovered_partitions for file in files)
    ]
    if not (request.chunk_filter and common_keys):
        return files

    ranges = {}
    for key in common_keys:
        values = pl.Series(key, [file.discovered_partitions[key] for file in files], pl.String)
        ranges[key] = (values, values)
    mask = request.chunk_filter(ranges)
    matching_files = [file for file, is_match in zip(files, mask, strict=True) if is_match]
    return matching_files or files[:1]
