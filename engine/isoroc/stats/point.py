"""An operating point: one threshold, its confusion matrix, and the metrics of that matrix."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self, overload

import numpy as np

from isoroc.config.population import PopulationOptions, build_population_options
from isoroc.config.scalars import validate_number
from isoroc.errors import InputError
from isoroc.kernels.confusion import (
    NO_MOMENTS,
    ConfusionRates,
    CostSums,
    Population,
    WeightMoments,
    compute_rates,
)
from isoroc.kernels.jit.compiler import FloatOrArray
from isoroc.kernels.metrics import METRICS
from isoroc.stats.population import ClassSizes, build_populations

# Formulas of the metrics that describe the input rows, and are not corrected for the prior.
SAMPLE_METRICS: dict[str, Callable[[FloatOrArray, FloatOrArray, Population], FloatOrArray]] = {
    "tp": lambda tp, fp, population: tp,
    "fp": lambda tp, fp, population: fp,
    "fn": lambda tp, fp, population: population.n_pos - tp,
    "tn": lambda tp, fp, population: population.n_neg - fp,
    "apparent_success": lambda tp, fp, population: (
        (tp + (population.n_neg - fp)) / (population.n_pos + population.n_neg)
    ),
}
COUNT_NAMES = ("tp", "fp", "fn", "tn")
POINT_FIELDS = ("threshold", *SAMPLE_METRICS, *METRICS)

_MAX_COUNT = 1e100  # The confidence bounds of ratios multiply three counts, and must not overflow.
_EXACT_REPR_FIELDS = ("threshold", *COUNT_NAMES)
_ROUNDED_REPR_FIELDS = ("prior", "success", "precision", "lr_pos")


class _MetricAttribute:
    """A descriptor that evaluates the metric with the attribute's name each time it is read."""

    def __init__(self, description: str) -> None:
        self.__doc__ = description

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, point: None, owner: type) -> Self: ...
    @overload
    def __get__(self, point: Point, owner: type) -> float: ...
    def __get__(self, point: Point | None, owner: type) -> Self | float:
        if point is None:
            return self
        return point._compute_metric(self._name)


def _define_with_bounds(
    description: str,
) -> tuple[_MetricAttribute, _MetricAttribute, _MetricAttribute]:
    """Define the attributes of a metric, its lower confidence bound and its upper bound."""
    return (
        _MetricAttribute(description),
        _MetricAttribute(f"{description} This is its lower confidence bound."),
        _MetricAttribute(f"{description} This is its upper confidence bound."),
    )


@dataclass(frozen=True, repr=False)
class Point:
    """A threshold with its confusion matrix and metrics. An undefined metric is NaN.

    `tp`, `fp`, `fn`, `tn` and `apparent_success` describe the input rows. All other metrics
    describe the population, at its prior.

    >>> point = Point.from_counts(tp=83, fn=57, fp=25, tn=235, prior=0.35)
    >>> round(point.success, 3), round(point.lr_pos, 2)
    (0.795, 6.17)
    """

    threshold: float
    """A row is flagged if its score is at or beyond this value."""
    tp: float
    """The number of flagged positives. Counts are ints, unless the rows have weights."""
    fp: float
    """The number of flagged negatives."""
    _population: Population
    _is_always_empty: bool = False  # The threshold flags no row of any input.
    _weight_moments: WeightMoments = NO_MOMENTS
    _cost_sums: CostSums = NO_MOMENTS

    fn = _MetricAttribute("The number of unflagged positives.")
    tn = _MetricAttribute("The number of unflagged negatives.")
    apparent_success = _MetricAttribute("The accuracy on the input, not corrected for the prior.")
    tpr, tpr_low, tpr_high = _define_with_bounds(
        "The fraction of positives that are flagged: sensitivity, or recall."
    )
    fpr, fpr_low, fpr_high = _define_with_bounds("The fraction of negatives that are flagged.")
    tnr, tnr_low, tnr_high = _define_with_bounds(
        "The fraction of negatives that are not flagged: specificity."
    )
    fnr, fnr_low, fnr_high = _define_with_bounds("The fraction of positives that are not flagged.")
    success, success_low, success_high = _define_with_bounds(
        "The fraction of cases that are classified correctly: accuracy."
    )
    error, error_low, error_high = _define_with_bounds(
        "The fraction of cases that are misclassified."
    )
    precision, precision_low, precision_high = _define_with_bounds(
        "The fraction of flagged cases that are positive: positive predictive value."
    )
    npv, npv_low, npv_high = _define_with_bounds(
        "The fraction of unflagged cases that are negative: negative predictive value."
    )
    flagged, flagged_low, flagged_high = _define_with_bounds(
        "The fraction of the population that is flagged."
    )
    cost, cost_low, cost_high = _define_with_bounds(
        "The expected cost per case of false negatives, false positives and flags."
    )
    saved, saved_low, saved_high = _define_with_bounds(
        "The expected cost per case if nothing is flagged, minus `cost`."
    )
    value_tpr, value_tpr_low, value_tpr_high = _define_with_bounds(
        "The fraction of the positives' total `cost_fn` that is flagged."
    )
    lift, lift_low, lift_high = _define_with_bounds("The precision divided by the prior.")
    lr_pos, lr_pos_low, lr_pos_high = _define_with_bounds(
        "The positive likelihood ratio, tpr / fpr."
    )
    lr_neg, lr_neg_low, lr_neg_high = _define_with_bounds(
        "The negative likelihood ratio, fnr / tnr."
    )
    posterior_odds, posterior_odds_low, posterior_odds_high = _define_with_bounds(
        "The number of true positives per false positive."
    )
    f1 = _MetricAttribute("The harmonic mean of precision and tpr.")
    mcc = _MetricAttribute("Matthews' correlation coefficient.")
    kappa = _MetricAttribute("Cohen's kappa.")
    youden = _MetricAttribute("Youden's J, tpr - fpr.")

    @classmethod
    def from_counts(
        cls,
        *,
        tp: float,
        fn: float,
        fp: float,
        tn: float,
        prior: float | None = None,
        negative_rate: float | None = None,
        cost_fn: float = PopulationOptions.cost_fn,
        cost_fp: float | None = None,
        cost_flag: float = PopulationOptions.cost_flag,
        level: float = PopulationOptions.level,
    ) -> Self:
        """Build a point from the confusion matrix `tp`, `fn`, `fp`, `tn`. Its threshold is NaN.

        The other options are those of `evaluate`.
        """
        population_options = build_population_options(
            prior=prior,
            negative_rate=negative_rate,
            cost_fn=cost_fn,
            cost_fp=cost_fp,
            cost_flag=cost_flag,
            level=level,
        )
        _validate_confusion_matrix(tp=tp, fn=fn, fp=fp, tn=tn)
        class_counts = np.array([[float(fp) + tn], [float(tp) + fn]], float)
        sizes = ClassSizes.from_counts(class_counts)
        populations = build_populations(population_options, sizes, implied_rate=None)
        population = Population(*populations[:, 0].tolist())
        count_type = float if any(count % 1 for count in (tp, fn, fp, tn)) else int
        return cls(math.nan, count_type(tp), count_type(fp), population)

    @property
    def prior(self) -> float:
        """The fraction of positives in the population: the prevalence."""
        return self._population.prior

    def to_dict(self) -> dict[str, float]:
        """Return the threshold, the counts and every metric by name."""
        return {name: getattr(self, name) for name in POINT_FIELDS}

    def __repr__(self) -> str:
        exact = [f"{name}={getattr(self, name)!r}" for name in _EXACT_REPR_FIELDS]
        rounded = [f"{name}={getattr(self, name):.4g}" for name in _ROUNDED_REPR_FIELDS]
        return f"Point({', '.join(exact + rounded)})"

    @cached_property
    def _rates(self) -> ConfusionRates:
        """The input of the metric formulas, in NumPy floats, which divide by 0 as kernels do."""
        return compute_rates(
            np.float64(self.tp),
            np.float64(self.fp),
            Population(*np.array(self._population)),
            self._is_always_empty,
            self._weight_moments,
            self._cost_sums,
        )

    def _compute_metric(self, name: str) -> float:
        if name in SAMPLE_METRICS:
            value = SAMPLE_METRICS[name](np.float64(self.tp), np.float64(self.fp), self._population)
            value_type = type(self.tp) if name in COUNT_NAMES else float
            return value_type(value)
        with np.errstate(all="ignore"):
            return float(METRICS[name].formula(self._rates))


def is_empty_selection(point: Point) -> bool:
    """Return whether `point` flags none of the rows that it was measured on."""
    return point.tp == 0 and point.fp == 0


def _validate_confusion_matrix(*, tp: float, fn: float, fp: float, tn: float) -> None:
    for name, count in {"tp": tp, "fn": fn, "fp": fp, "tn": tn}.items():
        if not 0 <= validate_number(name, count) <= _MAX_COUNT:
            raise InputError(f"{name} must be from 0 to {_MAX_COUNT}, not {count!r}.")
    if tp + fn == 0:
        raise InputError("The matrix has no positives (tp + fn is 0). Both classes are required.")
    if fp + tn == 0:
        raise InputError("The matrix has no negatives (fp + tn is 0). Both classes are required.")
