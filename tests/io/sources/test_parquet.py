from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from source_support import (
    SCORES,
    assert_matches_sample,
    build_sample_table,
    count_group_rows,
    evaluate_source,
)
from support import override_sizes


def test_read_parquet_supports_delta_and_byte_stream_split_encodings(tmp_path):
    table = build_sample_table(score=pa.array(map(Decimal, SCORES), pa.decimal128(10, 3)))
    path = tmp_path / "a.parquet"
    encodings = {"label": "DELTA_BINARY_PACKED", "score": "BYTE_STREAM_SPLIT"}
    parquet.write_table(table, path, use_dictionary=False, column_encoding=encodings)
    assert_matches_sample(path)


def test_read_parquet_ignores_wrong_row_count_in_footer(tmp_path):
    path = tmp_path / "a.parquet"
    parquet.write_table(pa.concat_tables([build_sample_table()] * 11), path)
    # Thrift encodes the row count, 44, as 0x58.
    corrupt_content = path.read_bytes().replace(b"\x00\x16\x58\x19\x1c", b"\x00\x16\x00\x19\x1c", 1)
    path.write_bytes(corrupt_content)
    assert parquet.read_metadata(path).num_rows == 0
    assert evaluate_source(path).n_pos == 22


@pytest.mark.parametrize("batch_rows", [1, 2, 1 << 19])
def test_read_parquet_reads_distant_int96_times_at_any_batch_size(tmp_path, batch_rows):
    table = build_sample_table(t=[datetime(9999, 12, 31), datetime(1500, 1, 1)] * 2)
    path = tmp_path / "a.parquet"
    parquet.write_table(table, path, use_deprecated_int96_timestamps=True)
    with override_sizes({"BATCH_ROWS": batch_rows}):
        actual = count_group_rows(path, by=None, time="t", every="1y")
    assert actual == {date(1500, 1, 1): 2, date(9999, 1, 1): 2}
