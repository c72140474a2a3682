"""A monitoring summary as a Prometheus textfile: gauges only, ASCII names and no timestamps."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from isoroc.errors import InputError, format_count
from isoroc.monitoring.result import SummaryResult
from isoroc.report.groups import format_key_value, get_key_columns

MAX_GROUPS = 100_000

type LabelValues = tuple[str, ...]


class _GaugeCollector(Collector):
    """Exposes one summary column as a gauge, with a series for each row."""

    def __init__(
        self, values: pl.Series, label_names: Sequence[str], row_labels: Sequence[LabelValues]
    ) -> None:
        help_text = f"{values.name} of each group"
        self._gauge = GaugeMetricFamily(f"isoroc_{values.name}", help_text, labels=label_names)
        for label_values, value in zip(row_labels, values, strict=True):
            self._gauge.add_metric(label_values, math.nan if value is None else float(value))

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield self._gauge


def validate_label_names(names: Iterable[str]) -> None:
    """Raise `InputError` if one of `names` is not a valid Prometheus label name."""
    for name in names:
        if _sanitize_label_name(name) != name:
            raise InputError(
                f"{name!r} is not a valid Prometheus label name. Use letters, digits and _, and "
                "start with a letter."
            )


def iter_textfile(summary: SummaryResult, constant_labels: Mapping[str, str]) -> Iterator[bytes]:
    """Yield the textfile one gauge at a time, which bounds memory use.

    Every series has the summary's keys as labels, and also `constant_labels`, which distinguish
    it from the series of other textfiles.
    """
    frame = summary.frame
    if frame.height > MAX_GROUPS:
        raise InputError(
            f"{format_count(frame.height, 'group')} are too many series for Prometheus; the limit "
            f"is {MAX_GROUPS:,}. Use fewer groups, or write Parquet."
        )

    key_names = get_key_columns(summary)
    label_names = _build_label_names([*key_names, *constant_labels])
    formatted_keys = [map(format_key_value, frame[name]) for name in key_names]
    row_labels = [(*keys, *constant_labels.values()) for keys in zip(*formatted_keys, strict=True)]
    if len(set(row_labels)) < len(row_labels):
        raise InputError(
            "A group called '(null)' would be the same series as the null group. "
            "Rename that key value, or write Parquet."
        )

    for column in frame.get_columns()[len(key_names) :]:
        values = _convert_to_gauge_values(column)
        if values is not None:
            registry = CollectorRegistry()
            registry.register(_GaugeCollector(values, label_names, row_labels))
            yield generate_latest(registry)


def _sanitize_label_name(name: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_]", "_", name)
    return name if name[:1].isalpha() else f"key_{name}"


def _build_label_names(names: Iterable[str]) -> list[str]:
    """Sanitize `names`, and append underscores to make them unique."""
    label_names: list[str] = []
    for name in names:
        label_name = _sanitize_label_name(name)
        while label_name in label_names:
            label_name += "_"
        label_names.append(label_name)
    return label_names


def _convert_to_gauge_values(column: pl.Series) -> pl.Series | None:
    """Return `column` as numbers or booleans, or None if it has no numeric meaning."""
    if column.name == "status":
        return (column == "ok").alias("ok")
    if column.name == "failed":
        return column.list.len()
    return column if column.dtype.is_numeric() else None
