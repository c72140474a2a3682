"""Parsing of dates and times.

Dotted dates, such as 01.02.2026, are day first. With other separators, the order of day and month
comes from `date_order` or from a value that allows only one order. It is never guessed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

import polars as pl

from isoroc.errors import InputError
from isoroc.io.coerce.columns import build_type_error, to_series
from isoroc.io.coerce.numbers import is_missing_text, parse_numbers
from isoroc.io.scan import Column, RawBatch

# A date that starts with its day and month in either order. The groups capture the two numbers.
AMBIGUOUS_DATE_PATTERN = r"^\s*(\d{1,2})[/-](\d{1,2})[/-]\d{2,4}\b"

# The formats with hyphens require a four-digit year, because 26-03-02 might start with its year.
_DATE_FORMATS_BY_ORDER = {
    "day": ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y"),
    "month": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"),
}
_UNAMBIGUOUS_DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%y", "%d.%m.%Y", "%Y-%m"),
    *("%d %B %Y", "%d-%B-%y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"),
)
_TIME_FORMATS = (
    "",
    " %H:%M:%S%.f",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S%.f%#z",
    " %H:%M%#z",
)

# A pandas quarter, as in 2026Q1, or week, as in 2026-01-05/2026-01-11.
_PERIOD_PATTERN = r"^(\d{4}Q[1-4])$|^(\d{4}-\d\d-\d\d)/\d{4}-\d\d-\d\d$"
_QUARTER_START_MONTHS = {"Q1": "-01", "Q2": "-04", "Q3": "-07", "Q4": "-10"}

_MICROSECONDS_PER_UNIT = {"s": 10**6, "ms": 10**3, "us": 1}
_NANOSECONDS_PER_MICROSECOND = 1000
_MAX_MONTH = 12
_MIN_YEAR = 1000
_CARDINALITY_SAMPLE_ROWS = 1000
_MAX_BUFFERED_ROWS = 5_000_000  # The limit on the rows read before the date order is known.


class AmbiguousDatesError(InputError):
    """The dates are valid both with the day first and with the month first."""


def infer_date_order(text: pl.Series) -> str | None:
    """Return whether the "day" or the "month" is first, or None if no value depends on that.

    Raises:
        AmbiguousDatesError: No day is above 12.
        InputError: Both orders occur.
    """
    if text.dtype != pl.String or not text.str.contains(AMBIGUOUS_DATE_PATTERN).any():
        return None
    numbers = text.str.extract_groups(AMBIGUOUS_DATE_PATTERN).struct.unnest().cast(pl.Int8)
    first_numbers, second_numbers = numbers.get_columns()
    is_day_first = (first_numbers > _MAX_MONTH).any()
    is_month_first = (second_numbers > _MAX_MONTH).any()
    if is_day_first and is_month_first:
        raise InputError(f"Column {text.name!r} mixes day-first and month-first dates.")
    if is_day_first:
        return "day"
    if is_month_first:
        return "month"
    example = text.filter(first_numbers.is_not_null())[0]
    raise AmbiguousDatesError(
        f"The dates in {text.name!r}, such as {example!r}, may have the day or the month first. "
        "Set date_order='day' or 'month' (--date-order), or write them as 2026-01-31."
    )


def _convert_to_local(timestamps: pl.Series, time_zone: str) -> pl.Series:
    """Return naive local times in `time_zone`. Naive `timestamps` are taken to be local already."""
    if isinstance(timestamps.dtype, pl.Datetime) and timestamps.dtype.time_zone:
        return timestamps.dt.convert_time_zone(time_zone).dt.replace_time_zone(None)
    return timestamps


def _parse_with_format(text: pl.Series, timestamp_format: str, time_zone: str) -> pl.Series:
    """Return local times, with null where `text` does not match `timestamp_format`."""
    timestamps = text.str.to_datetime(timestamp_format, time_unit="us", strict=False, cache=False)
    # %Y also accepts the 31 of 31/01/26 as a year.
    has_short_year = (timestamps.dt.year() < _MIN_YEAR).fill_null(False)
    return _convert_to_local(timestamps.set(has_short_year, None), time_zone)


def _detect_format(sample: pl.Series, date_order: str | None, time_zone: str) -> str:
    """Return the first format that parses the single value of `sample`, or raise `InputError`."""
    ordered_formats = _DATE_FORMATS_BY_ORDER.get(date_order or "", ())
    for date_format in (*ordered_formats, *_UNAMBIGUOUS_DATE_FORMATS):
        for time_format in _TIME_FORMATS:
            timestamp_format = date_format + time_format
            if _parse_with_format(sample, timestamp_format, time_zone)[0] is not None:
                return timestamp_format

    message = (
        f"{sample.name!r} holds {sample[0]!r}, which matches no date format. "
        "Write it as 2026-01-31 or 2026-01-31 23:59:00."
    )
    if not parse_numbers(sample).has_nulls():
        message += " If it counts from 1970, set time_unit (--time-unit): 's', 'ms', 'us' or 'ns'."
    raise InputError(message)


def _normalize_timestamp_text(text: pl.Series) -> pl.Series:
    """Rewrite the variants that the formats do not cover, and set missing values to null."""
    text = text.str.strip_chars()
    text = text.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(r" ?UTC$", "Z")
    text = text.set(is_missing_text(text) | (text == "NaT"), None)
    if text.str.contains(_PERIOD_PATTERN).any():
        # A period is represented by its first day.
        text = text.str.replace(_PERIOD_PATTERN, "${1}${2}").str.replace_many(_QUARTER_START_MONTHS)
    return text


def parse_timestamps(text: pl.Series, date_order: str | None, time_zone: str) -> pl.Series:
    """Parse `text`, which may mix formats, as naive local times in `time_zone`.

    Each format is detected on the first unparsed value, and then applied to all unparsed values.
    """
    unparsed = _normalize_timestamp_text(text)
    timestamps = pl.repeat(None, len(text), dtype=pl.Datetime("us"), eager=True)
    while unparsed.count():
        timestamp_format = _detect_format(unparsed.drop_nulls().head(1), date_order, time_zone)
        timestamps = timestamps.fill_null(_parse_with_format(unparsed, timestamp_format, time_zone))
        unparsed = unparsed.set(timestamps.is_not_null(), None)
    return timestamps


@dataclass
class TimestampParser:
    """A parser that reads one column of all batches as naive local times.

    Attributes:
        name: The name of the column.
        time_zone: The zone of the results.
        date_order: "day" or "month", whichever is first. If it is None,
            `buffer_until_date_order_known` infers it.
        unit: The unit of Unix timestamps, if the column holds those.
    """

    name: str
    time_zone: str
    date_order: str | None
    unit: str | None = None

    def parse_column(self, column: Column) -> pl.Series:
        """Convert dates, timestamps, text or Unix timestamps to a `Datetime("us")` Series."""
        values = to_series(column).alias(self.name)
        if values.dtype in (pl.Date, pl.Datetime):
            return _convert_to_local(values, self.time_zone).cast(pl.Datetime("us"))
        if values.dtype.is_nested() or values.dtype.is_object():
            raise build_type_error(self.name, "times", values.dtype)
        if self.unit:
            timestamps = self._parse_unix_timestamps(values, self.unit)
            return _convert_to_local(timestamps.dt.replace_time_zone("UTC"), self.time_zone)

        text = values.cast(pl.String)
        sample = text.head(_CARDINALITY_SAMPLE_ROWS)
        is_mostly_distinct = 2 * sample.n_unique() > len(sample)
        if is_mostly_distinct or text.is_empty():
            return parse_timestamps(text, self.date_order, self.time_zone)
        distinct = text.unique(maintain_order=True)
        timestamps = parse_timestamps(distinct, self.date_order, self.time_zone)
        return text.replace_strict(distinct, timestamps)

    def _parse_unix_timestamps(self, values: pl.Series, unit: str) -> pl.Series:
        """Convert numbers of `unit` since 1970 to naive UTC times."""
        if values.dtype.is_integer():
            is_present = values.is_not_null()
            counts = values.cast(pl.Int128, strict=False)
        else:
            text = values.cast(pl.String).str.strip_chars()
            is_present = ~is_missing_text(text)
            counts = text.cast(pl.Int128, strict=False)
            if counts.filter(is_present).has_nulls():
                counts = parse_numbers(text)

        if unit == "ns":
            microseconds = pl.lit(counts) // _NANOSECONDS_PER_MICROSECOND
        else:
            microseconds = pl.lit(counts) * _MICROSECONDS_PER_UNIT[unit]
        expression = microseconds.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
        timestamps = pl.select(expression).to_series()

        is_valid = timestamps.is_between(datetime.min, datetime.max).fill_null(False)
        invalid_values = values.filter(is_present & ~is_valid)
        if len(invalid_values):
            raise InputError(
                f"{self.name!r} holds {invalid_values[0]!r}, which is not a valid time with "
                f"time_unit={unit!r}."
            )
        return timestamps

    def parse_value(self, value: object) -> datetime | None:
        """Parse the value of an option or an SQL literal, ignoring `unit`. None means missing."""
        values = pl.Series([value])
        date_order = self.date_order or infer_date_order(values)
        timestamp = TimestampParser(self.name, self.time_zone, date_order).parse_column(values)[0]
        return timestamp if isinstance(timestamp, datetime) else None

    def buffer_until_date_order_known(self, batches: Iterable[RawBatch]) -> Iterator[RawBatch]:
        """Yield `batches` unchanged, each as soon as `parse_column` can parse it.

        Batches with ambiguous dates are buffered until a later batch determines `date_order`.
        """
        buffer: list[RawBatch] = []
        ambiguity: AmbiguousDatesError | None = None
        for batch in batches:
            buffer.append(batch)
            values = to_series(batch.columns[self.name])
            if self.date_order is None and values.dtype.to_python() is str:
                try:
                    self.date_order = infer_date_order(values.cast(pl.String))
                except AmbiguousDatesError as error:
                    ambiguity = ambiguity or error
            if self.date_order or not ambiguity:
                yield from buffer
                buffer = []
            elif sum(buffered.row_count for buffered in buffer) > _MAX_BUFFERED_ROWS:
                break
        if buffer and ambiguity:
            raise ambiguity
