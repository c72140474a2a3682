from isoroc.io.sources.text.records import NO_STRAY_QUOTE, scan_records


def test_scan_records_finds_complete_records():
    layout = scan_records(b'a,"b\nc"\r\n , \nd\n"open', ",")
    assert layout.boundaries.tolist() == [0, 7, 9, 12, 13, 14, 15]
    assert layout.field_counts.tolist() == [2, 0, 1]
    assert layout.quoted_line_starts.tolist() == [5]
    assert layout.stray_quote_offset == NO_STRAY_QUOTE
    assert layout.find_ragged_records(2).tolist() == [2]


def test_scan_records_interprets_backslashes_on_request():
    block = b'1,"a\\"b"\n'
    assert scan_records(block, ",").stray_quote_offset == 2
    layout = scan_records(block, ",", has_backslash_escapes=True)
    assert layout.stray_quote_offset == NO_STRAY_QUOTE
    assert layout.escape_offsets.tolist() == [4]
