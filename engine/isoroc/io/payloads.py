"""The payloads that the weight and cost columns of a batch contribute to the sweep."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isoroc.io.binding import ColumnBinding
from isoroc.kernels.batch import (
    AMOUNT,
    AMOUNT_CROSS,
    AMOUNT_SQUARES,
    NEGATIVE,
    POSITIVE,
    WEIGHT,
    WEIGHT_SQUARES,
    as_readonly,
)
from isoroc.kernels.jit.compiler import Array


class Payloads(NamedTuple):
    """The payload arguments of a `Batch`, each keyed by payload name."""

    columns: dict[str, Array]
    class_specific: dict[str, int]  # The label of the only class that needs the payload.
    square_sources: dict[
        str, str
    ]  # The payload of which this one is the square, computed on demand.


def build_payloads(
    binding: ColumnBinding,
    nonuniform_class_mask: Sequence[bool],
    label: Array,
    weight: Array,
    observations: Array,
    fp_costs: Array | None,
    fn_costs: Array | None,
) -> Payloads:
    """Build the payloads of a batch. Each array has one element for each row.

    Args:
        binding: The roles of the columns.
        nonuniform_class_mask: For each label, whether its observations may differ in weight.
        label: True for positives.
        weight: The row weights, or an empty array unless `binding.is_weighted`.
        observations: The number of observations in each row, or an empty array for 1.
        fp_costs: The values of the `cost_fp` column, or None without one.
        fn_costs: The values of the `cost_fn` column, or None without one.
    """
    columns: dict[str, Array] = {}
    class_specific: dict[str, int] = {}
    square_sources: dict[str, str] = {}

    if binding.is_weighted:
        columns[WEIGHT] = weight
        if binding.weight is None:  # A rate column weights only the negatives.
            class_specific[WEIGHT] = NEGATIVE
    if any(nonuniform_class_mask):
        square_sources[WEIGHT_SQUARES] = WEIGHT
        if not all(nonuniform_class_mask):
            class_specific[WEIGHT_SQUARES] = NEGATIVE

    costs = _select_costs(label, fp_costs, fn_costs)
    if costs is not None:
        amount = as_readonly(costs * weight if binding.is_weighted else costs)
        columns[AMOUNT] = amount
        square_sources[AMOUNT_SQUARES] = AMOUNT
        if any(nonuniform_class_mask):
            columns[AMOUNT_CROSS] = _sum_observation_products(amount, weight, observations)
        if fp_costs is None or fn_costs is None:
            cost_label = NEGATIVE if fn_costs is None else POSITIVE
            class_specific |= dict.fromkeys((AMOUNT, AMOUNT_SQUARES, AMOUNT_CROSS), cost_label)

    if len(observations):
        # The intervals need the sum of the observations' squares, not the square of the row's sum.
        for name, base_name in square_sources.items():
            base = columns[base_name]
            columns[name] = _sum_observation_products(base, base, observations)
        square_sources.clear()
    return Payloads(columns, class_specific, square_sources)


def _select_costs(label: Array, fp_costs: Array | None, fn_costs: Array | None) -> Array | None:
    """Return the cost of misclassifying each row, or None if there is no cost column."""
    if fp_costs is None:
        return fn_costs
    if fn_costs is None:
        return fp_costs
    return np.where(label, fn_costs, fp_costs)


def _sum_observation_products(left: Array, right: Array, observations: Array) -> Array:
    """Sum over each row's observations the product of their equal parts of `left` and `right`."""
    with np.errstate(all="ignore"):  # Rows of weight 0 are removed later.
        return as_readonly(left * (right / observations if len(observations) else right))
