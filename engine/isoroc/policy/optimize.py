"""Branch-and-bound search for the optimal threshold, without materializing the whole curve."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from isoroc.errors import InputError
from isoroc.kernels.batch import NEGATIVE, WEIGHT
from isoroc.kernels.confusion import Population
from isoroc.kernels.metrics import LOW, METRICS
from isoroc.kernels.sweep.merge import sweep_all_points, sweep_corner_points
from isoroc.kernels.sweep.optimum import compute_tie_floor, find_best_points, select_best_indices
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.policy.objective import Objective
from isoroc.policy.pruning import compute_max_objectives, compute_pruning_cutoff, prune_points
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import MetricEvaluator
from isoroc.stats.iso_performance import get_default_criterion
from isoroc.stats.point import Point

_FIRST_PASS_SHARD_COUNT = 2


class NoThresholdError(InputError):
    """No threshold satisfies the constraints and has a defined criterion."""


class _ShardOptimum(NamedTuple):
    """The result of searching one shard."""

    objective_value: float  # The shard's maximum, which `point` reaches within the tie tolerance.
    point: CurvePoints


def _search_shard(
    objective: Objective,
    evaluator: MetricEvaluator,
    external_max: float,
    shard_index: int,
    shard: Shard,
) -> _ShardOptimum | None:
    """Find the best point of `shard`.

    `external_max` is the highest objective value in other shards, or -inf to ignore them. Return
    None if no point is feasible, or if none ties with or exceeds `external_max`.
    """
    if objective.is_monotone and not evaluator.is_nonuniform:
        points = prune_points(objective, sweep_corner_points(shard), evaluator.populations)
    elif objective.is_linear:
        points = sweep_corner_points(shard)
    else:
        points = sweep_all_points(shard)
    objective_values = objective.compute_values(points, evaluator.populations)
    if shard_index > 0:
        objective_values[0] = np.nan  # The first point belongs to the previous shard.

    max_value = float(np.fmax.reduce(objective_values))
    if math.isnan(max_value):
        return None
    best_index = select_best_indices(points, objective_values, external_max).item()
    if best_index < 0:
        return None
    return _ShardOptimum(max_value, points.take(np.array([best_index])))


def _search_shards(curve: Curve, objective: Objective) -> dict[int, _ShardOptimum]:
    """Return the optimum of each shard that pruning does not exclude, in order of shard index."""
    search = partial(_search_shard, objective, curve.evaluator, -math.inf)
    if not curve.shards.splitters.size:
        optimum = curve.shards.map(search)[0]
        return {} if optimum is None else {0: optimum}

    max_objectives = compute_max_objectives(curve, objective)
    hull_values = objective.compute_values(curve.hull, curve.evaluator.populations)
    best_value = float(np.fmax.reduce(hull_values, initial=-np.inf))

    # The shards with the highest upper bounds go first, because their optima prune most others.
    search_order = np.argsort(-max_objectives, kind="stable")
    first_pass = search_order[:_FIRST_PASS_SHARD_COUNT]
    second_pass = search_order[_FIRST_PASS_SHARD_COUNT:]
    optima = {}
    for candidates in (first_pass, second_pass):
        cutoff = compute_pruning_cutoff(curve, objective.criterion, best_value)
        shard_indices = sorted(candidates[max_objectives[candidates] >= cutoff].tolist())
        if not shard_indices:
            continue
        results = curve.shards.map(search, shard_indices)
        for shard_index, optimum in zip(shard_indices, results, strict=True):
            if optimum is not None:
                optima[shard_index] = optimum
                best_value = max(best_value, optimum.objective_value)
    return dict(sorted(optima.items()))


def _select_global_optimum(
    curve: Curve, objective: Objective, optima: dict[int, _ShardOptimum]
) -> CurvePoints:
    """Select among the shards' `optima`. Ties go to the lowest fp, and then to the highest tp."""
    max_value = max(optimum.objective_value for optimum in optima.values())
    best_point = None
    for shard_index, optimum in optima.items():
        start_fp = curve.shards.prefix_sums[WEIGHT][shard_index, NEGATIVE]
        if best_point is not None and start_fp > best_point.fp:
            break
        if optimum.objective_value < compute_tie_floor(max_value):
            continue
        if optimum.objective_value < max_value:
            # This shard ties with the maximum, but it resolved its ties against a lower value.
            search = partial(_search_shard, objective, curve.evaluator, max_value)
            optimum = curve.shards.map(search, [shard_index])[0] or optimum
        point = optimum.point
        if best_point is None or (point.fp == best_point.fp and point.tp > best_point.tp):
            best_point = point
    assert best_point is not None  # The shard with the maximum always qualifies.
    return best_point


def _build_no_threshold_error(objective: Objective) -> NoThresholdError:
    conditions = [*map(str, objective.constraints), f"a defined {objective.criterion}"]
    message = f"No threshold has {' and '.join(conditions)}."
    if objective.constraints:
        message += " Relax a constraint in at_least or at_most."
    return NoThresholdError(message)


def find_best_curve_point(curve: Curve, objective: Objective) -> CurvePoints:
    """Return the optimum of `objective` as CurvePoints of length 1, or raise NoThresholdError."""
    evaluator = curve.evaluator
    uses_row_costs = (
        METRICS[objective.criterion].uses_costs and evaluator.population_options.has_row_costs
    )
    if objective.is_linear and not uses_row_costs:
        return find_best_points(objective.criterion, curve.hull, evaluator.populations)

    optima = _search_shards(curve, objective)
    if not optima:
        raise _build_no_threshold_error(objective)
    return _select_global_optimum(curve, objective, optima)


def find_best_point(curve: Curve, objective: Objective) -> Point:
    """Return the optimum of `objective` as a Point, or raise NoThresholdError."""
    return curve.evaluator.build_point(find_best_curve_point(curve, objective))


def find_iso_optimum(curve: Curve) -> Point:
    """Return the point at which the iso-performance line touches the ROC curve."""
    criterion = get_default_criterion(curve.evaluator.population_options)
    return find_best_point(curve, Objective(criterion, ()))


def get_worst_value(name: str, population: Population) -> float:
    """Return the value of the metric `name` to use when no threshold satisfies the constraints.

    This is the worst end of the metric's range, except that a cost or a saving stays finite.
    """
    metric = METRICS[name]
    if name.startswith(("cost", "saved")):
        max_row_cost = max(population.cost_fn, population.cost_fp) + population.cost_flag
        return -metric.sense * max_row_cost
    min_value, max_value = metric.value_range
    return max_value if metric.sense == LOW else min_value
