"""The criterion, the cost ratio and the prior ranges that follow from the costs."""

import math

import numpy as np
import pytest

from isoroc.config.population import build_population_options
from isoroc.stats.iso_performance import (
    compute_cost_ratio,
    compute_prior_ranges,
    get_default_criterion,
)
from support import approx_value


@pytest.mark.parametrize(
    ("costs", "criterion", "cost_ratio", "breakpoints"),
    [
        ({}, "success", 1, [0.2, 0.8]),
        ({"cost_fn": 4}, "cost", 4, [1 / 17, 0.5]),
        ({"cost_fn": 3, "cost_fp": 1, "cost_flag": 1}, "cost", 1, [0.2, 0.8]),
        ({"cost_fn": 1, "cost_flag": 2}, "cost", 0, [1, 1]),
    ],
)
def test_scalar_costs_determine_iso_performance_line(costs, criterion, cost_ratio, breakpoints):
    options = build_population_options(**costs)
    assert get_default_criterion(options) == criterion
    assert compute_cost_ratio(options) == approx_value(cost_ratio)
    priors = compute_prior_ranges(np.array([4, 0.25]), options)
    assert priors == pytest.approx([0, *breakpoints, 1])


def test_cost_column_has_no_iso_performance_line():
    options = build_population_options(cost_columns=(None, "amount"))
    assert get_default_criterion(options) == "cost"
    assert math.isnan(compute_cost_ratio(options))
    assert np.isnan(compute_prior_ranges(np.array([4, 0.25]), options)).all()
