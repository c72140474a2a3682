"""The job of `compare`: two scores of the same rows. Pairing them needs all rows in one memory."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isoroc.config.job import JobConfig
from isoroc.config.options import DecisionOptions, ResamplingOptions
from isoroc.execution.evaluate import CurveResult, sweep_score
from isoroc.execution.executor import choose_max_run_rows, create_resources
from isoroc.execution.inputs import open_source
from isoroc.execution.plan import build_plan
from isoroc.execution.scan_result import ScanResult
from isoroc.execution.sink import ScoreSink
from isoroc.io.reader import Reader
from isoroc.io.validate import ValidatedBatch, union_masks
from isoroc.kernels.batch import NO_GROUP
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import is_interval_bound
from isoroc.policy.comparison import ComparisonResult
from isoroc.policy.contrast import (
    Contrast,
    ResamplingDesign,
    SwapCounts,
    compute_contrast,
    count_swaps_at,
)
from isoroc.policy.decision import build_decision
from isoroc.policy.objective import Objective
from isoroc.stats.curve import Curve
from isoroc.stats.delong import PairedTest, compute_paired_test
lazy from isoroc.execution.clusters import (
    compact_cluster_ids,
    iter_with_cluster_ids,
    validate_cluster_count,
)

_PEAK_BYTES_PER_ROW = 100  # In addition to the rows as they were read.


class PairedCurves(NamedTuple):
    """The curves of two scores of the same rows, and DeLong's test of their AUCs."""

    first: CurveResult
    second: CurveResult
    test: PairedTest
    design: ResamplingDesign
    cluster_column: str | None

    @property
    def curves(self) -> tuple[Curve, Curve]:
        """Both curves."""
        return self.first.curve, self.second.curve

    def compute_contrast(self, objective: Objective, resampling: ResamplingOptions) -> Contrast:
        """Bootstrap the difference between the two models, each at its optimum of `objective`."""
        return compute_contrast(
            self.curves,
            objective,
            self.design,
            self.first.resources,
            draws=resampling.draws,
            seed=resampling.seed,
        )


def run_comparison(config: JobConfig) -> PairedCurves:
    """Read and sweep the two scores of `config`, and test the difference of their AUCs."""
    plan = build_plan(config)
    source = open_source(config)
    resources = create_resources(config.read)
    reader = Reader(plan.scan, resources)
    max_run_rows = choose_max_run_rows(source)
    first_sink, second_sink = (
        ScoreSink(plan, score_index, resources, max_run_rows, adds_row_index=True)
        for score_index in range(plan.score_count)
    )

    # A row needs both scores.
    batches = (
        batch._replace(drop_masks=[union_masks(*batch.drop_masks)] * plan.score_count)
        for batch in reader.read_source(source)
    )
    column = plan.cluster_column
    clustered_batches: Iterator[tuple[ValidatedBatch, Array]]
    if column is None:
        clustered_batches = ((batch, NO_GROUP) for batch in batches)
    else:
        clustered_batches = iter_with_cluster_ids(batches, column, resources.thread_count)
    label_chunks = []
    cluster_id_chunks = []
    for batch, batch_cluster_ids in clustered_batches:
        first_sink.add_batch(batch)
        second_sink.add_batch(batch)
        if column is not None:
            kept_rows, _ = batch.select_kept_rows(0, batch_cluster_ids)
            label_chunks.append(kept_rows.label)
            cluster_id_chunks.append(kept_rows.group)
        resources.require_memory(
            "Comparing these rows",
            _PEAK_BYTES_PER_ROW * first_sink.row_count,
            "The paired test cannot spill. Use summarize (monitor) with both scores.",
        )

    scan = ScanResult(plan, reader.report, resources)
    first = sweep_score(config, scan, 0, first_sink.finalize())
    second = sweep_score(config, scan, 1, second_sink.finalize())
    cluster_ids = None
    min_cluster_count = 0
    if column is not None:
        cluster_ids = compact_cluster_ids(np.concatenate(cluster_id_chunks))
        min_cluster_count = validate_cluster_count(
            column, np.concatenate(label_chunks), cluster_ids
        )
    has_frequency_weights = (
        plan.binding.weight is not None and config.read.weight_kind == "frequency"
    )
    design = ResamplingDesign(
        first_sink.row_count, cluster_ids, min_cluster_count, has_frequency_weights
    )
    test = compute_paired_test(first.curve, second.curve, design.row_count, cluster_ids)
    return PairedCurves(first, second, test, design, column)


def build_comparison_result(
    paired: PairedCurves, options: DecisionOptions, resampling: ResamplingOptions
) -> ComparisonResult:
    """Choose each model's rule, and contrast them if `options` or a cost set an operating point."""
    first = build_decision(paired.first.curve, paired.first.provenance, options, None)
    second = build_decision(paired.second.curve, paired.second.provenance, options, None)
    objective = first.objective
    has_operating_point = (
        options.criterion or objective.constraints or objective.criterion == "cost"
    )
    contrast = None
    swaps: SwapCounts = {}
    if has_operating_point and not any(map(is_interval_bound, objective.metrics)):
        contrast = paired.compute_contrast(objective, resampling)
        swaps = contrast.swap_counts
        if first.rule_differs_from_best or second.rule_differs_from_best:
            rule_points = (first.tuning.operating_point, second.tuning.operating_point)
            swaps = count_swaps_at(paired.curves, objective, rule_points, paired.design.row_count)
    return ComparisonResult(
        paired.test._asdict(), first, second, contrast, swaps, paired.cluster_column
    )
