"""Rounding of a threshold to the fewest significant digits that flag the same rows."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

import numpy as np

from isoroc.stats.curve import Curve
from isoroc.stats.lookup import find_crossings, find_points_at_keys
from isoroc.stats.point import Point
from isoroc.stats.score_order import ScoreOrder

_MIN_DIGITS = 4
_MAX_DIGITS = 17  # These identify any float64.


def _compute_gain_interval(curve: Curve, point: Point) -> tuple[float, float]:
    """Return (low, high): the middle half of the gap from the threshold down to the next gain."""
    next_flagged_count = math.nextafter(point.tp + point.fp, math.inf)
    next_point, _ = find_crossings(curve, 1.0, 1.0, np.array([next_flagged_count]))
    next_gain = curve.evaluator.score_order.decode_threshold(next_point.keys.item(0))
    has_next_gain = next_gain < point.threshold  # False if every row is flagged.
    gap = point.threshold - next_gain if has_next_gain else abs(point.threshold) + 1
    return point.threshold - 3 * gap / 4, point.threshold - gap / 4


def _list_rounded_values(value: float, score_order: ScoreOrder) -> list[float]:
    """Round `value` towards flagging more rows, to each number of digits in ascending order.

    Results that overflow the dtype of the scores are omitted.
    """
    decimal_value = Decimal(str(np.dtype(score_order.dtype).type(value)))
    rounding = ROUND_FLOOR if score_order.direction == "higher" else ROUND_CEILING
    rounded_values = []
    for digit_count in range(_MIN_DIGITS, _MAX_DIGITS + 1):
        context = Context(prec=digit_count, rounding=rounding)
        rounded = float(context.plus(decimal_value)) + 0.0  # Adding 0.0 turns -0.0 into 0.0.
        if math.isfinite(score_order.round_threshold(rounded)):
            rounded_values.append(rounded)
    return rounded_values


def shorten_threshold(curve: Curve, point: Point, *, is_gain: bool) -> float:
    """Return the threshold with the fewest digits that has the tp and fp of `point`.

    A gain is recomputed wherever the rule runs, and its last digits may differ there. So if
    `is_gain`, the threshold also keeps a distance from the gains on both sides of it.
    """
    if not math.isfinite(point.threshold):
        return point.threshold
    score_order = curve.evaluator.score_order
    if is_gain:
        low, high = _compute_gain_interval(curve, point)
        candidates = [value for value in _list_rounded_values(high, score_order) if value >= low]
    else:
        candidates = _list_rounded_values(point.threshold, score_order)
    candidates.append(point.threshold)

    keys = [score_order.encode_threshold(candidate) for candidate in candidates]
    points = find_points_at_keys(curve, np.array(sorted(set(keys))))
    has_same_counts = (points.tp == point.tp) & (points.fp == point.fp)
    equivalent_keys = set(points.keys[has_same_counts].tolist())
    for candidate, key in zip(candidates, keys, strict=True):
        if key in equivalent_keys:
            return candidate
    return point.threshold
