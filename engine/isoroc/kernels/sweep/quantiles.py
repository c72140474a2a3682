"""The points at which each of many curves reaches given fractions of its rows."""

import numpy as np

from isoroc.kernels.batch import NEGATIVE, POSITIVE
from isoroc.kernels.jit.compiler import Array, kernel
from isoroc.kernels.sweep.points import CurvePoints


@kernel
def _search_levels(
    tp: Array, fp: Array, offsets: Array, class_scales: Array, levels: Array, out: Array
) -> None:
    """Write the index of the first point that reaches each level to `out`, by binary search."""
    for subarray in range(len(out)):
        fp_scale = class_scales[subarray, NEGATIVE]
        tp_scale = class_scales[subarray, POSITIVE]
        for level_index in range(out.shape[1]):
            low = offsets[subarray]
            high = offsets[subarray + 1] - 1
            while high - low > 1:
                middle = (low + high) >> 1
                if tp_scale * tp[middle] + fp_scale * fp[middle] < levels[subarray, level_index]:
                    low = middle
                else:
                    high = middle
            out[subarray, level_index] = high


def find_bracketing_points(
    points: CurvePoints, class_scales: Array, levels: Array
) -> tuple[CurvePoints, CurvePoints]:
    """Return the last point below each level, and the first point that reaches it.

    Args:
        points: The curves.
        class_scales: [subarray, class]: the factors of `fp` and `tp` in the sum that is compared
            with the levels.
        levels: [subarray, level]: numbers above 0. Both results are in the order of `levels.flat`.
    """
    upper_indices = np.empty(levels.shape, np.int64)
    _search_levels(points.tp, points.fp, points.offsets, class_scales, levels, upper_indices)
    lower_indices = np.maximum(upper_indices - 1, points.offsets[:-1, None])
    return points.take(lower_indices.ravel()), points.take(upper_indices.ravel())
