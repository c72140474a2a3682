"""Sweep every group. Small groups share a shard, and a large group gets its own shard set."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from isoroc.kernels import sizes
from isoroc.kernels.batch import (
    AMOUNT,
    AMOUNT_CROSS,
    AMOUNT_SQUARES,
    CLASSES,
    NO_VALUES,
    WEIGHT,
    WEIGHT_SQUARES,
)
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.partition.gather import gather_buckets, iter_batches
from isoroc.kernels.partition.runs import (
    GatheredRows,
    StoredRun,
    allocate_columns,
    list_summable_payload_names,
    split_into_spans,
)
from isoroc.kernels.partition.store import RunStore
from isoroc.kernels.sweep.points import CurvePoints, Shard
from isoroc.kernels.sweep.shards import LocalShardSet, ShardSet
from isoroc.kernels.sweep.weight_bounds import (
    NEXT_WEIGHT,
    PREVIOUS_WEIGHT,
    WEIGHT_TREND,
    compute_trend_signs,
    compute_trend_statistics,
)
from isoroc.policy.objective import Objective
from isoroc.policy.optimize import find_best_curve_point
from isoroc.runtime.resources import ResourceManager
from isoroc.runtime.spill import load_spilled
from isoroc.runtime.threads import parallel_map
from isoroc.stats.curve import Curve, compute_curve
from isoroc.stats.deciles import compute_curve_deciles
from isoroc.stats.evaluator import MetricEvaluator
from isoroc.stats.iso_performance import get_default_criterion
from isoroc.stats.lookup import find_points_at_keys
from isoroc.stats.losses import ProbabilityCorrection, compute_loss_sums
from isoroc.stats.statistics import (
    NO_POINTS,
    Statistics,
    StatisticsRequest,
    compute_merged_statistics,
    compute_statistics,
)

_LARGE_GROUP_SHARDS = 4  # A group with more rows than this many shards is swept by all threads.
_IDENTITY_SIGN = 1.0  # `iter_batches` yields scores that are already in the order of their keys.


class SweepRequest(NamedTuple):
    """The results that a monitoring job needs for each group.

    Attributes:
        threshold_key: The sort key of the deployed rule's threshold, or None without a rule.
        correction: Converts scores to probabilities, or None if no losses are needed.
        with_auc: Compute the metrics of the complete curve, which need labels.
        with_deciles: Compute the deciles, as a reference needs, instead of the optimum.
    """

    threshold_key: int | None
    correction: ProbabilityCorrection | None
    with_auc: bool
    with_deciles: bool

    def to_statistics_request(self, evaluator: MetricEvaluator) -> StatisticsRequest:
        """Return the request for the groups of `evaluator`."""
        loss_function = None
        if self.correction is not None:
            loss_function = partial(compute_loss_sums, correction=self.correction)
        with_optimum = not self.with_deciles
        return StatisticsRequest(
            evaluator,
            with_auc=self.with_auc,
            with_precision_bounds=self.with_auc,
            with_savings=with_optimum and self.threshold_key is not None,
            loss_function=loss_function,
            threshold_key=self.threshold_key,
            criterion=get_default_criterion(evaluator.population_options) if with_optimum else None,
            with_deciles=self.with_deciles,
        )


class GroupResults(NamedTuple):
    """The fields of `Statistics` that a summary reads, with a row or a point for each group.

    A result that was not requested is empty.
    """

    auc_sums: Array = NO_VALUES
    precision_bounds: Array = NO_VALUES
    held_out_savings: Array = NO_VALUES
    loss_sums: Array = NO_VALUES
    deciles: Array = NO_VALUES
    best: CurvePoints = NO_POINTS
    deployed: CurvePoints = NO_POINTS

    @classmethod
    def from_statistics(cls, statistics: Statistics) -> Self:
        """Select the fields from the statistics of complete curves."""
        return cls(
            auc_sums=statistics.auc_sums,
            precision_bounds=statistics.precision_bounds,
            held_out_savings=statistics.held_out_savings,
            loss_sums=statistics.loss_sums,
            deciles=statistics.deciles,
            best=statistics.best_points,
            deployed=statistics.deployed_points,
        )

    @classmethod
    def concatenate(cls, results: Sequence[GroupResults]) -> Self:
        """Concatenate the groups of `results`, which answer the same request."""
        return cls(
            auc_sums=np.concatenate([result.auc_sums for result in results]),
            precision_bounds=np.concatenate([result.precision_bounds for result in results]),
            held_out_savings=np.concatenate([result.held_out_savings for result in results]),
            loss_sums=np.concatenate([result.loss_sums for result in results]),
            deciles=np.concatenate([result.deciles for result in results]),
            best=CurvePoints.concatenate([result.best for result in results]),
            deployed=CurvePoints.concatenate([result.deployed for result in results]),
        )

    def take(self, group_indices: Array | slice) -> GroupResults:
        """Select the groups at `group_indices`. Each point becomes a subarray of its own."""
        return GroupResults(
            auc_sums=take_groups(self.auc_sums, group_indices),
            precision_bounds=take_groups(self.precision_bounds, group_indices),
            held_out_savings=take_groups(self.held_out_savings, group_indices),
            loss_sums=take_groups(self.loss_sums, group_indices),
            deciles=take_groups(self.deciles, group_indices),
            best=_take_points(self.best, group_indices),
            deployed=_take_points(self.deployed, group_indices),
        )


def take_groups(values: Array, group_indices: Array | slice) -> Array:
    """Index the first axis of `values`. An empty array, for an absent result, stays empty."""
    return values[group_indices] if len(values) else values


def _take_points(points: CurvePoints, group_indices: Array | slice) -> CurvePoints:
    return points.take_as_subarrays(group_indices) if len(points.tp) else points


def sweep_groups(
    runs: Sequence[StoredRun],
    row_counts: Array,
    resources: ResourceManager,
    evaluator: MetricEvaluator,
    request: SweepRequest,
) -> GroupResults:
    """Sweep `runs`, which have a bucket for each group. `row_counts` has the shape [group]."""
    if not runs:
        return _sweep_empty_groups(evaluator, request)

    def is_large_group(span: tuple[int, int]) -> bool:
        start, _ = span
        return bool(row_counts[start] > _LARGE_GROUP_SHARDS * sizes.SHARD_ROWS)

    def sweep_span(span: tuple[int, int]) -> GroupResults:
        start, stop = span
        span_evaluator = evaluator.select_groups(slice(start, stop))
        if is_large_group(span):
            return sweep_pooled(_build_shard_set(runs, start, resources), span_evaluator, request)
        rows = gather_buckets(runs, np.arange(start, stop + 1))
        return _sweep_small_groups(rows, span_evaluator, request)

    # A large group is alone in its span and uses every thread, so those are swept one at a time.
    spans = split_into_spans(row_counts, sizes.SHARD_ROWS)
    small_spans = [span for span in spans if not is_large_group(span)]
    small_results = parallel_map(sweep_span, small_spans, resources.thread_count)
    results_by_span = dict(zip(small_spans, small_results, strict=True))
    results_by_span |= {span: sweep_span(span) for span in spans if is_large_group(span)}
    return GroupResults.concatenate([results_by_span[span] for span in spans])


def sweep_pooled(
    shards: ShardSet | None, evaluator: MetricEvaluator, request: SweepRequest
) -> GroupResults:
    """Sweep the single group whose rows are `shards`. None means that it has no rows."""
    if shards is None:
        return _sweep_empty_groups(evaluator, request)
    with np.errstate(all="ignore"):  # The group may have only one class.
        curve = compute_curve(shards, evaluator, request.with_auc)
    statistics = _compute_curve_statistics(curve, request.to_statistics_request(evaluator))
    return GroupResults.from_statistics(statistics)


def _compute_curve_statistics(curve: Curve, request: StatisticsRequest) -> Statistics:
    """Answer `request` for a curve that is already swept, as `compute_statistics` does for a shard.

    The losses and savings share a second pass. Each lookup sweeps only the shards that it needs.
    """
    has_both_classes = bool(curve.evaluator.class_totals.all())
    second_request = StatisticsRequest(
        curve.evaluator,
        with_savings=request.with_savings and has_both_classes,
        loss_function=request.loss_function,
    )
    statistics = Statistics()
    if second_request.with_savings or second_request.loss_function is not None:
        statistics = compute_merged_statistics(curve.shards, second_request)
    if request.with_savings and not has_both_classes:
        statistics = statistics._replace(held_out_savings=np.array([np.nan]))
    if request.with_auc:
        statistics = statistics._replace(
            auc_sums=curve.auc_sums, precision_bounds=curve.precision_bounds
        )
    if request.threshold_key is not None:
        deployed_points = find_points_at_keys(curve, np.array([request.threshold_key]))
        statistics = statistics._replace(deployed_points=deployed_points)
    if request.criterion is not None:
        statistics = statistics._replace(best_points=_find_optimum(curve, request.criterion))
    if request.with_deciles:
        statistics = statistics._replace(deciles=compute_curve_deciles(curve).to_array())
    return statistics


def _find_optimum(curve: Curve, criterion: str) -> CurvePoints:
    """Return the best point. A curve with one class has none, and gives its first point."""
    if not curve.evaluator.class_totals.all():
        return curve.hull.take(slice(1))
    return find_best_curve_point(curve, Objective(criterion, ()))


def _sweep_small_groups(
    rows: GatheredRows, evaluator: MetricEvaluator, request: SweepRequest
) -> GroupResults:
    shard = _build_group_shard(rows, evaluator)
    statistics = compute_statistics(shard, request.to_statistics_request(evaluator))
    return GroupResults.from_statistics(statistics)


def _sweep_empty_groups(evaluator: MetricEvaluator, request: SweepRequest) -> GroupResults:
    """Sweep zero rows with the payloads that `evaluator` expects, for each of its groups."""
    payload_names = []
    if evaluator.is_nonuniform:
        payload_names += [WEIGHT, WEIGHT_SQUARES]
    if evaluator.population_options.has_row_costs:
        payload_names += [AMOUNT, AMOUNT_SQUARES]
        if evaluator.is_nonuniform:
            payload_names.append(AMOUNT_CROSS)
    _, class_columns = allocate_columns(0, 0, payload_names, payload_names)
    group_count = len(evaluator.class_totals)
    offsets = np.zeros((len(CLASSES), group_count + 1), np.int64)
    return _sweep_small_groups(GatheredRows(class_columns, offsets), evaluator, request)


def _build_shard_set(
    runs: Sequence[StoredRun], group_index: int, resources: ResourceManager
) -> ShardSet:
    """Copy the rows of one group out of `runs`, and partition them by score."""
    store = RunStore(_IDENTITY_SIGN, resources.create_child())
    for run in runs:
        group_run = load_spilled(run).merge_buckets([group_index, group_index + 1])
        for batch in iter_batches(group_run):
            store.add_batch(batch)
    return LocalShardSet(store.finalize(), resources.thread_count)


def _build_group_shard(rows: GatheredRows, evaluator: MetricEvaluator) -> Shard:
    """Build a shard in which each subarray of `rows` is a complete curve."""
    payload_names = list_summable_payload_names(rows.classes)
    zeros = np.zeros((rows.subarray_count, len(CLASSES)))
    sums_before = dict.fromkeys(payload_names, zeros)
    sums_after = {name: _compute_totals(rows, name, evaluator) for name in payload_names}
    sums_after[NEXT_WEIGHT] = zeros

    max_weights = evaluator.max_weights
    if max_weights is not None:
        trend_statistics = compute_trend_statistics(rows, evaluator.nonuniform_classes)
        sums_before[WEIGHT_TREND] = compute_trend_signs(trend_statistics, max_weights)
        sums_before[PREVIOUS_WEIGHT] = zeros
    return Shard(rows, sums_before, sums_after)


def _compute_totals(rows: GatheredRows, payload_name: str, evaluator: MetricEvaluator) -> Array:
    """Return a payload's totals as [group, class], exactly those of `evaluator` if it has them."""
    if payload_name == WEIGHT:
        return evaluator.class_totals
    if payload_name == AMOUNT:
        return evaluator.amount_totals
    return rows.sum_payload(payload_name)
