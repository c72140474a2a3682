import pytest

from isoroc import InputError
from isoroc.io.sources.text import record_blocks
from isoroc.io.sources.text.header import Header
from isoroc.io.sources.text.record_blocks import RecordSplitter
from source_support import evaluate_source, write_content


@pytest.fixture
def splitter():
    header = Header(["score", "note"], ",", line_count=1)
    return RecordSplitter(header, numeric_indices=[0], source_name="a.csv")


def test_record_splitter_joins_quoted_field_across_blocks(splitter):
    blocks = list(splitter.iter_blocks([b'1,a\n2,"b\n', b'c"\n']))
    assert [block.text for block in blocks] == [b"1,a\n", b'2,"b\nc"\n']
    assert [block.preceding_line_count for block in blocks] == [1, 2]


def test_record_splitter_stops_reading_at_record_size_limit(splitter, monkeypatch):
    monkeypatch.setattr(record_blocks, "MAX_LINE_BYTES", 8)
    with pytest.raises(InputError, match=r"Line 2 of a\.csv .* never closed"):
        list(splitter.iter_blocks([b'1,"a\n', b"bbbbbbbb\n", b'c"\n']))


@pytest.mark.extended
def test_record_splitter_rejects_quote_spanning_millions_of_lines(tmp_path):
    path = write_content(tmp_path, 'label,score\n1,"' + "a\n" * 5_000_000)
    with pytest.raises(InputError, match="never closed"):
        evaluate_source(path)
