"""Sensitivity to the prior: the recommended threshold at other priors, for the same objective."""

import heapq
import math
from itertools import pairwise

from isoroc.kernels import sizes
from isoroc.policy.decision import Decision
from isoroc.policy.optimize import NoThresholdError
from isoroc.policy.recommend import find_candidate_points
from isoroc.policy.rounding import shorten_threshold
from isoroc.stats.curve import Curve
from isoroc.stats.point import Point

type _PointsByPrior = dict[float, Point | None]  # None where no threshold is feasible.

# The grid of round priors starts at a power of ten between these exponents.
_MIN_START_EXPONENT = -12
_MAX_START_EXPONENT = -4
_GRID_MANTISSAS = (1, 1.5, 2, 3, 4, 5, 7)

# These limit the refinement of that grid.
_MAX_REFINEMENTS = 2000
_MAX_SWEPT_ROWS = 20_000_000
_SHARDS_PER_SEARCH = 16  # An estimate of how many shards a search sweeps after pruning.
_MAX_MIDPOINT_DIGITS = 4
_MIDPOINT_WINDOW = 0.6  # A rounded midpoint must lie in this central fraction of its interval.


def list_round_priors(prior: float) -> list[float]:
    """Return `prior` and a grid of round priors from far below it to 0.99, in ascending order."""
    start_exponent = math.floor(math.log10(prior)) - 1
    start_exponent = max(min(start_exponent, _MAX_START_EXPONENT), _MIN_START_EXPONENT)
    logarithmic_grid = [
        float(f"{mantissa}e{exponent}")
        for exponent in range(start_exponent, -1)
        for mantissa in _GRID_MANTISSAS
    ]
    linear_grid = [percent / 100 for percent in range(10, 100, 5)]
    return sorted({*logarithmic_grid, *linear_grid, 0.99, prior})


def _find_round_midpoint(low: float, high: float) -> float | None:
    """Return the number with the fewest digits near the midpoint, or None if it needs too many."""
    for digit_count in range(1, _MAX_MIDPOINT_DIGITS + 1):
        midpoint = float(f"{(low + high) / 2:.{digit_count}g}")
        if abs(2 * midpoint - low - high) < _MIDPOINT_WINDOW * (high - low):
            return midpoint
    return None


def _find_recommended_point(decision: Decision, curve: Curve, prior: float) -> Point | None:
    """Return the recommended point at `prior`, or None if no threshold is feasible there."""
    curve_at_prior = curve.with_population(decision.population_options, prior)
    try:
        candidates = find_candidate_points(
            curve_at_prior, decision.objective, decision.options.bounds
        )
    except NoThresholdError:
        return None
    return candidates.recommended


def _get_counts(point: Point | None) -> tuple[float, float] | None:
    """Return (tp, fp), which identifies a point regardless of the prior."""
    return None if point is None else (point.tp, point.fp)


def _compute_refinement_limit(decision: Decision, curve: Curve) -> int:
    """Return how many priors may be added to the grid, given the cost of one search."""
    if decision.objective.is_linear and not decision.population_options.has_row_costs:
        return _MAX_REFINEMENTS  # Such a search reads only the hull.
    rows_per_search = min(curve.shards.row_count, _SHARDS_PER_SEARCH * sizes.SHARD_ROWS)
    return min(_MAX_REFINEMENTS, _MAX_SWEPT_ROWS // rows_per_search)


def _refine_grid(decision: Decision, curve: Curve, points: _PointsByPrior) -> None:
    """Bisect the intervals whose ends have different points, and add the results to `points`.

    Wide intervals and intervals near the decision's prior go first.
    """
    decision_prior = decision.tuning.operating_point.prior
    intervals: list[tuple[float, float, float]] = []  # A min-heap of (priority, low, high).

    def push_interval(low: float, high: float) -> None:
        if _get_counts(points[low]) != _get_counts(points[high]):
            distance = 1 + abs(math.log(low / decision_prior))
            heapq.heappush(intervals, (distance / math.log(high / low), low, high))

    for low, high in pairwise(sorted(points)):
        push_interval(low, high)

    remaining_count = _compute_refinement_limit(decision, curve)
    while intervals and remaining_count:
        _, low, high = heapq.heappop(intervals)
        midpoint = _find_round_midpoint(low, high)
        if midpoint is not None:
            points[midpoint] = _find_recommended_point(decision, curve, midpoint)
            remaining_count -= 1
            push_interval(low, midpoint)
            push_interval(midpoint, high)


def compute_thresholds_by_prior(decision: Decision, curve: Curve) -> dict[float, float | None]:
    """Return the recommended threshold by ascending prior, or None where none is feasible.

    The priors are those of `list_round_priors`, plus more where the threshold changes.
    """
    operating_point = decision.tuning.operating_point
    points: _PointsByPrior = {operating_point.prior: operating_point}
    for prior in list_round_priors(operating_point.prior):
        if prior not in points:
            points[prior] = _find_recommended_point(decision, curve, prior)
    _refine_grid(decision, curve, points)

    # Rounding a threshold sweeps a shard, so it is done once for each distinct point.
    is_gain = decision.provenance.gain is not None
    thresholds_by_counts = {_get_counts(operating_point): operating_point.threshold}
    for point in points.values():
        counts = _get_counts(point)
        if point is not None and counts not in thresholds_by_counts:
            thresholds_by_counts[counts] = shorten_threshold(curve, point, is_gain=is_gain)
    return {prior: thresholds_by_counts.get(_get_counts(points[prior])) for prior in sorted(points)}
