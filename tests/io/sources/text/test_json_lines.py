import json
import math

import pytest

import isoroc
from isoroc import InputError
from isoroc.io.sources.text import lines
from source_support import (
    assert_matches_sample,
    evaluate_source,
    format_sample_text,
    list_thresholds,
    write_content,
)
from support import run_python


def test_read_json_lines_accepts_blank_lines_and_any_key_order(tmp_path):
    content = '{"label": true, "score": 2}\n\n{"score": 0.5, "label": false, "x": 1}\n'
    assert list_thresholds(evaluate_source(write_content(tmp_path, content))) == [2, 0.5]


def test_read_json_lines_accepts_nan_and_infinity(tmp_path):
    rows = [(1, math.inf), (0, 0.1), (0, math.nan)]
    content = "".join(json.dumps({"label": label, "score": score}) + "\n" for label, score in rows)
    evaluation = evaluate_source(write_content(tmp_path, content), missing="drop")
    assert evaluation.table()["threshold"].to_list() == [None, math.inf, 0.1]
    with pytest.raises(InputError, match="line 4 "):
        evaluate_source(write_content(tmp_path, content + '{"label": 1,}'))


def test_read_json_lines_rejects_line_that_is_not_an_object(tmp_path):
    path = write_content(tmp_path, '{"label": 1, "score": 2}\n[0, 1]\n')
    with pytest.raises(InputError, match=r"line 2 .* not an object"):
        evaluate_source(path)


def test_read_json_lines_finds_key_absent_from_first_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 4096)
    labelled_lines = format_sample_text('{{"Label": {label}, "score": {score}}}\n')
    path = write_content(tmp_path, '{"score": 9}\n' * 5000 + labelled_lines)
    assert_matches_sample(path, missing="drop")
    with pytest.raises(InputError, match=r"no column 'y'.*'score'"):
        isoroc.evaluate("y", "score", data=path)


@pytest.mark.slow
def test_read_json_lines_does_not_materialize_unused_object(tmp_path):
    records = (
        {"label": index % 2, "score": index, "x": {f"k{index}": 1}} for index in range(20_000)
    )
    path = write_content(tmp_path, "\n".join(map(json.dumps, records)))
    code = """
import sys, isoroc, psutil
isoroc.evaluate("label", "score", data=sys.argv[1])
print(psutil.Process().memory_info().rss)
"""
    assert int(run_python(code, path).stdout) < 600_000_000
