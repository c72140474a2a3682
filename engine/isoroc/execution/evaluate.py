"""The job of `evaluate`: from rows to their swept curve."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from isoroc.config.job import JobConfig
from isoroc.errors import InputError, UnknownNameError, format_count
from isoroc.execution.executor import Executor, LocalExecutor, create_resources
from isoroc.execution.inputs import open_source
from isoroc.execution.plan import build_plan
from isoroc.execution.scan_result import ScanResult
from isoroc.execution.sink import PooledScore
from isoroc.io.reader import Reader, build_no_rows_error
from isoroc.io.scan import InputDescription
from isoroc.io.sources.locations import format_source_names, get_locations, list_local_paths
from isoroc.io.validate import MIN_TOTAL_WEIGHT
from isoroc.kernels.batch import WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.policy.provenance import Provenance
from isoroc.policy.transforms import Gain
from isoroc.runtime.resources import ResourceManager
from isoroc.stats.curve import Curve, compute_curve

LOCAL_EXECUTOR = LocalExecutor()


class CurveResult(NamedTuple):
    """A swept curve, where its rows came from, and the resources for further work on it."""

    curve: Curve
    provenance: Provenance
    resources: ResourceManager


def run_evaluation(
    config: JobConfig,
    executor: Executor = LOCAL_EXECUTOR,
    *,
    gain: Gain | None = None,
    with_intervals: bool = False,
) -> CurveResult:
    """Read and sweep the one score of `config`.

    Args:
        config: The options of the job.
        executor: Where the rows are read and stored.
        gain: A transform that is already fixed. It overrides `rank_by`.
        with_intervals: Compute the interval of average precision in the same sweep. That saves a
            pass if a decision is sure to follow.
    """
    plan = build_plan(config, gain)
    scan, (pooled,) = executor.collect_pooled(plan, open_source(config))
    return sweep_score(config, scan, 0, pooled, with_intervals)


def run_test_evaluation(config: JobConfig, gain: Gain | None) -> CurveResult:
    """Evaluate the files of `config.holdout`, ranked by the `gain` of the tuning rows.

    They use their own prior or negative rate, or else the tuning rows' column of rates if they have
    it too. If they have none of these, the decision gives them the tuning rows' prior.
    """
    holdout = config.holdout
    sampling = replace(
        config.sampling,
        prior=holdout.test_prior,
        negative_rate=holdout.test_negative_rate,
        group_prior=None if holdout.test_prior is None else config.sampling.group_prior,
    )
    test_config = replace(
        config, inputs=replace(config.inputs, data=holdout.test), sampling=sampling
    )
    rate_column = config.sampling.negative_rate
    if isinstance(rate_column, str) and not holdout.has_sampling:
        with_rate_column = replace(
            test_config, sampling=replace(sampling, negative_rate=rate_column)
        )
        try:
            return run_evaluation(with_rate_column, gain=gain)
        except UnknownNameError as error:
            if error.name != rate_column:
                raise
    return run_evaluation(test_config, gain=gain)


def sweep_score(
    config: JobConfig,
    scan: ScanResult,
    score_index: int,
    pooled: PooledScore,
    with_intervals: bool = False,
) -> CurveResult:
    """Sweep the rows of one score, which must include both classes."""
    plan = scan.plan
    dropped_count = pooled.totals.dropped_counts.item(0)
    if pooled.shards is None:
        raise build_no_rows_error(plan.scan, dropped_count)
    class_totals = pooled.shards.prefix_sums[WEIGHT][-1]
    _validate_class_totals(scan, class_totals, dropped_count)

    class_sizes = scan.build_class_sizes(pooled.totals, class_totals[:, None])
    implied_rate = scan.compute_implied_rate(score_index, class_sizes)
    evaluator = scan.build_evaluator(score_index, class_sizes, implied_rate)
    data = config.inputs.data
    provenance = Provenance(
        label=plan.binding.label or "",
        score=plan.binding.scores[score_index],
        positive=scan.positive_label,
        n_dropped=dropped_count,
        input_paths=[] if data is None else list_local_paths(get_locations(data)),
        input_description=InputDescription(format_source_names(data), config.read.where),
        weight_info=scan.build_weight_info(class_sizes.row_counts),
        model=plan.model,
        gain=_record_float32_inputs(scan, score_index),
    )
    curve = compute_curve(pooled.shards, evaluator, with_intervals)
    return CurveResult(curve, provenance, scan.resources)


def _validate_class_totals(scan: ScanResult, class_totals: Array, dropped_count: int) -> None:
    negative_total, positive_total = class_totals.tolist()
    if min(negative_total, positive_total) >= MIN_TOTAL_WEIGHT:
        return
    binding = scan.plan.binding
    absent_rows = "positive rows" if positive_total < negative_total else "negative rows"
    if dropped_count:
        absent_rows += f", after {format_count(dropped_count)} with a missing value"
    if binding.weight is not None:
        absent_rows += f", of a total weight above {MIN_TOTAL_WEIGHT}"
    raise InputError(f"Column {binding.label!r} has no {absent_rows}. Both classes are needed.")


def _record_float32_inputs(scan: ScanResult, score_index: int) -> Gain | None:
    """Return the plan's gain, noting which of its inputs were float32, or None if it has none."""
    plan = scan.plan
    bound_gain = plan.binding.transform
    if plan.gain is None or not isinstance(bound_gain, Gain):
        return None
    columns = {
        "score": plan.binding.scores[score_index],
        "cost_fn": bound_gain.cost_fn,
        "cost_fp": bound_gain.cost_fp,
    }
    float32_inputs = {
        name
        for name, column in columns.items()
        if isinstance(column, str) and scan.report.get_dtype(column) == "float32"
    }
    return replace(plan.gain, float32=tuple(sorted(float32_inputs.union(plan.gain.float32))))


def iter_unlabelled_scores(config: JobConfig) -> Iterator[Array]:
    """Yield the validated values of the one score of `config`, in batches."""
    plan = build_plan(config)
    reader = Reader(plan.scan, create_resources(config.read))
    for batch in reader.read_source(open_source(config)):
        rows, _ = batch.select_kept_rows(0)
        yield rows.score
