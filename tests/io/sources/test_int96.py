from datetime import datetime
from functools import partial

import pyarrow as pa
import pytest
from pyarrow import parquet

from isoroc import InputError
from isoroc.io.sources.int96 import choose_int96_unit

DISTANT_TIMES = pa.array([datetime(9999, 12, 31), None])
NANOSECOND_TIMES = pa.array([[1], []], pa.list_(pa.timestamp("ns")))


def choose_unit(directory, **columns):
    path = directory / "a.parquet"
    parquet.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True)
    return choose_int96_unit(partial(parquet.ParquetFile, path), path.name)


def test_choose_int96_unit_preserves_values(tmp_path):
    assert choose_unit(tmp_path, number=[1, 2]) == "us"
    assert choose_unit(tmp_path, distant=DISTANT_TIMES) == "us"
    assert choose_unit(tmp_path, precise=NANOSECOND_TIMES) == "ns"


def test_choose_int96_unit_rejects_distant_times_with_nanoseconds(tmp_path):
    with pytest.raises(InputError, match="cannot be copied"):
        choose_unit(tmp_path, distant=DISTANT_TIMES, precise=NANOSECOND_TIMES)
