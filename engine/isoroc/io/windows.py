"""Calendar windows, and the time range that `since` and `until` select."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import cast

import polars as pl

from isoroc.config.options import GroupOptions
from isoroc.errors import InputError
from isoroc.io.coerce.dates import TimestampParser
from isoroc.io.scan import RawBatch
from isoroc.runtime.threads import parallel_imap

MAX_EMPTY_WINDOWS = 1_000_000

_EVERY_PATTERN = re.compile(r"(?P<count>[1-9]\d{0,4})(?P<unit>s|m|h|d|w|mo|q|y)")
_SUBDAY_UNITS = ("s", "m", "h")
_SECONDS_PER_DAY = 86_400
_SECONDS_PER_UNIT = {"s": 1, "m": 60, "h": 3600, "d": _SECONDS_PER_DAY, "w": 7 * _SECONDS_PER_DAY}
_MIN_SECONDS_PER_MONTH = 28 * _SECONDS_PER_DAY
_TIME_RESOLUTION = timedelta(microseconds=1)
_EPOCH = datetime(1970, 1, 1)


def _validate_time_zone(time_zone: object) -> None:
    try:
        pl.Series([datetime(2000, 1, 1)]).dt.replace_time_zone(str(time_zone))
    except pl.exceptions.PolarsError, TypeError:
        raise InputError(
            f"time_zone={time_zone!r} matches no time zone. Use a name such as 'Europe/Paris'."
        ) from None


class TimeWindows:
    """The division of the column named `time` into windows. All times are naive and local.

    Attributes:
        parser: The parser of the time column.
        every: The window length, such as "1d", or None if the time only filters the rows.
    """

    def __init__(self, time: str, options: GroupOptions, date_order: str | None) -> None:
        self.every = options.every
        length = _EVERY_PATTERN.fullmatch("1s" if self.every is None else str(self.every))
        if not length:
            raise InputError(f"every must be like 1h, 1d, 1w, 1mo, 1q or 1y, not {self.every!r}.")
        self._unit_count = int(length["count"])
        self._unit = length["unit"]

        _validate_time_zone(options.time_zone)
        self.parser = TimestampParser(time, options.time_zone, date_order, options.time_unit)
        self._since = self._parse_bound("since", options.since)
        self._until = self._parse_bound("until", options.until)
        if self._since and self._until and self._since >= self._until:
            raise InputError(f"since ({options.since}) must come before until ({options.until}).")

        # Windows of several units are counted from `since`, and otherwise from the epoch.
        self._custom_origin: datetime | None = None
        if self._since and self._unit_count > 1:
            midnight = datetime.combine(self._since, datetime.min.time())
            self._custom_origin = self._since if self._unit in _SUBDAY_UNITS else midnight

    def _parse_bound(self, name: str, value: object) -> datetime | None:
        if value is None:
            return None
        timestamp = replace(self.parser, name=name).parse_value(value)
        if timestamp is None:
            raise InputError(f"{name} must be a date or a time, not {value!r}.")
        return timestamp

    @property
    def origin(self) -> date | None:
        """The start from which windows of several units are counted. None for a single unit."""
        if self._unit_count == 1:
            return None
        return cast(date, self.compute_starts(pl.Series([self._custom_origin or _EPOCH]))[0])

    @property
    def has_time_range(self) -> bool:
        """Whether `since` or `until` is set."""
        return bool(self._since or self._until)

    def compute_starts(self, timestamps: pl.Series) -> pl.Series:
        """Return the start of each timestamp's window, as a date for units of a day or more."""
        if not self.every:
            return timestamps
        origin = self._custom_origin
        if not origin:
            starts = timestamps.dt.truncate(self.every)
        elif self._unit in _SECONDS_PER_UNIT:
            offset = origin - pl.Series([origin]).dt.truncate(self.every)[0]
            starts = (timestamps - offset).dt.truncate(self.every) + offset
        else:
            last = max(cast(datetime, timestamps.max() or origin), origin)
            edges = pl.datetime_range(origin, last, self.every, eager=True)
            starts = edges.gather(edges.search_sorted(timestamps, "right").clip(1) - 1)
        return starts if self._unit in _SUBDAY_UNITS else starts.dt.date()

    def list_windows(self, observed_starts: pl.Series) -> pl.Series:
        """Return the starts of all windows, empty or not, from `since` to `until`.

        A bound that is not set is taken from `observed_starts`, the windows that have rows.
        """
        last_included = self._until - _TIME_RESOLUTION if self._until else None
        bounds = pl.Series([self._since, last_included], dtype=pl.Datetime).drop_nulls()
        bound_starts = self.compute_starts(bounds)
        observed_starts = observed_starts.cast(bound_starts.dtype)
        known_starts = pl.concat([bound_starts, observed_starts])
        if known_starts.is_empty() or not self.every:
            return known_starts

        timestamps = known_starts.cast(pl.Datetime)
        first = cast(datetime, timestamps.min())
        last = cast(datetime, timestamps.max())
        unit_seconds = _SECONDS_PER_UNIT.get(self._unit, _MIN_SECONDS_PER_MONTH)
        window_seconds = self._unit_count * unit_seconds
        window_count = (last - first).total_seconds() / window_seconds
        if window_count > MAX_EMPTY_WINDOWS + observed_starts.n_unique():
            raise InputError(
                f"From {first} to {last}, more than {MAX_EMPTY_WINDOWS:,} windows of {self.every} "
                "have no rows. Increase every, or exclude outlying times with since and until."
            )

        starts = pl.datetime_range(first, last, self.every, eager=True)
        if self._unit not in _SUBDAY_UNITS:
            return starts.dt.date()
        ends = starts + (timedelta(seconds=window_seconds) - _TIME_RESOLUTION)
        is_possible = self._is_valid_local_time(starts) | self._is_valid_local_time(ends)
        return starts.filter(is_possible | starts.is_in(observed_starts.implode()))

    def _is_valid_local_time(self, timestamps: pl.Series) -> pl.Series:
        """Return false for the times that are skipped when daylight saving time starts."""
        localized = timestamps.dt.replace_time_zone(
            self.parser.time_zone, ambiguous="earliest", non_existent="null"
        )
        return localized.is_not_null()

    def assign_windows(self, batch: RawBatch) -> RawBatch:
        """Replace each time by its window's start, and remove the rows outside the time range."""
        name = self.parser.name
        timestamps = self.parser.parse_column(batch.columns[name])
        batch = batch._replace(columns=batch.columns | {name: self.compute_starts(timestamps)})
        if not self.has_time_range:
            return batch
        since = self._since or datetime.min
        until = self._until or datetime.max
        is_in_range = timestamps.is_between(since, until, closed="left").fill_null(False)
        return batch.filter_rows(is_in_range.to_numpy())

    def iter_windowed_batches(
        self, batches: Iterable[RawBatch], thread_count: int
    ) -> Iterator[RawBatch]:
        """Apply `assign_windows` to `batches` in parallel, once their date order is known."""
        return parallel_imap(
            self.assign_windows, self.parser.buffer_until_date_order_known(batches), thread_count
        )
