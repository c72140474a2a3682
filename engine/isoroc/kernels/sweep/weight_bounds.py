"""The largest weight that an unsampled row could have on each side of a point.

If the weights of a class are monotone in the score, as when the sampling rate depends on the score,
the rows nearest to the point give the bound. Otherwise it is the maximum weight of the class.

The unit weight at a score is the sum of the squared weights of its rows, divided by the sum of
their weights. `compute_trend_statistics` records how it changes along a subarray.
"""

from collections.abc import Sequence

import numpy as np

from isoroc.kernels.batch import CLASSES, WEIGHT, WEIGHT_SQUARES
from isoroc.kernels.jit.compiler import Array, kernel
from isoroc.kernels.partition.runs import ClassColumns, GatheredRows
from isoroc.kernels.sort.radix import radix_sort
from isoroc.kernels.sort.search import get_point_indices, search_sorted

# A shard stores these beside its payload sums: the result of `compute_trend_signs`, and the unit
# weights at the last score before a shard boundary and at the first score after it.
WEIGHT_TREND = "trend_sign"
PREVIOUS_WEIGHT = "previous_weight"
NEXT_WEIGHT = "next_weight"

# `CurvePoints.sums` stores the bounds for a flagged and for an unflagged row under these names.
MAX_WEIGHT_ABOVE = "max_weight_above"
MAX_WEIGHT_BELOW = "max_weight_below"

# Two weights count as equal if their ratio is at most this.
EQUAL_WEIGHT_RATIO = 1.0 + 1e-9

# These are the fields of the trend statistics. The weights are 0 if the class has no rows.
_FIRST_WEIGHT = 0
_LAST_WEIGHT = 1
_HAS_INCREASE = 2
_HAS_DECREASE = 3
TREND_FIELD_COUNT = 4


@kernel
def _write_trend_statistics(weights: Array, squares: Array, offsets: Array, out: Array) -> None:
    """Write one class's statistics to `out` [subarray, field], from `sum_weights_by_point`."""
    for subarray in range(len(offsets) - 1):
        first_weight = 0.0
        last_weight = 0.0
        has_increase = False
        has_decrease = False
        for i in range(offsets[subarray], offsets[subarray + 1]):
            if weights[i]:
                unit_weight = squares[i] / weights[i]
                if not first_weight:
                    first_weight = unit_weight
                    last_weight = unit_weight
                has_increase |= unit_weight > last_weight * EQUAL_WEIGHT_RATIO
                has_decrease |= unit_weight * EQUAL_WEIGHT_RATIO < last_weight
                last_weight = unit_weight
        out[subarray, _FIRST_WEIGHT] = first_weight
        out[subarray, _LAST_WEIGHT] = last_weight
        out[subarray, _HAS_INCREASE] = has_increase
        out[subarray, _HAS_DECREASE] = has_decrease


def sum_weights_by_point(
    columns: ClassColumns, positions: Array, point_count: int
) -> tuple[Array, Array]:
    """Return the sums of the weights and of their squares over the rows at each point.

    `positions` is the result of `search_sorted` for the rows of `columns`.
    """
    point_indices = get_point_indices(positions)
    weights = np.bincount(point_indices, columns.payloads[WEIGHT], point_count)
    squares = np.bincount(point_indices, columns.payloads[WEIGHT_SQUARES], point_count)
    # `bincount` returns integers if there are no rows.
    return weights.astype(float, copy=False), squares.astype(float, copy=False)


def compute_trend_statistics(rows: GatheredRows, labels: Sequence[int]) -> Array:
    """Return an array [class, subarray, field], with zeros for a class that is not in `labels`.

    The fields are the unit weights at the first and at the last score, and whether the unit weight
    increases anywhere and decreases anywhere between them.
    """
    trend_statistics = np.zeros((len(CLASSES), rows.subarray_count, TREND_FIELD_COUNT))
    for label in labels:
        columns = rows.classes[label]
        row_offsets = rows.offsets[label]
        sorted_keys, offsets = radix_sort(columns.keys, row_offsets)
        positions = search_sorted((sorted_keys, offsets), (columns.keys, row_offsets[None]))
        weights, squares = sum_weights_by_point(columns, positions, len(sorted_keys))
        _write_trend_statistics(weights, squares, offsets, trend_statistics[label])
    return trend_statistics


def is_non_monotone(trend_statistics: Array) -> Array:
    """Return for each class whether its weights both increase and decrease within a subarray."""
    return np.asarray(
        np.any(trend_statistics[..., _HAS_INCREASE] * trend_statistics[..., _HAS_DECREASE], axis=1)
    )


def compute_trend_signs(trend_statistics: Array, max_weights: Array) -> Array:
    """Return 1 for weights that only increase with the key, -1 for the reverse, and otherwise 0.

    The result and `max_weights` have shape [subarray, class].
    """
    fields = trend_statistics.T
    signs = fields[_HAS_INCREASE] - fields[_HAS_DECREASE]
    # If the maximum is at neither end, it is in a tie of unequal weights, which is not monotone.
    max_end_weights = np.maximum(fields[_FIRST_WEIGHT], fields[_LAST_WEIGHT])
    has_maximum_at_end = max_end_weights * EQUAL_WEIGHT_RATIO >= max_weights
    return np.asarray(signs * has_maximum_at_end)


def _merge_trend_statistics(shard_statistics: Array) -> Array:
    """Combine the statistics [shard, field] of one class, for consecutive shards that have rows."""
    first_weights = shard_statistics[:, _FIRST_WEIGHT]
    last_weights = shard_statistics[:, _LAST_WEIGHT]
    boundary_ratios = first_weights[1:] / last_weights[:-1]
    increases_at_boundary = np.any(boundary_ratios > EQUAL_WEIGHT_RATIO)
    decreases_at_boundary = np.any(boundary_ratios * EQUAL_WEIGHT_RATIO < 1)
    merged = np.empty(TREND_FIELD_COUNT)
    merged[_FIRST_WEIGHT] = first_weights[0]
    merged[_LAST_WEIGHT] = last_weights[-1]
    merged[_HAS_INCREASE] = increases_at_boundary or shard_statistics[:, _HAS_INCREASE].any()
    merged[_HAS_DECREASE] = decreases_at_boundary or shard_statistics[:, _HAS_DECREASE].any()
    return merged


def compute_boundary_weights(trend_statistics: Array, max_weights: Array) -> dict[str, Array]:
    """Return the entries for `ShardSet.prefix_sums` that describe the weights of other shards.

    `trend_statistics` has one subarray per shard of a curve. `max_weights` has shape [1, class].
    """
    boundary_count = trend_statistics.shape[1] + 1
    previous_weights = np.zeros((boundary_count, len(CLASSES)))
    next_weights = np.zeros((boundary_count, len(CLASSES)))
    curve_statistics = np.zeros((len(CLASSES), 1, TREND_FIELD_COUNT))
    for label in CLASSES:
        nonempty_shards = np.flatnonzero(trend_statistics[label, :, _FIRST_WEIGHT])
        if not len(nonempty_shards):
            continue
        shard_statistics = trend_statistics[label, nonempty_shards]
        counts_before = np.searchsorted(nonempty_shards, np.arange(boundary_count))
        previous_weights[:, label] = np.append(0.0, shard_statistics[:, _LAST_WEIGHT])[
            counts_before
        ]
        next_weights[:, label] = np.append(shard_statistics[:, _FIRST_WEIGHT], 0.0)[counts_before]
        curve_statistics[label] = _merge_trend_statistics(shard_statistics)
    trend_signs = compute_trend_signs(curve_statistics, max_weights).repeat(boundary_count, axis=0)
    return {WEIGHT_TREND: trend_signs, PREVIOUS_WEIGHT: previous_weights, NEXT_WEIGHT: next_weights}


@kernel
def write_weight_bounds(
    weights: Array,
    squares: Array,
    offsets: Array,
    trend_signs: Array,
    previous_weights: Array,
    next_weights: Array,
    out_max_above: Array,
    out_max_below: Array,
) -> None:
    """Tighten the weight bounds of one class, in each subarray whose weights are monotone.

    Both outputs are infinite on entry. If the weights increase with the key, no flagged row
    outweighs the two scores around the point, so the larger of their unit weights goes to
    `out_max_above`. If they decrease, it goes to `out_max_below`.

    `weights` and `squares` come from `sum_weights_by_point`. `trend_signs`, `previous_weights` and
    `next_weights` have one element per subarray.
    """
    for subarray in range(len(offsets) - 1):
        if not trend_signs[subarray]:
            continue
        start = offsets[subarray]
        stop = offsets[subarray + 1]
        bounds = out_max_above if trend_signs[subarray] > 0 else out_max_below

        previous_weight = previous_weights[subarray]
        for i in range(start, stop):
            if weights[i]:
                previous_weight = squares[i] / weights[i]
            bounds[i] = previous_weight

        next_weight = next_weights[subarray]
        for i in range(stop - 1, start - 1, -1):
            bounds[i] = max(bounds[i], next_weight)
            if weights[i]:
                next_weight = squares[i] / weights[i]
