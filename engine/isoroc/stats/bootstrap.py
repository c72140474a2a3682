"""The stratified bootstrap of a curve.

A step of the curve holds the rows between two consecutive corner points. A draw only changes the
weight of each step, so the scores are never sorted again.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
lazy import polars as pl

from isoroc.config.scalars import validate_integer
from isoroc.errors import InputError
from isoroc.kernels.batch import NEGATIVE, POSITIVE, WEIGHT_SQUARES
from isoroc.kernels.confusion import Population
from isoroc.kernels.jit.compiler import Array, kernel, unsigned
from isoroc.kernels.keys import decode_key
from isoroc.kernels.sweep.auc import AucStatistics, compute_auc_sums
from isoroc.kernels.sweep.hull import compute_hull
from isoroc.kernels.sweep.merge import sweep_corner_points
from isoroc.kernels.sweep.optimum import compute_metric, find_best_points
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.runtime.resources import ResourceManager
from isoroc.stats.bands import MIN_EFFECTIVE_COUNT
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import MetricEvaluator, build_frame
from isoroc.stats.iso_performance import get_default_criterion
from isoroc.stats.resampling import ResamplingPlan

# `dataclass` resolves the annotations of its fields, even quoted ones, which would import Polars.
# The value of a type alias is evaluated only on demand.
type DataFrame = pl.DataFrame

# Up to this mean number of rows per step, drawing each row is faster than a binomial per step.
_MAX_ROWS_PER_STEP = 30
_MAX_CLASS_SIZE = 2**62  # Drawn counts are int64.
_BYTES_PER_POINT = 200  # The working memory of each thread.


class Interval(NamedTuple):
    """A confidence interval."""

    low: float
    high: float


@dataclass(frozen=True)
class Bootstrap:
    """Percentile intervals over bootstrap draws. Each draw selects its optimal threshold anew."""

    auc: Interval
    average_precision: Interval
    ks: Interval
    threshold: Interval
    """NaN if the optimum has fewer than five false positives or five false negatives."""
    optimism: float
    """The upward bias of `success` at the optimal threshold. Subtract it from that `success`."""
    draws: DataFrame = field(repr=False)
    """A frame with one row for each draw."""


class _DrawStatistics(NamedTuple):
    """The columns of `Bootstrap.draws`. Each is an array over draws."""

    auc: Array
    average_precision: Array
    ks: Array
    threshold: Array
    optimism: Array


def compute_bootstrap(curve: Curve, plan: ResamplingPlan, resources: ResourceManager) -> Bootstrap:
    """Resample `curve` within each class as `plan` specifies, and summarize the draws."""
    _validate_resamplable(curve, resources)
    points = CurvePoints.concatenate(curve.shards.map(_copy_corner_points))
    resampler = _CurveResampler(points, curve.evaluator)
    results = plan.run_draws(resampler.draw_statistics, len(points.keys), resources.thread_count)
    statistics = _DrawStatistics(*results)
    level = curve.evaluator.population_options.level
    return Bootstrap(
        auc=_compute_percentile_interval(statistics.auc, level),
        average_precision=_compute_percentile_interval(statistics.average_precision, level),
        ks=_compute_percentile_interval(statistics.ks, level),
        threshold=_compute_threshold_interval(curve, statistics.threshold),
        optimism=float(statistics.optimism.mean()),
        draws=build_frame(statistics._asdict()),
    )


def _validate_resamplable(curve: Curve, resources: ResourceManager) -> None:
    """Raise `InputError` for per-row costs, for a class that is too large, or for low memory."""
    if curve.evaluator.population_options.has_row_costs:
        raise InputError(
            "The bootstrap does not support per-row costs, because it resamples steps of the curve "
            "and not rows. Evaluate with scalar cost_fn and cost_fp, or use the confidence "
            "interval of `saved`, or use `compare` and its `contrast`."
        )
    population = curve.evaluator.population
    max_size = max(population.effective_size_pos, population.effective_size_neg)
    validate_integer("Each class's size", round(max_size), 1, _MAX_CLASS_SIZE)
    byte_count = _BYTES_PER_POINT * resources.thread_count * curve.corner_count
    hint = "At this size, use the closed-form intervals."
    resources.require_memory("The bootstrap", byte_count, hint)


def _copy_corner_points(shard_index: int, shard: Shard) -> CurvePoints:
    """Sweep `shard`, and copy its corner points so that the sweep's larger buffers are freed."""
    points = sweep_corner_points(shard).drop_shared_start(shard_index)
    return CurvePoints.concatenate([points])


def _compute_percentile_interval(values: Array, level: float) -> Interval:
    # The bounds are observed values and not interpolated, because a threshold may be infinite.
    bounds = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], method="nearest")
    return Interval(*bounds.tolist())


def _compute_threshold_interval(curve: Curve, thresholds: Array) -> Interval:
    """Compute the interval of the draws' optimal `thresholds`, or NaN if errors are too few."""
    evaluator = curve.evaluator
    criterion = get_default_criterion(evaluator.population_options)
    optimum = find_best_points(criterion, curve.hull, evaluator.populations)
    fp, fn = evaluator.compute_effective_errors(optimum)
    if min(fp.item(), fn.item()) < MIN_EFFECTIVE_COUNT:
        # The interval would be too narrow, because no draw contains rows that the sample lacks.
        return Interval(np.nan, np.nan)
    # A NaN threshold is the empty selection, which is stricter than any other threshold.
    strictest_threshold = -evaluator.score_order.sign * np.inf
    thresholds = np.where(np.isnan(thresholds), strictest_threshold, thresholds)
    return _compute_percentile_interval(thresholds, evaluator.population_options.level)


class _CurveResampler:
    """A generator of bootstrap draws from the corner `points` of one curve."""

    def __init__(self, points: CurvePoints, evaluator: MetricEvaluator) -> None:
        self._points = points
        self._evaluator = evaluator
        self._positive_sampler = _build_positive_sampler(points, evaluator.population)
        self._negative_sampler = _build_negative_sampler(points, evaluator.population)
        self._original_success = compute_metric("success", points, evaluator.populations)

    def draw_statistics(self, draw_count: int, generator: np.random.Generator) -> Array:
        """Make `draw_count` draws, and return their `_DrawStatistics` as an array [field, draw]."""
        evaluator = self._evaluator
        curves = self._draw_curves(draw_count, generator)
        populations = evaluator.populations.repeat(draw_count, axis=1)
        auc_statistics = AucStatistics(*compute_auc_sums(curves, populations).T)

        criterion = get_default_criterion(evaluator.population_options)
        optima = find_best_points(criterion, compute_hull(curves), populations)
        point_indices = optima.keys
        success = compute_metric("success", optima, populations)
        statistics = _DrawStatistics(
            auc=np.asarray(auc_statistics.auc),
            average_precision=np.asarray(
                auc_statistics.compute_average_precision(evaluator.population)
            ),
            ks=np.asarray(auc_statistics.ks),
            threshold=decode_key(self._points.keys[point_indices], evaluator.score_order.sign),
            optimism=success - self._original_success[point_indices],
        )
        return np.array(statistics)

    def _draw_curves(self, draw_count: int, generator: np.random.Generator) -> CurvePoints:
        """Draw one curve per subarray. The key of each point is its index in the original curve."""
        point_count = len(self._points.keys)
        tp, fp = np.empty((2, draw_count, point_count))
        for draw_index in range(draw_count):
            self._positive_sampler.draw_cumulative_counts(generator, tp[draw_index])
            self._negative_sampler.draw_cumulative_counts(generator, fp[draw_index])
        point_indices = np.tile(np.arange(point_count), draw_count)
        offsets = np.arange(draw_count + 1) * point_count
        return CurvePoints(point_indices, tp.ravel(), fp.ravel(), offsets)


class _MultinomialSampler:
    """A sampler of one class with uniform weights. Each draw has `effective_size` observations.

    `cumulative_counts` is the class's `tp` or `fp` at each point of the curve.
    """

    def __init__(self, cumulative_counts: Array, effective_size: float) -> None:
        step_counts = np.diff(cumulative_counts, prepend=0.0)
        self._total = cumulative_counts[-1]
        self._sample_size = max(round(effective_size), 1)
        self._step_indices = np.flatnonzero(step_counts)
        self._probabilities = step_counts[self._step_indices] / self._total

        self._step_index_by_row: Array | None = None  # It is set if rows are drawn one by one.
        has_small_steps = effective_size <= _MAX_ROWS_PER_STEP * len(self._step_indices)
        if has_small_steps and self._total == effective_size and not (step_counts % 1).any():
            all_step_indices = np.arange(len(step_counts), dtype=np.uint32)
            self._step_index_by_row = np.repeat(all_step_indices, step_counts.astype(int))

    def draw_cumulative_counts(self, generator: np.random.Generator, out: Array) -> None:
        """Write one draw's cumulative counts to `out`, scaled to the original total."""
        sample_size = self._sample_size
        step_counts = np.zeros(len(out), np.int64)
        if self._step_index_by_row is None:
            counts = generator.multinomial(sample_size, self._probabilities)
            step_counts[self._step_indices] = counts
        else:
            row_indices = generator.integers(sample_size, size=sample_size, dtype=np.uint32)
            _count_rows_by_step(row_indices, self._step_index_by_row, step_counts)
        np.divide(step_counts.cumsum(), sample_size / self._total, out=out)


class _PoissonSampler:
    """A sampler of one class with nonuniform weights. Each step's row count is a Poisson variate.

    Args:
        cumulative_counts: The class's `tp` or `fp` at each point of the curve.
        cumulative_squares: The running sum of its squared input weights at each point.
        total_weight: The sum of its input weights. With a `negative_rate` column, the counts are
            scaled to a different total.
    """

    def __init__(
        self, cumulative_counts: Array, cumulative_squares: Array, total_weight: float
    ) -> None:
        all_step_counts = np.diff(cumulative_counts, prepend=0.0)
        self._total = cumulative_counts[-1]
        self._step_indices = np.flatnonzero(all_step_counts)

        step_counts = all_step_counts[self._step_indices]
        step_weights = step_counts * (total_weight / self._total)
        step_squares = np.diff(cumulative_squares, prepend=0.0)[self._step_indices]
        # A difference of running sums can round to 0. Such a step counts as a single row.
        step_squares = np.where(step_squares > 0, step_squares, np.inf)
        self._effective_sizes = np.maximum(step_weights * step_weights / step_squares, 1.0)
        self._unit_weights = step_counts / self._effective_sizes

    def draw_cumulative_counts(self, generator: np.random.Generator, out: Array) -> None:
        """Write one draw's cumulative counts to `out`, scaled to the original total."""
        out[:] = 0.0
        while not out.any():  # An empty draw has no curve, so it is repeated.
            out[self._step_indices] = generator.poisson(self._effective_sizes) * self._unit_weights
        np.cumsum(out, out=out)
        out /= out[-1] / self._total
        np.minimum(out, self._total, out=out)


type _ClassSampler = _MultinomialSampler | _PoissonSampler


def _build_positive_sampler(points: CurvePoints, population: Population) -> _ClassSampler:
    if population.max_weight_pos:
        squares = points.sums[WEIGHT_SQUARES][:, POSITIVE]
        return _PoissonSampler(points.tp, squares, population.weight_pos)
    return _MultinomialSampler(points.tp, population.effective_size_pos)


def _build_negative_sampler(points: CurvePoints, population: Population) -> _ClassSampler:
    if population.max_weight_neg:
        squares = points.sums[WEIGHT_SQUARES][:, NEGATIVE]
        return _PoissonSampler(points.fp, squares, population.weight_neg)
    return _MultinomialSampler(points.fp, population.effective_size_neg)


@kernel
def _count_rows_by_step(row_indices: Array, step_index_by_row: Array, step_counts: Array) -> None:
    """Add 1 to `step_counts` at the step of each row in `row_indices`."""
    for i in range(len(row_indices)):
        step_counts[step_index_by_row[unsigned(row_indices[i])]] += 1
