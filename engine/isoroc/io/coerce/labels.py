"""Decoding of labels. The positive class is never inferred from order or frequency."""

from collections.abc import Set
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from functools import lru_cache

import numpy as np

from isoroc.errors import InputError, format_count
from isoroc.io.scan import Column, RawBatch, normalize_name
from isoroc.io.validation_report import (
    MAX_EXAMPLE_LENGTH,
    MISSING_MARKERS,
    Occurrence,
    ValidationReport,
    add_occurrence,
)
from isoroc.kernels.jit.compiler import Array
lazy from isoroc.io.coerce.columns import build_type_error

# The normalized (positive, negative) labels that need no `positive` option.
_STANDARD_PAIRS = ((1, 0), (1, -1), ("yes", "no"), ("positive", "negative"), ("+", "-"))
_STANDARD_POSITIVES = {positive for positive, _ in _STANDARD_PAIRS}
_BOOLEAN_LABELS = {"true": 1, "false": 0}
_MAX_LISTED_LABELS = 10


def normalize_label(value: object) -> object:
    """Return one value for equivalent labels, such as 1, 1.0, "1" and "TRUE"; None if missing."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return _normalize_label_text(text)


@lru_cache
def _normalize_label_text(text: str) -> object:
    word = normalize_name(text)
    if word in MISSING_MARKERS:
        return None
    with suppress(InvalidOperation):
        number = Decimal(word.replace(",", "."))
        if number.is_finite():
            return number
    return _BOOLEAN_LABELS.get(word, word)


def _get_positive_labels(positive: object) -> Set[object]:
    """Return the normalized labels that count as positive under the option `positive`."""
    return _STANDARD_POSITIVES if positive is None else {normalize_label(positive)}


def _find_equal_rows(values: Column, row: int) -> tuple[object, Array]:
    """Return the value at `row`, and the mask of equal rows. NaN and null equal themselves."""
    value = values[row]
    if isinstance(values, np.ndarray):
        is_nan = value != value
        return value.item(), (values != values) if is_nan else (values == value)
    equal_mask = values.is_null() if value is None else values.eq_missing(value)
    return value, equal_mask.to_numpy()


def _prepare_labels(name: str, values: Column) -> Column:
    """Validate the type of `values`, and convert them to NumPy if that loses nothing."""
    if isinstance(values, np.ndarray):
        return values
    dtype = values.dtype
    if dtype.is_nested() or dtype.is_object():
        raise build_type_error(name, "labels", dtype)
    has_numpy_dtype = dtype.to_python() in (int, float, bool) and "128" not in str(dtype)
    return values.to_numpy() if has_numpy_dtype and not values.has_nulls() else values


def decode_labels(
    batch: RawBatch, name: str, positive: object, report: ValidationReport
) -> tuple[Array, Array | None]:
    """Decode column `name` in one pass for each distinct value, and record those in `report`.

    Returns:
        The mask of positives, and the mask of missing labels or None if there is none. Both are
        incomplete if `has_too_many_labels(report)`.
    """
    values = _prepare_labels(name, batch.columns[name])
    if positive is None and isinstance(values, np.ndarray) and values.dtype.kind == "b":
        return np.ascontiguousarray(values), None

    positive_labels = _get_positive_labels(positive)
    positive_mask: Array | None = None
    null_mask: Array | None = None
    decoded_mask: Array | None = None
    remaining_count = len(values)
    row = 0
    while not has_too_many_labels(report):
        value, equal_mask = _find_equal_rows(values, row)
        row_count = int(np.count_nonzero(equal_mask))
        label = None if value is None else normalize_label(value)
        if label is None:
            null_mask = equal_mask if null_mask is None else null_mask | equal_mask
        else:
            occurrence = Occurrence(row_count, batch.format_location(row), value)
            add_occurrence(report.labels, label, occurrence)
            if label in positive_labels:
                positive_mask = equal_mask if positive_mask is None else positive_mask | equal_mask
        remaining_count -= row_count
        if not remaining_count:
            break
        decoded_mask = equal_mask if decoded_mask is None else decoded_mask | equal_mask
        row = int(decoded_mask.argmin())

    if positive_mask is None:
        positive_mask = np.zeros(len(values), bool)
    return positive_mask, null_mask


def has_too_many_labels(report: ValidationReport) -> bool:
    """Return whether there are more labels than an error lists, so that reading can stop."""
    return len(report.labels) > _MAX_LISTED_LABELS


def validate_two_classes(name: str, positive: object, report: ValidationReport) -> None:
    """Raise `InputError` unless column `name` has at most two classes and a known positive."""
    labels = report.labels
    if not labels:
        return
    if len(labels) <= 2:
        if positive is None and any(labels.keys() <= set(pair) for pair in _STANDARD_PAIRS):
            return
        if positive is not None and normalize_label(positive) in labels:
            return

    occurrences = list(labels.values())[:_MAX_LISTED_LABELS]
    listing = ", ".join(
        f"{_format_label(occurrence)} ({format_count(occurrence.row_count)})"
        for occurrence in occurrences
    )
    if len(labels) > 2:
        if has_too_many_labels(report):
            listing += " and more"
        rarest = min(occurrences, key=lambda occurrence: occurrence.row_count)
        raise InputError(
            f"Column {name!r} must hold two classes, but it holds {listing}. "
            f"{_format_label(rarest)} is first at {rarest.location}. "
            "Recode the other values, or exclude their rows with where (--where)."
        )
    if positive is None:
        raise InputError(
            f"Column {name!r} holds {listing}. Specify the positive class, as in "
            f"positive={_format_label(occurrences[0])} (--positive)."
        )
    raise InputError(
        f"No row of column {name!r} has the positive label {positive!r}. It holds {listing}."
    )


def _format_label(occurrence: Occurrence) -> str:
    return repr(occurrence.value)[:MAX_EXAMPLE_LENGTH]


def get_positive_label(positive: object, report: ValidationReport) -> str:
    """Return the positive label as the input writes it, or "True" if `report` has none."""
    positive_labels = _get_positive_labels(positive)
    for label, occurrence in report.labels.items():
        if label in positive_labels:
            return str(occurrence.value).strip()
    return "True"
