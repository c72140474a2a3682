"""Class sizes and the population arrays that are built from them."""

import numpy as np
import pytest

from isoroc.config.population import build_population_options
from isoroc.kernels.batch import NEGATIVE, POSITIVE
from isoroc.kernels.confusion import (
    PRIOR_FROM_COUNTS,
    PRIOR_FROM_SIMPLE_SAMPLE,
    PRIOR_GIVEN,
    UNIFORM_FIELD_COUNT,
    Population,
)
from isoroc.stats.population import (
    ClassSizes,
    build_populations,
    compute_implied_rate,
    restate_populations,
)

COUNTED_SIZES = ClassSizes.from_counts(np.array([[30.0], [10.0]]))

# The last axis is (observation count, weight, squared weight, row count, max weight). The negatives
# have the weights 1 and 3, and the positives have the weights 2, 2 and 2.
WEIGHT_TOTALS = np.array([[[2.0, 4.0, 10.0, 2.0, 3.0], [3.0, 6.0, 12.0, 3.0, 2.0]]])


def build_population(sizes, implied_rate=None, **options):
    populations = build_populations(build_population_options(**options), sizes, implied_rate)
    return Population(*populations[:, 0].tolist())


@pytest.mark.parametrize(
    ("options", "expected_prior", "expected_source"),
    [
        ({}, 0.25, PRIOR_FROM_SIMPLE_SAMPLE),
        ({"negative_rate": 1}, 0.25, PRIOR_FROM_SIMPLE_SAMPLE),
        ({"negative_rate": 0.75}, 0.2, PRIOR_FROM_COUNTS),
        ({"prior": 0.1}, 0.1, PRIOR_GIVEN),
        ({"prior": 0.1, "implied_rate": 0.75}, 0.2, PRIOR_FROM_COUNTS),
    ],
)
def test_build_populations_resolves_prior(options, expected_prior, expected_source):
    population = build_population(COUNTED_SIZES, **options)
    assert population.prior == expected_prior
    assert population.prior_source == expected_source


def test_build_populations_omits_weight_fields_for_uniform_weights():
    populations = build_populations(build_population_options(), COUNTED_SIZES, None)
    assert populations.shape == (UNIFORM_FIELD_COUNT, 1)


def test_build_populations_sets_weight_fields():
    sizes = ClassSizes.from_weight_totals(WEIGHT_TOTALS, True, [True, False])
    population = build_population(sizes)
    assert (population.n_neg, population.n_pos) == (2, 3)
    assert (population.weight_neg, population.weight_pos) == (4, 6)
    assert (population.effective_size_neg, population.effective_size_pos) == (1.6, 3)
    assert (population.max_weight_neg, population.max_weight_pos) == (3, 0)


def test_build_populations_sets_amount_fields_of_cost_column():
    sizes = COUNTED_SIZES.with_amounts(WEIGHT_TOTALS, 10 * WEIGHT_TOTALS)
    population = build_population(sizes, cost_fp=7, cost_columns=(None, "amount"))
    assert (population.cost_fn, population.cost_fp) == (0.6, 7)
    assert (population.amount_pos, population.amount_squares_pos) == (6, 12)
    assert (population.amount_cross_pos, population.max_amount_pos) == (60, 2)
    assert population.amount_neg < 0


def test_with_pseudocounts_changes_only_absent_classes():
    sizes = ClassSizes.from_counts(np.array([[5.0, 0.0], [0.0, 4.0]])).with_pseudocounts(False)
    assert sizes.reported[NEGATIVE, 0] == 5
    assert sizes.reported[POSITIVE, 1] == 4
    priors = Population(*build_populations(build_population_options(), sizes, None)).prior
    assert priors == pytest.approx([0, 1], abs=1e-9)
    assert all(0 < prior < 1 for prior in priors)


def test_compute_implied_rate_requires_implied_group_prior():
    class_weights = np.array([30.0, 10.0])
    implied_options = build_population_options(prior=0.2, group_prior="implied")
    assert compute_implied_rate(implied_options, class_weights) == 0.75
    assert compute_implied_rate(build_population_options(prior=0.2), class_weights) is None


def test_restate_populations_matches_build_populations():
    original = build_populations(build_population_options(), COUNTED_SIZES, None)
    options = build_population_options(prior=0.1, cost_fn=5, cost_flag=1, level=0.8)
    actual = restate_populations(original, options, 0.1, PRIOR_GIVEN)
    np.testing.assert_array_equal(actual, build_populations(options, COUNTED_SIZES, None))
