"""Streaming output of frames, so that a result never has to be in memory all at once.

To add a format, add an entry to `_WRITERS`.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from isoroc.config.types import PathLike
from isoroc.errors import InputError
from isoroc.io.writers.json import format_json
from isoroc.runtime.threads import validate_polars_process

type Frames = Iterable[pl.DataFrame]

_JSON_BLOCK_ROWS = 10_000  # The number of rows that are serialized at a time.
_FORMULA_PREFIX_PATTERN = r"^(\s*[=+\-@]|[\t\r])"


def _write_with_sink(sink_name: str, frames: Frames, file: IO[bytes], **options: str) -> None:
    """Write `frames` with the `LazyFrame` method `sink_name`.

    Polars encodes on all cores while it pulls the next frame. The sink runs on a separate thread,
    so that the calling thread can handle signals.
    """
    remaining = iter(frames)
    first_frame = next(remaining)
    errors: list[BaseException] = []

    def iter_frames(*_: object) -> Iterator[pl.DataFrame]:
        try:
            for frame in chain([first_frame], remaining):
                if errors:  # The calling thread was interrupted.
                    return
                yield frame
        except Exception as error:  # Polars would replace it with an exception of its own.
            errors.append(error)

    sink = getattr(register_io_source(iter_frames, schema=first_frame.schema), sink_name)
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(sink, file, **options).result()
        except pl.exceptions.PolarsError as error:
            errors.append(OSError(str(error).partition("\n")[0]))
        except BaseException as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _encode_json_lines(frame: pl.DataFrame) -> bytes:
    """Serialize `frame` as JSON Lines, and restore the infinities that Polars writes as null."""
    text = frame.write_ndjson()
    infinite_columns = [
        column for column in frame if column.dtype.is_float() and column.is_infinite().any()
    ]
    if not infinite_columns:
        return text.encode()
    records = text.split("\n")
    for column in infinite_columns:
        for row in column.is_infinite().arg_true():
            records[row] = format_json(json.loads(records[row]) | {column.name: column[row]})
    return "\n".join(records).encode()


def write_json_blocks(blocks: Iterable[bytes], file: IO[bytes], suffix: str) -> None:
    """Write `blocks` of JSON Lines unchanged if `suffix` is ".jsonl", and otherwise as an array."""
    if suffix == ".jsonl":
        file.writelines(blocks)
        return
    file.write(b"[")
    separator = b"\n"
    for block in blocks:
        if block:
            file.write(separator + block[:-1].replace(b"\n", b",\n"))
            separator = b",\n"
    file.write(b"\n]\n")


def _write_json(suffix: str, frames: Frames, file: IO[bytes]) -> None:
    slices = chain.from_iterable(frame.iter_slices(_JSON_BLOCK_ROWS) for frame in frames)
    write_json_blocks(map(_encode_json_lines, slices), file, suffix)


_write_csv = partial(_write_with_sink, "sink_csv")
_write_ipc = partial(_write_with_sink, "sink_ipc")
_WRITERS: dict[str, Callable[..., None]] = {
    ".parquet": partial(_write_with_sink, "sink_parquet", compression="snappy"),
    ".arrow": _write_ipc,
    ".ipc": _write_ipc,
    ".feather": _write_ipc,
    ".csv": _write_csv,
    ".csv.gz": partial(_write_csv, compression="gzip"),
    ".csv.zst": partial(_write_csv, compression="zstd"),
    ".tsv": partial(_write_csv, separator="\t"),
    ".jsonl": partial(_write_json, ".jsonl"),
    ".json": partial(_write_json, ".json"),
}


def get_output_format(output: PathLike, extra_suffixes: tuple[str, ...] = ()) -> str:
    """Return the suffix of `output`, which must be a known format or among `extra_suffixes`."""
    suffixes = (*_WRITERS, *extra_suffixes)
    for suffix in suffixes:
        if os.fspath(output).lower().endswith(suffix):
            return suffix
    raise InputError(
        f"Cannot determine the format of {output}. End its name in {', '.join(suffixes)}."
    )


def is_spreadsheet_text(suffix: str) -> bool:
    """Return whether `suffix` denotes CSV or TSV, compressed or not."""
    return suffix.startswith((".csv", ".tsv"))


def _has_infinity(values: pl.Series) -> bool:
    """Return whether `values` holds an infinity at any depth of nesting."""
    if isinstance(values.dtype, pl.Struct):
        return any(map(_has_infinity, values.struct.unnest()))
    if isinstance(values.dtype, pl.List | pl.Array):
        return _has_infinity(values.explode(empty_as_null=False))
    return values.dtype.is_float() and values.is_infinite().any()


def _is_storable(values: pl.Series, suffix: str) -> bool:
    """Return whether the format `suffix` represents `values` without loss."""
    dtype = values.dtype
    has_binary = "Binary" in str(dtype)  # At any depth of nesting.
    if is_spreadsheet_text(suffix):
        return not (has_binary or dtype.is_nested() or dtype == pl.Duration)
    if suffix.startswith(".json"):
        return not (has_binary or (dtype.is_nested() and _has_infinity(values)))
    return True


def _iter_validated_frames(frames: Frames, suffix: str) -> Iterator[pl.DataFrame]:
    """Yield `frames`, and raise `InputError` at a column that the format cannot store."""
    for frame in frames:
        for column in frame:
            if not _is_storable(column, suffix):
                raise InputError(
                    f"A {suffix} file cannot hold column {column.name!r}, a {column.dtype}. "
                    "Write .parquet."
                )
        yield frame


def write_frames(
    frames: Frames, file: IO[bytes], suffix: str, use_semicolons: bool = False
) -> None:
    """Write one or more `frames` of one schema to `file`, in the format `suffix`.

    `use_semicolons` changes the field separator of CSV, and has no effect on other formats.
    """
    validate_polars_process()
    options = {"separator": ";"} if use_semicolons and suffix.startswith(".csv") else {}
    _WRITERS[suffix](_iter_validated_frames(frames, suffix), file, **options)


def _escape_formula_text(text: pl.Series) -> pl.Series:
    return text.cast(pl.String).str.replace(_FORMULA_PREFIX_PATTERN, "'${1}")


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Prefix an apostrophe to each cell and column name that a spreadsheet would execute."""
    names = _escape_formula_text(pl.Series(frame.columns))
    columns = []
    for column, name in zip(frame, names, strict=True):
        escaped = _escape_formula_text(column) if column.dtype.to_python() is str else column
        columns.append(escaped.alias(name))
    return pl.DataFrame(columns)
