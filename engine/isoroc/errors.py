"""The exception that bad input raises, and the formatting that its messages share."""

import re
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Self
lazy from difflib import get_close_matches

_MAX_LISTED_VALUES = 30
_MAX_VALUE_LENGTH = 80
_METRIC_SYNONYMS = {
    "sensitivity": "tpr",
    "recall": "tpr",
    "specificity": "tnr",
    "ppv": "precision",
    "accuracy": "success",
}


class InputError(ValueError):
    """The data or the options cannot give a correct result. The message names the cause."""


class UnknownNameError(InputError):
    """A column, metric or sheet does not exist.

    Attributes:
        name: The name that was not found.
    """

    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (str(self), self.name)

    @classmethod
    def from_candidates(
        cls, noun: str, name: str, candidates: Iterable[str], location: str = ""
    ) -> Self:
        """Build an error that lists the `candidates` and suggests the closest to `name`.

        Args:
            noun: What `name` should have named, such as "column".
            name: The name that was not found.
            candidates: The names that exist.
            location: Where they were looked up, such as a file name.
        """
        names = list(candidates)
        suggestion = _find_closest_name(name, names)
        hint = f" Did you mean {suggestion!r}?" if suggestion is not None else ""
        scope = f" in {location}" if location else ""
        message = (
            f"There is no {noun} {name!r}{scope}.{hint} The {noun}s are: {format_list(names)}."
        )
        return cls(message, name)


def _find_closest_name(name: str, candidates: list[str]) -> str | None:
    """Return the candidate that `name` is a synonym of or is most similar to, if there is one."""
    synonym_pattern = "|".join(_METRIC_SYNONYMS)
    translated = re.sub(synonym_pattern, lambda match: _METRIC_SYNONYMS[match[0]], name.lower())
    if translated in candidates:
        return translated
    matches = get_close_matches(name, candidates, n=1, cutoff=0.5)
    return matches[0] if matches else None


def format_list(values: Iterable[object]) -> str:
    """Join the reprs of `values` with commas, truncating long values and long lists."""
    texts = [repr(value)[:_MAX_VALUE_LENGTH] for value in values]
    listed = ", ".join(texts[:_MAX_LISTED_VALUES])
    omitted_count = len(texts) - _MAX_LISTED_VALUES
    return f"{listed} and {omitted_count} more" if omitted_count > 0 else listed


def format_count(count: float, noun: str = "row") -> str:
    """Return text such as "1 row" or "1,200 rows"."""
    suffix = "" if count == 1 else "s"
    return f"{count:,} {noun}{suffix}"


def escape_control_characters(text: str) -> str:
    """Replace unprintable characters with escape sequences, so `text` cannot drive a terminal."""
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in text
    )


def validate_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise InputError unless the `value` of the option `name` is among `choices`."""
    if value not in choices:
        raise InputError(f"{name} must be one of {format_list(choices)}, not {value!r}.")


def validate_report_extra() -> None:
    """Raise InputError unless the libraries of the extra `report` are installed."""
    if not all(map(find_spec, ("altair", "jinja2", "vl_convert"))):
        raise InputError(
            "Charts and reports need the extra isoroc[report]. "
            "In a clone of isoroc, run: pip install '.[report]'"
        )
