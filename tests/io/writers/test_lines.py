"""A copy of a text file keeps its records byte for byte."""

import json
from unittest import mock

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
from isoroc import InputError
from isoroc.io.sources.text import lines

FLAG_BY_SCORE = {"1.50": "true", "1e-1": "false", '" 2"': "true", "NA": ""}
NOTES = ["", "007", " a ", '"x"', '"a,;\n""b"""', "é", "1e3", "NA", '""', '5" disk']
UNCLOSED_JSON_RECORDS = [
    '{"score": 1.50, "id":9007199254740993, "x":true',
    '{"x": 7, "id": 1.5e400 , "score":0',
    "{",
]


@pytest.mark.parametrize(
    ("content", "separator", "flags"),
    [
        (
            'id,score,note\n007,1.50,"a,\n""b"""\nNA,1e-1,\n=1,2,""\n',
            ",",
            ["true", "false", "true"],
        ),
        ("id;score\n007;1,50\n", ";", ["true"]),
    ],
)
def test_csv_copy_preserves_fields(tmp_path, content, separator, flags):
    (tmp_path / "in.csv").write_text(content)
    isoroc.apply(tmp_path / "in.csv", tmp_path / "out.csv", threshold=1)
    actual = (tmp_path / "out.csv").read_text()
    for field in ("flag", *flags):
        assert f"{separator}{field}\n" in actual
        actual = actual.replace(f"{separator}{field}\n", "\n", 1)
    assert actual == content


@given(
    st.lists(st.tuples(st.sampled_from(list(FLAG_BY_SCORE)), st.sampled_from(NOTES)), max_size=8),
    st.sampled_from(",;"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
    st.sampled_from([".csv", ".csv.gz"]),
)
def test_csv_copy_preserves_dialect_and_encoding(
    tmp_path_factory, rows, separator, line_ending, encoding, suffix
):
    def encode_rows(table):
        return "".join(separator.join(row) + line_ending for row in table).encode(encoding)

    directory = tmp_path_factory.mktemp("copy")
    input_path = directory / "in.csv"
    output_path = directory / f"out{suffix}"
    header = ("Score", '"note"')
    rows = [*rows, ("1.50", "")]
    input_path.write_bytes(encode_rows([header, *rows]))
    with mock.patch.object(lines, "BLOCK_BYTES", 32):
        isoroc.apply(input_path, output_path, threshold=1, missing="keep", encoding=encoding)

    flagged_rows = [(score, note, FLAG_BY_SCORE[score]) for score, note in rows]
    assert pa.input_stream(output_path).read() == encode_rows([(*header, "flag"), *flagged_rows])


@pytest.fixture
def json_lines_path(tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text("".join(record + "} \r\n\n" for record in UNCLOSED_JSON_RECORDS))
    return path


def test_json_lines_copy_preserves_records(tmp_path, json_lines_path):
    isoroc.apply(json_lines_path, tmp_path / "out.jsonl", threshold=1, missing="keep")
    endings = [',"flag":true} ', ',"flag":false} ', '"flag":null} ']
    expected = [
        record + ending for record, ending in zip(UNCLOSED_JSON_RECORDS, endings, strict=True)
    ]
    assert (tmp_path / "out.jsonl").read_text().splitlines() == expected


def test_json_array_copy_preserves_values_and_adds_flag(tmp_path, json_lines_path):
    output_path = tmp_path / "out.json"
    isoroc.apply(json_lines_path, output_path, threshold=1, missing="drop")
    assert [row["x"] for row in json.loads(output_path.read_text())] == [True, 7]
    with pytest.raises(InputError, match="prefix"):
        isoroc.apply(output_path, tmp_path / "again.jsonl", threshold=1)


def test_json_copy_to_parquet_rejects_mixed_types(tmp_path, json_lines_path):
    with pytest.raises(InputError, match=r"'id'|'x'.*Write \.jsonl"):
        isoroc.apply(json_lines_path, tmp_path / "out.parquet", threshold=1, missing="keep")


def test_json_copy_to_parquet_preserves_text_and_nested_values(tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text('{"score": 1, "t": "2026-01-01T10:00:00"}\n{"score": 0.5, "l": [{"a": 1}]}')
    isoroc.apply(path, tmp_path / "out.parquet", threshold=1)
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [
        (1.0, "2026-01-01T10:00:00", None, True),
        (0.5, None, [{"a": 1}], False),
    ]
