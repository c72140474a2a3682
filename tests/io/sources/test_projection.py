import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from isoroc.config.options import ReadOptions
from isoroc.io.scan import ScanRequest
from isoroc.io.sources.projection import Projection
from support import override_sizes


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float32", "float64"])
def test_iter_batches_converts_slices_of_primitive_columns_to_numpy(dtype):
    expected = (np.arange(30) % 3).astype(dtype)
    request = ScanRequest(("x",), (), ReadOptions(), numpy_columns=("x",))
    with override_sizes({"BATCH_ROWS": 11}):
        batches = list(Projection(request).iter_batches([pa.table({"x": expected})]))
    columns = [batch.columns["x"] for batch in batches]
    assert all(isinstance(column, np.ndarray) for column in columns)
    np.testing.assert_array_equal(np.concatenate(columns), expected, strict=True)


def test_iter_batches_materializes_range_index_after_skipped_rows():
    frame = pd.DataFrame({"x": range(4)}, index=pd.RangeIndex(10, 18, 2, name="id"))
    table = pa.Table.from_pandas(frame)
    projection = Projection(ScanRequest(("id",), (), ReadOptions()))
    projection.detect_range_index(table.schema)
    projection.skip_rows(2)
    [batch] = projection.iter_batches([table[2:]])
    assert batch.row_offset == 2
    assert batch.columns["id"].to_list() == [14, 16]
