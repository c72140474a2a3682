"""Parquet output for long curve tables, in encodings that suit slowly changing columns."""

from collections.abc import Iterable
from itertools import chain
from typing import IO

import polars as pl
import pyarrow as pa
from pyarrow import parquet

from isoroc.runtime.threads import validate_polars_process

# A shorter table saves too little to justify encodings that some readers do not support.
MIN_COMPACT_ROW_COUNT = 1_000_000

_WRITER_OPTIONS: dict[str, object] = {
    "use_dictionary": False,
    "compression": "zstd",
    "compression_level": -3,
    "write_statistics": ["threshold"],
    "max_rows_per_page": 1 << 18,  # The default pages are too short to compress well.
}


def write_compact_parquet(frames: Iterable[pl.DataFrame], file: IO[bytes]) -> None:
    """Write one or more `frames` of float64 and integer columns to `file`.

    Integers are delta-encoded. Floats are split into byte streams, in which their leading bytes
    repeat.
    """
    validate_polars_process()
    tables = (pa.RecordBatchReader.from_stream(frame).read_all() for frame in frames)
    first_table = next(tables)
    schema = first_table.schema
    encodings = {
        field.name: "BYTE_STREAM_SPLIT" if field.type == pa.float64() else "DELTA_BINARY_PACKED"
        for field in schema
    }
    with parquet.ParquetWriter(
        file, schema, column_encoding=encodings, **_WRITER_OPTIONS
    ) as writer:
        for table in chain([first_table], tables):
            if table.num_rows:
                writer.write_table(table)
