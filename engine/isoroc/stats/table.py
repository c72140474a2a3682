"""A curve as columns: at every threshold, at the hull's vertices, or downsampled for a chart."""

from collections import Counter
from collections.abc import Iterable, Sequence
from threading import Lock
from typing import NamedTuple

import numpy as np

from isoroc.config.types import TABLE_ROWS, TableRows
from isoroc.errors import validate_choice
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import METRICS, is_interval_bound
from isoroc.kernels.sweep.merge import sweep_all_points
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.runtime.resources import ResourceManager
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import DEFAULT_COLUMNS, Columns, MetricEvaluator, validate_columns
from isoroc.stats.iso_performance import compute_prior_ranges
from isoroc.stats.lookup import find_crossings
from isoroc.stats.point import Point

_BYTES_PER_VALUE = 8

# An outline combines uniform samples of the curve, samples of the hull's vertices, and geometric
# samples of both the TPR and the FPR up to `_MAX_LOW_RATE`.
_UNIFORM_SAMPLE_COUNT = 600
_VERTEX_SAMPLE_COUNT = 200
_LOW_RATE_SAMPLE_COUNT = 120
_MAX_LOW_RATE = 0.1
_MAX_OUTLINE_POINTS = _UNIFORM_SAMPLE_COUNT + _VERTEX_SAMPLE_COUNT + 2 * _LOW_RATE_SAMPLE_COUNT
_CHART_COLUMNS = ("apparent_success", "precision", "flagged", "lift", "lr_pos_low", "lr_pos_high")


class TableRequest(NamedTuple):
    """The columns and rows to compute from each shard.

    A request holds no input rows, so Spark can send it to the executors.

    Attributes:
        evaluator: The evaluator of the curve's metrics.
        column_names: The `POINT_FIELDS` to compute.
        flat_ends: None to keep every point. To keep only corner points, this says for each shard
            whether the first score of the next shard adds no true positive.
    """

    evaluator: MetricEvaluator
    column_names: Sequence[str]
    flat_ends: Sequence[bool] | None

    @classmethod
    def from_options(
        cls, curve: Curve, columns: Iterable[str] | None, rows: TableRows
    ) -> TableRequest:
        """Validate the public options `columns` and `rows`, and build the request for `curve`."""
        validate_choice("rows", rows, TABLE_ROWS)
        flat_ends = [*curve.flat_starts[1:], False] if rows == "corners" else None
        return cls(curve.evaluator, validate_columns(columns), flat_ends)

    def compute_points(self, shard_index: int, shard: Shard) -> CurvePoints:
        """Compute the points of `shard` that are rows of the table."""
        with_sums = any(map(_requires_payload_sums, self.column_names))
        points = sweep_all_points(shard, with_sums=with_sums)
        if self.flat_ends is None:
            return points.drop_shared_start(shard_index)
        is_next_step_flat = np.append(points.tp[1:] == points.tp[:-1], self.flat_ends[shard_index])
        is_corner = ~(is_next_step_flat[:-1] & is_next_step_flat[1:])
        # The first point of a later shard repeats the last point of the shard before it.
        is_kept = np.append(shard_index == 0, is_corner)
        return points.take(np.flatnonzero(is_kept))

    def count_rows(self, shard_index: int, shard: Shard) -> int:
        """Count the table rows of `shard`."""
        return len(self.compute_points(shard_index, shard).keys)

    def compute_columns(self, shard_index: int, shard: Shard) -> Columns:
        """Compute the table rows of `shard`."""
        points = self.compute_points(shard_index, shard)
        return self.evaluator.compute_columns(points, self.column_names)


class _TableWriter:
    """Preallocated columns that threads fill, one shard at a time and in any order.

    A shard's row offset is known once all earlier shards have been swept. Its rows are written at
    that moment, when its counts are usually still in cache. Unused capacity is never written, so it
    takes no physical memory.
    """

    def __init__(self, request: TableRequest, capacity: int) -> None:
        self._request = request
        self._columns = request.evaluator.allocate_columns(request.column_names, capacity)
        self._lock = Lock()  # It guards the three attributes below.
        self._pending_points: dict[int, CurvePoints] = {}  # The key is the shard index.
        self._next_shard_index = 0
        self._row_count = 0

    @property
    def columns(self) -> Columns:
        """The rows that have been written."""
        return self._slice_columns(0, self._row_count)

    def write_shard(self, shard_index: int, shard: Shard) -> Counter[str]:
        """Sweep `shard`, write each shard whose offset is now known, and return the NaN counts."""
        shard_points = self._request.compute_points(shard_index, shard)
        with self._lock:
            self._pending_points[shard_index] = shard_points
            reservations = self._reserve_rows()
        nan_counts = Counter[str]()
        for points, columns in reservations:
            nan_counts.update(self._request.evaluator.fill_columns(points, columns))
        return nan_counts

    def _reserve_rows(self) -> list[tuple[CurvePoints, Columns]]:
        """Remove the pending shards that are next in order, and pair each with its output rows."""
        reservations = []
        while self._next_shard_index in self._pending_points:
            points = self._pending_points.pop(self._next_shard_index)
            start = self._row_count
            self._row_count += len(points.keys)
            self._next_shard_index += 1
            reservations.append((points, self._slice_columns(start, self._row_count)))
        return reservations

    def _slice_columns(self, start: int, stop: int) -> Columns:
        return {name: values[start:stop] for name, values in self._columns.items()}


def get_max_row_count(curve: Curve, has_all_rows: bool) -> int:
    """Return an upper bound on the rows of the full table, or else of the table of corners."""
    return curve.shards.row_count + 1 if has_all_rows else curve.corner_count


def compute_table(
    curve: Curve, request: TableRequest, resources: ResourceManager
) -> tuple[Columns, Counter[str]]:
    """Compute the whole table in memory, and return its columns and their NaN counts."""
    bytes_per_row = _BYTES_PER_VALUE * len(request.column_names)
    capacity = get_max_row_count(curve, has_all_rows=request.flat_ends is None)
    if not resources.has_memory_for(bytes_per_row * capacity):
        # With tied scores the table may still fit. The exact count costs one more sweep.
        capacity = sum(curve.shards.map(request.count_rows))
        hint = "Stream it to a file with write_table (--table), or use rows='corners'."
        resources.require_memory("The table", bytes_per_row * capacity, hint)
    writer = _TableWriter(request, capacity)
    nan_counts = sum(curve.shards.map(writer.write_shard), Counter[str]())
    return writer.columns, nan_counts


def compute_hull_table(curve: Curve, names: Sequence[str]) -> Columns:
    """Compute the columns `names` at each hull vertex, and the priors for which it is optimal."""
    priors = compute_prior_ranges(curve.compute_hull_slopes(), curve.evaluator.population_options)
    prior_ranges = {"prior_min": priors[:-1], "prior_max": priors[1:]}
    return curve.evaluator.compute_columns(curve.hull, names) | prior_ranges


def compute_outline(curve: Curve, optimum: Point) -> Columns:
    """Compute the columns that charts need, at the points that `downsample_curve` selects."""
    points = downsample_curve(curve, optimum)
    return curve.evaluator.compute_columns(points, [*DEFAULT_COLUMNS, *_CHART_COLUMNS])


def downsample_curve(curve: Curve, optimum: Point) -> CurvePoints:
    """Select about a thousand points that draw `curve` with no visible change.

    No point is interpolated. `optimum` is included if it is a hull vertex.
    """
    request = TableRequest(curve.evaluator, _CHART_COLUMNS, flat_ends=None)
    if (
        curve.corner_count <= _MAX_OUTLINE_POINTS
        and sum(curve.shards.map(request.count_rows)) <= _MAX_OUTLINE_POINTS
    ):
        return CurvePoints.concatenate(curve.shards.map(request.compute_points))

    points = CurvePoints.concatenate([*_sample_hull(curve.hull, optimum), *_sample_by_rates(curve)])
    _, distinct_indices = np.unique(points.keys, return_index=True)
    return points.take(distinct_indices)


def _sample_hull(hull: CurvePoints, optimum: Point) -> list[CurvePoints]:
    """Sample `hull` at `optimum` and at evenly spaced vertices."""
    optimum_indices = np.flatnonzero((hull.tp == optimum.tp) & (hull.fp == optimum.fp))
    positions = np.linspace(0, len(hull.keys) - 1, _VERTEX_SAMPLE_COUNT)
    return [hull.take(optimum_indices), hull.take(positions.round().astype(int))]


def _sample_by_rates(curve: Curve) -> list[CurvePoints]:
    """Sample `curve` uniformly in TPR + FPR, and geometrically at low TPR and at low FPR."""
    population = curve.evaluator.population
    tpr_per_tp = 1 / population.n_pos
    fpr_per_fp = 1 / population.n_neg
    rate_sums = np.linspace(0, 2, _UNIFORM_SAMPLE_COUNT)[1:]
    low_tprs = _list_low_rates(population.effective_size_pos)
    low_fprs = _list_low_rates(population.effective_size_neg)
    uniform_points, _ = find_crossings(curve, tpr_per_tp, fpr_per_fp, rate_sums)
    low_tpr_points, _ = find_crossings(curve, tpr_per_tp, 0, low_tprs)
    low_fpr_points, _ = find_crossings(curve, 0, fpr_per_fp, low_fprs)
    return [uniform_points, low_tpr_points, low_fpr_points]


def _list_low_rates(effective_size: float) -> Array:
    """List geometrically spaced rates from that of a single row up to `_MAX_LOW_RATE`."""
    min_rate = min(1 / effective_size, _MAX_LOW_RATE)
    return np.geomspace(min_rate, _MAX_LOW_RATE, _LOW_RATE_SAMPLE_COUNT)


def _requires_payload_sums(column_name: str) -> bool:
    """Return whether the column depends on the running sums of squared weights or of costs."""
    if is_interval_bound(column_name):
        return True
    return column_name in METRICS and METRICS[column_name].uses_costs
