"""Partitions and row groups that a condition excludes are not read."""

from datetime import UTC, timedelta
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from isoroc import InputError
from row_selection import NOON, ROWS, select_rows


def test_pruning_skips_excluded_partitions(tmp_path):
    for partition in ("day=2026-01-01/k=NA", "day=2026-01-01/k=US"):
        (tmp_path / partition).mkdir(parents=True)
        (tmp_path / partition / "0.parquet").write_bytes(b"PAR1 broken")
    ROWS.drop("day").write_parquet(tmp_path / "day=2026-01-02/k=NA/0.parquet", mkdir=True)

    assert select_rows(tmp_path, "day > '2026-01-01' AND a > 5") == [1]
    assert select_rows(tmp_path, "(k = 'XX' AND a = 10) OR (day = '2026-01-02' AND a = 5)") == [0]
    with pytest.raises(InputError, match="Could not read"):
        select_rows(tmp_path, "day = '2026-01-02' OR a = 5")


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_pruning_skips_excluded_row_groups(tmp_path, unit):
    days = [NOON.replace(tzinfo=UTC) + timedelta(days=index) for index in range(8)]
    timestamps = pa.array(days, pa.timestamp(unit, "UTC"))
    table = pa.table({"label": [1] * 7 + [None], "score": np.arange(8.0), "t": timestamps})
    path = tmp_path / "a.parquet"
    parquet.write_table(table, path, row_group_size=2)

    original = parquet.ParquetFile.read_row_group
    with mock.patch.object(
        parquet.ParquetFile, "read_row_group", autospec=True, side_effect=original
    ) as read_row_group:
        assert select_rows(path, "t >= '2026-01-16' AND score BETWEEN 1 AND 4") == [3, 4]
    assert sorted(call.args[1] for call in read_row_group.call_args_list) == [1, 2]
    with pytest.raises(InputError, match="first at row 8 "):
        select_rows(path, "score > 5")
