"""The upper convex hull of ROC points, which holds the optimum for any prior and fixed costs."""

import numpy as np

from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.sweep.points import CurvePoints

# This many consecutive points are excluded with one test.
_TILE_POINTS = 16
# Rounding errors in sums of fractional weights must not create a vertex on a straight line.
_COLLINEARITY_MARGIN = 1 + 1e-14


@inline
def _is_above_chord(tp: Array, fp: Array, left: int, middle: int, right: int) -> bool:
    """Return whether the point `middle` is strictly above the line from `left` to `right`."""
    # These are the slopes of the two edges, each times both of their widths.
    left_slope: float = (tp[middle] - tp[left]) * (fp[right] - fp[middle])
    right_slope: float = (tp[right] - tp[middle]) * (fp[middle] - fp[left])
    return left_slope > right_slope * _COLLINEARITY_MARGIN


@inline
def _compute_height(tp: Array, fp: Array, tp_index: int, fp_index: int) -> float:
    """Return the scaled height of `(fp[fp_index], tp[tp_index])` above the end-to-end chord."""
    tp_range = tp[-1] - tp[0]
    fp_range = fp[-1] - fp[0]
    tp_offset = tp[unsigned(tp_index)] - tp[0]
    fp_offset = fp[unsigned(fp_index)] - fp[0]
    height: float = tp_offset * fp_range - fp_offset * tp_range
    return height


@inline
def _find_candidates(tp: Array, fp: Array, out: Array) -> int:
    """Write the ascending indices of the possible vertices to `out`, and return their count.

    The height of the hull above the chord between its ends first increases and then decreases. So a
    vertex is higher than all points before it, or than all points after it. No point of a tile is
    higher than the combination of its last `tp` and its first `fp`, which excludes most tiles.
    """
    last_index = len(tp) - 1
    out[0] = 0
    count = 1

    # Scan forward for the candidates up to the highest point.
    max_height = 0.0
    peak_index = 0
    for start in range(1, last_index, _TILE_POINTS):
        stop = min(start + _TILE_POINTS, last_index)
        if _compute_height(tp, fp, stop - 1, start) > max_height:
            for i in range(start, stop):
                height = _compute_height(tp, fp, i, i)
                if height > max_height:
                    out[count] = i
                    count += 1
                    max_height = height
                    peak_index = i
    forward_count = count

    # Scan backward for the candidates after it.
    max_height = 0.0
    for stop in range(last_index + 1, peak_index + 1, -_TILE_POINTS):
        start = max(stop - _TILE_POINTS, peak_index + 1)
        if _compute_height(tp, fp, stop - 1, start) >= max_height:
            for i in range(stop - 1, start - 1, -1):
                height = _compute_height(tp, fp, i, i)
                if height >= max_height:
                    out[count] = i
                    count += 1
                    max_height = height

    # Reverse the results of the backward scan.
    for i in range((count - forward_count) // 2):
        candidate = out[forward_count + i]
        out[forward_count + i] = out[count - 1 - i]
        out[count - 1 - i] = candidate
    return count


@kernel
def _find_vertices(
    tp: Array, fp: Array, offsets: Array, out_indices: Array, out_offsets: Array
) -> None:
    """Write the indices of the vertices of each subarray, by the monotone chain algorithm."""
    out_offsets[0] = 0
    for subarray in range(len(out_offsets) - 1):
        start = offsets[subarray]
        stop = offsets[subarray + 1]
        # The stack of vertices overwrites the candidates that have been read.
        stack = out_indices[out_offsets[subarray] :]
        candidate_count = _find_candidates(tp[start:stop], fp[start:stop], stack)
        stack[0] = start
        top = 0
        for i in range(1, candidate_count):
            candidate = start + stack[i]
            if tp[candidate] == tp[stack[top]] and fp[candidate] == fp[stack[top]]:
                continue
            while top and not _is_above_chord(tp, fp, stack[top - 1], stack[top], candidate):
                top -= 1
            top += 1
            stack[top] = candidate
        out_offsets[subarray + 1] = out_offsets[subarray] + top + 1


def compute_hull(points: CurvePoints) -> CurvePoints:
    """Return the vertices of the hull of each subarray, including its first and last point."""
    indices = np.empty(len(points.keys), np.int64)
    offsets = np.empty_like(points.offsets)
    _find_vertices(points.tp, points.fp, points.offsets, indices, offsets)
    return points.take(indices[: offsets.item(-1)], offsets)
