"""The metrics of swept groups, with their confidence bounds. NaN marks an undefined value."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from isoroc.kernels.batch import NEGATIVE, POSITIVE
from isoroc.kernels.confusion import PRIOR_GIVEN
from isoroc.kernels.intervals import CellCount, compute_odds_bound
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import METRICS, is_interval_bound, strip_bound_suffix
from isoroc.kernels.sweep.optimum import TIE_TOLERANCE
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.monitoring.group_sweep import GroupResults, take_groups
from isoroc.monitoring.schema import CHANGE_SUFFIX, TAILS_BY_SUFFIX, SummarySchema, has_interval
from isoroc.stats.curve_metrics import CURVE_METRIC_NAMES, GroupCurveMetrics
from isoroc.stats.evaluator import Columns, MetricEvaluator
from isoroc.stats.losses import compute_losses
from isoroc.stats.point import COUNT_NAMES

_OPPOSITE_SUFFIXES = {"_low": "_high", "_high": "_low"}


class GroupStatistics(NamedTuple):
    """The counts and sweep results of a chunk of the groups of one score.

    A local job has one chunk of keyed groups, and a Spark job has one for each task. The pooled
    group is a chunk of its own.

    Attributes:
        score_index: The index of the score column.
        keys: A row for each group, or None for the single group of all rows.
        is_sorted: The groups are in the order of their keys.
        evaluator: Has a population for each group.
        padded_evaluator: The same, with a pseudocount for each class that a group lacks. It is
            the object `evaluator` if nothing was padded.
        results: The results of the sweep.
        observation_counts: [group, class], the input rows, or the sum of their frequency weights.
        row_counts: [group, class], the input rows, regardless of their weights.
        dropped_counts: [group], the rows that were dropped for a missing value.
        unscored_counts: [group], the dropped rows that have no score.
        histogram_counts: The counts in the reference's bins. Empty without a reference.
        baseline_indices: [group], the row of the baseline that each group is compared with.
    """

    score_index: int
    keys: pl.DataFrame | None
    is_sorted: bool
    evaluator: MetricEvaluator
    padded_evaluator: MetricEvaluator
    results: GroupResults
    observation_counts: Array
    row_counts: Array
    dropped_counts: Array
    unscored_counts: Array
    histogram_counts: Array
    baseline_indices: Array

    @property
    def is_padded(self) -> bool:
        """Whether `padded_evaluator` differs from `evaluator`."""
        return self.padded_evaluator is not self.evaluator

    @property
    def group_sizes(self) -> Array:
        """The observations and dropped rows, so that late labels do not make a group seem small."""
        counts = self.observation_counts
        return np.asarray(counts[:, NEGATIVE] + counts[:, POSITIVE] + self.dropped_counts)

    @property
    def max_effective_sizes(self) -> Array:
        """An upper bound on each group's effective size, since an unseen row has either class."""
        population = self.padded_evaluator.group_populations
        with np.errstate(all="ignore"):
            size_from_positives = population.effective_size_pos / population.prior
            size_from_negatives = population.effective_size_neg / (1 - population.prior)
            return np.asarray(np.fmin(size_from_positives, size_from_negatives))

    def take(self, group_indices: Array | slice) -> GroupStatistics:
        """Select the groups at `group_indices`, without their keys."""
        evaluator = self.evaluator.select_groups(group_indices)
        padded_evaluator = evaluator
        if self.is_padded:
            padded_evaluator = self.padded_evaluator.select_groups(group_indices)
        return GroupStatistics(
            score_index=self.score_index,
            keys=None,
            is_sorted=True,
            evaluator=evaluator,
            padded_evaluator=padded_evaluator,
            results=self.results.take(group_indices),
            observation_counts=take_groups(self.observation_counts, group_indices),
            row_counts=take_groups(self.row_counts, group_indices),
            dropped_counts=take_groups(self.dropped_counts, group_indices),
            unscored_counts=take_groups(self.unscored_counts, group_indices),
            histogram_counts=take_groups(self.histogram_counts, group_indices),
            baseline_indices=take_groups(self.baseline_indices, group_indices),
        )

    def with_normal_quantile(self, z: float) -> GroupStatistics:
        """Return a copy whose evaluators compute confidence bounds at the normal quantile `z`."""
        evaluator = self.evaluator.with_field("z", z)
        padded_evaluator = self.padded_evaluator.with_field("z", z) if self.is_padded else evaluator
        return self._replace(evaluator=evaluator, padded_evaluator=padded_evaluator)

    def build_curve_metrics(self) -> GroupCurveMetrics:
        """Build the metrics of the groups' curves. The sweep must have had `with_auc`."""
        results = self.results
        return GroupCurveMetrics(results.auc_sums, results.precision_bounds, self.evaluator)


def compute_estimates(
    groups: GroupStatistics, schema: SummarySchema, with_prior_bounds: bool
) -> Columns:
    """Compute the metrics in `schema` that need no reference.

    A group with one class keeps the metrics that are defined without the other class.
    """
    population = groups.evaluator.group_populations
    columns = {}
    with np.errstate(all="ignore"):
        if schema.has_labels:
            columns["prior"] = np.asarray(population.prior)
            columns |= _compute_two_class_metrics(groups, schema.metrics)
            if schema.has_scale:
                columns |= compute_losses(groups.results.loss_sums, columns["prior"])
            if with_prior_bounds:
                columns |= _compute_prior_bounds(groups)
        if schema.has_rule:
            columns |= compute_rule_metrics(groups, schema.rule_columns, groups.results.deployed)

    is_empty = ~np.logical_or(population.n_pos, population.n_neg)
    if is_empty.any():
        for name in columns.keys() - COUNT_NAMES:
            columns[name] = np.where(is_empty, np.nan, columns[name])
    return columns


def compute_rule_metrics(
    groups: GroupStatistics, names: Sequence[str], points: CurvePoints
) -> Columns:
    """Compute the metrics in `names` for the deployed rule.

    Args:
        groups: The groups, with the deployed rule's points.
        names: Metrics, their confidence bounds, or counts.
        points: The points at which to compute confidence bounds: those of the deployed rule, or
            adjusted copies. Pass adjusted points only if all of `names` are bounds.
    """
    if not groups.is_padded:
        return groups.evaluator.compute_columns(points, names)

    # The pseudocount of an absent class also sets the weight of an unseen row in the bounds.
    bound_names = [name for name in names if is_interval_bound(name)]
    count_names = [name for name in names if name not in METRICS]
    columns = groups.padded_evaluator.compute_columns(points, bound_names)
    columns |= groups.evaluator.compute_columns(groups.results.deployed, count_names)

    metric_names = [name for name in names if name in METRICS]
    base_names = list(dict.fromkeys(map(strip_bound_suffix, metric_names)))
    unflagged_values, flagged_values = _compute_with_pseudocounts(groups, base_names)
    columns |= unflagged_values

    lacks_class = (groups.evaluator.class_totals == 0).any(axis=1)
    has_row_costs = groups.evaluator.population_options.has_row_costs
    is_prior_given = np.equal(groups.padded_evaluator.group_populations.prior_source, PRIOR_GIVEN)
    for name in metric_names:
        # A metric is defined if it does not depend on whether the pseudocount is flagged.
        base_name = strip_bound_suffix(name)
        is_undetermined = unflagged_values[base_name] != flagged_values[base_name]
        if has_row_costs and METRICS[name].uses_costs:
            # The costs of an absent class are unknown.
            is_undetermined |= is_interval_bound(name) | is_prior_given
        columns[name] = np.where(lacks_class & is_undetermined, np.nan, columns[name])
    return {name: columns[name] for name in names}


def compute_changes(current: Columns, reference: Columns, names: Iterable[str]) -> Columns:
    """Compute `current` minus `reference` for each metric in `names`, with any confidence bounds.

    The two intervals are combined as independent ones, by the method of variance estimates
    recovery: Zou and Donner (2008), "Construction of confidence limits about effect measures: a
    general approach".
    """
    columns = {}
    with np.errstate(all="ignore"):
        for name in names:
            change = current[name] - reference[name]
            columns[name + CHANGE_SUFFIX] = change
            if not has_interval(name):
                continue
            for suffix, tail in TAILS_BY_SUFFIX.items():
                current_bound = current[name + suffix]
                reference_bound = reference[name + _OPPOSITE_SUFFIXES[suffix]]
                margin = np.hypot(current_bound - current[name], reference_bound - reference[name])
                # An infinite change has no finite margin, so it takes the widest bound.
                columns[name + CHANGE_SUFFIX + suffix] = np.where(
                    np.isinf(change), current_bound - reference_bound, change + tail * margin
                )
    return columns


def _compute_two_class_metrics(groups: GroupStatistics, metric_names: Sequence[str]) -> Columns:
    """Compute the metrics of the curve and of its optimum. A group needs both classes for them."""
    results = groups.results
    curve_metrics = groups.build_curve_metrics()
    columns = curve_metrics.compute_columns(*CURVE_METRIC_NAMES, "gini_low", "gini_high")
    if len(results.best.tp):
        best_columns = groups.evaluator.compute_columns(results.best, ["threshold", *metric_names])
        columns |= {f"best_{name}": values for name, values in best_columns.items()}
    if len(results.held_out_savings):
        columns["regret"] = _compute_regret(groups)

    population = groups.evaluator.group_populations
    one_or_nan = np.where(np.logical_and(population.n_pos, population.n_neg), 1.0, np.nan)
    return {name: values * one_or_nan for name, values in columns.items()}


def _compute_regret(groups: GroupStatistics) -> Array:
    """Compute the deployed rule's cost minus the cross-validated cost of a tuned threshold."""
    population = groups.evaluator.group_populations
    deployed_cost = groups.evaluator.compute_columns(groups.results.deployed, ["cost"])["cost"]
    empty_selection_cost = population.prior * population.cost_fn
    tuned_cost = empty_selection_cost - groups.results.held_out_savings
    regret = deployed_cost - tuned_cost
    return np.where(np.abs(regret) < TIE_TOLERANCE * empty_selection_cost, 0.0, regret)


def _compute_prior_bounds(groups: GroupStatistics) -> Columns:
    """Compute the interval of the prior from the class counts. A given prior has zero width."""
    population = groups.padded_evaluator.group_populations
    prior = population.prior
    positive_unit = prior / population.effective_size_pos
    negative_unit = (1.0 - prior) / population.effective_size_neg
    positives = CellCount(prior, positive_unit, positive_unit)
    negatives = CellCount(1.0 - prior, negative_unit, negative_unit)
    is_prior_given = np.equal(population.prior_source, PRIOR_GIVEN)

    columns = {}
    for suffix, tail in TAILS_BY_SUFFIX.items():
        odds = compute_odds_bound(positives, negatives, groups.evaluator.population.z, tail)
        columns["prior" + suffix] = np.where(is_prior_given, prior, 1.0 / (1.0 + 1.0 / odds))
    return columns


def _compute_with_pseudocounts(
    groups: GroupStatistics, names: Sequence[str]
) -> tuple[Columns, Columns]:
    """Compute the deployed rule's metrics with the pseudocounts unflagged, and then flagged."""
    unpadded_prior = groups.evaluator.group_populations.prior
    evaluator = groups.padded_evaluator.with_field("prior", unpadded_prior)
    is_absent = groups.evaluator.class_totals == 0
    padded_totals = groups.padded_evaluator.class_totals
    unflagged_points = groups.results.deployed
    flagged_points = unflagged_points._replace(
        fp=np.where(is_absent[:, NEGATIVE], padded_totals[:, NEGATIVE], unflagged_points.fp),
        tp=np.where(is_absent[:, POSITIVE], padded_totals[:, POSITIVE], unflagged_points.tp),
    )
    unflagged_values = evaluator.compute_columns(unflagged_points, names)
    flagged_values = evaluator.compute_columns(flagged_points, names)
    return unflagged_values, flagged_values
