"""Upper bounds on the objective value in each shard, so that a search can skip most shards.

Every metric is monotone in tp, in fp and in the sums of the per-row costs. Its extremes within a
shard are therefore at the corners of the bounding box that the shard's prefix sums span.
"""

from itertools import product

import numpy as np

from isoroc.kernels import sizes
from isoroc.kernels.batch import AMOUNT, AMOUNT_SQUARES, NEGATIVE, POSITIVE, WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.keys import MAX_KEY
from isoroc.kernels.metrics import HIGH, METRICS, is_interval_bound, strip_bound_suffix
from isoroc.kernels.sweep.optimum import compute_metric
from isoroc.kernels.sweep.points import CurvePoints, PayloadSums
from isoroc.policy.objective import Objective
from isoroc.stats.curve import Curve

_PRUNING_TOLERANCE = 1e-9  # Far larger than rounding errors and than the tie tolerance.
_MIN_RANGE_COUNT = 4  # With fewer ranges, pruning costs more than it saves.
# These select the prefix sums at the start and at the end of each shard.
_SHARD_STARTS = slice(None, -1)
_SHARD_ENDS = slice(1, None)


def _list_extreme_cost_sums(prefix_sums: PayloadSums) -> list[PayloadSums]:
    """Return the best and the worst cost sums of each shard, each of shape [shard, class].

    Without per-row costs, return one empty mapping.
    """
    if AMOUNT not in prefix_sums:
        return [{}]
    fp_costs = prefix_sums[AMOUNT][:, NEGATIVE]
    tp_costs = prefix_sums[AMOUNT][:, POSITIVE]
    best_sums = np.column_stack([fp_costs[_SHARD_STARTS], tp_costs[_SHARD_ENDS]])
    worst_sums = np.column_stack([fp_costs[_SHARD_ENDS], tp_costs[_SHARD_STARTS]])
    return [{AMOUNT: sums, AMOUNT_SQUARES: sums} for sums in (best_sums, worst_sums)]


def _build_box_corners(curve: Curve) -> CurvePoints:
    """Return the corners of every shard's bounding box, flattened from shape [corner, shard]."""
    prefix_sums = curve.shards.prefix_sums
    tp = prefix_sums[WEIGHT][:, POSITIVE]
    fp = prefix_sums[WEIGHT][:, NEGATIVE]
    keys = np.full(len(tp) - 1, MAX_KEY)
    extremes = product(
        (tp[_SHARD_STARTS], tp[_SHARD_ENDS]),
        (fp[_SHARD_STARTS], fp[_SHARD_ENDS]),
        _list_extreme_cost_sums(prefix_sums),
    )
    corners = [
        CurvePoints.from_arrays(keys, corner_tp, corner_fp, cost_sums)
        for corner_tp, corner_fp, cost_sums in extremes
    ]
    return CurvePoints.concatenate(corners)


def _compute_upper_bounds(curve: Curve, box_corners: CurvePoints, name: str, sign: float) -> Array:
    """Return an upper bound on `sign` times the metric `name` for each shard, or infinity."""
    shard_count = len(curve.shards.splitters) + 1
    if is_interval_bound(name):
        is_conservative = name.endswith("_low") == (sign == HIGH)
        if not is_conservative:
            # Times `sign`, this confidence bound exceeds its estimate by an unknown amount.
            return np.full(shard_count, np.inf)
        if curve.evaluator.is_nonuniform or not METRICS[name].is_monotone:
            name = strip_bound_suffix(name)
    values = compute_metric(name, box_corners, curve.evaluator.populations)
    values = sign * values.reshape(-1, shard_count)
    return np.asarray(np.where(np.isnan(values), np.inf, values).max(axis=0))


def compute_pruning_cutoff(curve: Curve, name: str, value: float) -> float:
    """Return the upper bound below which a shard cannot tie with `value` of the metric `name`."""
    if not np.isfinite(value):
        return value
    metric_scale = 1.0
    if METRICS[name].uses_costs:
        population = curve.evaluator.population
        metric_scale = population.cost_fn + population.cost_fp + population.cost_flag
    return value - _PRUNING_TOLERANCE * (abs(value) + metric_scale)


def compute_max_objectives(curve: Curve, objective: Objective) -> Array:
    """Return an upper bound on the objective value for each shard.

    The bound is NaN for a shard in which no point can satisfy the constraints.
    """
    if objective.is_linear and objective.criterion != "value_tpr" and curve.max_savings:
        # The criterion is `saved` or `cost`, so the first sweep found each shard's exact maximum.
        max_objectives = np.array(curve.max_savings)
        if objective.criterion == "cost":
            population = curve.evaluator.population
            empty_selection_cost = population.prior * population.cost_fn
            max_objectives -= empty_selection_cost
        return max_objectives

    box_corners = _build_box_corners(curve)
    sense = METRICS[objective.criterion].sense
    max_objectives = _compute_upper_bounds(curve, box_corners, objective.criterion, sense)
    for constraint in objective.constraints:
        upper_bounds = _compute_upper_bounds(
            curve, box_corners, constraint.metric, constraint.sense
        )
        signed_target = constraint.sense * constraint.target
        cutoff = compute_pruning_cutoff(curve, constraint.metric, signed_target)
        max_objectives[upper_bounds < cutoff] = np.nan
    return max_objectives


def prune_points(objective: Objective, points: CurvePoints, populations: Array) -> CurvePoints:
    """Drop the ranges of one shard's `points` that cannot hold the optimum of `objective`.

    The objective must be monotone, so that no point of a range beats the range's first fp together
    with its last tp. This makes a search for the best `lr_pos_low` about three times as fast.
    """
    point_count = len(points.tp)
    range_size = sizes.POINTS_PER_RANGE
    if point_count <= _MIN_RANGE_COUNT * range_size:
        return points
    first_indices = np.arange(0, point_count, range_size)
    last_indices = np.minimum(first_indices + range_size, point_count) - 1
    best_value = np.fmax.reduce(objective.compute_values(points.take(first_indices), populations))

    keys = np.full(len(first_indices), MAX_KEY)
    box_corners = CurvePoints.from_arrays(keys, points.tp[last_indices], points.fp[first_indices])
    upper_bounds = objective.compute_values(box_corners, populations)
    is_pruned = upper_bounds < best_value * (1.0 - _PRUNING_TOLERANCE)
    is_pruned[0] = False  # The caller relies on the shard's first point staying at index 0.
    is_kept = ~is_pruned.repeat(range_size)[:point_count]
    return points.take(np.flatnonzero(is_kept))
