"""How an option appears on the command line, and the parsers of flag values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from isoroc.config.scalars import parse_number
from isoroc.errors import InputError


class ValueType(NamedTuple):
    """The type of a flag's value."""

    metavar: str
    parse: Callable[[str], object] = str


@dataclass(frozen=True)
class Flag:
    """The command-line form of an option.

    Attributes:
        help: The text of `--help`.
        value_type: None for a switch, and for an option that has choices.
        name: The flag without its leading hyphens, if that is not the option's name.
        collect: Makes the flag repeatable, and combines the values that were given.
        default: The value of an omitted flag, if it differs from the option's default.
        is_required: Whether omitting the flag is a usage error.
        is_positional: Whether it is an argument instead of a flag.
    """

    help: str
    value_type: ValueType | None = None
    name: str | None = None
    collect: Callable[[tuple[Any, ...]], object] | None = None
    default: str | None = None
    is_required: bool = False
    is_positional: bool = False


def unwrap_single(values: tuple[object, ...]) -> object:
    """Return the only item of `values`, or all of them if there are several."""
    return values[0] if len(values) == 1 else values


def _parse_integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise InputError(f"{text!r} is not an integer.") from None


def _parse_threshold(text: str) -> float:
    """Parse a number, or a word for NaN: the threshold that flags no row."""
    return math.nan if text.lower() in ("nan", "null", "none") else parse_number(text)


def _parse_number_or_column(text: str) -> float | str:
    has_only_number_characters = not text.strip(" 0123456789.,%eE+-")
    is_only_letters = not text.strip("eE")
    return parse_number(text) if has_only_number_characters and not is_only_letters else text


def _parse_key_value(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not separator:
        raise InputError("write it as NAME=VALUE.")  # The text may be a secret, so omit it.
    return key.strip(), value


def _parse_constraint(text: str) -> tuple[str, float]:
    metric, target = _parse_key_value(text)
    return metric.lower(), parse_number(target)


def _parse_names(text: str) -> list[str]:
    return [name.strip().lower() for name in text.split(",")]


CHECK = ValueType("TEST")
COLUMN = ValueType("COLUMN")
CONSTRAINT = ValueType("METRIC=NUMBER", _parse_constraint)
INPUT_PATH = ValueType("FILE")
INTEGER = ValueType("INTEGER", _parse_integer)
KEY_VALUE = ValueType("NAME=VALUE", _parse_key_value)
NAMES = ValueType("NAME,NAME", _parse_names)
NUMBER = ValueType("NUMBER", parse_number)
NUMBER_OR_COLUMN = ValueType("NUMBER|COLUMN", _parse_number_or_column)
OUTPUT_PATH = ValueType("OUT")
TEXT = ValueType("TEXT")
THRESHOLD = ValueType("NUMBER", _parse_threshold)
TIME = ValueType("TIME")
