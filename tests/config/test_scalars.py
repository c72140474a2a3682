import pytest

from isoroc import InputError
from isoroc.config.scalars import parse_byte_size, parse_number


@pytest.mark.parametrize("text", ["0.35", "0,35", "35%", " 35 % ", "3.5e-1"])
def test_parse_number_accepts_each_notation(text):
    assert parse_number(text) == 0.35


def test_parse_number_rejects_ambiguous_comma():
    with pytest.raises(InputError, match="ambiguous"):
        parse_number("1,000")


@pytest.mark.parametrize(
    ("size", "expected"), [("1GB", 10**9), ("1.5 gib", 3 << 29), ("500M", 5 * 10**8), (77, 77)]
)
def test_parse_byte_size_applies_decimal_and_binary_units(size, expected):
    assert parse_byte_size(size) == expected
