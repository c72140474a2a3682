"""The cost of each cell of the confusion matrix, where every row may have its own amount."""

from typing import NamedTuple

import numpy as np

from isoroc.kernels.confusion import (
    AMOUNT_CROSS_NEG,
    AMOUNT_CROSS_POS,
    AMOUNT_NEG,
    AMOUNT_POS,
    AMOUNT_SQUARES_NEG,
    AMOUNT_SQUARES_POS,
    ConfusionRates,
)
from isoroc.kernels.jit.compiler import inline


class CostMoments(NamedTuple):
    """The cost of one cell of the confusion matrix, and its uncertainty.

    Attributes:
        total: The sum of the cell's amounts, per row of its class.
        mean: The mean amount in the cell, or in its class if the cell is empty.
        variance: The variance of `total` that is due to differences between the amounts.
        unsampled_excess: What one more row would add to `total` beyond `mean`, if it had the
            largest amount of its class.
    """

    total: float
    mean: float
    variance: float
    unsampled_excess: float


@inline
def _compute_cost_moments(
    amount: float,
    amount_squares: float,
    amount_cross: float,
    fraction: float,
    unit_weight: float,
    unit_weight_padded: float,
    class_mean: float,
    class_weight: float,
    max_amount: float,
) -> CostMoments:
    """Return the moments of a cell whose rows have their own amounts.

    Args:
        amount: The sum of the `AMOUNT` payload over the cell.
        amount_squares: The sum of `AMOUNT_SQUARES`.
        amount_cross: The sum of `AMOUNT_CROSS`.
        fraction: The cell's fraction of its class.
        unit_weight: The weight of one observation in the cell; see `UnitWeights`.
        unit_weight_padded: The same, with the allowance for an unsampled row.
        class_mean: The mean amount of the class.
        class_weight: The total weight of the class.
        max_amount: The largest amount of one observation in the class.
    """
    total = max(amount, 0.0) / class_weight
    mean = total / fraction if fraction > 0.0 else class_mean
    variance = (amount_squares - 2.0 * mean * amount_cross) / class_weight / class_weight
    variance += mean * mean * unit_weight * fraction
    unsampled_excess = max_amount / class_weight - mean * unit_weight_padded
    return CostMoments(total, mean, max(variance, 0.0), max(unsampled_excess, 0.0))


@inline
def compute_tp_cost(rates: ConfusionRates) -> CostMoments:
    """Return the `cost_fn` of the true positives, which flagging them avoids."""
    population = rates.population
    if population.amount_pos < 0.0:
        return CostMoments(rates.tpr * population.cost_fn, population.cost_fn, 0.0, 0.0)
    return _compute_cost_moments(
        rates.cost_sums[AMOUNT_POS],
        rates.cost_sums[AMOUNT_SQUARES_POS],
        rates.cost_sums[AMOUNT_CROSS_POS],
        rates.tpr,
        rates.unit_weights_pos.flagged,
        rates.unit_weights_pos.flagged_padded,
        population.cost_fn,
        population.weight_pos,
        population.max_amount_pos,
    )


@inline
def compute_fn_cost(rates: ConfusionRates) -> CostMoments:
    """Return the `cost_fn` of the false negatives."""
    population = rates.population
    if population.amount_pos < 0.0:
        return CostMoments(rates.fnr * population.cost_fn, population.cost_fn, 0.0, 0.0)
    return _compute_cost_moments(
        population.amount_pos - rates.cost_sums[AMOUNT_POS],
        population.amount_squares_pos - rates.cost_sums[AMOUNT_SQUARES_POS],
        population.amount_cross_pos - rates.cost_sums[AMOUNT_CROSS_POS],
        rates.fnr,
        rates.unit_weights_pos.unflagged,
        rates.unit_weights_pos.unflagged_padded,
        population.cost_fn,
        population.weight_pos,
        population.max_amount_pos,
    )


@inline
def compute_fp_cost(rates: ConfusionRates) -> CostMoments:
    """Return the `cost_fp` of the false positives."""
    population = rates.population
    if population.amount_neg < 0.0:
        return CostMoments(rates.fpr * population.cost_fp, population.cost_fp, 0.0, 0.0)
    return _compute_cost_moments(
        rates.cost_sums[AMOUNT_NEG],
        rates.cost_sums[AMOUNT_SQUARES_NEG],
        rates.cost_sums[AMOUNT_CROSS_NEG],
        rates.fpr,
        rates.unit_weights_neg.flagged,
        rates.unit_weights_neg.flagged_padded,
        population.cost_fp,
        population.weight_neg,
        population.max_amount_neg,
    )


@inline
def compute_amount_margin(moments: CostMoments, z: float, tail: float) -> float:
    """Return how far the variation of the amounts can move `moments.total` toward `tail`.

    Only the upper margin allows for an unsampled row, because amounts are skewed to the right.
    """
    center_shift = z * z * moments.unsampled_excess / 2.0 if tail > 0.0 else 0.0
    half_width: float = np.sqrt(z * z * moments.variance + center_shift * center_shift)
    return half_width + center_shift
