"""The job that measures the reference of `summarize`: earlier rows with the same columns.

Drift needs no labels, but the other metrics do. So if rows may lack a label, the reference's plan
lists every score twice: first over the labelled rows, and then over all rows.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import polars as pl

from isoroc.config.job import JobConfig
from isoroc.config.options import CostOptions, GroupOptions, InputOptions, LabelOptions
from isoroc.config.types import ColumnLike
from isoroc.errors import InputError, UnknownNameError
from isoroc.execution.executor import Executor
from isoroc.execution.group_statistics import measure_pooled_group
from isoroc.execution.inputs import is_column, open_source
from isoroc.execution.plan import QueryPlan, ReferenceBins, build_group_plan
from isoroc.execution.scan_result import ScanResult
from isoroc.io.reader import build_no_rows_error
from isoroc.io.scan import InputDescription
from isoroc.io.sources.locations import format_source_names
from isoroc.monitoring.estimates import GroupStatistics
from isoroc.monitoring.result import ReferenceInfo
from isoroc.monitoring.summary import ReferenceGroups


def measure_all_groups(
    config: JobConfig, plan: QueryPlan, executor: Executor
) -> tuple[ScanResult, list[GroupStatistics]]:
    """Run a grouped `plan`, and return its groups followed by the pooled group of each score."""
    scan, groups, pooled_scores = executor.collect_grouped(plan, open_source(config))
    pooled_groups = [
        measure_pooled_group(scan, score_index, pooled)
        for score_index, pooled in enumerate(pooled_scores)
    ]
    return scan, groups + pooled_groups


class MeasuredReference(NamedTuple):
    """The statistics of a reference."""

    scores: list[ReferenceGroups]
    info: ReferenceInfo

    def compute_bins(self) -> ReferenceBins:
        """Return the reference's deciles, between which the current rows are counted."""
        key_chunks = [chunk.keys for chunk in self.scores[0].labelled if chunk.keys is not None]
        segment_keys = pl.concat(key_chunks, how="vertical_relaxed") if key_chunks else None
        return ReferenceBins(
            segment_keys, [score.compute_deciles().bin_edges for score in self.scores]
        )


@dataclass(frozen=True)
class ReferenceJob:
    """The reference's own job, derived from that of the current rows.

    Attributes:
        config: The options of the reference.
        plan: The plan of the reference.
        current_plan: The plan of the current rows.
        current_label_options: Where the labels of the current rows are.
    """

    config: JobConfig
    plan: QueryPlan
    current_plan: QueryPlan
    current_label_options: LabelOptions

    @classmethod
    def from_current(cls, current_config: JobConfig, current_plan: QueryPlan) -> Self:
        """Derive the job from the options and the plan of the current rows."""
        config = _derive_config(current_config, current_plan)
        return cls(
            config, _derive_plan(config, current_plan), current_plan, current_config.labelling
        )

    def measure(self, executor: Executor) -> MeasuredReference:
        """Read the reference, and compute the statistics of its segments."""
        try:
            chunks = self._measure_chunks(executor)
        except InputError as error:
            raise InputError(f"In the reference: {error}") from None
        chunks_by_score = [
            [chunk for chunk in chunks if chunk.score_index == score_index]
            for score_index in range(self.plan.score_count)
        ]
        score_count = self.current_plan.score_count
        pairs = zip(chunks_by_score[:score_count], chunks_by_score[-score_count:], strict=True)
        is_sampled = self.plan.is_sampled_by_class
        scores = [ReferenceGroups(labelled, all_rows, is_sampled) for labelled, all_rows in pairs]
        return MeasuredReference(scores, self._build_reference_info(scores[0].labelled))

    def _measure_chunks(self, executor: Executor) -> list[GroupStatistics]:
        try:
            _, chunks = measure_all_groups(self.config, self.plan, executor)
        except UnknownNameError:
            if self.current_label_options.on is None:
                raise
            # The reference's labels may be in the same table as those of the current rows.
            config = replace(self.config, labelling=self.current_label_options)
            _, chunks = measure_all_groups(
                config, _derive_plan(config, self.current_plan), executor
            )
        if not any(chunk.observation_counts.any() for chunk in chunks):
            dropped_count = int(chunks[-1].dropped_counts.sum()) if chunks else 0
            raise build_no_rows_error(self.plan.scan, dropped_count)
        return chunks

    def _build_reference_info(self, chunks: list[GroupStatistics]) -> ReferenceInfo:
        pooled_chunks = [chunk for chunk in chunks if chunk.keys is None]
        population_options = self.plan.population_options
        return ReferenceInfo(
            row_count=int(sum(chunk.row_counts.sum() for chunk in pooled_chunks or chunks)),
            prior=population_options.prior,
            negative_rate=self.plan.binding.negative_rate or population_options.negative_rate,
            input_description=InputDescription(format_source_names(self.config.inputs.data), None),
        )


def _get_column_name[T](parameter: str, value: T) -> T | str:
    """Replace an array `value` by the name `parameter`, which is then a column of the reference."""
    return parameter if is_column(value) and not isinstance(value, str) else value


def _derive_config(current: JobConfig, current_plan: QueryPlan) -> JobConfig:
    """Return the reference's options. Labels are read to compare metrics or to undo sampling."""
    negative_rate = _get_column_name("negative_rate", current.sampling.negative_rate)
    sampling = replace(current.sampling, negative_rate=negative_rate)
    reference_rate = current.reference.reference_negative_rate
    if reference_rate is not None:
        negative_rate = None if reference_rate == 1 else reference_rate
        sampling = replace(sampling, prior=None, group_prior=None, negative_rate=negative_rate)
    is_sampled = sampling.prior is not None or negative_rate not in (None, 1)

    label: ColumnLike | None = current_plan.binding.label
    costs = replace(
        current.costs,
        cost_fn=_get_column_name("cost_fn", current.costs.cost_fn),
        cost_fp=_get_column_name("cost_fp", current.costs.cost_fp),
    )
    if not current_plan.has_labels:
        costs = CostOptions()
        if not is_sampled:
            sampling = replace(sampling, negative_rate=None, group_prior=None)
        elif current.inputs.label is None:
            raise InputError("A reference that was sampled by class needs its labels: y_true.")
        else:
            label = current.inputs.label

    may_lack_labels = current_plan.has_labels and not is_sampled and current.read.missing == "drop"
    repeat_count = 2 if may_lack_labels else 1
    segment_columns = current_plan.groups.segment_columns
    inputs = InputOptions(
        data=current.reference.reference,
        label=label,
        scores=current_plan.binding.scores * repeat_count,
        weight=current_plan.binding.weight,
        by=segment_columns,
    )
    return replace(
        current,
        inputs=inputs,
        sampling=sampling,
        costs=costs,
        rule=replace(current.rule, direction=current_plan.directions * repeat_count),
        grouping=GroupOptions(overall=current.grouping.overall or not segment_columns),
        labelling=LabelOptions(labels=label is not None),
    )


def _derive_plan(config: JobConfig, current_plan: QueryPlan) -> QueryPlan:
    """Plan the reference so that it computes what the current rows are compared with."""
    current_groups = current_plan.groups
    # The current rows' correction applies, so the reference does not derive one of its own.
    model = replace(config.model, train_prior=None)
    plan = build_group_plan(replace(config, model=model), current_groups.rule, current_plan.gain)
    binding = plan.binding._replace(labelled_score_count=current_plan.score_count)
    groups = replace(
        plan.groups,
        is_reference=True,
        correction=current_groups.correction,
        computes_auc=current_groups.computes_auc,
    )
    return replace(plan, scan=replace(plan.scan, binding=binding), groups=groups)
