from isoroc.formatting.elements import format_grid


def test_format_grid_aligns_wide_and_combining_characters():
    rows = [["東京", "1"], ["Köln", "2"], ["Ko\N{COMBINING DIAERESIS}ln", "3"], ["Paris", "4"]]
    assert [line.count(" ") for line in format_grid(rows).splitlines()] == [3, 3, 3, 2]
