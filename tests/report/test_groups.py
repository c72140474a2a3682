"""The display names of groups."""

from isoroc.report.groups import abbreviate_names


def test_abbreviate_names_numbers_collisions():
    names = ["abcd", "ab-1-cd", "ab-2-cd", "ab-1-cd"]
    expected = {"abcd": "abcd", "ab-1-cd": "ab…cd", "ab-2-cd": "ab…cd (2)"}
    assert abbreviate_names(names, max_length=4) == expected
