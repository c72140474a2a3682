"""Selection of a lossless time unit for Parquet's legacy INT96 timestamps."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from isoroc.errors import InputError
from isoroc.kernels.jit.compiler import Array

_NANOSECONDS_PER_MICROSECOND = 1000
_MAX_CONVERTIBLE_MICROSECONDS = 2**63 // _NANOSECONDS_PER_MICROSECOND


def choose_int96_unit(
    open_file: Callable[..., parquet.ParquetFile], source_name: str
) -> Literal["us", "ns"]:
    """Return the unit that represents every INT96 timestamp of a file exactly.

    Microseconds reach the year 9999, and nanoseconds do not.

    Args:
        open_file: Opens the file, given keyword arguments of `ParquetFile`.
        source_name: The file name for the error message.
    """
    schema = open_file().schema
    leaves = map(schema.column, range(len(schema)))
    paths = [leaf.path for leaf in leaves if leaf.physical_type == "INT96"]
    if not paths:
        return "us"

    exceeds_nanosecond_range = False
    has_nanoseconds = False
    for microseconds, nanoseconds in zip(
        _read_timestamps(open_file(coerce_int96_timestamp_unit="us"), paths),
        _read_timestamps(open_file(coerce_int96_timestamp_unit="ns"), paths),
        strict=True,
    ):
        if (np.abs(microseconds) > _MAX_CONVERTIBLE_MICROSECONDS).any():
            exceeds_nanosecond_range = True
        # A timestamp outside the range overflows identically on both sides of this comparison.
        if (microseconds * _NANOSECONDS_PER_MICROSECOND != nanoseconds).any():
            has_nanoseconds = True

    if exceeds_nanosecond_range and has_nanoseconds:
        raise InputError(
            f"{source_name} contains INT96 timestamps with nanoseconds, and others outside the "
            "years 1677 to 2262. No type represents both, so they cannot be copied. Rewrite the "
            "file with microseconds."
        )
    return "ns" if has_nanoseconds else "us"


def _read_timestamps(parquet_file: parquet.ParquetFile, paths: list[str]) -> Iterator[Array]:
    for record_batch in parquet_file.iter_batches(columns=paths):
        yield from _iter_nested_timestamps(record_batch.to_struct_array())


def _iter_nested_timestamps(values: pa.Array) -> Iterator[Array]:
    """Yield each timestamp array in `values` as int64, with 0 for null."""
    if pa.types.is_timestamp(values.type):
        yield values.cast(pa.int64()).fill_null(0).to_numpy()
    elif pa.types.is_struct(values.type):
        for child in values.flatten():
            yield from _iter_nested_timestamps(child)
    elif pa.types.is_nested(values.type):
        yield from _iter_nested_timestamps(values.values)
