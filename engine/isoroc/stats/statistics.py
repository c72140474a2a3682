"""Compute the requested statistics of a shard, and merge those of the shards of one curve.

A shard is either one score range of a large curve, or many complete small curves with one subarray
each. `compute_statistics` serves both.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from isoroc.kernels.batch import AMOUNT, NO_VALUES, WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.partition.runs import GatheredRows
from isoroc.kernels.sweep.auc import compute_auc_sums, merge_auc_sums
from isoroc.kernels.sweep.average_precision import compute_average_precision_bounds
from isoroc.kernels.sweep.cross_validation import (
    compute_fold_savings,
    merge_held_out_savings,
    sum_held_out_savings,
)
from isoroc.kernels.sweep.hull import compute_hull
from isoroc.kernels.sweep.merge import sweep_all_points, sweep_corner_points
from isoroc.kernels.sweep.optimum import compute_metric, find_best_points
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.kernels.sweep.shards import ShardSet
from isoroc.stats.deciles import compute_group_deciles
from isoroc.stats.evaluator import MetricEvaluator

NO_POINTS = CurvePoints.from_arrays(NO_VALUES, NO_VALUES, NO_VALUES)


class StatisticsRequest(NamedTuple):
    """The statistics to compute. It holds no rows, so Spark can send it to its workers.

    The last three options apply only to complete curves, and their results cannot be merged.

    Attributes:
        evaluator: Has a population for each subarray of the shard.
        with_auc: Compute `auc_sums`.
        with_precision_bounds: Compute `precision_bounds`.
        with_shape: Compute `shape`. The shard must have a single subarray.
        with_savings: Compute `fold_savings` and `held_out_savings`.
        loss_function: Computes `loss_sums` from the shard's rows.
        threshold_key: The sort key at which to find `deployed_points`.
        criterion: The metric that `best_points` optimise.
        with_deciles: Compute `deciles`.
    """

    evaluator: MetricEvaluator
    with_auc: bool = False
    with_precision_bounds: bool = False
    with_shape: bool = False
    with_savings: bool = False
    loss_function: Callable[[GatheredRows], Array] | None = None
    threshold_key: int | None = None
    criterion: str | None = None
    with_deciles: bool = False


class CurveShape(NamedTuple):
    """A summary of the points of one or more shards, from which searches and tables are planned.

    Attributes:
        hull: The vertices of the upper convex hull.
        corner_count: The number of corner points.
        flat_starts: For each shard, whether its first score has no positive row.
        max_savings: For each shard, its largest `saved`. NaN unless a cost is a column.
    """

    hull: CurvePoints = NO_POINTS
    corner_count: int = 0
    flat_starts: Sequence[bool] = ()
    max_savings: Sequence[float] = ()


class Statistics(NamedTuple):
    """A row or a point for each subarray. A statistic that was not requested is empty.

    Attributes:
        auc_sums: [subarray, field], the fields of `AucStatistics`.
        precision_bounds: [subarray, (low, high)], the interval of average precision. Rounding can
            take a bound above 1.
        shape: The summary of the points.
        fold_savings: The result of `compute_fold_savings`.
        held_out_savings: [subarray], the cost saved by thresholds tuned on the other folds.
        loss_sums: The result of the request's `loss_function`.
        deployed_points: The points at the request's `threshold_key`.
        best_points: The optima of the request's `criterion`.
        deciles: The result of `Deciles.to_array`.
    """

    auc_sums: Array = NO_VALUES
    precision_bounds: Array = NO_VALUES
    shape: CurveShape = CurveShape()
    fold_savings: Array = NO_VALUES
    held_out_savings: Array = NO_VALUES
    loss_sums: Array = NO_VALUES
    deployed_points: CurvePoints = NO_POINTS
    best_points: CurvePoints = NO_POINTS
    deciles: Array = NO_VALUES


def compute_statistics(shard: Shard, request: StatisticsRequest) -> Statistics:
    """Compute the statistics in `request` for each subarray of `shard`, in at most one sweep."""
    populations = request.evaluator.populations
    points = _sweep_required_points(shard, request)

    # A statistic that is not requested stays empty.
    auc_sums = precision_bounds = fold_savings = held_out_savings = loss_sums = deciles = NO_VALUES
    deployed_points = best_points = NO_POINTS
    if request.with_auc:
        auc_sums = compute_auc_sums(points, populations)
    if request.with_precision_bounds:
        precision_bounds = compute_average_precision_bounds(points, populations)
    if request.with_savings:
        fold_savings = compute_fold_savings(points, populations)
        held_out_savings = sum_held_out_savings(fold_savings)
    if request.loss_function is not None:
        loss_sums = request.loss_function(shard.rows)
    if request.threshold_key is not None:
        deployed_points = points.find_at_key(request.threshold_key)
    if request.criterion is not None:
        best_points = find_best_points(request.criterion, points, populations)
    if request.with_deciles:
        deciles = compute_group_deciles(points, request.evaluator).to_array()
    return Statistics(
        auc_sums=auc_sums,
        precision_bounds=precision_bounds,
        shape=_compute_shape(points, populations) if request.with_shape else CurveShape(),
        fold_savings=fold_savings,
        held_out_savings=held_out_savings,
        loss_sums=loss_sums,
        deployed_points=deployed_points,
        best_points=best_points,
        deciles=deciles,
    )


def merge_statistics(
    shard_statistics: Sequence[Statistics], request: StatisticsRequest, weight_prefix_sums: Array
) -> Statistics:
    """Merge the statistics of all the shards of one curve into those of a single subarray.

    Args:
        shard_statistics: The results of `compute_statistics`, in the order of the shards.
        request: The request that produced them.
        weight_prefix_sums: [shard + 1, class], the weight above each shard, and then the totals.
    """
    if len(shard_statistics) == 1:
        return shard_statistics[0]

    merged = Statistics()
    if request.with_auc:
        auc_sums = np.concatenate([statistics.auc_sums for statistics in shard_statistics])
        auc_statistics = merge_auc_sums(auc_sums, np.diff(weight_prefix_sums, axis=0))
        field_count = auc_sums.shape[1]  # With uniform weights, the optional fields are absent.
        merged = merged._replace(auc_sums=np.array([auc_statistics[:field_count]]))
    if request.with_precision_bounds:
        precision_bounds = [statistics.precision_bounds for statistics in shard_statistics]
        merged = merged._replace(precision_bounds=np.sum(precision_bounds, axis=0))
    if request.with_shape:
        shapes = [statistics.shape for statistics in shard_statistics]
        merged = merged._replace(shape=_merge_shapes(shapes))
    if request.with_savings:
        fold_savings = np.concatenate([statistics.fold_savings for statistics in shard_statistics])
        merged = merged._replace(held_out_savings=np.array([merge_held_out_savings(fold_savings)]))
    if request.loss_function is not None:
        loss_sums = [statistics.loss_sums for statistics in shard_statistics]
        merged = merged._replace(loss_sums=np.sum(loss_sums, axis=0))
    return merged


def compute_merged_statistics(shards: ShardSet, request: StatisticsRequest) -> Statistics:
    """Compute the statistics of one curve, in one pass over its `shards`."""
    shard_statistics = shards.map(partial(_compute_shard_statistics, request))
    return merge_statistics(shard_statistics, request, shards.prefix_sums[WEIGHT])


def _compute_shard_statistics(
    request: StatisticsRequest, _shard_index: int, shard: Shard
) -> Statistics:
    return compute_statistics(shard, request)


def _sweep_required_points(shard: Shard, request: StatisticsRequest) -> CurvePoints:
    """Run the cheapest sweep that serves `request`. The losses alone need none."""
    if request.with_savings or request.with_deciles or request.threshold_key is not None:
        return sweep_all_points(shard)
    if request.with_auc or request.with_precision_bounds or request.with_shape or request.criterion:
        return sweep_corner_points(shard)
    return NO_POINTS


def _compute_shape(points: CurvePoints, populations: Array) -> CurveShape:
    max_saving = math.nan
    if AMOUNT in points.sums:
        max_saving = compute_metric("saved", points, populations).max()
    return CurveShape(
        hull=compute_hull(points),
        corner_count=len(points.keys),
        flat_starts=[points.tp[1] == points.tp[0]],
        max_savings=[max_saving],
    )


def _merge_shapes(shapes: Sequence[CurveShape]) -> CurveShape:
    vertices = [shape.hull.drop_shared_start(index) for index, shape in enumerate(shapes)]
    return CurveShape(
        hull=compute_hull(CurvePoints.concatenate(vertices)),
        corner_count=sum(shape.corner_count for shape in shapes),
        flat_starts=[is_flat for shape in shapes for is_flat in shape.flat_starts],
        max_savings=[saving for shape in shapes for saving in shape.max_savings],
    )
