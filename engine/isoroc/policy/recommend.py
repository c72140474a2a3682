"""Selection of the threshold to deploy, which allows for sampling error.

The recommendation differs from the sample's optimum in two cases:

- The optimum satisfies a constraint, but the confidence bound of the constrained metric does not.
- The point is marginal: with one more false positive, it would not beat the empty selection.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isoroc.config.types import ConstraintMode
from isoroc.errors import InputError
from isoroc.kernels.confusion import PRIOR_FROM_SIMPLE_SAMPLE
from isoroc.kernels.costs import compute_fp_cost, compute_tp_cost
from isoroc.kernels.metrics import METRICS
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.policy.objective import Objective
from isoroc.policy.optimize import NoThresholdError, find_best_point
from isoroc.policy.rounding import shorten_threshold
from isoroc.policy.sample_size import (
    GrowthFactors,
    SampleSizes,
    find_required_growth,
    format_required_sizes,
)
from isoroc.stats.curve import Curve
from isoroc.stats.lookup import find_crossings, find_points_at_keys
from isoroc.stats.point import Point, is_empty_selection

COST_CRITERIA = ("success", "error", "cost", "saved")  # The empty selection can optimize these.
_GROWTH_MARGIN = 1.05  # The required sample size is reported with only two digits.


class Recommendation(NamedTuple):
    """The threshold to deploy, and how it relates to the sample's optimum."""

    threshold: float  # Rounded to the fewest digits.
    point: Point  # The point at `threshold`.
    optimum: Point
    reason: str  # Why `point` differs from `optimum`, or "" if it does not.


class CandidatePoints(NamedTuple):
    """The point after each step of the selection. None means that no threshold is feasible."""

    optimum: Point  # The best point whose point estimates satisfy the constraints.
    conservative: Point | None  # The best point whose confidence bounds satisfy them.
    recommended: Point | None  # `conservative`, or the empty selection if that is marginal.


def _build_conservative_objective(objective: Objective) -> Objective:
    """Move each constraint to the unfavorable confidence bound of its metric, if it has one."""
    constraints = []
    for constraint in objective.constraints:
        suffix = "_high" if constraint.is_upper_bound else "_low"
        bound_name = constraint.metric + suffix
        if bound_name in METRICS:
            constraints.append(constraint._replace(metric=bound_name))
        else:
            constraints.append(constraint)
    return Objective(objective.criterion, tuple(constraints))


def _find_max_tpr_point(curve: Curve, objective: Objective) -> Point:
    """Return the point with the highest tpr that satisfies the constraints of `objective`."""
    return find_best_point(curve, Objective("tpr", objective.constraints))


def _find_nontrivial_optimum(curve: Curve, objective: Objective) -> Point | None:
    """Return the optimum, or None if no point is feasible.

    The empty selection counts only if some feasible point flags a positive.
    """
    try:
        point = find_best_point(curve, objective)
        is_trivial = is_empty_selection(point) and not _find_max_tpr_point(curve, objective).tp
    except NoThresholdError:
        return None
    return None if is_trivial else point


def _find_curve_point_at(curve: Curve, threshold: float) -> CurvePoints:
    key = curve.evaluator.score_order.encode_threshold(threshold)
    return find_points_at_keys(curve, np.array([key]))


def _compute_break_even_fpr(point: Point, criterion: str) -> float:
    """Return the fpr at which `point` would tie with the empty selection on `criterion`."""
    if METRICS[criterion].uses_costs:
        cost_flag = point._population.cost_flag
        saving_per_positive = float(compute_tp_cost(point._rates).total) - cost_flag * point.tpr
        cost_per_fp = float(compute_fp_cost(point._rates).mean) + cost_flag
    else:
        saving_per_positive = point.tpr
        cost_per_fp = 1.0
    if not cost_per_fp:
        return math.inf
    return point.prior * saving_per_positive / (1 - point.prior) / cost_per_fp


def _get_unseen_negative_weight(point: Point) -> float:
    """Return the weight of one more flagged negative, as a fraction of its class."""
    return point._rates.unit_weights_neg.flagged_padded


def _is_marginal(point: Point, criterion: str) -> bool:
    """Test whether one more false positive would cancel the advantage over the empty selection."""
    if is_empty_selection(point):
        return False
    weight = _get_unseen_negative_weight(point)
    padded_fpr = (point.fpr + weight) / (1 + weight)
    beats_empty_selection = padded_fpr < _compute_break_even_fpr(point, criterion)
    return not beats_empty_selection


def find_candidate_points(
    curve: Curve, objective: Objective, constraint_mode: ConstraintMode
) -> CandidatePoints:
    """Find the optimum, and derive from it the point that the sample supports.

    Raises:
        NoThresholdError: If even the point estimates satisfy the constraints nowhere.
    """
    criterion = objective.criterion
    optimum = find_best_point(curve, objective)
    if constraint_mode == "observed":
        effective_objective = objective
    else:
        effective_objective = _build_conservative_objective(objective)

    empty_selection = curve.hull.take(slice(1))
    allows_empty_selection = False
    if criterion in COST_CRITERIA:
        values = effective_objective.compute_values(empty_selection, curve.evaluator.populations)
        allows_empty_selection = not np.isnan(values[0])

    # If the result is the empty selection anyway, the confidence bounds make no difference.
    selects_nothing = allows_empty_selection and (
        is_empty_selection(optimum) or _is_marginal(optimum, criterion)
    )
    conservative: Point | None = optimum
    if effective_objective != objective and not selects_nothing:
        conservative = _find_nontrivial_optimum(curve, effective_objective)

    recommended = conservative
    if allows_empty_selection and conservative and _is_marginal(conservative, criterion):
        recommended = curve.evaluator.build_point(empty_selection)
    return CandidatePoints(optimum, conservative, recommended)


def _format_constraints(objective: Objective) -> str:
    return " and ".join(map(str, objective.constraints))


def _describe_required_sizes(
    curve: Curve, objective: Objective, points: CurvePoints, sample_sizes: SampleSizes
) -> str | None:
    """Describe the sample at which the confidence bounds of one of `points` would be feasible.

    Return None if no sample size suffices.
    """
    constraints = _build_conservative_objective(objective).constraints
    growth = find_required_growth(curve, constraints, points)
    if growth is None:
        return None
    return format_required_sizes(growth, sample_sizes, curve.evaluator.population)


def _build_infeasible_error(
    curve: Curve, objective: Objective, sample_sizes: SampleSizes
) -> InputError:
    """Build the error for constraints that the confidence bounds satisfy at no threshold."""
    constraints = _format_constraints(objective)
    max_tpr_point = _find_max_tpr_point(curve, objective)
    if not max_tpr_point.tp:
        return InputError(
            f"No threshold that flags a positive has {constraints}. "
            "Relax a constraint in at_least or at_most."
        )

    first_tp_point, _ = find_crossings(curve, 1.0, 0.0, np.array([math.ulp(1.0)]))
    candidates = CurvePoints.concatenate(
        [curve.hull, first_tp_point, _find_curve_point_at(curve, max_tpr_point.threshold)]
    )
    required_sizes = _describe_required_sizes(curve, objective, candidates, sample_sizes)
    if required_sizes is None:
        explanation = "The target leaves no margin at any sample size"
    else:
        explanation = f"It would take {required_sizes}"
    return InputError(
        f"The confidence bounds cannot show that any threshold has {constraints} in the "
        f"population. {explanation}. Relax the constraint, or apply it to the point estimates "
        "with bounds='observed' (--bounds observed)."
    )


def _explain_conservative_point(
    curve: Curve, objective: Objective, point: Point, optimum: Point, sample_sizes: SampleSizes
) -> str:
    """Explain why the conservative `point` replaces `optimum`. Return "" if they are the same."""
    if point.tp == optimum.tp and point.fp == optimum.fp:
        return ""
    constraints = _format_constraints(objective)
    reason = f"That meets {constraints} in these rows, but its confidence limits do not."

    # The optimum tends to lie on the target itself, where no sample size suffices.
    midpoint = _find_curve_point_at(curve, point.threshold / 2 + optimum.threshold / 2)
    has_distinct_midpoint = (
        math.isfinite(point.threshold + optimum.threshold)
        and midpoint.tp[0] + midpoint.fp[0] != point.tp + point.fp
    )
    if has_distinct_midpoint:
        target_point = midpoint
        action = "move the rule halfway there"
    else:
        target_point = _find_curve_point_at(curve, optimum.threshold)
        action = "show that it holds"

    required_sizes = _describe_required_sizes(curve, objective, target_point, sample_sizes)
    if required_sizes is None:
        return reason
    return f"{reason} To {action} would take {required_sizes}."


def _explain_marginal_point(point: Point, criterion: str, sample_sizes: SampleSizes) -> str:
    """Explain why the empty selection replaces the marginal `point`."""
    reason = "With one more negative flagged, that would do no better than flagging nobody."
    break_even_fpr = _compute_break_even_fpr(point, criterion)
    if break_even_fpr <= point.fpr:
        return reason

    # This solves (fpr + weight / factor) / (1 + weight / factor) = break_even_fpr for the factor.
    weight = _get_unseen_negative_weight(point)
    factor = _GROWTH_MARGIN * weight * (1 - break_even_fpr) / (break_even_fpr - point.fpr)
    population = point._population
    is_simple_sample = population.prior_source == PRIOR_FROM_SIMPLE_SAMPLE
    growth = GrowthFactors(positives=factor if is_simple_sample else 1.0, negatives=factor)
    required_sizes = format_required_sizes(growth, sample_sizes, population)
    return f"{reason} To settle it would take {required_sizes}."


def recommend_threshold(
    curve: Curve,
    objective: Objective,
    constraint_mode: ConstraintMode,
    sample_sizes: SampleSizes,
    *,
    is_gain: bool,
) -> Recommendation:
    """Choose the threshold to deploy. `is_gain` says whether `curve` ranks the rows by gain.

    Raises:
        InputError: If no threshold satisfies the constraints under `constraint_mode`.
    """
    candidates = find_candidate_points(curve, objective, constraint_mode)
    conservative = candidates.conservative
    point = candidates.recommended
    if conservative is None or point is None:
        raise _build_infeasible_error(curve, objective, sample_sizes)

    reason = _explain_conservative_point(
        curve, objective, conservative, candidates.optimum, sample_sizes
    )
    if not reason and point is not conservative:
        reason = _explain_marginal_point(conservative, objective.criterion, sample_sizes)
    threshold = shorten_threshold(curve, point, is_gain=is_gain)
    return Recommendation(
        threshold, replace(point, threshold=threshold), candidates.optimum, reason
    )
