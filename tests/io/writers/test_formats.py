"""The values that each output format can hold."""

import json
import math
from io import BytesIO

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import isoroc
from isoroc import InputError
from isoroc.io.writers.formats import write_frames


@pytest.mark.parametrize(
    "frame",
    [
        pl.DataFrame({"score": [1.0], "v": [[{"x": math.inf}]]}),
        pd.DataFrame({"score": [1.0], "v": pd.cut([1.0], [0, 2])}),
        pa.table({"score": [1.0], "v": pa.array([[(1, 2)]], pa.map_(pa.int8(), pa.int8()))}),
    ],
)
def test_json_output_rejects_unrepresentable_values(tmp_path, frame):
    with pytest.raises(InputError, match="cannot hold"):
        isoroc.apply(frame, tmp_path / "out.jsonl", threshold=1)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_text_output_rejects_binary_column(tmp_path, suffix):
    input_path = tmp_path / "in.parquet"
    pl.DataFrame({"score": [1], "id": [b"\xff"]}).write_parquet(input_path)
    with pytest.raises(InputError, match="cannot hold column 'id'"):
        isoroc.apply(input_path, tmp_path / f"out{suffix}", threshold=1)


def test_json_output_concatenates_frames_and_keeps_infinity():
    frames = [pl.DataFrame({"x": [1.0, math.nan]}), pl.DataFrame({"x": [-math.inf]})]
    file = BytesIO()
    write_frames(frames, file, ".json")
    assert json.loads(file.getvalue()) == [{"x": 1.0}, {"x": None}, {"x": "-Infinity"}]
