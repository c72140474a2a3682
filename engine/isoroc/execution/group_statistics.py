"""From the stored rows and the totals of groups to their `GroupStatistics`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from isoroc.execution.scan_result import ScanResult
from isoroc.execution.sink import PooledScore
from isoroc.execution.totals import GroupTotals, HistogramPurpose
from isoroc.kernels.batch import CLASSES, NEGATIVE, NO_VALUES, WEIGHT, WEIGHT_SQUARES
from isoroc.kernels.histogram import BIN_SQUARES_COLUMN, BIN_WEIGHT_COLUMN, POOLED_INDEX
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.partition.runs import StoredRun
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.kernels.sweep.weight_bounds import MAX_WEIGHT_ABOVE, MAX_WEIGHT_BELOW
from isoroc.monitoring.estimates import GroupStatistics
from isoroc.monitoring.group_sweep import GroupResults, SweepRequest, sweep_groups, sweep_pooled
from isoroc.runtime.spill import load_spilled
from isoroc.stats.evaluator import MetricEvaluator
from isoroc.stats.population import ClassSizes

type Sweep = Callable[[MetricEvaluator, SweepRequest], GroupResults]

# The axes of the histogram at a rule's threshold are [group, class, bin, sum].
_FLAGGED_BIN = 0
_UNFLAGGED_BIN = 1


def measure_stored_groups(
    scan: ScanResult,
    score_index: int,
    runs: Sequence[StoredRun],
    totals: GroupTotals,
    implied_rate: float | None,
) -> GroupStatistics:
    """Measure the groups of `runs`, whose buckets are groups. The caller adds their keys."""
    class_counts = np.zeros((len(CLASSES), totals.group_count))
    row_counts = np.zeros(totals.group_count, np.int64)
    for run in map(load_spilled, runs):
        bucket_row_counts = run.count_bucket_rows()
        group_count = len(bucket_row_counts)  # An early run lacks the groups that came later.
        class_counts[:, :group_count] += run.sum_payload(WEIGHT).T
        row_counts[:group_count] += bucket_row_counts
    sweep = partial(sweep_groups, runs, row_counts, scan.resources)
    class_sizes = _build_class_sizes(scan, totals, class_counts)
    return _measure_groups(scan, score_index, sweep, totals, class_sizes, implied_rate)


def measure_pooled_group(
    scan: ScanResult, score_index: int, pooled: PooledScore
) -> GroupStatistics:
    """Measure all rows of one score as a single group."""
    sweep = partial(sweep_pooled, pooled.shards)
    class_sizes = build_pooled_class_sizes(scan, pooled)
    return _measure_groups(scan, score_index, sweep, pooled.totals, class_sizes, None)


def build_pooled_class_sizes(scan: ScanResult, pooled: PooledScore) -> ClassSizes:
    """Return the class sizes of all rows of one score."""
    class_counts = (
        pooled.shards.prefix_sums[WEIGHT][-1] if pooled.shards else np.zeros(len(CLASSES))
    )
    return _build_class_sizes(scan, pooled.totals, class_counts[:, None])


def _build_class_sizes(scan: ScanResult, totals: GroupTotals, class_counts: Array) -> ClassSizes:
    """Use `class_counts`, [class, group], for stored rows. All other rows count as negatives."""
    if not scan.plan.stores_rows:
        histogram = totals.histograms[HistogramPurpose.FLAGGED]
        unlabelled_counts = histogram[:, NEGATIVE, :, BIN_WEIGHT_COLUMN].sum(axis=1)
        class_counts = np.array([unlabelled_counts, np.zeros(totals.group_count)])
    return scan.build_class_sizes(totals, class_counts)


def _measure_groups(
    scan: ScanResult,
    score_index: int,
    sweep: Sweep,
    totals: GroupTotals,
    class_sizes: ClassSizes,
    implied_rate: float | None,
) -> GroupStatistics:
    plan = scan.plan
    groups = plan.groups
    implied_rate = implied_rate or scan.compute_implied_rate(score_index, class_sizes)
    evaluator = scan.build_evaluator(score_index, class_sizes, implied_rate)
    has_sampling_weights = all(plan.binding.get_nonuniform_class_mask(plan.scan.options))
    padded_evaluator = evaluator
    if groups.pads_missing_class and not class_sizes.reported.all():
        padded_sizes = class_sizes.with_pseudocounts(has_sampling_weights)
        padded_evaluator = scan.build_evaluator(score_index, padded_sizes, implied_rate)

    rule_key = None
    if groups.rule:
        rule_key = evaluator.score_order.encode_threshold(scan.get_deployed_threshold(score_index))
    if plan.stores_rows:
        request = SweepRequest(
            threshold_key=rule_key,
            correction=groups.correction,
            with_auc=groups.computes_auc,
            with_deciles=groups.is_reference,
        )
        results = sweep(evaluator, request)
    else:
        histogram = totals.histograms[HistogramPurpose.FLAGGED]
        results = GroupResults(deployed=_build_rule_points(histogram, evaluator, rule_key or 0))

    observation_counts = class_sizes.row_counts if has_sampling_weights else class_sizes.reported
    return GroupStatistics(
        score_index=score_index,
        keys=None,
        is_sorted=True,
        evaluator=evaluator,
        padded_evaluator=padded_evaluator,
        results=results,
        observation_counts=observation_counts.T,
        row_counts=class_sizes.row_counts.T,
        dropped_counts=totals.dropped_counts,
        unscored_counts=totals.unscored_counts,
        histogram_counts=totals.histograms.get(HistogramPurpose.DRIFT, NO_VALUES),
        baseline_indices=np.array([POOLED_INDEX]),
    )


def _build_rule_points(histogram: Array, evaluator: MetricEvaluator, rule_key: int) -> CurvePoints:
    """Return the deployed rule's point in each group, from the unlabelled rows on each side."""
    group_count = len(histogram)
    flagged = histogram[:, NEGATIVE, _FLAGGED_BIN]
    has_unflagged_rows = histogram[:, NEGATIVE, _UNFLAGGED_BIN, BIN_WEIGHT_COLUMN] > 0
    # The histogram and the total sum the same weights in another order, so rounding may differ.
    total_weight = evaluator.class_totals[:, NEGATIVE]
    fp = np.where(
        has_unflagged_rows, np.minimum(flagged[:, BIN_WEIGHT_COLUMN], total_weight), total_weight
    )
    tp = np.zeros(group_count)
    sums = {}
    if evaluator.is_nonuniform:
        unbounded = np.full((group_count, len(CLASSES)), np.inf)
        sums = {
            WEIGHT_SQUARES: np.column_stack([flagged[:, BIN_SQUARES_COLUMN], tp]),
            MAX_WEIGHT_ABOVE: unbounded,
            MAX_WEIGHT_BELOW: unbounded,
        }
    return CurvePoints.from_arrays(np.full(group_count, rule_key), tp, fp, sums)
