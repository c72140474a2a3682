"""An ROC curve: its shards, its population, and the statistics of one sweep over them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from isoroc.config.population import PopulationOptions
from isoroc.config.scalars import validate_fraction
from isoroc.errors import InputError
from isoroc.kernels.batch import AMOUNT, CLASSES, NEGATIVE, NO_VALUES, WEIGHT
from isoroc.kernels.confusion import PRIOR_FROM_COUNTS, PRIOR_GIVEN
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.sweep.auc import AucStatistics, compute_auc_sums
from isoroc.kernels.sweep.merge import sweep_corner_points
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.kernels.sweep.shards import ShardSet, rescale_prefix_sums
from isoroc.kernels.sweep.weight_bounds import (
    TREND_FIELD_COUNT,
    WEIGHT_TREND,
    compute_boundary_weights,
    compute_trend_statistics,
    is_non_monotone,
)
from isoroc.stats.evaluator import MetricEvaluator
from isoroc.stats.population import restate_populations
from isoroc.stats.statistics import StatisticsRequest, compute_merged_statistics

_COST_COLUMN_OPTIONS = ("cost_fp", "cost_fn")  # In the order of `PopulationOptions.cost_columns`.


class Curve(NamedTuple):
    """The ROC curve of one score. Create one with `compute_curve`.

    Attributes:
        shards: The rows.
        evaluator: Computes metrics under the current population.
        swept_prior: The prior of the sweep. The precision sum in `auc_sums` holds only for it.
        auc_sums: [1, field], the fields of `AucStatistics`.
        precision_bounds: [1, (low, high)], the interval of average precision. Empty if unknown.
        hull: The vertices of the upper convex hull.
        corner_count: The number of corner points.
        flat_starts: For each shard, whether its first score has no positive row.
        max_savings: For each shard, its largest `saved`. Empty if unknown, and NaN unless a cost
            is a column.
    """

    shards: ShardSet
    evaluator: MetricEvaluator
    swept_prior: float
    auc_sums: Array
    precision_bounds: Array
    hull: CurvePoints
    corner_count: int
    flat_starts: Sequence[bool]
    max_savings: Sequence[float]

    @property
    def auc_statistics(self) -> AucStatistics:
        """The values of `auc_sums` by name."""
        return _parse_auc_sums(self.auc_sums)

    def with_population(
        self, population_options: PopulationOptions, prior: float, prior_source: float = PRIOR_GIVEN
    ) -> Self:
        """Return the same rows at `prior`, with the costs and level of `population_options`."""
        _validate_cost_columns_match(self.evaluator.population_options, population_options)
        if prior_source == PRIOR_GIVEN:
            population_options = population_options.with_prior(prior)
        populations = restate_populations(
            self.evaluator.populations, population_options, prior, prior_source
        )
        evaluator = self.evaluator._replace(
            population_options=population_options, populations=populations
        )
        return self._replace(evaluator=evaluator, precision_bounds=NO_VALUES, max_savings=())

    def with_population_of(self, other: Curve) -> Self:
        """Return the same rows with the prior, costs and level of `other`.

        A prior that `other` estimated from its counts stays uncertain, but these rows are not a
        simple random sample at that prior.
        """
        population = other.evaluator.population
        prior_source = PRIOR_GIVEN if population.prior_source == PRIOR_GIVEN else PRIOR_FROM_COUNTS
        return self.with_population(
            other.evaluator.population_options, population.prior, prior_source
        )

    def as_test_split_of(self, tuning_curve: Curve) -> Self:
        """Return the same rows with the costs and level of `tuning_curve`.

        They take its prior too if only `tuning_curve` was given a `prior` or a `negative_rate`.
        """
        test_options = self.evaluator.population_options
        tuning_options = tuning_curve.evaluator.population_options
        if test_options.prior_source == "file" and tuning_options.prior_source != "file":
            return self.with_population_of(tuning_curve)
        population_options = replace(
            test_options,
            cost_fn=tuning_options.cost_fn,
            cost_fp=tuning_options.cost_fp,
            cost_flag=tuning_options.cost_flag,
            cost_columns=tuning_options.cost_columns,
            level=tuning_options.level,
        )
        population = self.evaluator.population
        return self.with_population(population_options, population.prior, population.prior_source)

    def compute_average_precision(self) -> float:
        """Compute the average precision. It takes a sweep if the prior is not `swept_prior`."""
        population = self.evaluator.population
        auc_sums = self.auc_sums
        if population.prior != self.swept_prior:
            request = StatisticsRequest(self.evaluator, with_auc=True)
            auc_sums = compute_merged_statistics(self.shards, request).auc_sums
        return float(_parse_auc_sums(auc_sums).compute_average_precision(population))

    def compute_average_precision_interval(self) -> tuple[float, float]:
        """Compute the interval of average precision. It takes a sweep if it is not yet known."""
        bounds = self.precision_bounds
        if not bounds.size:
            request = StatisticsRequest(self.evaluator, with_precision_bounds=True)
            bounds = compute_merged_statistics(self.shards, request).precision_bounds
        low, high = np.minimum(bounds[0], 1.0).tolist()
        return low, high

    def compute_hull_slopes(self) -> Array:
        """Compute the likelihood ratio of each line segment of the hull. They are descending."""
        population = self.evaluator.population
        tpr_increments = np.diff(self.hull.tp) / population.n_pos
        fpr_increments = np.diff(self.hull.fp) / population.n_neg
        with np.errstate(divide="ignore"):
            return np.asarray(tpr_increments / fpr_increments)


def compute_curve(
    shards: ShardSet, evaluator: MetricEvaluator, with_precision_bounds: bool = False
) -> Curve:
    """Run the one sweep that every evaluation needs. Updates `shards.prefix_sums` in place.

    `with_precision_bounds` also computes the interval of average precision, which otherwise takes
    a second sweep when it is read.
    """
    shards.prefix_sums.update(_compute_prefix_sum_updates(shards, evaluator))
    request = StatisticsRequest(
        evaluator, with_auc=True, with_precision_bounds=with_precision_bounds, with_shape=True
    )
    statistics = compute_merged_statistics(shards, request)
    return Curve(
        shards=shards,
        evaluator=evaluator,
        swept_prior=evaluator.population.prior,
        auc_sums=statistics.auc_sums,
        precision_bounds=statistics.precision_bounds,
        hull=statistics.shape.hull,
        corner_count=statistics.shape.corner_count,
        flat_starts=statistics.shape.flat_starts,
        max_savings=statistics.shape.max_savings,
    )


class PartialAuc(NamedTuple):
    """The area under the ROC curve up to a false positive rate."""

    raw: float
    """The area, which is at most that rate."""
    mcclish: float
    """The area rescaled so that a random score gives 0.5 and a perfect score gives 1."""


def compute_partial_auc(curve: Curve, max_fpr: float) -> PartialAuc:
    """Compute the area under `curve` up to `max_fpr`.

    The rescaling is from McClish (1989), "Analyzing a portion of the ROC curve".
    """
    max_fpr = validate_fraction("max_fpr", max_fpr, allow_one=True)
    population = curve.evaluator.population
    max_fp = max_fpr * population.n_neg
    fp_above_shards = curve.shards.prefix_sums[WEIGHT][:-1, NEGATIVE]
    shard_indices = np.flatnonzero(fp_above_shards < max_fp).tolist()
    count_pairs = partial(_count_concordant_pairs, max_fp, curve.evaluator.populations)
    pair_count = sum(curve.shards.map(count_pairs, shard_indices))

    area = min(pair_count / (population.n_pos * population.n_neg), max_fpr)
    chance_area = max_fpr * max_fpr / 2
    rescaled_area = (1 + (area - chance_area) / (max_fpr - chance_area)) / 2
    return PartialAuc(raw=area, mcclish=rescaled_area)


def _count_concordant_pairs(
    max_fp: float, populations: Array, _shard_index: int, shard: Shard
) -> float:
    """Count the concordant pairs of `shard`, with the curve truncated at `max_fp`."""
    points = sweep_corner_points(shard, with_sums=False)
    end_index = int(np.searchsorted(points.fp, max_fp))
    if end_index < len(points.fp):
        crossed_segment = slice(end_index - 1, end_index + 1)
        max_tp = np.interp(max_fp, points.fp[crossed_segment], points.tp[crossed_segment])
        points.tp[end_index:] = max_tp
        points.fp[end_index:] = max_fp
    return float(_parse_auc_sums(compute_auc_sums(points, populations)).concordant)


def _parse_auc_sums(auc_sums: Array) -> AucStatistics:
    """Convert an array of shape [1, field] to named floats."""
    return AucStatistics(*auc_sums[0].tolist())


def _validate_cost_columns_match(current: PopulationOptions, requested: PopulationOptions) -> None:
    """Require each cost to be a column in both options, or in neither."""
    for option, current_column, requested_column in zip(
        _COST_COLUMN_OPTIONS, current.cost_columns, requested.cost_columns, strict=True
    ):
        if bool(current_column) != bool(requested_column):
            raise InputError(
                f"{option} is a column ({current_column or requested_column!r}) in one "
                "evaluation, so it must be in the other too."
            )


def _compute_prefix_sum_updates(shards: ShardSet, evaluator: MetricEvaluator) -> dict[str, Array]:
    """Return the entries of `shards.prefix_sums` that a sweep under `evaluator` needs.

    The sums are rescaled to end exactly at the evaluator's totals. Nonuniform weights also need
    the weights at the shard boundaries.
    """
    prefix_sums = shards.prefix_sums
    updates = {}
    if evaluator.population_options.has_row_costs:
        updates[AMOUNT] = rescale_prefix_sums(prefix_sums[AMOUNT], evaluator.amount_totals[0])
    if evaluator.is_weighted:
        updates[WEIGHT] = rescale_prefix_sums(prefix_sums[WEIGHT], evaluator.class_totals[0])
        max_weights = evaluator.max_weights
        if max_weights is not None and WEIGHT_TREND not in prefix_sums:
            trend_statistics = _collect_trend_statistics(shards, evaluator.nonuniform_classes)
            updates |= compute_boundary_weights(trend_statistics, max_weights)
    return updates


def _collect_trend_statistics(shards: ShardSet, labels: list[int]) -> Array:
    """Return the trend statistics [class, shard, field] of the classes in `labels`.

    Weights that are unrelated to the scores are already non-monotone in the first shard, and the
    other shards are then not scanned for that class.
    """
    shard_count = len(shards.splitters) + 1
    trend_statistics = np.zeros((len(CLASSES), shard_count, TREND_FIELD_COUNT))
    if not labels:
        return trend_statistics
    (first_statistics,) = shards.map(partial(_compute_shard_trend_statistics, labels), [0])
    trend_statistics[:, :1] = first_statistics
    if shard_count == 1:
        return trend_statistics

    monotone_labels = [label for label in labels if not is_non_monotone(trend_statistics)[label]]
    if monotone_labels:
        compute_shard = partial(_compute_shard_trend_statistics, monotone_labels)
        trend_statistics[:, 1:] = np.concatenate(
            shards.map(compute_shard, range(1, shard_count)), axis=1
        )
    return trend_statistics


def _compute_shard_trend_statistics(labels: list[int], _shard_index: int, shard: Shard) -> Array:
    return compute_trend_statistics(shard.rows, labels)
