"""The search for the points around given levels."""

import numpy as np

from isoroc.kernels.sweep.points import CurvePoints
from isoroc.kernels.sweep.quantiles import find_bracketing_points


def test_find_bracketing_points_uses_the_scales_of_each_subarray():
    points = CurvePoints(
        keys=np.arange(7),
        tp=np.array([0.0, 1.0, 1.0, 2.0, 0.0, 0.0, 3.0]),
        fp=np.array([0.0, 0.0, 2.0, 2.0, 0.0, 1.0, 1.0]),
        offsets=np.array([0, 4, 7]),
    )
    # The scaled sums are 0, 1, 3, 4 in the first subarray, and 0, 10, 13 in the second.
    class_scales = np.array([[1.0, 1.0], [10.0, 1.0]])
    levels = np.array([[1.0, 3.5], [5.0, 13.0]])
    lower, upper = find_bracketing_points(points, class_scales, levels)
    assert lower.keys.tolist() == [0, 2, 4, 5]
    assert upper.keys.tolist() == [1, 3, 5, 6]
