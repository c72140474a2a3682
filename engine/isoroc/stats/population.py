"""Class sizes, and the `Population` parameters that follow from them and from the options.

Kernels take the populations of many groups as one float64 array [field, group]. Its rows are the
fields of `Population` in order, without the trailing fields that the data does not need.
"""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from isoroc.config.population import PopulationOptions
from isoroc.kernels.batch import NEGATIVE, POSITIVE
from isoroc.kernels.confusion import (
    PRIOR_FROM_COUNTS,
    PRIOR_FROM_SIMPLE_SAMPLE,
    PRIOR_GIVEN,
    UNIFORM_FIELD_COUNT,
    WEIGHTED_FIELD_COUNT,
    Population,
)
from isoroc.kernels.jit.compiler import Array

_MIN_DENOMINATOR = math.ulp(0.0)  # Prevents a division by zero in a group with no rows.

# The size of an absent class as a fraction of the other class, indexed by [class]. The fraction for
# negatives is larger, because `1 - prior` must not round to zero.
_PSEUDOCOUNT_FRACTIONS = np.array([[1e-10], [1e-30]])


class _WeightTotals(NamedTuple):
    """The output of `accumulate_weight_totals` by name. Each field is an array [class, group]."""

    observation_count: Array
    weight: Array
    squared_weight: Array
    row_count: Array
    max_weight: Array

    @classmethod
    def from_array(cls, totals: Array) -> _WeightTotals:
        """Unpack `totals`, an array [group, class, field]."""
        return cls(*totals.T)


class AmountTotals(NamedTuple):
    """Totals of the per-row costs. Each field is an array [class, group]."""

    amount: Array
    amount_squares: Array
    amount_cross: Array
    max_amount: Array  # The largest amount of a single observation.


class ClassSizes(NamedTuple):
    """The sizes of both classes in each group. Each array has the shape [class, group].

    Attributes:
        reported: The totals that results report as `n_neg` and `n_pos`.
        weight: The same totals, with the negatives scaled up by a `negative_rate` column.
        effective: Kish's effective sample size.
        row_counts: The number of input rows.
        max_weight: The largest weight of a single observation, or 0 in a class with uniform
            weights. None if both classes have uniform weights.
        amounts: The totals of the per-row costs. None if no cost is a column.
    """

    reported: Array
    weight: Array
    effective: Array
    row_counts: Array
    max_weight: Array | None = None
    amounts: AmountTotals | None = None

    @classmethod
    def from_counts(cls, row_counts: Array) -> ClassSizes:
        """Build the sizes of unweighted rows from `row_counts` [class, group]."""
        return cls(row_counts, row_counts, row_counts, row_counts)

    @classmethod
    def from_weight_totals(
        cls, weight_totals: Array, has_rate_column: bool, is_class_nonuniform: list[bool]
    ) -> ClassSizes:
        """Build the sizes of weighted rows.

        Args:
            weight_totals: The output of `accumulate_weight_totals`, [group, class, field].
            has_rate_column: Whether the weights come from a `negative_rate` column. If so, results
                report the number of observations instead of their total weight.
            is_class_nonuniform: For each class, whether its observations may differ in weight.
        """
        totals = _WeightTotals.from_array(weight_totals)
        with np.errstate(all="ignore"):
            effective_size = totals.weight * (totals.weight / totals.squared_weight)
        max_weight = None
        if any(is_class_nonuniform):
            max_weight = totals.max_weight * np.array(is_class_nonuniform)[:, None]
        return cls(
            reported=totals.observation_count if has_rate_column else totals.weight,
            weight=totals.weight,
            effective=effective_size,
            row_counts=totals.row_count,
            max_weight=max_weight,
        )

    def with_amounts(self, amount_totals: Array, cross_totals: Array) -> ClassSizes:
        """Return a copy that holds the totals of the per-row costs.

        `amount_totals` and `cross_totals` are the outputs of `accumulate_weight_totals` for the
        payloads `AMOUNT` and `AMOUNT_CROSS`.
        """
        totals = _WeightTotals.from_array(amount_totals)
        amounts = AmountTotals(
            amount=totals.weight,
            amount_squares=totals.squared_weight,
            amount_cross=_WeightTotals.from_array(cross_totals).weight,
            max_amount=totals.max_weight,
        )
        return self._replace(amounts=amounts)

    def with_pseudocounts(self, has_sampling_weights: bool) -> ClassSizes:
        """Return a copy in which each class that is absent from a group has a pseudocount.

        The pseudocount is too small to change any metric. With `has_sampling_weights`, it takes
        the typical observation weight of the other class.
        """
        # Reversing the class axis selects the other class.
        pseudocount = _PSEUDOCOUNT_FRACTIONS * self.effective[::-1]
        pseudocount_weight = pseudocount
        if has_sampling_weights:
            with np.errstate(all="ignore"):
                unit_weight = self.weight / self.effective
            pseudocount_weight = pseudocount * unit_weight[::-1]
        is_absent = self.reported == 0
        return self._replace(
            reported=np.where(is_absent, pseudocount_weight, self.reported),
            weight=np.where(is_absent, pseudocount_weight, self.weight),
            effective=np.where(is_absent, pseudocount, self.effective),
        )


def compute_implied_rate(
    population_options: PopulationOptions, class_weights: Array
) -> float | None:
    """Compute the negative rate at which sampling the population gives `class_weights` [class].

    Return None unless `group_prior` is "implied".
    """
    prior = population_options.prior
    if population_options.group_prior != "implied" or prior is None:
        return None
    with np.errstate(all="ignore"):
        return float(prior / (1.0 - prior) * class_weights[NEGATIVE] / class_weights[POSITIVE])


def build_populations(
    population_options: PopulationOptions, sizes: ClassSizes, implied_rate: float | None
) -> Array:
    """Build the array [field, group] of each group's population.

    `implied_rate` is a negative rate that overrides the prior in `population_options`, or None.
    """
    prior, prior_source = _compute_prior(population_options, sizes, implied_rate)
    population = Population(
        n_pos=sizes.reported[POSITIVE],
        n_neg=sizes.reported[NEGATIVE],
        prior=prior,
        cost_fn=population_options.cost_fn,
        cost_fp=population_options.cost_fp,
        effective_size_pos=sizes.effective[POSITIVE],
        effective_size_neg=sizes.effective[NEGATIVE],
        z=_compute_z(population_options.level),
        prior_source=prior_source,
        cost_flag=population_options.cost_flag,
    )
    field_count = UNIFORM_FIELD_COUNT
    if sizes.max_weight is not None or sizes.amounts is not None:
        population = _add_weight_fields(population, sizes)
        field_count = WEIGHTED_FIELD_COUNT
    if sizes.amounts is not None:
        population = _add_amount_fields(population, population_options, sizes.amounts)
        field_count = len(Population._fields)

    group_count = sizes.reported.shape[1]
    populations = np.empty((field_count, group_count))
    for field_index in range(field_count):
        populations[field_index] = population[field_index]
    return populations


def restate_populations(
    populations: Array, population_options: PopulationOptions, prior: float, prior_source: float
) -> Array:
    """Return a copy of `populations` [field, 1] with another prior, costs and confidence level.

    The costs and the level come from `population_options`. A cost that is a column is unchanged.
    """
    scalar_costs = {
        name: cost for name, cost in population_options.costs.items() if not isinstance(cost, str)
    }
    population = Population(*populations[:, 0].tolist())._replace(
        prior=prior,
        prior_source=prior_source,
        z=_compute_z(population_options.level),
        **scalar_costs,
    )
    field_count = len(populations)
    return np.array(population)[:field_count, None]


@lru_cache
def _compute_z(level: float) -> float:
    """Compute the normal quantile of a two-sided interval with the confidence `level`."""
    return -NormalDist().inv_cdf((1.0 - level) / 2.0)


def _compute_prior(
    population_options: PopulationOptions, sizes: ClassSizes, implied_rate: float | None
) -> tuple[float, float]:
    """Compute the fields `prior` and `prior_source`. An estimated prior is an array over groups."""
    if population_options.prior and not implied_rate:
        return population_options.prior, PRIOR_GIVEN
    negative_rate = implied_rate or population_options.negative_rate or 1.0
    total_weight = sizes.weight[POSITIVE] + sizes.weight[NEGATIVE] / negative_rate
    prior = sizes.weight[POSITIVE] / np.maximum(total_weight, _MIN_DENOMINATOR)
    if negative_rate == 1 and sizes.max_weight is None:
        return prior, PRIOR_FROM_SIMPLE_SAMPLE
    return prior, PRIOR_FROM_COUNTS


def _add_weight_fields(population: Population, sizes: ClassSizes) -> Population:
    """Return `population` with the total and the maximum weight of each class."""
    max_weight = np.zeros(2) if sizes.max_weight is None else sizes.max_weight
    return population._replace(
        weight_pos=sizes.weight[POSITIVE],
        weight_neg=sizes.weight[NEGATIVE],
        max_weight_pos=max_weight[POSITIVE],
        max_weight_neg=max_weight[NEGATIVE],
    )


def _add_amount_fields(
    population: Population, population_options: PopulationOptions, amounts: AmountTotals
) -> Population:
    """Return `population` with the totals and the mean of each cost that is a column.

    The weight fields must be set already. A class with a scalar cost keeps the field defaults.
    """
    fp_column, fn_column = population_options.cost_columns
    if fp_column:
        population = population._replace(
            cost_fp=amounts.amount[NEGATIVE] / np.maximum(population.weight_neg, _MIN_DENOMINATOR),
            amount_neg=amounts.amount[NEGATIVE],
            amount_squares_neg=amounts.amount_squares[NEGATIVE],
            amount_cross_neg=amounts.amount_cross[NEGATIVE],
            max_amount_neg=amounts.max_amount[NEGATIVE],
        )
    if fn_column:
        population = population._replace(
            cost_fn=amounts.amount[POSITIVE] / np.maximum(population.weight_pos, _MIN_DENOMINATOR),
            amount_pos=amounts.amount[POSITIVE],
            amount_squares_pos=amounts.amount_squares[POSITIVE],
            amount_cross_pos=amounts.amount_cross[POSITIVE],
            max_amount_pos=amounts.max_amount[POSITIVE],
        )
    return population
