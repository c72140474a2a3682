from functools import partial

import pyarrow as pa
import pytest
from pyarrow import parquet

from isoroc import InputError
from isoroc.config.options import ReadOptions
from isoroc.io.scan import ScanRequest
from isoroc.io.sources.arrow import read_batches
from isoroc.io.sources.projection import Projection
from source_support import (
    build_sample_table,
    capture_bytes,
    evaluate_source,
    write_content,
    write_ipc_file,
)
from support import override_sizes

SMALL_TABLE = build_sample_table()
LARGE_TABLE = pa.concat_tables([SMALL_TABLE] * 2)
TABLE_PAIRS = [(SMALL_TABLE, SMALL_TABLE), (SMALL_TABLE, LARGE_TABLE), (LARGE_TABLE, SMALL_TABLE)]


def write_ipc_stream(table, sink):
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def write_concatenation(directory, write_table, tables):
    content = b"".join(capture_bytes(partial(write_table, table)) for table in tables)
    return write_content(directory, content)


@pytest.mark.parametrize("tables", TABLE_PAIRS)
def test_read_ipc_streams_reads_concatenated_streams(tmp_path, tables):
    path = write_concatenation(tmp_path, write_ipc_stream, tables)
    assert evaluate_source(path).n_pos == sum(map(len, tables)) / 2


@pytest.mark.parametrize("tables", TABLE_PAIRS)
@pytest.mark.parametrize("write_table", [write_ipc_file, parquet.write_table])
def test_validate_not_concatenated_rejects_concatenated_files(tmp_path, write_table, tables):
    path = write_concatenation(tmp_path, write_table, tables)
    with pytest.raises(InputError, match="several files"):
        evaluate_source(path)


@pytest.mark.parametrize("input_batch_rows", [1, 2, 5, 8])
def test_read_batches_is_independent_of_input_batch_size(input_batch_rows):
    reader = LARGE_TABLE.combine_chunks().to_reader(max_chunksize=input_batch_rows)
    projection = Projection(ScanRequest(("score",), ("score",), ReadOptions()))
    with override_sizes({"BATCH_ROWS": 3}):
        row_counts = [batch.row_count for batch in read_batches(reader, projection)]
    assert row_counts == [0, 3, 3, 2]
