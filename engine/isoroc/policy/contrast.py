"""The contrast of two models on the same rows, each at its own optimal threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
lazy import polars as pl
lazy from scipy.special import ndtr, stdtrit

from isoroc.errors import InputError
from isoroc.kernels.batch import CLASSES, NEGATIVE, POSITIVE, WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import is_interval_bound, strip_bound_suffix
from isoroc.policy.objective import Objective
from isoroc.policy.optimize import find_best_point
from isoroc.policy.paired_bootstrap import PairedBootstrap
from isoroc.policy.row_mapping import RowMapping, build_row_mapping
from isoroc.runtime.resources import ResourceManager
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import MetricEvaluator
from isoroc.stats.point import Point
from isoroc.stats.resampling import ResamplingPlan

# Counts by "positives" or "negatives", then by "first_only", "second_only" or "both".
type SwapCounts = dict[str, dict[str, float]]

# The default number of draws keeps rows times draws within a budget, between these two limits.
_MIN_DEFAULT_DRAWS = 200
_MAX_DEFAULT_DRAWS = 1000
_SAMPLED_ROW_BUDGET = 2 * 10**9

_SHARED_BYTES_PER_ROW = 90
_THREAD_BYTES_PER_ROW = 90

# A row's flag mask has a bit for each model that flags it.
_FIRST_BIT = 1
_SECOND_BIT = 2
_FLAG_MASK_COUNT = 4


@dataclass(frozen=True)
class Contrast:
    """The first model's criterion minus the second's, each at its own best threshold."""

    criterion: str
    difference: float
    low: float
    """The lower bound of a percentile bootstrap interval. Each draw tunes both thresholds again."""
    high: float
    """The upper bound of that interval."""
    first: Point
    second: Point
    draws: int
    swap_counts: SwapCounts = field(repr=False)

    @property
    def swaps(self) -> pl.DataFrame:
        """For each class, the rows that only the first model flags, only the second, and both."""
        rows = [{"class": name, **counts} for name, counts in self.swap_counts.items()]
        return pl.DataFrame(rows)


class ResamplingDesign(NamedTuple):
    """The sampling units of the bootstrap: clusters if there are any, or else observations."""

    row_count: int
    clusters: Array | None  # The cluster index of each row, from 0.
    min_cluster_count: int  # The number of clusters that contain a class, minimized over classes.
    has_frequency_weights: bool  # Whether a row's weight is its number of observations.


def _build_row_mappings(
    curves: Sequence[Curve], objective: Objective, points: Sequence[Point], row_count: int
) -> list[RowMapping]:
    return [
        build_row_mapping(curve, objective, point.threshold, row_count)
        for curve, point in zip(curves, points, strict=True)
    ]


def _count_swaps(evaluator: MetricEvaluator, mappings: Sequence[RowMapping]) -> SwapCounts:
    """Cross-tabulate the flags of two models by class, in the units of tp and fp."""
    first, second = mappings
    flag_masks = _FIRST_BIT * first.is_flagged + _SECOND_BIT * second.is_flagged
    cell_indices = len(CLASSES) * flag_masks + first.labels
    shape = (_FLAG_MASK_COUNT, len(CLASSES))
    weights = first.payloads.get(WEIGHT)
    counts = np.bincount(cell_indices, weights, minlength=math.prod(shape)).reshape(shape)
    if evaluator.is_weighted:
        counts = counts * (evaluator.class_totals[0] / counts.sum(axis=0))
    return {
        class_name: {
            "first_only": counts.item(_FIRST_BIT, label),
            "second_only": counts.item(_SECOND_BIT, label),
            "both": counts.item(_FIRST_BIT | _SECOND_BIT, label),
        }
        for class_name, label in (("positives", POSITIVE), ("negatives", NEGATIVE))
    }


def count_swaps_at(
    curves: Sequence[Curve], objective: Objective, points: Sequence[Point], row_count: int
) -> SwapCounts:
    """Count the swaps between two models at `points`, which need not be their optima."""
    mappings = _build_row_mappings(curves, objective, points, row_count)
    return _count_swaps(curves[0].evaluator, mappings)


def _validate_objective(objective: Objective) -> None:
    for name in objective.metrics:
        if is_interval_bound(name):
            raise InputError(
                "contrast computes its own confidence interval, so criterion, at_least and at_most "
                f"cannot name the confidence bound {name!r}. Use {strip_bound_suffix(name)!r}."
            )


def _compute_default_draw_count(row_count: int) -> int:
    return min(max(_SAMPLED_ROW_BUDGET // row_count, _MIN_DEFAULT_DRAWS), _MAX_DEFAULT_DRAWS)


def _compute_tail_probability(level: float, design: ResamplingDesign) -> float:
    """Return the fraction of the draws to exclude at each end of the interval.

    A percentile interval over few clusters is too narrow, so it is expanded by Student's t. See
    Hesterberg (2015), "What Teachers Should Know About the Bootstrap".
    """
    tail_probability = (1 - level) / 2
    if design.clusters is None:
        return tail_probability
    degrees_of_freedom = design.min_cluster_count - 1
    t_quantile = stdtrit(degrees_of_freedom, tail_probability)
    return float(ndtr(t_quantile * np.sqrt(design.min_cluster_count / degrees_of_freedom)))


def _compute_percentile_interval(values: Array, tail_probability: float) -> tuple[float, float]:
    """Return (low, high) of the `values` that are not NaN, or two NaNs if there are none."""
    values = values[~np.isnan(values)]
    if not len(values):
        return math.nan, math.nan
    low = np.quantile(values, tail_probability, method="lower")
    high = np.quantile(values, 1 - tail_probability, method="higher")
    return float(low), float(high)


def _compute_difference(criterion: str, first: Point, second: Point) -> float:
    """Return the difference in `criterion`, which is 0 for two equal infinities."""
    first_value: float = getattr(first, criterion)
    second_value: float = getattr(second, criterion)
    return 0.0 if first_value == second_value else first_value - second_value


def compute_contrast(
    curves: tuple[Curve, Curve],
    objective: Objective,
    design: ResamplingDesign,
    resources: ResourceManager,
    *,
    draws: int | None,
    seed: int | None,
) -> Contrast:
    """Compare the optima of `objective` on two `curves` of the same rows, by a paired bootstrap.

    `draws=None` means 1,000 draws, or fewer for very many rows. `seed=None` is not reproducible.
    """
    _validate_objective(objective)
    if draws is None:
        draws = _compute_default_draw_count(design.row_count)
    plan = ResamplingPlan.from_options(draws, seed)
    bytes_per_row = _SHARED_BYTES_PER_ROW + _THREAD_BYTES_PER_ROW * resources.thread_count
    resources.require_memory(
        "The contrast",
        bytes_per_row * design.row_count,
        "Use fewer threads, or a sample of the negatives.",
    )

    evaluator = curves[0].evaluator
    first, second = (find_best_point(curve, objective) for curve in curves)
    mappings = _build_row_mappings(curves, objective, (first, second), design.row_count)
    bootstrap = PairedBootstrap(
        evaluator,
        objective,
        mappings,
        clusters=design.clusters,
        has_frequency_weights=design.has_frequency_weights,
    )
    point_count = max(mapping.point_count for mapping in mappings)
    differences = plan.run_draws(bootstrap.sample_differences, point_count, resources.thread_count)
    tail_probability = _compute_tail_probability(evaluator.population_options.level, design)
    low, high = _compute_percentile_interval(differences, tail_probability)
    return Contrast(
        criterion=objective.criterion,
        difference=_compute_difference(objective.criterion, first, second),
        low=low,
        high=high,
        first=first,
        second=second,
        draws=plan.draw_count,
        swap_counts=_count_swaps(evaluator, mappings),
    )
