"""Estimates of how many rows it would take for a threshold's confidence bounds to suffice."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isoroc.kernels.confusion import PRIOR_FROM_SIMPLE_SAMPLE, PRIOR_GIVEN, Population
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.kernels.sweep.weight_bounds import MAX_WEIGHT_ABOVE, MAX_WEIGHT_BELOW
from isoroc.policy.objective import Constraint, Objective
from isoroc.stats.curve import Curve

_FACTOR_GRID = np.geomspace(1.1, 1e7, 160)


class SampleSizes(NamedTuple):
    """The number of observations that were sampled from each class."""

    positives: float
    negatives: float


class GrowthFactors(NamedTuple):
    """The multiplier of each class's sample size. 1 leaves a class unchanged."""

    positives: float
    negatives: float


def _iter_growth_factors(population: Population) -> Iterator[GrowthFactors]:
    """Yield candidates in order of preference: more negatives, more positives, more of both."""
    factors = _FACTOR_GRID.tolist()
    # In a simple random sample, the classes can only grow together.
    if population.prior_source != PRIOR_FROM_SIMPLE_SAMPLE:
        for factor in factors:
            yield GrowthFactors(positives=1.0, negatives=factor)
        for factor in factors:
            yield GrowthFactors(positives=factor, negatives=1.0)
    for factor in factors:
        yield GrowthFactors(positives=factor, negatives=factor)


def _scale_population(population: Population, growth: GrowthFactors) -> Population:
    """Multiply the totals that confidence intervals depend on. Rates do not change."""
    return population._replace(
        effective_size_pos=population.effective_size_pos * growth.positives,
        weight_pos=population.weight_pos * growth.positives,
        amount_pos=population.amount_pos * growth.positives,
        amount_squares_pos=population.amount_squares_pos * growth.positives,
        amount_cross_pos=population.amount_cross_pos * growth.positives,
        effective_size_neg=population.effective_size_neg * growth.negatives,
        weight_neg=population.weight_neg * growth.negatives,
        amount_neg=population.amount_neg * growth.negatives,
        amount_squares_neg=population.amount_squares_neg * growth.negatives,
        amount_cross_neg=population.amount_cross_neg * growth.negatives,
    )


def _scale_points(points: CurvePoints, growth: GrowthFactors) -> CurvePoints:
    """Multiply the payload sums of `points`. The maximum weights do not grow with the sample."""
    class_factors = [growth.negatives, growth.positives]
    sums = {
        name: values if name in (MAX_WEIGHT_ABOVE, MAX_WEIGHT_BELOW) else values * class_factors
        for name, values in points.sums.items()
    }
    return points._replace(sums=sums)


def find_required_growth(
    curve: Curve, constraints: tuple[Constraint, ...], points: CurvePoints
) -> GrowthFactors | None:
    """Find the growth at which one of `points` flags a positive and satisfies `constraints`.

    The additional rows are assumed to be distributed like those of `curve`. Return None if no
    growth suffices.
    """
    population = curve.evaluator.population
    field_count = len(curve.evaluator.populations)
    objective = Objective("tpr", constraints)
    for growth in _iter_growth_factors(population):
        scaled_population = _scale_population(population, growth)
        populations = np.array(scaled_population)[:field_count, np.newaxis]
        tpr = objective.compute_values(_scale_points(points, growth), populations)
        if (tpr > 0).any():
            return growth
    return None


def format_required_sizes(
    growth: GrowthFactors, sample_sizes: SampleSizes, population: Population
) -> str:
    """Return a phrase such as "about 8,600 negatives, where there are 5,000"."""
    classes = (
        ("positives", sample_sizes.positives, growth.positives),
        ("negatives", sample_sizes.negatives, growth.negatives),
    )
    required_sizes = []
    current_sizes = []
    for class_name, size, factor in classes:
        if factor > 1:
            rounded_size = float(f"{size * factor:.2g}")
            required_sizes.append(f"about {rounded_size:,.0f} {class_name}")
            current_sizes.append(f"{size:,.0f}")

    text = " and ".join(required_sizes)
    # More rows of one class at the same rate would change a prior that is derived from the counts.
    if len(required_sizes) == 1 and population.prior_source != PRIOR_GIVEN:
        text += " (sampled at a higher rate)"
    return f"{text}, where there are {' and '.join(current_sizes)}"
