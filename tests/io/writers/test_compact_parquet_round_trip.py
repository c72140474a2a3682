"""A long curve table is written in the compact encoding, which three readers can decode."""

import duckdb
import polars as pl
import pytest
from pyarrow import parquet

import isoroc
from support import generate_binormal, override_sizes


@pytest.mark.parametrize("is_weighted", [False, True])
def test_compact_parquet_table_round_trips(tmp_path, monkeypatch, is_weighted):
    row_count = 1000
    monkeypatch.setattr("isoroc.io.writers.compact_parquet.MIN_COMPACT_ROW_COUNT", row_count)
    labels, scores = generate_binormal(row_count)
    weights = 1 + scores**2 if is_weighted else None
    path = str(tmp_path / "table.parquet")
    with override_sizes({"SHARD_ROWS": 100}):
        evaluation = isoroc.evaluate(labels, scores, weight=weights)
        evaluation.write_table(path)

    assert "BYTE_STREAM_SPLIT" in parquet.read_metadata(path).row_group(0).column(0).encodings
    expected = evaluation.table()
    assert pl.read_parquet(path).equals(expected)
    assert pl.DataFrame(parquet.read_table(path)).equals(expected)
    assert duckdb.read_parquet(path).pl().equals(expected)
