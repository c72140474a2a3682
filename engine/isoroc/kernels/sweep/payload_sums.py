"""The running sums of the payloads. They are never sorted: each row adds its value at its point.

The position of a row is the result of `search_sorted`: `position >> 1` is the index of the first
point that flags the row.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

import numpy as np

from isoroc.kernels.batch import CLASSES, WEIGHT, WEIGHT_SQUARES
from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.partition.runs import GatheredRows
from isoroc.kernels.sort.search import search_sorted
from isoroc.kernels.sweep.points import CurvePoints, PayloadSums, Shard
from isoroc.kernels.sweep.weight_bounds import (
    MAX_WEIGHT_ABOVE,
    MAX_WEIGHT_BELOW,
    NEXT_WEIGHT,
    PREVIOUS_WEIGHT,
    WEIGHT_TREND,
    sum_weights_by_point,
    write_weight_bounds,
)

_ONE = unsigned(1)
_NO_PAYLOAD = np.empty(0)
_NO_POSITIONS = np.empty(0, np.uint32)


@inline
def _write_running_sums(
    values: Array, positions: Array, first_point: int, scratch: Array, out: Array
) -> None:
    """Write the running sums of `values` to `out`, for the subarray that starts at `first_point`.

    Each value is split into a coarse part, whose sums are exact, and a small remainder. So neither
    the order of the rows nor the choice of points changes the sum at a threshold. `scratch` holds
    the sums of both parts for each point, interleaved.
    """
    # The bits of non-negative floats sort like the floats, and an integer maximum vectorizes.
    max_bits = np.int64(0)
    for i in range(len(values)):
        max_bits = max(max_bits, np.float64(values[i]).view(np.int64))
    # Adding and subtracting a number above every sum rounds a value to that number's precision.
    rounding_offset = 2.0 * len(values) * np.int64(max_bits).view(np.float64)

    for i in range(2 * len(out)):
        scratch[i] = 0.0
    for i in range(len(values)):
        slot = unsigned((positions[i] & ~1) - 2 * first_point)
        coarse_value = (values[i] + rounding_offset) - rounding_offset
        scratch[slot] += coarse_value
        scratch[slot + _ONE] += values[i] - coarse_value

    coarse_sum = 0.0
    remainder_sum = 0.0
    for i in range(len(out)):
        coarse_sum += scratch[2 * i]
        remainder_sum += scratch[2 * i + 1]
        out[i] = coarse_sum + remainder_sum


@kernel
def _accumulate_payload(
    payload: Array,
    positions: Array,
    row_offsets: Array,
    point_offsets: Array,
    sums_before: Array,
    sums_after: Array,
    scratch: Array,
    out: Array,
) -> None:
    """Write the running sums of one class's `payload` to `out`.

    Each subarray is scaled to run exactly from `sums_before` to `sums_after`, so that no rounding
    error overlaps the next shard. If `payload` is empty, `sums_before` is added to `out` instead.
    """
    for subarray in range(len(point_offsets) - 1):
        first_point = point_offsets[subarray]
        first_row = row_offsets[subarray]
        sums = out[first_point : point_offsets[subarray + 1]]
        values = payload[first_row : row_offsets[subarray + 1]]
        total = 0.0
        if len(values):
            _write_running_sums(values, positions[first_row:], first_point, scratch, sums)
            total = sums[-1]

        start_sum = sums_before[subarray]
        end_sum = sums_after[subarray]
        scale = (end_sum - start_sum) / total
        for i in range(len(sums)):
            scaled_sum = end_sum if sums[i] == total else min(start_sum + sums[i] * scale, end_sum)
            sums[i] = scaled_sum if total else start_sum + sums[i]


def locate_row_points(
    points: CurvePoints, rows: GatheredRows, labels: Sequence[int] = CLASSES
) -> Sequence[Array]:
    """Return the positions of the rows among `points`, as one array for each class in `labels`."""
    class_keys = [rows.classes[label].keys for label in labels]
    class_offsets = [0, *accumulate(map(len, class_keys))]
    query_offsets = rows.offsets[list(labels)] + np.array(class_offsets[:-1])[:, None]
    query_keys = np.concatenate(class_keys)
    positions = search_sorted((points.keys, points.offsets), (query_keys, query_offsets))
    return [positions[start:stop] for start, stop in pairwise(class_offsets)]


def _locate_payload_rows(
    points: CurvePoints, rows: GatheredRows, payload_names: list[str]
) -> dict[int, Array]:
    """Return the positions of the rows by label, for the classes that have one of the payloads."""
    labels = [label for label in CLASSES if rows.classes[label].payloads.keys() & payload_names]
    if not labels:
        return {}
    return dict(zip(labels, locate_row_points(points, rows, labels), strict=True))


def _compute_weight_bounds(
    shard: Shard, points: CurvePoints, positions: Mapping[int, Array]
) -> PayloadSums:
    """Return the largest weight that an unsampled row could have on each side of each point.

    It is infinite where the only bound is the maximum weight of the class.
    """
    point_count = len(points.keys)
    max_above, max_below = np.full((2, len(CLASSES), point_count), np.inf)
    for label, columns in enumerate(shard.rows.classes):
        if WEIGHT_SQUARES not in columns.payloads:
            continue
        trend_signs = shard.sums_before[WEIGHT_TREND][:, label]
        if not trend_signs.any():
            continue
        weights, squares = sum_weights_by_point(columns, positions[label], point_count)
        # The copies are contiguous, so that one compiled signature serves every shard.
        write_weight_bounds(
            weights,
            squares,
            points.offsets,
            trend_signs.copy(),
            shard.sums_before[PREVIOUS_WEIGHT][:, label].copy(),
            shard.sums_after[NEXT_WEIGHT][:, label].copy(),
            max_above[label],
            max_below[label],
        )
    return {MAX_WEIGHT_ABOVE: max_above.T, MAX_WEIGHT_BELOW: max_below.T}


def add_payload_sums(shard: Shard, points: CurvePoints, payload_names: list[str]) -> CurvePoints:
    """Return `points` with the running sums of the payloads in `payload_names`.

    `points.tp` and `points.fp` must count the rows of `shard` from 0. They are overwritten with the
    sums of the weights, where a class without weights counts 1 for each row.
    """
    rows = shard.rows
    point_count = len(points.keys)
    positions = _locate_payload_rows(points, rows, payload_names)
    scratch = np.empty(2 * point_count)
    sums = {}
    for name in payload_names:
        class_sums: Array | tuple[Array, Array]
        if name == WEIGHT:
            class_sums = (points.fp, points.tp)
        else:
            class_sums = np.zeros((len(CLASSES), point_count))
            sums[name] = class_sums.T
        for label in CLASSES:
            payload = rows.classes[label].payloads.get(name, _NO_PAYLOAD)
            sums_before = shard.sums_before[name][:, label]
            if payload is _NO_PAYLOAD and not sums_before.any():
                continue
            _accumulate_payload(
                payload,
                positions.get(label, _NO_POSITIONS),
                rows.offsets[label],
                points.offsets,
                sums_before.copy(),
                shard.sums_after[name][:, label].copy(),
                scratch,
                class_sums[label],
            )
    if WEIGHT_SQUARES in payload_names:
        sums.update(_compute_weight_bounds(shard, points, positions))
    return points._replace(sums=sums)
