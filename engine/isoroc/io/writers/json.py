"""Serialization as strict JSON, which has no literal for NaN or infinity."""

import json
import math
from collections.abc import Mapping
from datetime import date, time


def _convert_value(value: object) -> object:
    """Replace the non-finite floats, dates and times in `value`, recursively."""
    if isinstance(value, Mapping):
        return {key: _convert_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_value(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        if math.isnan(value):
            return None
        return "Infinity" if value > 0 else "-Infinity"
    return value.isoformat() if isinstance(value, date | time) else value


def format_json(value: object, indent: int | None = None) -> str:
    """Serialize `value`, with null for NaN, "Infinity" or "-Infinity", and ISO 8601 times."""
    return json.dumps(_convert_value(value), allow_nan=False, indent=indent, default=str)
