"""Conversion of a condition's columns to the types in which they are compared."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import polars as pl

from isoroc.errors import InputError
from isoroc.io.coerce.columns import to_series
from isoroc.io.coerce.dates import AMBIGUOUS_DATE_PATTERN, TimestampParser, parse_timestamps
from isoroc.io.coerce.keys import canonicalize_keys, normalize_text
from isoroc.io.coerce.numbers import convert_to_numbers, is_missing_text, parse_numbers
from isoroc.io.predicate.inference import ColumnType
from isoroc.io.predicate.tokens import ConditionError
from isoroc.io.scan import RawBatch, normalize_name
from isoroc.io.validation_report import ValidationReport

_BOOLEAN_VALUES = {"true": True, "false": False, "1": True, "0": False}
_BOOLEAN_SAMPLE_ROWS = 100


def _detect_text_type(text: pl.Series) -> ColumnType:
    """Return the first of number, boolean, time and text that fits all non-missing values."""
    values = normalize_text(text.filter(~is_missing_text(text)))
    if not parse_numbers(values).has_nulls() or not parse_numbers(values, ".").has_nulls():
        return "number"
    if values.str.to_lowercase().is_in(["true", "false"]).all():
        return "boolean"
    if values.str.contains(AMBIGUOUS_DATE_PATTERN).all():
        return "time"
    try:
        parse_timestamps(values, None, "UTC")
    except InputError:
        return "text"
    return "time"


class ColumnConverter:
    """A converter for one column, which keeps the type that it detects for all later batches.

    Args:
        name: The name of the column.
        inferred_type: The type that the condition implies, if any.
        is_only_null_tested: Whether the condition uses the column only in IS [NOT] NULL.
        decimal_separator: The option `decimal`.
        parser: The parser of the job's time column. Its `unit` applies to that column only.
    """

    def __init__(
        self,
        name: str,
        inferred_type: ColumnType | None,
        is_only_null_tested: bool,
        decimal_separator: str | None,
        parser: TimestampParser,
    ) -> None:
        self._name = name
        self._inferred_type = inferred_type
        self._is_only_null_tested = is_only_null_tested
        self._decimal_separator = decimal_separator
        is_time_column = normalize_name(name) == normalize_name(parser.name)
        self._parser = replace(parser, name=name, unit=parser.unit if is_time_column else None)
        self._detected_type: ColumnType | None = None
        self._has_nulled_markers = False

    def buffer_until_date_order_known(self, batches: Iterable[RawBatch]) -> Iterator[RawBatch]:
        """Yield `batches` unchanged, delayed until the date order is known if this is a time."""
        remaining = iter(batches)
        for batch in remaining:
            if self._resolve_type(batch) == "time":
                yield from self._parser.buffer_until_date_order_known(chain([batch], remaining))
            else:
                yield batch

    def convert_column(self, batch: RawBatch, report: ValidationReport) -> pl.Series:
        """Return the column of `batch` with null for missing values. Problems go to `report`."""
        values = to_series(batch.columns[self._name])
        column_type = self._resolve_type(batch)
        if column_type == "time":
            return self._parser.parse_column(values)
        if column_type == "key":
            return self._convert_keys(values)
        if column_type == "text":
            return normalize_text(values)
        if column_type == "boolean":
            return self._convert_booleans(values)
        if column_type == "number":
            values = self._convert_numbers(values, batch, report)
        elif self._name in batch.untyped_columns:
            if self._is_only_null_tested:
                return self._mask_missing(values)
            return pl.repeat(None, len(values), eager=True)  # All cells so far are empty.
        return values.fill_nan(None) if values.dtype.is_float() else values

    def _resolve_type(self, batch: RawBatch) -> ColumnType | None:
        """Return the type from the condition, the schema or the first values, in that order.

        None means that the column needs no conversion, or that it is untyped and still undecided.
        """
        if self._inferred_type:
            return self._inferred_type
        if self._is_only_null_tested and self._name in batch.partition_columns:
            return "text"  # Hive has a dedicated marker for null, so NA is a value.

        values = to_series(batch.columns[self._name])
        if self._name not in batch.untyped_columns:
            if values.dtype in (pl.Date, pl.Datetime):
                return "time"
            return "text" if values.dtype.to_python() is str else None
        needs_detection = self._detected_type is None and not self._is_only_null_tested
        if needs_detection and normalize_text(values).count():
            self._detected_type = _detect_text_type(values)
        return self._detected_type

    def _convert_keys(self, values: pl.Series) -> pl.Series:
        if values.dtype in (pl.Date, pl.Datetime):
            raise ConditionError(
                f"{self._name!r} holds times, and is compared with text that is not a date"
            )
        if not values.dtype.is_numeric():
            values = values.cast(pl.String)
        distinct = values.unique()
        return values.replace_strict(distinct, canonicalize_keys(distinct), return_dtype=pl.String)

    def _convert_booleans(self, values: pl.Series) -> pl.Series:
        if values.dtype == pl.Boolean:
            return values
        words = normalize_text(values).str.to_lowercase()
        booleans = words.replace_strict(_BOOLEAN_VALUES, default=None, return_dtype=pl.Boolean)
        invalid_words = words.filter(booleans.is_null() & ~is_missing_text(words))
        if len(invalid_words):
            raise InputError(
                f"Column {self._name!r} holds {invalid_words[0]!r}, which is not true or false."
            )
        return booleans

    def _convert_numbers(
        self, values: pl.Series, batch: RawBatch, report: ValidationReport
    ) -> pl.Series:
        """Convert `values` as scores are converted, and also "true" to 1 and "false" to 0."""
        sample = values.head(_BOOLEAN_SAMPLE_ROWS)
        if values.dtype == pl.String and sample.str.contains("(?i)true|false").any():
            digits = values.str.replace_many(
                ["true", "false"], ["1", "0"], ascii_case_insensitive=True
            )
            batch = batch._replace(columns={self._name: digits})
        return convert_to_numbers(batch, self._name, self._decimal_separator, report)

    def _mask_missing(self, text: pl.Series) -> pl.Series:
        """Set missing values to null. NA is missing among numbers and times, but not among text."""
        if _detect_text_type(text) != "text":
            is_missing = is_missing_text(text)
            if is_missing.sum() > normalize_text(text).null_count():
                self._has_nulled_markers = True
            return text.set(is_missing, None)
        if self._has_nulled_markers:
            name = self._name
            raise InputError(
                f"Column {name!r} holds markers such as NA, and text in later rows, so the markers "
                f"may be values. To treat only empty cells as missing, write {name} != '' or "
                f"{name} = ''."
            )
        self._detected_type = "text"
        return normalize_text(text)
