"""The registry of the metrics, and of their confidence bounds `NAME_low` and `NAME_high`.

A key of `METRICS` is the name of an attribute of `Point`, a table column, a criterion, a
constraint, a JSON key and a check. The order of the keys is the order in all outputs.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from isoroc.errors import UnknownNameError
from isoroc.kernels import metric_bounds, metric_formulas
from isoroc.kernels.confusion import PRIOR_GIVEN, ConfusionRates
from isoroc.kernels.intervals import LOWER_TAIL, UPPER_TAIL
from isoroc.kernels.jit.compiler import inline

type Formula = Callable[[ConfusionRates], float]
type BoundFormula = Callable[[ConfusionRates, float], float]

# These name a direction: the better one for a metric, or the tail of a confidence bound.
HIGH = UPPER_TAIL
LOW = LOWER_TAIL

UNIT_RANGE = (0.0, 1.0)
SIGNED_UNIT_RANGE = (-1.0, 1.0)
_NON_NEGATIVE_RANGE = (0.0, math.inf)
_REAL_RANGE = (-math.inf, math.inf)


class Metric(NamedTuple):
    """A formula, and the properties that the search for its optimum relies on.

    Attributes:
        formula: The function that computes the metric. Kernels can call it too.
        sense: `HIGH` if higher values are better, or else `LOW`.
        value_range: The minimum and the maximum possible value.
        is_linear: Whether it is linear in `tp` and `fp` at constant costs, so that its optimum is
            on the convex hull.
        is_monotone: Whether, with uniform weights, it never gets worse with more `tp` or fewer
            `fp`, so that a search may prune.
        uses_costs: Whether it reads the amounts of the rows, if costs come from a column.
    """

    formula: Formula
    sense: float
    value_range: tuple[float, float] = UNIT_RANGE
    is_linear: bool = False
    is_monotone: bool = False
    uses_costs: bool = False


class _Interval(NamedTuple):
    """The confidence interval of a metric.

    Attributes:
        metric_name: The name of the metric.
        compute_bound: The function that computes the bound at either tail.
        has_monotone_lower_bound: `Metric.is_monotone` for the lower bound.
        depends_on_prior: Whether the metric depends on the prior even if no row is flagged.
    """

    metric_name: str
    compute_bound: BoundFormula
    has_monotone_lower_bound: bool = False
    depends_on_prior: bool = False


_POINT_ESTIMATES = (
    Metric(metric_formulas.tpr, HIGH, is_linear=True),
    Metric(metric_formulas.fpr, LOW, is_linear=True),
    Metric(metric_formulas.tnr, HIGH, is_linear=True),
    Metric(metric_formulas.fnr, LOW, is_linear=True),
    Metric(metric_formulas.success, HIGH, is_linear=True),
    Metric(metric_formulas.error, LOW, is_linear=True),
    Metric(metric_formulas.precision, HIGH),
    Metric(metric_formulas.npv, HIGH),
    Metric(metric_formulas.f1, HIGH),
    Metric(metric_formulas.mcc, HIGH, SIGNED_UNIT_RANGE),
    Metric(metric_formulas.kappa, HIGH, SIGNED_UNIT_RANGE),
    Metric(metric_formulas.youden, HIGH, SIGNED_UNIT_RANGE, is_linear=True),
    Metric(metric_formulas.lr_pos, HIGH, _NON_NEGATIVE_RANGE),
    Metric(metric_formulas.lr_neg, LOW, _NON_NEGATIVE_RANGE),
    Metric(metric_formulas.posterior_odds, HIGH, _NON_NEGATIVE_RANGE),
    Metric(metric_formulas.lift, HIGH, _NON_NEGATIVE_RANGE),
    Metric(metric_formulas.flagged, LOW),
    Metric(metric_formulas.cost, LOW, _NON_NEGATIVE_RANGE, is_linear=True, uses_costs=True),
    Metric(metric_formulas.saved, HIGH, _REAL_RANGE, is_linear=True, uses_costs=True),
    Metric(metric_formulas.value_tpr, HIGH, is_linear=True, uses_costs=True),
)

_INTERVALS = (
    _Interval("tpr", metric_bounds.compute_tpr_bound),
    _Interval("fpr", metric_bounds.compute_fpr_bound),
    _Interval("tnr", metric_bounds.compute_tnr_bound),
    _Interval("fnr", metric_bounds.compute_fnr_bound),
    _Interval("success", metric_bounds.compute_success_bound, depends_on_prior=True),
    _Interval("error", metric_bounds.compute_error_bound, depends_on_prior=True),
    _Interval("cost", metric_bounds.compute_cost_bound, depends_on_prior=True),
    _Interval("saved", metric_bounds.compute_saved_bound),
    _Interval("value_tpr", metric_bounds.compute_value_tpr_bound),
    _Interval("flagged", metric_bounds.compute_flagged_bound),
    _Interval("lr_pos", metric_bounds.compute_lr_pos_bound, has_monotone_lower_bound=True),
    _Interval("lr_neg", metric_bounds.compute_lr_neg_bound),
    _Interval(
        "posterior_odds", metric_bounds.compute_posterior_odds_bound, has_monotone_lower_bound=True
    ),
    _Interval("precision", metric_bounds.compute_precision_bound, has_monotone_lower_bound=True),
    _Interval("lift", metric_bounds.compute_lift_bound),
    _Interval("npv", metric_bounds.compute_npv_bound, depends_on_prior=True),
)


def _build_bound_metric(name: str, metric: Metric, interval: _Interval, tail: float) -> Metric:
    """Return the bound of `metric` at `tail`, as a metric called `name`.

    An empty rule has no sampling error, so its bound is the estimate itself. The exceptions are
    metrics that then depend on an estimated prior, or on the mean amount of the positives.
    """
    # numba treats the variables of a closure as constants, but cannot type these two tuples.
    compute_estimate = metric.formula
    compute_bound = interval.compute_bound
    depends_on_prior = interval.depends_on_prior
    depends_on_amounts = depends_on_prior and metric.uses_costs

    def compute_value(rates: ConfusionRates) -> float:
        population = rates.population
        has_prior_error = depends_on_prior and population.prior_source != PRIOR_GIVEN
        has_amount_error = depends_on_amounts and population.amount_pos >= 0.0
        if rates.is_empty_selection and not has_prior_error and not has_amount_error:
            return compute_estimate(rates)
        return compute_bound(rates, tail)

    compute_value.__qualname__ = name  # This gives each closure its own compiled symbol.
    return metric._replace(
        formula=inline(compute_value),
        is_linear=False,
        is_monotone=interval.has_monotone_lower_bound and tail == LOW,
    )


def _build_registry() -> dict[str, Metric]:
    metrics = {metric.formula.__name__: metric for metric in _POINT_ESTIMATES}
    for interval in _INTERVALS:
        metric = metrics[interval.metric_name]
        for suffix, tail in (("_low", LOW), ("_high", HIGH)):
            name = interval.metric_name + suffix
            metrics[name] = _build_bound_metric(name, metric, interval, tail)
    return metrics


METRICS = _build_registry()


def is_interval_bound(name: str) -> bool:
    """Return whether `name` is the name of a confidence bound."""
    return name.endswith(("_low", "_high"))


def strip_bound_suffix(name: str) -> str:
    """Return `name` without its suffix `_low` or `_high`, if it has one."""
    return name.rpartition("_")[0] if is_interval_bound(name) else name


def get_metric(name: str) -> Metric:
    """Return the metric called `name`, or raise `UnknownNameError`."""
    if str(name) not in METRICS:
        raise UnknownNameError.from_candidates("metric", str(name), METRICS)
    return METRICS[name]
