"""The table of every threshold, streamed in batches or to a file."""

from collections.abc import Iterable, Iterator
from typing import IO

lazy import polars as pl

from isoroc.config.types import PathLike, TableRows
from isoroc.errors import InputError
from isoroc.kernels.sweep.shards import LocalShardSet
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import build_frame
from isoroc.stats.table import TableRequest, get_max_row_count
lazy from isoroc.io.writers import compact_parquet
lazy from isoroc.io.writers.formats import get_output_format, write_frames


def iter_table_batches(
    curve: Curve, columns: Iterable[str] | None, rows: TableRows
) -> Iterator[pl.DataFrame]:
    """Return the table as one frame for each shard, computed as they are consumed."""
    if not isinstance(curve.shards, LocalShardSet):
        raise InputError("These rows are on a cluster. Write table() with Spark instead.")
    request = TableRequest.from_options(curve, columns, rows)
    return curve.shards.imap(
        lambda index, shard: build_frame(request.compute_columns(index, shard))
    )


def write_table(
    curve: Curve, file: IO[bytes], path: PathLike, columns: Iterable[str] | None, rows: TableRows
) -> None:
    """Stream the table to `file`, in the format that the suffix of `path` names."""
    frames = iter_table_batches(curve, columns, rows)
    output_format = get_output_format(path)
    max_row_count = get_max_row_count(curve, rows == "all")
    if output_format == ".parquet" and max_row_count >= compact_parquet.MIN_COMPACT_ROW_COUNT:
        compact_parquet.write_compact_parquet(frames, file)
    else:
        write_frames(frames, file, output_format)
