"""The job of `summarize`: measure the reference and the rows, then evaluate the checks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from isoroc.config.job import JobConfig
from isoroc.config.options import CostOptions, ModelOptions
from isoroc.errors import InputError, UnknownNameError
from isoroc.execution.executor import Executor
from isoroc.execution.plan import QueryPlan, build_group_plan
from isoroc.execution.reference import MeasuredReference, ReferenceJob, measure_all_groups
from isoroc.execution.scan_result import ScanResult
from isoroc.execution.summary_rows import SummaryRowBuilder
from isoroc.io.scan import InputDescription
from isoroc.io.sources.locations import format_source_names
from isoroc.kernels.batch import CLASSES
from isoroc.monitoring.checks import (
    GROUP_SIZE_COLUMN,
    GroupCheck,
    build_failed_column,
    evaluate_group_checks,
)
from isoroc.monitoring.estimates import GroupStatistics
from isoroc.monitoring.result import CheckSummary, SummaryResult
from isoroc.monitoring.schema import (
    COST_METRICS,
    DEFAULT_METRICS,
    SummarySchema,
    expand_with_bounds,
)
from isoroc.policy.rule import DEFAULT_SCORE_COLUMN, Rule, resolve_rule
from isoroc.runtime.threads import validate_polars_process
from isoroc.stats.evaluator import validate_columns
from isoroc.stats.point import POINT_FIELDS


@dataclass(frozen=True)
class MonitorJob:
    """A validated `summarize` job.

    Attributes:
        config: The job's options, with the defaults of a saved rule filled in.
        plan: The plan of the current rows.
        schema: The columns of the result.
        checks: The requirements, and then the alarms.
        reference: The job that measures the reference, if there is one.
    """

    config: JobConfig
    plan: QueryPlan
    schema: SummarySchema
    checks: list[GroupCheck]
    reference: ReferenceJob | None

    @classmethod
    def from_config(cls, config: JobConfig) -> Self:
        """Load the rule and validate `config`. No row is read."""
        validate_polars_process()
        rule = resolve_rule(config.rule)
        config = _add_default_scores(config, rule)
        if rule is not None and config.rule.rule is not None:
            config = _add_rule_defaults(config, rule)

        if not config.labelling.has_labels:
            current_config = _remove_label_options(config, rule)
        elif config.inputs.label is None:
            raise InputError("Name the label column, or give labels=False if there is none yet.")
        else:
            current_config = config
        plan = build_group_plan(current_config, rule, rule.gain if rule else None)

        checks = [
            *GroupCheck.parse_all(config.checks.require, is_alarm=False),
            *GroupCheck.parse_all(config.checks.alarm, is_alarm=True),
        ]
        schema = _build_schema(config, plan, checks)
        for check in checks:
            check.validate_against(schema)
        reference = ReferenceJob.from_current(config, plan) if schema.has_reference else None
        return cls(current_config, plan, schema, checks, reference)

    def run(self, executor: Executor, with_rule_intervals: bool = False) -> SummaryResult:
        """Read the rows and build the result.

        With `with_rule_intervals`, its `chart_frame` has the intervals of all the rule's metrics.
        """
        reference = self.reference.measure(executor) if self.reference else None
        scan, chunks = self._measure_current_rows(executor, reference)

        chart_schema = self.schema
        if with_rule_intervals:
            chart_schema = chart_schema._replace(has_rule_intervals=True)
        min_rows = self.config.checks.min_rows
        reference_scores = reference.scores if reference else []
        builder = SummaryRowBuilder(scan, chart_schema, self.checks, chunks, reference_scores)
        rows, omitted_segment_count = builder.build_rows(min_rows)

        plan = self.plan
        check_results = evaluate_group_checks(
            rows, self.checks, min_rows, plan.population_options.level
        )
        exempt_count = int((rows[GROUP_SIZE_COLUMN] < min_rows).sum())
        frame = rows.select(*builder.index_columns, *self.schema.columns)
        if check_results:
            frame = frame.with_columns(build_failed_column(check_results))
        windows = plan.scan.build_windows()
        return SummaryResult(
            frame=frame,
            chart_frame=rows.select(*builder.index_columns, *chart_schema.columns),
            schema=self.schema,
            by=builder.segment_columns,
            window=builder.window_column,
            window_origin=windows.origin if windows else None,
            input_description=InputDescription(
                format_source_names(self.config.inputs.data), self.config.read.where
            ),
            label_description=InputDescription(
                format_source_names(self.config.labelling.labels), None
            ),
            label=plan.binding.label or "",
            positive=scan.positive_label,
            directions=dict(zip(plan.binding.scores, plan.directions, strict=True)),
            thresholds=[scan.get_deployed_threshold(index) for index in range(plan.score_count)],
            population_options=plan.population_options,
            model=plan.model if plan.groups.correction else ModelOptions(),
            gain=plan.gain,
            # The row counts of each group are columns of the frame.
            weight_info=scan.build_weight_info(np.zeros((len(CLASSES), 0))),
            grouping=self.config.grouping,
            reference=reference.info if reference else None,
            checks=CheckSummary(check_results, min_rows, exempt_count),
            omitted_segment_count=omitted_segment_count,
        )

    def _measure_current_rows(
        self, executor: Executor, reference: MeasuredReference | None
    ) -> tuple[ScanResult, list[GroupStatistics]]:
        plan = self.plan
        if reference:
            plan = replace(
                plan, groups=replace(plan.groups, reference_bins=reference.compute_bins())
            )
        try:
            return measure_all_groups(self.config, plan, executor)
        except UnknownNameError as error:
            if error.name != plan.binding.label:
                raise
            raise UnknownNameError(
                f"{error} If there are no labels yet, give labels=False (--no-labels). If they are "
                "in another table, give labels and on (--labels FILE --on COLUMN).",
                error.name,
            ) from None


def _add_default_scores(config: JobConfig, rule: Rule | None) -> JobConfig:
    """Name each score column once. If none is named, use the rule's."""
    scores = config.inputs.scores
    if not scores:
        scores = (rule.score if rule else DEFAULT_SCORE_COLUMN,)
    elif all(isinstance(score, str) for score in scores):
        scores = tuple(dict.fromkeys(scores))
    return replace(config, inputs=replace(config.inputs, scores=scores))


def _add_rule_defaults(config: JobConfig, rule: Rule) -> JobConfig:
    """Use the direction and the ranking of a saved `rule`, and its costs where none were given."""
    if config.model.rank_by == "gain" and not rule.gain:
        raise InputError("The rule's threshold is a score, so rows cannot be ranked by gain.")
    costs = config.costs
    return replace(
        config,
        costs=CostOptions(
            cost_fn=rule.cost_fn if costs.cost_fn is None else costs.cost_fn,
            cost_fp=rule.cost_fp if costs.cost_fp is None else costs.cost_fp,
            cost_flag=rule.cost_flag if costs.cost_flag is None else costs.cost_flag,
        ),
        model=replace(
            config.model,
            scale=config.model.scale or (rule.gain.scale if rule.gain else None),
            rank_by="score",
        ),
        rule=replace(config.rule, direction=rule.direction),
    )


def _remove_label_options(config: JobConfig, rule: Rule | None) -> JobConfig:
    """Return the options for unlabelled rows. Any sampling by class is then the reference's."""
    sampling = config.sampling
    # With `train_prior`, the prior serves to correct the model.
    has_sampling_prior = sampling.prior is not None and config.model.train_prior is None
    is_sampled = sampling.negative_rate is not None or has_sampling_prior
    if is_sampled and config.reference.reference is None:
        raise InputError(
            "Rows with no labels cannot be corrected for sampling by class. "
            "If they are the whole population, omit prior and negative_rate."
        )
    ranks_by_gain = config.model.rank_by == "gain" or (rule is not None and rule.gain is not None)
    return replace(
        config,
        sampling=replace(sampling, negative_rate=None),
        costs=config.costs if ranks_by_gain else CostOptions(),
    )


def _build_schema(config: JobConfig, plan: QueryPlan, checks: list[GroupCheck]) -> SummarySchema:
    has_reference = config.reference.reference is not None
    return SummarySchema(
        metrics=_select_metrics(config, plan, checks),
        has_labels=plan.has_labels,
        has_rule=plan.groups.rule is not None,
        is_weighted=plan.binding.is_weighted,
        has_scale=plan.groups.correction is not None,
        has_reference=has_reference,
        has_rule_intervals=has_reference or not plan.has_labels,
    )


def _select_metrics(config: JobConfig, plan: QueryPlan, checks: list[GroupCheck]) -> list[str]:
    """Return the requested or default metrics, and then any other that a check names."""
    if config.grouping.metrics is not None:
        names = validate_columns(config.grouping.metrics)
    elif not plan.has_labels:
        names = ["flagged"]
    elif plan.population_options.has_absolute_costs:
        names = [*COST_METRICS, *DEFAULT_METRICS]
    else:
        names = list(DEFAULT_METRICS)
    for group_check in checks:
        metric, _, _ = group_check.check.name.removeprefix("best_").partition("_change")
        names.append(metric)
    metrics = [
        name for name in dict.fromkeys(names) if name in POINT_FIELDS and name != "threshold"
    ]

    if not plan.has_labels:
        for name in metrics:
            if name not in expand_with_bounds("flagged"):
                raise InputError(f"{name!r} needs labels.")
    return metrics
