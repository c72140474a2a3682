"""A copy in Parquet or Arrow keeps the types, values and metadata of its input."""

from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import isoroc
from isoroc import InputError
from support import override_sizes

# The Arrow type and a strategy for the values of each column.
COLUMN_SPECS = {
    "long": (pa.int64(), st.integers(-(2**63), 2**63 - 1)),
    "unsigned": (pa.uint64(), st.integers(0, 2**64 - 1)),
    "nanoseconds": (pa.timestamp("ns", "+05:30"), st.integers(-(2**62), 2**62)),
    "microseconds": (pa.timestamp("us"), st.datetimes()),
    "time": (pa.time64("ns"), st.integers(0, 86_399 * 10**9)),
    "decimal": (pa.decimal256(60, 2), st.integers(-(10**50), 10**50)),
    "text": (pa.string(), st.text()),
    "dictionary": (pa.dictionary(pa.int32(), pa.string()), st.sampled_from("abc")),
    "bytes": (pa.binary(), st.binary()),
    "map": (
        pa.map_(pa.string(), pa.int8()),
        st.dictionaries(st.text(max_size=2), st.integers(0, 9)),
    ),
}


@st.composite
def tables(draw):
    scores = draw(st.lists(st.sampled_from([None, -1.0, 0.0, 2.0]), max_size=6))
    names = draw(st.lists(st.sampled_from(sorted(COLUMN_SPECS)), unique=True))
    fields = [pa.field("score", pa.float32())]
    columns = [scores]
    for field_id, name in enumerate(names, start=1):
        dtype, values = COLUMN_SPECS[name]
        fields.append(pa.field(name, dtype, metadata={"PARQUET:field_id": str(field_id)}))
        columns.append([draw(values | st.none()) for _ in scores])
    return pa.table(columns, pa.schema(fields, {"by": "me"}))


def read_table(path):
    if path.suffix == ".parquet":
        return parquet.read_table(path)
    return pa.ipc.open_file(path).read_all()


def write_ipc(table, path):
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


@settings(max_examples=40)
@given(tables(), st.sampled_from([".parquet", ".arrow"]), st.sampled_from([2, 1 << 19]))
def test_copy_preserves_values_types_and_metadata(tmp_path_factory, table, suffix, batch_rows):
    directory = tmp_path_factory.mktemp("copy")
    input_path = directory / "in.parquet"
    output_path = directory / f"out{suffix}"
    parquet.write_table(table, input_path)
    with override_sizes({"BATCH_ROWS": batch_rows}):
        where = "score IS NULL OR score != 0"
        isoroc.apply(input_path, output_path, threshold=1, missing="keep", where=where)

    scores = table["score"].to_pylist()
    actual = read_table(output_path)
    expected = read_table(input_path).filter(pa.array([score != 0 for score in scores], "bool"))
    expected_flags = [None if score is None else score >= 1 for score in scores if score != 0]
    assert actual["flag"].to_pylist() == expected_flags
    assert actual.schema.metadata[b"by"] == b"me"
    for field in expected.schema:
        # Equal values may have different dictionaries.
        dtype = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
        assert actual[field.name].cast(dtype).equals(expected[field.name].cast(dtype))
        assert actual.field(field.name).type == field.type
        assert actual.field(field.name).metadata == field.metadata


def test_copy_preserves_primitive_types(tmp_path):
    columns = {"score": [1.0, 0]}
    for dtype in (pa.uint64(), pa.int8(), pa.float32(), pa.date32()):
        columns[str(dtype)] = pa.array([1, None], dtype)
    for unit in ("ms", "ns"):
        columns[unit] = pa.array([2**62, -1], pa.timestamp(unit, "UTC"))
    table = pa.table(columns)
    parquet.write_table(table, tmp_path / "in.parquet")
    isoroc.apply(tmp_path / "in.parquet", tmp_path / "out.parquet", threshold=1)
    assert read_table(tmp_path / "out.parquet").drop_columns("flag").equals(table)


@pytest.mark.parametrize(("unit", "count"), [("us", 253_402_214_400 * 10**6), ("ns", 10**18 + 1)])
def test_copy_preserves_int96_year_9999_and_nanoseconds(tmp_path, unit, count):
    table = pa.table({"score": [1.0], "t": pa.array([count], pa.timestamp(unit))})
    parquet.write_table(
        table, tmp_path / "in.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    isoroc.apply(tmp_path / "in.parquet", tmp_path / "out.parquet", threshold=1)
    assert read_table(tmp_path / "out.parquet")["t"].equals(table["t"])


def test_copy_preserves_pandas_frame(tmp_path):
    columns = {
        "score": [2.0, 0.0],
        "n": pd.array([2**60 + 1, None], "Int64"),
        "c": pd.Categorical(["b", "a"]),
    }
    frame = pd.DataFrame(columns, pd.Index(["x", "y"], name="id"))
    frame.to_parquet(tmp_path / "in.parquet")
    for data in (frame, tmp_path / "in.parquet"):
        isoroc.apply(data, tmp_path / "out.parquet", threshold=1)
        actual = pd.read_parquet(tmp_path / "out.parquet")
        pd.testing.assert_frame_equal(actual.drop(columns="flag"), frame)


@pytest.mark.parametrize("write_frame", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather])
def test_copy_preserves_pandas_range_index(tmp_path, write_frame):
    frame = pd.DataFrame({"score": [0.0, 2.0, 3.0]}, pd.RangeIndex(10, 16, 2, name="id"))
    write_frame(frame, tmp_path / "in")
    isoroc.apply(tmp_path / "in", tmp_path / "out.parquet", threshold=1, where="id > 10")
    assert pd.read_parquet(tmp_path / "out.parquet")["score"].to_dict() == {12: 2, 14: 3}


@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_copy_filters_nested_string_views(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "score": [1, 0, 2],
            "text": ["a", "b", None],
            "bytes": [b"a", b"", b"\xff"],
            "record": [{"tags": ["a"], "n": 1}, None, {"tags": [], "n": 2}],
            "pair": pl.Series([["a", "b"], ["c", "d"], ["e", None]], dtype=pl.Array(pl.String, 2)),
        }
    )
    notes = pa.array([[("k", "v")], [], None], pa.map_(pa.string(), pa.string_view()))
    table = pa.table(frame).append_column("notes", notes)
    write_ipc(table, tmp_path / "in")
    output_path = tmp_path / f"out{suffix}"
    isoroc.apply(tmp_path / "in", output_path, threshold=1, where="score > 0")
    assert read_table(output_path).drop_columns("flag").to_pylist() == table.to_pylist()[::2]


def test_copy_writes_differing_dictionaries_only_to_parquet(tmp_path):
    frames = []
    for key in ("x", "y"):
        frame = pl.DataFrame({"score": [1, 0, 2], "tags": [[key], [], ["b"]], "k": key})
        frames.append(frame)
        encoded_keys = pa.array(frame["k"].to_list()).dictionary_encode()
        table = pa.table(frame.drop("k")).append_column("k", encoded_keys)
        write_ipc(table, tmp_path / f"in_{key}")

    isoroc.apply(tmp_path / "in*", tmp_path / "out.parquet", threshold=1, where="score > 0")
    expected = pl.concat(frames).filter(pl.col("score") > 0)
    assert pl.read_parquet(tmp_path / "out.parquet").drop("flag").rows() == expected.rows()
    with pytest.raises(InputError, match=r"Write \.parquet"):
        isoroc.apply(tmp_path / "in*", tmp_path / "out.arrow", threshold=1)


def test_copy_unifies_schemas_and_keeps_row_order(tmp_path):
    root = tmp_path / "run_id=7"
    directory = root / "day=1"
    directory.mkdir(parents=True)
    pl.DataFrame({"score": [3, 1], "flag": "x"}).write_parquet(directory / "a.parquet")
    pl.DataFrame({"id": [[1]], "score": [2.5]}).write_parquet(directory / "b.parquet")
    with pytest.raises(InputError, match="prefix"):
        isoroc.apply(root, tmp_path / "out.parquet", threshold=2)
    isoroc.apply(root, tmp_path / "out.parquet", threshold=2, prefix="new_")
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [
        (3.0, "x", None, "1", True),
        (1.0, "x", None, "1", False),
        (2.5, None, [1], "1", True),
    ]


@pytest.mark.parametrize(
    "columns",
    [([2**60 + 1], [1.5]), ([True], [7]), (["007"], [7]), ([[Decimal("0.1")]], [[0.5]])],
)
def test_copy_rejects_lossy_schema_unification(tmp_path, columns):
    for index, values in enumerate(columns):
        parquet.write_table(pa.table({"score": [1.0], "x": values}), tmp_path / f"{index}.parquet")
    with pytest.raises(InputError, match="without loss"):
        isoroc.apply(tmp_path / "*.parquet", tmp_path / "out.arrow", threshold=1)
