import sys

import deltalake
import pyarrow as pa
import pytest

import isoroc
from isoroc import InputError
from source_support import (
    SCORES,
    assert_matches_sample,
    build_sample_table,
    count_group_rows,
    evaluate_source,
)


@pytest.fixture
def table_path(tmp_path):
    """A partitioned table whose first version, with reversed scores, has been overwritten."""
    path = tmp_path / "table"
    stale_rows = build_sample_table(score=SCORES[::-1], k=["NA"] * 4)
    deltalake.write_deltalake(path, stale_rows, partition_by=["k"])
    current_rows = pa.concat_tables([build_sample_table(k=[key] * 4) for key in ("NA", "it's")])
    deltalake.write_deltalake(path, current_rows, mode="overwrite")
    return path


def test_delta_table_reads_latest_version(table_path, tmp_path):
    assert_matches_sample(table_path)
    assert count_group_rows(table_path) == {"NA": 4, "it's": 4}
    result = isoroc.apply(table_path, tmp_path / "out.parquet", threshold=0.5, where="score > 0")
    assert result.rows == 6
    assert result.flagged == 4


def test_delta_table_skips_partitions_that_where_excludes(table_path):
    for path in (table_path / "k=NA").iterdir():
        path.write_bytes(b"corrupt")
    assert count_group_rows(table_path, where="k != 'NA'") == {"it's": 4}
    with pytest.raises(InputError, match="Could not read"):
        count_group_rows(table_path)


def test_delta_table_names_missing_extra(table_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"isoroc\[delta\]"):
        evaluate_source(table_path)
