import json

import pytest

from isoroc import InputError
from isoroc.io.sources.text.json_array import convert_to_json_lines
from source_support import build_sample_table, evaluate_source, write_content


def test_convert_to_json_lines_keeps_state_between_chunks():
    expected = [{"a": 'x\\",]}'}, {"b": [1, {"c": "\\"}]}]
    chunks = (bytes([byte]) for byte in json.dumps(expected, indent=1).encode())
    lines = b"".join(convert_to_json_lines(chunks)).splitlines()
    assert [json.loads(line) for line in lines] == expected


def test_convert_to_json_lines_rejects_unclosed_array(tmp_path):
    content = json.dumps(build_sample_table().to_pylist()).removesuffix("]")
    with pytest.raises(InputError, match="never closed"):
        evaluate_source(write_content(tmp_path, content))
