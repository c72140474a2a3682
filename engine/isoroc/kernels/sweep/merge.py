"""The sweep, which turns the rows of a shard into points (key, tp, fp). Every curve comes from it.

The positives are always sorted, because average precision needs each of their scores. The corner
points of the curve do not need sorted negatives, only their counts between the positives.

`start_counts` has shape [subarray, class], and holds the counts at each subarray's first point.
Sorted keys have the layout of `radix_sort`: a `MAX_KEY` sentinel precedes and follows each
subarray, and its offset is the index of the preceding one.
"""

import numpy as np

from isoroc.kernels.batch import CLASSES, NEGATIVE, POSITIVE, WEIGHT, WEIGHT_SQUARES
from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.jit.intrinsics import (
    KEY_LANES,
    copy_vector,
    count_leading_at_most,
    fill_sequence,
)
from isoroc.kernels.keys import MAX_KEY, MIN_KEY, TOP_SCORE_KEY
from isoroc.kernels.partition.runs import GatheredRows, list_summable_payload_names
from isoroc.kernels.sort.radix import radix_sort
from isoroc.kernels.sort.search import Subarrays, count_search_positions
from isoroc.kernels.sweep.payload_sums import add_payload_sums
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.kernels.sweep.weight_bounds import WEIGHT_TREND

_ONE = unsigned(1)
# These are the columns of the key ranges that `count_search_positions` returns.
_RANGE_MIN = 0
_RANGE_MAX = 1


@inline
def _get_start_key(first_key: int) -> int:
    """Return the key of the point before `first_key`: infinity, unless that is itself a score."""
    return MIN_KEY if first_key == TOP_SCORE_KEY else TOP_SCORE_KEY


@inline
def _interleave_classes(
    majority_keys: Array,
    minority_keys: Array,
    row_count: int,
    out_keys: Array,
    out_majority_counts: Array,
    out_minority_counts: Array,
) -> None:
    """Merge the sorted keys of two classes into one point per row, after the start point at 0.

    Each iteration writes `KEY_LANES` points of the majority class. The next iteration overwrites
    those that lie beyond the next key of the minority class.
    """
    majority_index = unsigned(0)
    minority_index = unsigned(0)
    point = _ONE
    first_majority_count = out_majority_counts[0] + 1.0
    first_minority_count = out_minority_counts[0]
    while point <= row_count:
        # A limit below `MAX_KEY` makes the sentinel end the last streak.
        limit = min(minority_keys[minority_index], MAX_KEY - 1)
        streak = count_leading_at_most(majority_keys, majority_index, limit)
        # One vector holds half of the keys.
        for lane in (0, KEY_LANES // 2):
            source_index = majority_index + unsigned(lane)
            copy_vector(majority_keys, source_index, out_keys, point + unsigned(lane))
        majority_count = first_majority_count + np.int64(majority_index)
        minority_count = first_minority_count + np.int64(minority_index)
        fill_sequence(out_majority_counts, point, majority_count, 1.0)
        fill_sequence(out_minority_counts, point, minority_count, 0.0)
        majority_index += streak
        point += streak
        if streak < KEY_LANES:
            out_keys[point] = minority_keys[minority_index]
            minority_index += _ONE
            out_majority_counts[point] = first_majority_count + np.int64(majority_index) - 1.0
            out_minority_counts[point] = first_minority_count + np.int64(minority_index)
            point += _ONE


@inline
def _remove_ties(keys: Array, tp: Array, fp: Array) -> int:
    """Keep only the last point of each key, in place, and return the number of points left."""
    tie_count = 0
    for i in range(len(keys) - 1):
        tie_count += keys[i] == keys[i + 1]
    if tie_count:
        point = unsigned(0)
        previous_key = keys[0]
        for i in range(len(keys) - 1):
            key = keys[i + 1]
            point += unsigned(key != previous_key)
            keys[point] = key
            tp[point] = tp[i + 1]
            fp[point] = fp[i + 1]
            previous_key = key
    return len(keys) - tie_count


@kernel
def _write_all_points(
    negative_keys: Array,
    negative_offsets: Array,
    positive_keys: Array,
    positive_offsets: Array,
    start_counts: Array,
    out_keys: Array,
    out_tp: Array,
    out_fp: Array,
    out_offsets: Array,
) -> None:
    """Write a start point and one point per distinct key. Both classes are sorted."""
    point = 0
    for subarray in range(len(out_offsets) - 1):
        negative_start = negative_offsets[subarray] + 1
        positive_start = positive_offsets[subarray] + 1
        negatives = negative_keys[negative_start:]
        positives = positive_keys[positive_start:]
        negative_count = negative_offsets[subarray + 1] - negative_start
        positive_count = positive_offsets[subarray + 1] - positive_start
        row_count = negative_count + positive_count

        out_offsets[subarray] = point
        keys = out_keys[point:]
        tp = out_tp[point:]
        fp = out_fp[point:]
        keys[0] = _get_start_key(min(negatives[0], positives[0]))
        tp[0] = start_counts[subarray, POSITIVE]
        fp[0] = start_counts[subarray, NEGATIVE]

        # Swapping the arguments avoids a second call, which would be inlined and compiled too.
        majority_keys = negatives
        minority_keys = positives
        majority_counts = fp
        minority_counts = tp
        if positive_count > negative_count:
            majority_keys = positives
            minority_keys = negatives
            majority_counts = tp
            minority_counts = fp
        _interleave_classes(
            majority_keys, minority_keys, row_count, keys, majority_counts, minority_counts
        )
        point += _remove_ties(keys[: row_count + 1], tp, fp)
    out_offsets[-1] = point


@kernel
def _write_corner_points(
    positive_keys: Array,
    positive_offsets: Array,
    negative_counts: Array,
    negative_key_ranges: Array,
    start_counts: Array,
    out_keys: Array,
    out_tp: Array,
    out_fp: Array,
    out_offsets: Array,
) -> None:
    """Write a start point, one point per distinct positive, and one at the end of each gap.

    A gap holds the negatives between two positives. `negative_counts[2 * i]` counts the gap before
    `positive_keys[i]`, and `negative_counts[2 * i + 1]` the ties with it. The point that ends a gap
    has the next positive's key minus 1, which flags the correct rows but need not be a score.
    """
    point = unsigned(0)
    for subarray in range(len(out_offsets) - 1):
        start = unsigned(positive_offsets[subarray] + 1)
        stop = unsigned(positive_offsets[subarray + 1])
        fp = start_counts[subarray, NEGATIVE]
        tp = start_counts[subarray, POSITIVE]
        first_key = min(negative_key_ranges[subarray, _RANGE_MIN], positive_keys[start])
        out_offsets[subarray] = point
        out_keys[point] = _get_start_key(first_key)
        out_tp[point] = tp
        out_fp[point] = fp

        previous_key = MIN_KEY
        for i in range(start, stop):
            key = positive_keys[i]
            # Unlike `2 * i`, `i + i` keeps the index unsigned.
            gap_count = negative_counts[i + i]
            out_keys[point + _ONE] = key - 1
            out_tp[point + _ONE] = tp
            out_fp[point + _ONE] = fp + gap_count
            # To avoid branches, the point of an empty gap or of a repeated key is overwritten.
            point += unsigned(gap_count > 0) + unsigned(key != previous_key)
            tp += 1.0
            fp += gap_count + negative_counts[i + i + _ONE]
            previous_key = key
            out_keys[point] = key
            out_tp[point] = tp
            out_fp[point] = fp

        gap_count = negative_counts[stop + stop]
        point += _ONE
        out_keys[point] = negative_key_ranges[subarray, _RANGE_MAX]
        out_tp[point] = tp
        out_fp[point] = fp + gap_count
        point += unsigned(gap_count > 0)
    out_offsets[-1] = point


def _allocate_columns(capacity: int, subarray_count: int) -> tuple[Array, Array, Array, Array]:
    """Return uninitialized `keys`, `tp`, `fp` and `offsets` for up to `capacity` points."""
    keys = np.empty(capacity, np.int64)
    offsets = np.empty(subarray_count + 1, np.int64)
    return keys, np.empty(capacity), np.empty(capacity), offsets


def _build_points(keys: Array, tp: Array, fp: Array, offsets: Array) -> CurvePoints:
    """Return the points that a kernel wrote, without the unused capacity."""
    point_count = offsets.item(-1)
    return CurvePoints(keys[:point_count], tp[:point_count], fp[:point_count], offsets)


def merge_sorted_classes(
    negatives: Subarrays, positives: Subarrays, start_counts: Array
) -> CurvePoints:
    """Return the row counts at each distinct key, given the `radix_sort` output of each class."""
    negative_keys, negative_offsets = negatives
    positive_keys, positive_offsets = positives
    columns = _allocate_columns(len(negative_keys) + len(positive_keys), len(start_counts))
    _write_all_points(
        negative_keys, negative_offsets, positive_keys, positive_offsets, start_counts, *columns
    )
    return _build_points(*columns)


def count_at_scores(rows: GatheredRows, start_counts: Array) -> CurvePoints:
    """Sort both classes of `rows`, and return the row counts at each distinct score."""
    negatives = radix_sort(rows.classes[NEGATIVE].keys, rows.offsets[NEGATIVE])
    positives = radix_sort(rows.classes[POSITIVE].keys, rows.offsets[POSITIVE])
    return merge_sorted_classes(negatives, positives, start_counts)


def count_at_corners(
    negatives: Subarrays, positives: Subarrays, start_counts: Array
) -> CurvePoints:
    """Return the row counts at the corner points, given the unsorted keys of each class.

    The negatives may be fragmented: their offsets have shape [block, subarray + 1].
    """
    sorted_positives = radix_sort(*positives)
    keys, offsets = sorted_positives
    negative_counts, key_ranges = count_search_positions(sorted_positives, negatives)
    # Each positive adds at most two points: the end of a gap, and its own.
    columns = _allocate_columns(2 * len(keys), len(start_counts))
    _write_corner_points(keys, offsets, negative_counts, key_ranges, start_counts, *columns)
    return _build_points(*columns)


def _count_rows(shard: Shard, start_counts: Array, at_all_scores: bool) -> CurvePoints:
    if at_all_scores:
        return count_at_scores(shard.rows, start_counts)
    negatives = shard.get_key_fragments(NEGATIVE)
    positives = shard.gather_class_keys(POSITIVE)
    return count_at_corners(negatives, positives, start_counts)


def _sweep_shard(shard: Shard, at_all_scores: bool, with_sums: bool) -> CurvePoints:
    if not shard.has_payloads:
        return _count_rows(shard, shard.sums_before[WEIGHT], at_all_scores)
    rows = shard.rows
    payload_names = list_summable_payload_names(rows.classes) if with_sums else [WEIGHT]
    if WEIGHT_SQUARES in payload_names and shard.sums_before[WEIGHT_TREND].any():
        # The bounds of monotone weights come from the rows at the adjacent scores.
        at_all_scores = True
    points = _count_rows(shard, np.zeros((rows.subarray_count, len(CLASSES))), at_all_scores)
    return add_payload_sums(shard, points, payload_names)


def sweep_all_points(shard: Shard, with_sums: bool = True) -> CurvePoints:
    """Return one point per distinct score. `with_sums=False` sums no payload but the weight."""
    return _sweep_shard(shard, at_all_scores=True, with_sums=with_sums)


def sweep_corner_points(shard: Shard, with_sums: bool = True) -> CurvePoints:
    """Return the curve of `sweep_all_points`, but possibly without points inside its flat parts."""
    return _sweep_shard(shard, at_all_scores=False, with_sums=with_sums)
