"""The confidence bounds for alarms, which lie far in the tails because many groups are tested.

That far out, a score interval is too narrow for a small count, whose distribution is skewed. So
each count is first moved by the few rows that separate exact bounds from score bounds: half a row
for continuity, and the first term of the Cornish-Fisher expansion for the skewness.
"""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from isoroc.kernels.batch import NEGATIVE, POSITIVE, WEIGHT_SQUARES
from isoroc.kernels.intervals import Rate, compute_wilson_bound
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import HIGH, LOW, METRICS
from isoroc.monitoring.estimates import GroupStatistics, compute_rule_metrics
from isoroc.monitoring.schema import TAILS_BY_SUFFIX
from isoroc.stats.evaluator import Columns

_CONTINUITY_CORRECTION = 0.5  # In rows.
_PROPORTION_METRICS = ("average_precision", "prior")


def compute_alarm_intervals(
    groups: GroupStatistics, estimates: Columns, names: Iterable[str], z: float
) -> Columns:
    """Return the `estimates` in `names`, with their confidence bounds at the normal quantile `z`.

    `estimates` is the result of `compute_estimates` for `groups`.
    """
    columns = {name: estimates[name] for name in names}
    rule_metric_names = [name for name in columns if name in METRICS]
    proportion_names = [name for name in columns if name in _PROPORTION_METRICS]
    with np.errstate(all="ignore"):
        if "auc" in columns or "gini" in columns:
            columns |= _compute_auc_bounds(groups, estimates["auc"], z)
        for name in proportion_names:
            columns |= _compute_proportion_bounds(estimates, name, groups.evaluator.population.z, z)
        if rule_metric_names:
            columns |= _compute_rule_bounds(groups, rule_metric_names, z)
    return columns


def _compute_auc_bounds(groups: GroupStatistics, auc: Array, z: float) -> Columns:
    """Compute the bounds of `auc` and `gini`, whose intervals already allow for skewness."""
    curve_metrics = groups.with_normal_quantile(z).build_curve_metrics()
    bounds = curve_metrics.compute_columns("auc_low", "auc_high", "gini_low", "gini_high")
    return {name: np.where(np.isnan(auc), np.nan, bound) for name, bound in bounds.items()}


def _compute_proportion_bounds(
    estimates: Columns, name: str, estimate_z: float, z: float
) -> Columns:
    """Widen the bounds of the metric `name`, which lies in [0, 1], from `estimate_z` to `z`.

    The metric is treated as a proportion of as many rows as would give each existing bound.
    """
    value = estimates[name]
    columns = {}
    for suffix, tail in TAILS_BY_SUFFIX.items():
        bound = estimates[name + suffix]
        size = estimate_z**2 * bound * (1.0 - bound) / (value - bound) ** 2
        adjusted_value = _adjust_proportion(value, size, z, tail)
        widened_bound = _compute_score_bound(adjusted_value, size, z, tail)
        columns[name + suffix] = np.where((size > 0) & (size < np.inf), widened_bound, bound)
    return columns


def _compute_rule_bounds(groups: GroupStatistics, names: Sequence[str], z: float) -> Columns:
    """Compute the widest bounds of `names` over all combinations of the adjusted tp and fp."""
    groups = groups.with_normal_quantile(z)
    tails_by_bound = {
        name + suffix: tail for name in names for suffix, tail in TAILS_BY_SUFFIX.items()
    }
    tp_variants = _compute_count_variants(groups, POSITIVE, z)
    fp_variants = _compute_count_variants(groups, NEGATIVE, z)
    variant_bounds = []
    for tp, fp in product(tp_variants, fp_variants):
        points = groups.results.deployed._replace(tp=tp, fp=fp)
        variant_bounds.append(compute_rule_metrics(groups, list(tails_by_bound), points))
    return {
        name: tail * np.max([tail * bounds[name] for bounds in variant_bounds], axis=0)
        for name, tail in tails_by_bound.items()
    }


def _compute_count_variants(groups: GroupStatistics, label: int, z: float) -> list[Array]:
    """Return the flagged count of the class `label`: unchanged, adjusted down and adjusted up."""
    points = groups.results.deployed
    population = groups.padded_evaluator.group_populations
    if label == POSITIVE:
        count = points.tp
        class_weight = population.weight_pos
        class_size = np.asarray(population.effective_size_pos)
    else:
        count = points.fp
        class_weight = population.weight_neg
        class_size = np.asarray(population.effective_size_neg)
    class_total = groups.padded_evaluator.class_totals[:, label]
    proportion = count / class_total

    lower_size = class_size
    if WEIGHT_SQUARES in points.sums:
        # The flagged rows may have a smaller mean weight than their class.
        squares = points.sums[WEIGHT_SQUARES][:, label]
        flagged_size = proportion * class_weight * class_weight / squares
        lower_size = np.where(squares > 0, flagged_size, class_size)
    lower_count = class_total * _adjust_proportion(proportion, lower_size, z, LOW)
    upper_count = class_total * _adjust_proportion(proportion, class_size, z, HIGH)
    return [count, lower_count, upper_count]


def _adjust_proportion(proportion: Array, size: Array, z: float, tail: float) -> Array:
    """Move a `proportion` of `size` rows toward `tail`, to correct for continuity and skewness."""
    skewness = tail * (2.0 * _compute_score_bound(proportion, size, z, tail) - 1.0)
    row_count = np.maximum(_CONTINUITY_CORRECTION + (z * z - 1.0) / 6.0 * skewness, 0.0)
    return np.asarray((proportion + tail * row_count / size).clip(0.0, 1.0))


def _compute_score_bound(proportion: Array, size: Array, z: float, tail: float) -> Array:
    # `Rate` is annotated for scalars, but the formula also applies to arrays.
    rate = Rate._make((proportion, 1.0 - proportion, size))
    return np.asarray(compute_wilson_bound(rate, z, tail))
