"""The iso-performance line: how the costs and the prior select a vertex of the ROC convex hull.

See Provost and Fawcett (2001), "Robust classification for imprecise environments".
"""

import math

import numpy as np

from isoroc.config.population import PopulationOptions
from isoroc.kernels.jit.compiler import Array


def get_default_criterion(population_options: PopulationOptions) -> str:
    """Return the name of the metric that the iso-performance line optimizes."""
    has_unequal_costs = population_options.cost_fn != population_options.cost_fp
    return "cost" if has_unequal_costs or population_options.has_absolute_costs else "success"


def compute_cost_ratio(population_options: PopulationOptions) -> float:
    """Compute the saving of a true positive divided by the cost of a false positive.

    Both include `cost_flag`. The ratio is NaN if a cost is a column.
    """
    if population_options.has_row_costs:
        return math.nan
    tp_saving = max(population_options.cost_fn - population_options.cost_flag, 0.0)
    fp_cost = population_options.cost_fp + population_options.cost_flag
    return tp_saving / fp_cost


def compute_prior_ranges(slopes: Array, population_options: PopulationOptions) -> Array:
    """Compute the priors at which the optimum moves from one hull vertex to the next.

    `slopes` holds the slope of each hull edge. Vertex `i` is optimal for the priors from
    `result[i]` to `result[i + 1]`. The result is all NaN if a cost is a column.
    """
    cost_ratio = compute_cost_ratio(population_options)
    if math.isnan(cost_ratio):
        return np.full(len(slopes) + 2, np.nan)
    breakpoints = 1.0 / (1.0 + cost_ratio * slopes) if cost_ratio else np.ones(len(slopes))
    return np.concatenate([[0.0], breakpoints, [1.0]])
