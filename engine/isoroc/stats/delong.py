"""The paired test for the AUCs of two scores on the same rows.

A row's placement is the fraction of the other class that it is correctly ordered against. The mean
placement of either class is the AUC, so the variance of the difference between two AUCs follows
from the differences between each row's two placements.

References:
    DeLong, DeLong and Clarke-Pearson (1988), "Comparing the areas under two or more correlated
    receiver operating characteristic curves: a nonparametric approach".
    Obuchowski (1997), "Nonparametric analysis of clustered ROC curve data".
    Satterthwaite (1946), "An approximate distribution of estimates of variance components".
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
lazy from scipy.special import stdtr, stdtrit

from isoroc.kernels.batch import (
    CLASSES,
    NO_VALUES,
    ROW_INDEX,
    WEIGHT,
    WEIGHT_SQUARES,
    as_readonly,
)
from isoroc.kernels.jit.compiler import Array, inline, kernel
from isoroc.kernels.sweep.auc import compute_sampling_variance
from isoroc.kernels.sweep.merge import sweep_corner_points
from isoroc.kernels.sweep.payload_sums import locate_row_points
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import MetricEvaluator


class PairedTest(NamedTuple):
    """The first AUC minus the second, with its confidence interval and a two-sided test of 0."""

    difference: float
    difference_low: float
    difference_high: float
    z: float
    p_value: float


class _Residuals(NamedTuple):
    """The differences between each row's two placements, centered on the difference of the AUCs.

    Each is scaled by the row's fraction of the weight of its class.
    """

    by_row: Array  # The shape is [row].
    square_sums: Array  # The sum over observations of the squared residual, for each class.
    fourth_power_sums: Array  # The same sum of the fourth power.


class _VarianceEstimate(NamedTuple):
    """The variance of the difference, and sums over its independent terms: rows or clusters."""

    variance: float
    square_sum: float
    fourth_power_sum: float

    @property
    def degrees_of_freedom(self) -> float:
        """Satterthwaite's approximation. It requires a variance above 0."""
        return self.square_sum**2 / self.fourth_power_sum


def compute_paired_test(
    first: Curve, second: Curve, row_count: int, cluster_ids: Array | None
) -> PairedTest:
    """Test whether the AUCs of `first` and `second` differ.

    Both curves must hold the same rows, with a `ROW_INDEX` payload below `row_count`. `cluster_ids`
    holds the cluster of each row index, or is None if the rows are independent.
    """
    evaluator = first.evaluator
    difference = float(first.auc_statistics.auc - second.auc_statistics.auc)
    residuals = _compute_residuals(first, second, difference, row_count)
    if cluster_ids is None:
        estimate = _estimate_row_variance(residuals, evaluator)
    else:
        estimate = _estimate_cluster_variance(residuals, cluster_ids)

    standard_error = math.sqrt(estimate.variance)
    with np.errstate(all="ignore"):
        is_identical = difference == 0 and standard_error == 0
        z = 0.0 if is_identical else float(np.divide(difference, standard_error))

    if (evaluator.is_nonuniform or cluster_ids is not None) and standard_error > 0:
        # A few rows or clusters may dominate the variance, so Student's t replaces the normal.
        tail_probability = (1 - evaluator.population_options.level) / 2
        critical_value = -float(stdtrit(estimate.degrees_of_freedom, tail_probability))
        p_value = 2 * float(stdtr(estimate.degrees_of_freedom, -abs(z)))
    else:
        critical_value = evaluator.population.z
        p_value = math.erfc(abs(z) / math.sqrt(2))
    half_width = critical_value * standard_error
    return PairedTest(difference, difference - half_width, difference + half_width, z, p_value)


def _estimate_row_variance(residuals: _Residuals, evaluator: MetricEvaluator) -> _VarianceEstimate:
    """Estimate the variance for independent rows, as DeLong et al. do."""
    population = evaluator.population
    effective_sizes = np.array([population.effective_size_neg, population.effective_size_pos])
    mean_squares = residuals.square_sums * effective_sizes
    return _VarianceEstimate(
        variance=float(np.sum(compute_sampling_variance(mean_squares, effective_sizes))),
        square_sum=residuals.square_sums.sum(),
        fourth_power_sum=residuals.fourth_power_sums.sum(),
    )


def _estimate_cluster_variance(residuals: _Residuals, cluster_ids: Array) -> _VarianceEstimate:
    """Estimate the variance from the sum of each cluster's residuals, as Obuchowski does."""
    squares = np.bincount(cluster_ids, residuals.by_row) ** 2
    square_sum = squares.sum()
    cluster_count = len(squares)
    return _VarianceEstimate(
        variance=float(compute_sampling_variance(square_sum * cluster_count, cluster_count)),
        square_sum=square_sum,
        fourth_power_sum=(squares**2).sum(),
    )


def _compute_residuals(
    first: Curve, second: Curve, difference: float, row_count: int
) -> _Residuals:
    """Sweep both curves, whose AUCs differ by `difference`, and compare each row's placements."""
    evaluator = first.evaluator
    class_totals = evaluator.class_totals[0]
    class_weights = class_totals
    if evaluator.is_nonuniform:
        population = evaluator.population
        class_weights = np.array([population.weight_neg, population.weight_pos])

    # To save memory, one array holds first the placements and then the residuals.
    row_values = np.empty(row_count)
    first.shards.map(partial(_write_shard_placements, class_totals, row_values))
    shard_sums = second.shards.map(
        partial(_write_shard_residuals, class_totals, class_weights, difference, row_values)
    )
    square_sums, fourth_power_sums = np.sum(shard_sums, axis=0).T
    # Two divisions avoid higher powers of the weights, which could overflow.
    return _Residuals(
        by_row=row_values,
        square_sums=square_sums / class_weights / class_weights,
        fourth_power_sums=fourth_power_sums / class_weights**2 / class_weights**2,
    )


def _compute_point_placements(points: CurvePoints, class_totals: Array) -> tuple[Array, Array]:
    """Compute the placement of a negative and of a positive row directly after each point."""
    n_neg, n_pos = class_totals
    return points.tp / n_pos, (n_neg - points.fp) / n_neg


def _write_shard_placements(
    class_totals: Array, row_values: Array, shard_index: int, shard: Shard
) -> None:
    """Write the placement of each row of `shard` to `row_values` [row]."""
    points = sweep_corner_points(shard, with_sums=False)
    positions = locate_row_points(points, shard.rows)
    point_placements = _compute_point_placements(points, class_totals)
    for label in CLASSES:
        row_indices = shard.rows.classes[label].payloads[ROW_INDEX]
        _write_placements(positions[label], row_indices, point_placements[label], row_values)


def _write_shard_residuals(
    class_totals: Array,
    class_weights: Array,
    difference: float,
    row_values: Array,
    shard_index: int,
    shard: Shard,
) -> Array:
    """Replace the first score's placements in `row_values` with the residuals of `shard`.

    Return the power sums of `_write_residuals` for each class, as an array [class, 2].
    """
    points = sweep_corner_points(shard, with_sums=False)
    positions = locate_row_points(points, shard.rows)
    point_placements = _compute_point_placements(points, class_totals)
    power_sums = np.empty((len(CLASSES), 2))
    for label in CLASSES:
        payloads = shard.rows.classes[label].payloads
        _write_residuals(
            positions[label],
            payloads[ROW_INDEX],
            as_readonly(payloads.get(WEIGHT, NO_VALUES)),
            as_readonly(payloads.get(WEIGHT_SQUARES, NO_VALUES)),
            point_placements[label] + difference,
            class_weights[label],
            row_values,
            power_sums[label],
        )
    return power_sums


@inline
def _compute_row_placement(point_placements: Array, position: int) -> float:
    """Compute the placement of the row at `position`, as `locate_row_points` returns it.

    The mean of the points before and after the row counts each tie as half a pair.
    """
    point_index = position >> 1  # The lowest bit marks a tie.
    placement: float = (point_placements[point_index - 1] + point_placements[point_index]) / 2.0
    return placement


@kernel
def _write_placements(
    positions: Array, row_indices: Array, point_placements: Array, row_values: Array
) -> None:
    """Write the placement of each row of one class to `row_values`, at its row index."""
    for i in range(len(positions)):
        row_index = np.int64(row_indices[i])
        row_values[row_index] = _compute_row_placement(point_placements, positions[i])


@kernel
def _write_residuals(
    positions: Array,
    row_indices: Array,
    weights: Array,
    squared_weights: Array,
    point_placements: Array,
    class_weight: float,
    row_values: Array,
    power_sums: Array,
) -> None:
    """Subtract each row's second placement from its first, for the rows of one class.

    Args:
        positions: The position of each row among the points, from `locate_row_points`.
        row_indices: The index of each row in `row_values`, as a float.
        weights: The weight of each row. Empty if every weight is 1.
        squared_weights: The sum of the squared weights of each row's observations. Empty if every
            observation has weight 1.
        point_placements: The second score's placements, shifted by the difference of the AUCs.
        class_weight: The total weight of the class.
        row_values: On input, the first score's placements. On output, the residuals.
        power_sums: Receives the sums over observations of the squared and of the fourth power of
            the weighted difference. They are not yet scaled by `class_weight`.
    """
    square_sum = 0.0
    fourth_power_sum = 0.0
    for i in range(len(positions)):
        row_index = np.int64(row_indices[i])
        weight = weights[i] if len(weights) else 1.0
        unit_weight = squared_weights[i] / weight if len(squared_weights) else 1.0
        deviation = row_values[row_index] - _compute_row_placement(point_placements, positions[i])
        square = deviation**2
        square_sum += weight * unit_weight * square
        fourth_power_sum += weight * unit_weight**3 * square * square
        row_values[row_index] = weight * deviation / class_weight
    power_sums[0] = square_sum
    power_sums[1] = fourth_power_sum
