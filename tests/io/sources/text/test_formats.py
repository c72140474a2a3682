import json

import pytest

from isoroc import InputError
from isoroc.io.sources.text import lines
from source_support import (
    assert_matches_sample,
    build_sample_table,
    evaluate_source,
    format_sample_text,
    write_content,
)

SAMPLE_RECORDS = build_sample_table().to_pylist()
NOTE_HEADER = "label,score,note\n"
CONTENT_BY_DIALECT = {
    "row names, spaces": format_sample_text('"{number}" {label} {score}\n', '"label" "score"\n'),
    "row names, commas": format_sample_text('"{number}",{label},{score}\n', '"label","score"\n'),
    "row names, tabs": format_sample_text("row{number}\t{label}\t{score}\n", "label\tscore\n"),
    "aligned columns": format_sample_text(
        '{number:>3}{label:>7}{score:>8}  "a  b" \n', " id  label   score  note\n"
    ),
    "pandas to_string": build_sample_table().to_pandas().to_string(),
    "commented header, commas": format_sample_text(
        "{label},{score}\n", "# Scores of May\n# label,score\n"
    ),
    "commented header, spaces": format_sample_text("{label} {score}\n", "# label score\n"),
    "missing value markers": format_sample_text(
        "{label},{score},x\n", "label,score,ORCID\n1,?,x\n.,1,x\n"
    ),
    "spreadsheet error": format_sample_text("{label},{score}\n", "label,score\n1,#DIV/0!\n"),
    "escaped JSON in a field": format_sample_text(
        '{label},{score},"{{\\"a\\":\\"b\\",\\"c\\":1}}"\n', NOTE_HEADER
    ),
    "escaped quote before comma": format_sample_text('{label},{score},"5\\", x"\n', NOTE_HEADER),
    "escaped quote at field end": format_sample_text('{label},{score},"say \\""\n', NOTE_HEADER),
    "backslash at field end": format_sample_text('{label},{score},"C:\\dir\\"\n', NOTE_HEADER),
    "JSON Lines with CR": format_sample_text('{{"label": {label}, "score": {score}}}\r'),
    "JSON Lines with varying keys": format_sample_text(
        '{{"label": {label}, "score": {score}, "x": {{"k{number}": [{label}, "a"]}}}}\r\n',
        '{"x": 1}\n',
    ),
    "indented JSON array": json.dumps(SAMPLE_RECORDS, indent=2),
    "JSON array with nested delimiters": json.dumps(
        [record | {"x": ['a,"]\\', {"b": []}]} for record in SAMPLE_RECORDS]
    ),
}


@pytest.mark.parametrize("block_bytes", [40, lines.BLOCK_BYTES])
@pytest.mark.parametrize("dialect", CONTENT_BY_DIALECT)
def test_read_text_detects_dialect(tmp_path, monkeypatch, dialect, block_bytes):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block_bytes)
    assert_matches_sample(write_content(tmp_path, CONTENT_BY_DIALECT[dialect]), missing="drop")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('// May\n{"label": 1, "score": 2}', "JSON with text above"),
        ("label,score\n1,2\n".encode("utf-16-le"), "byte-order mark"),
        (bytes(range(256)), "is not Parquet"),
    ],
    ids=["titled JSON", "UTF-16 without BOM", "binary"],
)
def test_read_text_rejects_unrecognized_content(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        evaluate_source(write_content(tmp_path, content))
