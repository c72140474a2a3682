"""Every type of frame gives the same result as the same rows in arrays."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from isoroc import InputError
from source_support import TUNING_FRAME, assert_matches_tuning, evaluate_source


@pytest.mark.parametrize(
    "data",
    [
        TUNING_FRAME,
        TUNING_FRAME.lazy(),
        pl.concat([TUNING_FRAME[:30], TUNING_FRAME[30:]], rechunk=False),
        TUNING_FRAME.rename({"label": " LABEL"}).with_columns(pl.lit(1).alias("*")),
        TUNING_FRAME.with_columns(pl.col("label").cast(str).cast(pl.Categorical)),
        TUNING_FRAME.to_pandas().assign(other=object()).set_index(pd.Index(range(100, 0, -1))),
        TUNING_FRAME.to_pandas(use_pyarrow_extension_array=True),
        TUNING_FRAME.to_dict(as_series=False),
        TUNING_FRAME.to_arrow(),
        TUNING_FRAME.to_arrow().to_batches()[0],
    ],
)
def test_read_frame_matches_arrays(data):
    assert_matches_tuning(data)


def test_read_frame_rejects_consumed_stream():
    stream = TUNING_FRAME.to_arrow().to_reader(max_chunksize=7)
    assert_matches_tuning(stream)
    with pytest.raises(InputError, match=r"no rows|Could not read"):
        evaluate_source(stream)


def test_read_frame_treats_column_names_as_literals():
    frame = TUNING_FRAME.rename({"label": "*", "score": "^s.*$"}).with_columns(s2=0)
    for data in (frame, frame.lazy()):
        assert_matches_tuning(data, label="*", score="^s.*$")


def test_read_frame_pushes_projection_into_lazy_frame():
    requested_columns = []

    def scan_columns(columns, *_):
        requested_columns.append(columns)
        yield TUNING_FRAME.select(columns)

    schema = TUNING_FRAME.with_columns(unused=0).schema
    assert_matches_tuning(pl.io.plugins.register_io_source(scan_columns, schema=schema))
    assert requested_columns == [["label", "score"]]


def test_read_frame_rejects_spark_frame():
    class DataFrame:
        __module__ = "pyspark.sql.classic.dataframe"
        __arrow_c_stream__ = pa.table({}).__arrow_c_stream__

    with pytest.raises(InputError, match=r"isoroc\.spark\.evaluate"):
        evaluate_source(DataFrame())
