import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoroc import InputError
from isoroc.io.sources.text.lines import compute_line_offsets
from source_support import count_group_rows, evaluate_source, format_sample_text, write_content


@pytest.mark.parametrize(
    ("encoding", "key"),
    [
        ("cp1250", "Łódź"),
        ("shift_jis", "\u30dd\u8868"),  # The second bytes of these characters are "|" and "\".
        ("utf-16-le", "Łódź"),
    ],
)
def test_text_file_requires_explicit_encoding(tmp_path, encoding, key):
    text = format_sample_text("{label}|{score}|" + key + "\n", f"{key}\nlabel|score|k\n")
    path = write_content(tmp_path, text.encode(encoding))
    assert count_group_rows(path, encoding=encoding) == {key: 4}
    with pytest.raises(InputError, match=r"encoding=|fields"):
        count_group_rows(path)


@pytest.mark.parametrize(
    ("header", "row_template"),
    [
        ("label,score,k,note\n", "{label},{score},Köln,x\n"),
        ("\n", '{{"label": {label}, "score": {score}, "k": "Köln", "note": "x"}}\n'),
    ],
    ids=["CSV", "JSON"],
)
def test_undecodable_byte_fails_only_in_requested_field(tmp_path, header, row_template):
    prefix, _, suffix = format_sample_text(row_template, header).encode().rpartition(b"x")
    path = write_content(tmp_path, prefix + b"\xe9" + suffix)
    assert count_group_rows(path) == {"Köln": 4}
    with pytest.raises(InputError, match=r"Line 5 .* 'note'.*encoding='cp1252'"):
        count_group_rows(path, by="note")


def test_iter_line_blocks_rejects_long_line(tmp_path):
    path = write_content(tmp_path, "label,score\n1," + "9" * 9_000_000)
    with pytest.raises(InputError, match="more than 4 MiB"):
        evaluate_source(path)


@given(st.lists(st.sampled_from([b"a", b"a" * 31, b"\n", b"\r", b"\r\n"])).map(b"".join))
def test_compute_line_offsets_matches_regex(block):
    matches = re.finditer(rb"[^\n]*?(?P<ending>\r?\n)", block)
    expected = [[match.start(), match.start("ending"), match.end()] for match in matches]
    line_offsets, has_bare_cr = compute_line_offsets(block)
    assert line_offsets.tolist() == expected
    assert has_bare_cr == bool(re.search(rb"\r(?!\n)", block))
