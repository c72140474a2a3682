"""The values of a metric at many points, and the best point of each subarray.

`populations` has shape [field of `Population`, subarray].
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from isoroc.kernels.confusion import (
    MomentColumns,
    PointColumns,
    compute_rates_at,
    get_population_at,
    slice_points,
)
from isoroc.kernels.jit.compiler import Array, inline, kernel
from isoroc.kernels.metrics import LOW, METRICS, is_interval_bound
from isoroc.kernels.sweep.points import CurvePoints

type MetricKernel = Callable[
    [Array, Array, Array, Array, MomentColumns, MomentColumns, Array, Array], int
]

# Values with a smaller relative difference are tied.
TIE_TOLERANCE = 1e-12
_NO_INDEX = -1


@cache
def build_metric_kernel(name: str) -> MetricKernel:
    """Return the kernel that `fill_metric` runs for the metric `name`."""
    formula = METRICS[name].formula

    def fill_values(
        keys: Array,
        tp: Array,
        fp: Array,
        offsets: Array,
        weight_moments: MomentColumns,
        cost_sums: MomentColumns,
        populations: Array,
        out: Array,
    ) -> int:
        all_points = PointColumns(keys, tp, fp, offsets, weight_moments, cost_sums)
        nan_count = 0
        for subarray in range(populations.shape[1]):
            population = get_population_at(populations, subarray)
            start = offsets[subarray]
            stop = offsets[subarray + 1]
            points = slice_points(all_points, start)
            values = out[start:stop]
            for i in range(len(values)):
                value = formula(compute_rates_at(points, i, population))
                values[i] = value
                nan_count += value != value
        return nan_count

    # This names the compiled symbol and the cache file, which must differ between metrics.
    fill_values.__qualname__ = f"fill_{name}"
    return kernel(fill_values)


def fill_metric(name: str, points: CurvePoints, populations: Array, out: Array) -> int:
    """Write the metric `name` at each point to `out`, and return the number of NaN values."""
    columns = points.get_kernel_columns(is_interval_bound(name), METRICS[name].uses_costs)
    return build_metric_kernel(name)(*columns, populations, out)


def compute_metric(name: str, points: CurvePoints, populations: Array) -> Array:
    """Return the metric `name` at each point. It is NaN where it is undefined."""
    values = np.empty(len(points.tp))
    fill_metric(name, points, populations, values)
    return values


@inline
def compute_tie_floor(value: float) -> float:
    """Return the smallest number that is tied with `value`."""
    return value * (1.0 - TIE_TOLERANCE if value > 0.0 else 1.0 + TIE_TOLERANCE)


@kernel
def _write_best_indices(
    tp: Array, fp: Array, offsets: Array, objective_values: Array, known_best: float, out: Array
) -> None:
    for subarray in range(len(out)):
        start = offsets[subarray]
        stop = offsets[subarray + 1]
        best_value = known_best
        for i in range(start, stop):
            if objective_values[i] > best_value:
                best_value = objective_values[i]

        tie_floor = compute_tie_floor(best_value)
        best_index = _NO_INDEX
        for i in range(start, stop):
            if best_index >= 0 and fp[i] > fp[best_index]:
                break
            if objective_values[i] >= tie_floor and (best_index < 0 or tp[i] > tp[best_index]):
                best_index = i
        out[subarray] = best_index


def select_best_indices(
    points: CurvePoints, objective_values: Array, known_best: float = -np.inf
) -> Array:
    """Return the index of the maximum of `objective_values` in each subarray, or -1 for none.

    Among tied points the first is selected, unless a later one has the same `fp` and more `tp`.
    NaN is never selected, and neither is a value that is worse than `known_best`.
    """
    indices = np.empty(len(points.offsets) - 1, np.int64)
    _write_best_indices(points.tp, points.fp, points.offsets, objective_values, known_best, indices)
    return indices


def find_best_points(name: str, candidates: CurvePoints, populations: Array) -> CurvePoints:
    """Return each subarray's optimum of the metric `name`, or its first point if it has none.

    `candidates` must hold all corner points, or the vertices of the hull for a linear metric.
    """
    objective_values = compute_metric(name, candidates, populations)
    if METRICS[name].sense == LOW:
        objective_values = -objective_values
    indices = select_best_indices(candidates, objective_values)
    indices = np.maximum(indices, candidates.offsets[:-1])
    return candidates.take(indices, offsets=np.arange(len(indices) + 1))
