"""Readers for Arrow record batch streams, IPC streams and IPC files."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.scan import RawBatch
from isoroc.io.sources.input_file import InputFile
from isoroc.io.sources.projection import MAX_BATCH_BYTES, Projection
from isoroc.kernels import sizes

_IPC_FILE_MAGIC = b"ARROW1"
_SEARCH_WINDOW_BYTES = 1 << 22


def read_batches(reader: pa.RecordBatchReader, projection: Projection) -> Iterator[RawBatch]:
    """Yield the projected columns of `reader`. The first batch is empty."""
    indices = projection.get_column_indices(reader.schema.names)
    schema = pa.schema([reader.schema.field(index) for index in indices], reader.schema.metadata)
    record_batches = (record_batch.select(indices) for record_batch in reader)
    return projection.iter_batches(_rechunk_batches(schema, record_batches))


def read_ipc_streams(file: InputFile, projection: Projection) -> Iterator[RawBatch]:
    """Yield the projected columns of `file`, which contains one or more IPC streams."""
    with file.open_for_arrow() as stream:
        byte_count = stream.size()
        while stream.tell() < byte_count:
            yield from read_batches(pa.ipc.open_stream(stream), projection)


def read_ipc_file(file: InputFile, projection: Projection) -> Iterator[RawBatch]:
    """Yield the projected columns of `file`, which has the IPC file format."""
    with file.open_for_arrow() as stream:
        validate_not_concatenated(stream, _IPC_FILE_MAGIC, 0, file.name)
        schema = pa.ipc.open_file(stream).schema
        projection.detect_range_index(schema)

        options = pa.ipc.IpcReadOptions(included_fields=projection.get_column_indices(schema.names))
        reader = pa.ipc.open_file(stream, options=options)
        record_batches = map(reader.get_batch, range(reader.num_record_batches))
        yield from projection.iter_batches(_rechunk_batches(reader.schema, record_batches))


def validate_not_concatenated(
    stream: pa.NativeFile, magic: bytes, start_offset: int, source_name: str
) -> None:
    """Raise InputError if another file starts in `stream` after `start_offset`.

    Each file starts and ends with `magic`. A reader would find only the last file's footer, and
    would apply its offsets to the first file.
    """
    boundary = magic + magic
    for offset in range(start_offset, stream.size(), _SEARCH_WINDOW_BYTES):
        # The windows overlap, because the boundary may span two of them.
        byte_count = min(_SEARCH_WINDOW_BYTES + len(boundary), stream.size() - offset)
        if boundary in stream.read_at(byte_count, offset):
            raise InputError(
                f"{source_name} is a concatenation of several files. Pass each file separately."
            )


def _rechunk_batches(
    schema: pa.Schema, record_batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.Table]:
    """Yield an empty table, and then `record_batches` in multiples of `sizes.BATCH_ROWS` rows.

    The batch boundaries are therefore independent of those in the input, except that all pending
    rows are yielded when they reach `MAX_BATCH_BYTES`.
    """
    yield pa.Table.from_batches([], schema)
    pending_batches: list[pa.RecordBatch] = []
    row_count = 0
    byte_count = 0
    for record_batch in record_batches:
        pending_batches.append(record_batch)
        row_count += record_batch.num_rows
        byte_count += record_batch.get_total_buffer_size()
        if row_count < sizes.BATCH_ROWS and byte_count < MAX_BATCH_BYTES:
            continue

        table = pa.Table.from_batches(pending_batches, schema)
        remainder = row_count % sizes.BATCH_ROWS if byte_count < MAX_BATCH_BYTES else 0
        split_index = row_count - remainder
        yield table[:split_index]
        pending_batches = table[split_index:].to_batches()
        byte_count = byte_count * remainder // row_count
        row_count = remainder
    yield pa.Table.from_batches(pending_batches, schema)
