"""Parsing and validation of single numbers and sizes.

Each `validate_` function takes the option's `name` for its message, and returns the value as a
plain Python number.
"""

import math
import re
from collections.abc import Iterable
lazy from decimal import Decimal, InvalidOperation
lazy from numbers import Real

from isoroc.errors import InputError

# Matches 1,234 and 1.234, whose separator may mark either decimals or thousands.
AMBIGUOUS_THOUSANDS_PATTERN = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
# A probability may exceed 1 through rounding, but stays below this.
PROBABILITY_LIMIT = 1.001

_BYTE_SIZE_PATTERN = re.compile(r"(\d+(?:[.,]\d+)?)\s*([kmgt])(i?)b?", re.IGNORECASE)
# Fewer logits than this may all lie between 0 and 1 by chance.
_MIN_ROWS_TO_DETECT_PROBABILITIES = 20


def parse_number(text: str) -> float:
    """Parse a number as a user types it: "0.35", "0,35" and "35%" are equal."""
    digits = text.strip().removesuffix("%").strip()
    with_decimal_point = digits.replace(",", ".")
    if "," in digits and re.match(AMBIGUOUS_THOUSANDS_PATTERN, digits):
        as_integer = digits.replace(",", "")
        raise InputError(f"{text!r} is ambiguous. Write {as_integer} or {with_decimal_point}.")
    try:
        value = Decimal(with_decimal_point)
    except InvalidOperation:
        value = Decimal("nan")
    if value.is_nan():
        raise InputError(f"{text!r} is not a number.")
    return float(value.scaleb(-2) if "%" in text else value)


def parse_byte_size(size: object) -> int:
    """Return the bytes in `size`, which is an integer or text such as "1GB" or "512MiB"."""
    text = str(size).strip()
    if re.fullmatch(r"[1-9]\d*", text):
        return int(text)
    match = _BYTE_SIZE_PATTERN.fullmatch(text)
    if not match:
        raise InputError(f"memory must be a number of bytes or a size like '4GB', not {size!r}.")
    number, prefix, binary_marker = match.groups()
    base = 1024 if binary_marker else 1000
    exponent = "kmgt".index(prefix.lower()) + 1
    return int(parse_number(number) * base**exponent)


def validate_number(name: str, value: object) -> float:
    """Accept any real number except a bool."""
    if type(value) is float:  # The abstract check below is ten times slower.
        return value
    if isinstance(value, bool) or not isinstance(value, Real):
        raise InputError(f"{name} must be a number, not {value!r}.")
    return float(value)


def validate_numbers(name: str, values: object, allow_nan: bool = False) -> list[float]:
    """Accept an iterable of real numbers."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of numbers, not {values!r}.")
    numbers = [validate_number(f"Each of {name}", value) for value in values]
    if not allow_nan and any(map(math.isnan, numbers)):
        raise InputError(f"{name} must not contain NaN.")
    return numbers


def validate_fraction(name: str, value: object, allow_one: bool = False) -> float:
    """Accept a number in (0, 1), or in (0, 1] with `allow_one`."""
    number = validate_number(name, value)
    if 0.0 < number < 1.0 or (allow_one and number == 1.0):
        return number
    valid_range = "above 0 and at most 1" if allow_one else "strictly between 0 and 1"
    hint = f" For {number:g}%, give {number / 100:g}." if 1 < number < 100 else ""
    raise InputError(f"{name} must be {valid_range}, not {value!r}.{hint}")


def validate_integer(name: str, value: float, min_value: int, max_value: int) -> int:
    """Accept a number with no fractional part, from `min_value` to `max_value` inclusive."""
    if not min_value <= validate_number(name, value) <= max_value or value != int(value):
        raise InputError(
            f"{name} must be an integer from {min_value} to {max_value:,}, not {value!r}."
        )
    return int(value)


def validate_cost(name: str, value: object, allow_zero: bool = False) -> float:
    """Accept a finite number above 0, or from 0 with `allow_zero`."""
    cost = validate_number(name, value)
    if 0.0 < cost < math.inf or (allow_zero and cost == 0.0):
        return cost
    valid_range = "0 or more" if allow_zero else "above 0"
    raise InputError(f"{name} must be {valid_range} and finite, not {value!r}.")


def validate_logit_range(has_value_outside_unit_range: bool, row_count: float) -> None:
    """Raise InputError if scores that were declared as logits look like probabilities."""
    if not has_value_outside_unit_range and row_count >= _MIN_ROWS_TO_DETECT_PROBABILITIES:
        raise InputError(
            "All scores lie from 0 to 1, so they are probabilities and not log-odds. "
            "Give scale='probability' (--scale probability)."
        )
