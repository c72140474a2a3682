"""Look up points of a curve by threshold or by level, sweeping only the shards that hold them."""

from functools import partial
from typing import Protocol

import numpy as np

from isoroc.kernels.batch import WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.sweep.merge import sweep_all_points
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.kernels.sweep.shards import ShardSet
from isoroc.stats.evaluator import MetricEvaluator
from isoroc.stats.point import Point


class ShardedCurve(Protocol):
    """The attributes of a `Curve` that a lookup reads."""

    @property
    def shards(self) -> ShardSet:
        """The curve's rows."""

    @property
    def evaluator(self) -> MetricEvaluator:
        """The evaluator of the curve's population."""


def find_point_at(curve: ShardedCurve, threshold: float | None) -> Point:
    """Return the operating point of `threshold`. None is the empty selection."""
    sort_key = curve.evaluator.score_order.encode_threshold(threshold)
    points = find_points_at_keys(curve, np.array([sort_key]))
    return curve.evaluator.build_point(points)


def find_points_at_keys(curve: ShardedCurve, keys: Array) -> CurvePoints:
    """Return, for each of the ascending sort `keys`, the point that flags all rows up to it."""
    shard_indices = np.searchsorted(curve.shards.splitters, keys, side="right")
    keys_by_shard = _group_by_shard(keys, shard_indices)
    search = partial(_search_shard_for_keys, keys_by_shard)
    shard_points = curve.shards.map(search, list(keys_by_shard))
    return CurvePoints.concatenate(shard_points)._replace(keys=keys)


def find_crossed_segments(
    curve: ShardedCurve, tp_coefficient: float, fp_coefficient: float, levels: Array
) -> tuple[CurvePoints, CurvePoints]:
    """Return the start and end points of the line segment on which the curve reaches each level.

    The level of a point is `tp_coefficient * tp + fp_coefficient * fp`. `levels` must be positive
    and ascending. A level beyond the end of the curve selects its last line segment.
    """
    boundary_fp, boundary_tp = curve.shards.prefix_sums[WEIGHT].T
    boundary_levels = tp_coefficient * boundary_tp + fp_coefficient * boundary_fp
    levels = np.minimum(levels, boundary_levels[-1])
    shard_indices = np.searchsorted(boundary_levels[1:], levels)
    levels_by_shard = _group_by_shard(levels, shard_indices)

    search = partial(_search_shard_for_levels, tp_coefficient, fp_coefficient, levels_by_shard)
    endpoints = CurvePoints.concatenate(curve.shards.map(search, list(levels_by_shard)))
    start_indices = np.arange(0, len(endpoints.tp), 2)
    return endpoints.take(start_indices), endpoints.take(start_indices + 1)


def find_crossings(
    curve: ShardedCurve, tp_coefficient: float, fp_coefficient: float, levels: Array
) -> tuple[CurvePoints, CurvePoints]:
    """Return the first point that reaches each level, and the interpolated point exactly at it.

    The arguments are those of `find_crossed_segments`.
    """
    starts, ends = find_crossed_segments(curve, tp_coefficient, fp_coefficient, levels)
    start_levels = tp_coefficient * starts.tp + fp_coefficient * starts.fp
    end_levels = tp_coefficient * ends.tp + fp_coefficient * ends.fp
    excess_fraction = np.maximum(end_levels - levels, 0.0) / (end_levels - start_levels)
    tp = ends.tp - excess_fraction * (ends.tp - starts.tp)
    fp = ends.fp - excess_fraction * (ends.fp - starts.fp)
    return ends, CurvePoints.from_arrays(ends.keys, tp, fp)


def _group_by_shard(queries: Array, shard_indices: Array) -> dict[int, Array]:
    """Group `queries` by their `shard_indices`, in ascending order of the index."""
    distinct_indices = sorted(set(shard_indices.tolist()))
    return {index: queries[shard_indices == index] for index in distinct_indices}


def _search_shard_for_keys(
    keys_by_shard: dict[int, Array], shard_index: int, shard: Shard
) -> CurvePoints:
    points = sweep_all_points(shard)
    indices = np.searchsorted(points.keys[1:], keys_by_shard[shard_index], side="right")
    return points.take(indices)


def _search_shard_for_levels(
    tp_coefficient: float,
    fp_coefficient: float,
    levels_by_shard: dict[int, Array],
    shard_index: int,
    shard: Shard,
) -> CurvePoints:
    """Return two consecutive points for each level: the start and the end of its line segment."""
    points = sweep_all_points(shard)
    point_levels = tp_coefficient * points.tp + fp_coefficient * points.fp
    end_indices = np.searchsorted(point_levels, levels_by_shard[shard_index])
    end_indices = end_indices.clip(1, len(points.tp) - 1)
    return points.take(np.column_stack([end_indices - 1, end_indices]).ravel())
