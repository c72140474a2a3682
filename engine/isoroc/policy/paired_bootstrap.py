"""A paired bootstrap of two models, in which every draw tunes both thresholds again.

Each row's point on each curve is located once. A draw then only sums the sampled rows at their
points, and sorts nothing.
"""

from collections.abc import Sequence

import numpy as np

from isoroc.kernels.batch import (
    AMOUNT,
    AMOUNT_SQUARES,
    CLASSES,
    NEGATIVE,
    POSITIVE,
    WEIGHT,
    WEIGHT_SQUARES,
)
from isoroc.kernels.confusion import PRIOR_GIVEN
from isoroc.kernels.jit.compiler import Array, kernel
from isoroc.kernels.metrics import METRICS
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.policy.objective import Objective
from isoroc.policy.optimize import get_worst_value
from isoroc.policy.row_mapping import RowMapping
from isoroc.stats.evaluator import MetricEvaluator

type _CumulativeSums = dict[str, Array]  # By payload name, each of shape [class, draw, point].

_CLASS_COUNT = len(CLASSES)


@kernel
def _count_occurrences(indices: Array, counts: Array) -> None:
    """Add 1 to `counts` at each of `indices`."""
    for i in range(len(indices)):
        counts[indices[i]] += 1.0


@kernel
def _compute_cumulative_sums(
    slots: Array, values: Array, scratch: Array, negative_sums: Array, positive_sums: Array
) -> None:
    """Write the sum of `values` over the flagged rows of each class, at each point.

    Args:
        slots: [row], as in `RowMapping.slots`.
        values: [row].
        scratch: [2 * point]. It is overwritten.
        negative_sums: [point], the output for the negatives.
        positive_sums: [point], the output for the positives.
    """
    for i in range(len(scratch)):
        scratch[i] = 0.0
    for i in range(len(slots)):
        scratch[slots[i]] += values[i]
    negative_sum = 0.0
    positive_sum = 0.0
    for i in range(len(negative_sums)):
        negative_sum += scratch[2 * i]
        positive_sum += scratch[2 * i + 1]
        negative_sums[i] = negative_sum
        positive_sums[i] = positive_sum


def _build_draw_points(sums: _CumulativeSums) -> CurvePoints:
    """Return the curves of a batch of draws, as one subarray for each draw."""
    point_count = sums[WEIGHT].shape[-1]
    tp = sums[WEIGHT][POSITIVE].ravel()
    fp = sums[WEIGHT][NEGATIVE].ravel()
    cost_sums = {}
    if AMOUNT in sums:
        amounts = sums[AMOUNT].reshape(_CLASS_COUNT, -1).T
        # The kernels require the squares, but only confidence bounds depend on their values.
        cost_sums = {AMOUNT: amounts, AMOUNT_SQUARES: amounts}
    keys = np.zeros(len(tp), np.int64)
    offsets = np.arange(0, len(tp) + 1, point_count)
    return CurvePoints(keys, tp, fp, offsets, cost_sums)


class PairedBootstrap:
    """Samples the difference between the optimal criterion values of two models.

    The sampling unit is the cluster if there are clusters, and otherwise the observation.

    Args:
        evaluator: The population, which both models share.
        objective: The objective that each draw optimizes.
        mappings: The row mapping of each model.
        clusters: The cluster index of each row, or None.
        has_frequency_weights: Whether a row's weight is its number of observations.
    """

    def __init__(
        self,
        evaluator: MetricEvaluator,
        objective: Objective,
        mappings: Sequence[RowMapping],
        *,
        clusters: Array | None,
        has_frequency_weights: bool,
    ) -> None:
        self._evaluator = evaluator
        self._objective = objective
        self._mappings = mappings
        self._clusters = clusters

        # Both models have the same labels and payloads.
        labels = mappings[0].labels
        payloads = mappings[0].payloads
        weights = payloads.get(WEIGHT)
        self._class_totals = np.bincount(labels, weights, minlength=_CLASS_COUNT)
        self._unit_count = len(labels) if clusters is None else int(clusters.max()) + 1
        self._summed_payloads = {WEIGHT: weights}  # None stands for a weight of 1.
        if AMOUNT in payloads:
            self._summed_payloads[AMOUNT] = payloads[AMOUNT]

        self._observation_counts = None
        if has_frequency_weights and clusters is None and weights is not None:
            # A weight is the number of observations times the weight of one observation.
            self._observation_counts = weights * (weights / payloads.get(WEIGHT_SQUARES, weights))

    def _sample_multipliers(self, random: np.random.Generator) -> Array:
        """Return the factor by which one draw multiplies each row's payloads."""
        if self._observation_counts is not None:
            sampled_counts = random.poisson(self._observation_counts)
            return np.asarray(sampled_counts / self._observation_counts)
        unit_indices = random.integers(self._unit_count, size=self._unit_count, dtype=np.uint32)
        counts = np.zeros(self._unit_count)
        _count_occurrences(unit_indices, counts)
        return counts if self._clusters is None else counts[self._clusters]

    def _sample_cumulative_sums(
        self, draw_count: int, random: np.random.Generator
    ) -> list[_CumulativeSums]:
        """Return the cumulative sums of `draw_count` draws, for each model."""
        model_sums = []
        scratches = []
        for mapping in self._mappings:
            shape = (_CLASS_COUNT, draw_count, mapping.point_count)
            model_sums.append({name: np.empty(shape) for name in self._summed_payloads})
            scratches.append(np.empty(_CLASS_COUNT * mapping.point_count))

        for draw in range(draw_count):
            multipliers = self._sample_multipliers(random)
            for name, payload in self._summed_payloads.items():
                values = multipliers if payload is None else multipliers * payload
                for mapping, scratch, sums in zip(
                    self._mappings, scratches, model_sums, strict=True
                ):
                    negative_sums = sums[name][NEGATIVE, draw]
                    positive_sums = sums[name][POSITIVE, draw]
                    _compute_cumulative_sums(
                        mapping.slots, values, scratch, negative_sums, positive_sums
                    )
        return model_sums

    def _build_draw_populations(self, sums: _CumulativeSums) -> Array:
        """Return the population of each draw, as an array of shape [field, draw]."""
        population = self._evaluator.population
        n_pos = sums[WEIGHT][POSITIVE, :, -1]
        n_neg = sums[WEIGHT][NEGATIVE, :, -1]
        fields = population._asdict()
        fields.update(n_pos=n_pos, n_neg=n_neg, weight_pos=n_pos, weight_neg=n_neg)
        if population.prior_source != PRIOR_GIVEN:
            # A prior that is derived from the class counts varies with them.
            positive_ratio = n_pos / self._class_totals[POSITIVE]
            negative_ratio = n_neg / self._class_totals[NEGATIVE]
            odds = population.prior / (1 - population.prior) * positive_ratio / negative_ratio
            fields["prior"] = odds / (1 + odds)
        if population.amount_pos >= 0:
            fields["amount_pos"] = sums[AMOUNT][POSITIVE, :, -1]
        field_count = len(self._evaluator.populations)
        return np.array(np.broadcast_arrays(*list(fields.values())[:field_count]))

    def _compute_optimal_values(self, sums: _CumulativeSums) -> Array:
        """Return the criterion at the optimum of each draw.

        A draw without a feasible threshold gets the worst value, and one that lacks a class NaN.
        """
        criterion = self._objective.criterion
        points = _build_draw_points(sums)
        populations = self._build_draw_populations(sums)
        objective_values = self._objective.compute_values(points, populations)
        max_values = np.fmax.reduceat(objective_values, points.offsets[:-1])
        worst_value = get_worst_value(criterion, self._evaluator.population)
        values = np.where(np.isnan(max_values), worst_value, max_values * METRICS[criterion].sense)
        has_both_classes = sums[WEIGHT][:, :, -1].all(axis=0)
        return np.asarray(np.where(has_both_classes, values, np.nan))

    def sample_differences(self, draw_count: int, random: np.random.Generator) -> Array:
        """Return the first model's optimum minus the second's, for each of `draw_count` draws.

        The difference is NaN for a draw that lacks a class, and 0 for two equal infinities.
        """
        first_sums, second_sums = self._sample_cumulative_sums(draw_count, random)
        with np.errstate(all="ignore"):
            first = self._compute_optimal_values(first_sums)
            second = self._compute_optimal_values(second_sums)
            return np.asarray(np.where(first == second, 0.0, first - second))
