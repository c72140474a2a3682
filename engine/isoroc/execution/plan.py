"""`QueryPlan`: what a job reads and computes. `build_plan` makes every cross-option check."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

lazy import polars as pl

from isoroc.config.job import JobConfig
from isoroc.config.options import ModelOptions
from isoroc.config.population import PopulationOptions, build_population_options
from isoroc.config.types import Direction
from isoroc.errors import InputError
from isoroc.execution.inputs import (
    GROUP_PARAMETER,
    bind_columns,
    bind_gain,
    resolve_column,
    resolve_optional_column,
)
from isoroc.io.binding import ColumnBinding
from isoroc.io.reader import ScanPlan
from isoroc.io.scan import normalize_name
from isoroc.kernels.jit.compiler import Array
from isoroc.policy.rule import Rule
from isoroc.policy.transforms import Gain
from isoroc.stats.correction import compute_model_odds_factor
from isoroc.stats.losses import ProbabilityCorrection

# Creating a class evaluates its annotations, which would import Polars. An alias defers that.
type KeyFrame = pl.DataFrame


class ReferenceBins(NamedTuple):
    """The deciles of a reference, between which the current rows are counted."""

    segment_keys: KeyFrame | None  # A row for each of the reference's segments, if it has any.
    bin_edges: Sequence[Array]  # For each score, [reference row, edge].


@dataclass(frozen=True, kw_only=True)
class GroupPlan:
    """The groups of a `summarize` job, and the statistics to compute for each.

    Attributes:
        segment_columns: The columns of `by`.
        window_column: The time column, if it is divided into windows.
        has_overall_row: Whether all rows also form one group.
        rule: The deployed rule.
        correction: Maps scores to probabilities, if their losses are to be computed.
        computes_auc: Whether to compute the metrics of the whole curve.
        pads_missing_class: Whether a group of one class needs the metrics that are defined for it.
        is_reference: Whether these are the rows of the reference, whose deciles are needed.
        reference_bins: The reference's deciles, if the rows are compared with one.
    """

    segment_columns: tuple[str, ...] = ()
    window_column: str | None = None
    has_overall_row: bool = False
    rule: Rule | None = None
    correction: ProbabilityCorrection | None = None
    computes_auc: bool = True
    pads_missing_class: bool = False
    is_reference: bool = False
    reference_bins: ReferenceBins | None = None

    @property
    def key_columns(self) -> tuple[str, ...]:
        """The columns whose values identify a group."""
        if self.window_column is None:
            return self.segment_columns
        return (*self.segment_columns, self.window_column)

    @property
    def needs_pooled_rows(self) -> bool:
        """Whether the result has a row that describes all rows together."""
        return self.has_overall_row or not self.key_columns


@dataclass(frozen=True, kw_only=True)
class QueryPlan:
    """A validated job. It holds no rows and can be pickled, so that Spark can send it to tasks.

    Attributes:
        scan: The columns to read, and how to filter and validate them.
        population_options: The prior, the costs and the confidence level.
        model: How the scores map to probabilities.
        directions: The direction of each score.
        gain: The transform that rows are ranked by in place of the score, as a rule saves it.
        cluster_column: The column that identifies dependent rows.
        groups: The groups, which only `summarize` has.
    """

    scan: ScanPlan
    population_options: PopulationOptions
    model: ModelOptions
    directions: tuple[Direction, ...]
    gain: Gain | None = None
    cluster_column: str | None = None
    groups: GroupPlan = GroupPlan()

    @property
    def binding(self) -> ColumnBinding:
        """The names of the label and the numeric columns."""
        return self.scan.binding

    @property
    def score_count(self) -> int:
        """The number of score columns."""
        return len(self.directions)

    @property
    def has_labels(self) -> bool:
        """Whether a label column is read."""
        return self.binding.label is not None

    @property
    def stores_rows(self) -> bool:
        """Whether the rows are kept for a sweep. Otherwise they are only counted as they stream."""
        return self.has_labels or self.groups.is_reference

    @property
    def is_sampled_by_class(self) -> bool:
        """Whether the classes' shares of the rows differ from their shares of the population."""
        negative_rate = self.binding.negative_rate or self.population_options.negative_rate
        return bool(self.population_options.prior) or negative_rate not in (None, 1)


def build_plan(config: JobConfig, gain: Gain | None = None) -> QueryPlan:
    """Validate `config` as a whole, and plan a job that treats all its rows as one group.

    Args:
        config: The options of the job.
        gain: A transform that is already fixed, as by a saved rule. It overrides `rank_by`.
    """
    config.model.validate_scale_is_given()
    binding = bind_columns(config, config.labelling.has_labels)
    population_options = _resolve_population_options(config, binding)
    directions = config.rule.get_directions(len(binding.scores))
    _validate_options(config, binding, directions)

    model = config.model
    if gain is None and model.rank_by == "gain":
        gain = Gain(
            scale=model.get_required_scale("rank_by='gain'"),
            odds_factor=compute_model_odds_factor(model, population_options.prior),
            **population_options.costs,
        )
    if gain is not None:
        binding = binding._replace(scale=gain.scale, transform=bind_gain(config, gain))

    cluster_column = resolve_optional_column(config, "cluster", config.inputs.cluster)
    has_implied_prior = binding.label is not None and population_options.group_prior == "implied"
    scan = ScanPlan(
        binding=binding,
        options=config.read,
        key_columns=tuple(name for name in (cluster_column, binding.join_key) if name is not None),
        sums_unfiltered_weights=has_implied_prior and bool(config.read.where),
    )
    return QueryPlan(
        scan=scan,
        population_options=population_options,
        model=model,
        directions=directions,
        gain=gain,
        cluster_column=cluster_column,
    )


def _resolve_population_options(config: JobConfig, binding: ColumnBinding) -> PopulationOptions:
    """Combine the sampling and cost options. An option that is a column counts as 1 here."""
    sampling = config.sampling
    costs = config.costs
    fp_column, fn_column = binding.costs
    return build_population_options(
        prior=sampling.prior,
        # A column of rates scales each negative up through its weight instead.
        negative_rate=sampling.negative_rate if binding.negative_rate is None else 1.0,
        group_prior=sampling.group_prior,
        cost_fn=costs.cost_fn if fn_column is None else 1.0,
        cost_fp=costs.cost_fp if fp_column is None else 1.0,
        cost_flag=costs.cost_flag,
        cost_columns=binding.costs,
        level=sampling.level,
    )


def _validate_options(
    config: JobConfig, binding: ColumnBinding, directions: tuple[Direction, ...]
) -> None:
    """Refuse the combinations of options that are contradictory or ambiguous."""
    sampling = config.sampling
    has_sampling_weights = binding.weight is not None and config.read.weight_kind == "sampling"
    if has_sampling_weights and sampling.negative_rate is not None:
        raise InputError(
            "negative_rate together with sampling weights would correct twice. Omit one, or give "
            "weight_kind='frequency' if the weights count identical rows."
        )
    if config.read.where and config.inputs.data is None:
        raise InputError("where needs data=. Filter arrays before you pass them.")
    if config.read.where and sampling.prior and not sampling.group_prior:
        raise InputError(
            f"prior={sampling.prior} with where is ambiguous. Set group_prior (--group-prior) to "
            "'same' if the selected rows have this prior, or to 'implied' if the whole input has."
        )
    if config.model.scale and "lower" in directions:
        raise InputError(
            f"With scale={config.model.scale!r}, the scores must rise with the positive class, "
            "but direction is 'lower'."
        )
    if binding.join_key is None:
        return
    if config.inputs.data is None:
        raise InputError("To join labels, give the scores as data=, with their column of ids.")
    id_column = resolve_column(config, "on", binding.join_key)
    if normalize_name(id_column) == normalize_name(binding.label or ""):
        raise InputError(f"Column {id_column!r} cannot be both the label and the id.")


def build_group_plan(config: JobConfig, rule: Rule | None, gain: Gain | None) -> QueryPlan:
    """Validate `config` as a whole, and plan a job that measures each group of its rows.

    Args:
        config: The options of the job.
        rule: The deployed rule, if there is one.
        gain: As for `build_plan`.
    """
    plan = build_plan(config, gain)
    segment_columns = tuple(
        dict.fromkeys(resolve_column(config, GROUP_PARAMETER, key) for key in config.inputs.by)
    )
    scan = _add_key_columns(config, plan.scan, segment_columns)

    population_options = plan.population_options
    if not plan.has_labels:  # The prior then concerns only the model, or the reference.
        population_options = replace(population_options, prior=None, group_prior=None)
    correction = None
    if plan.has_labels and plan.model.scale and not plan.gain:
        # Every group gets the same correction. One fitted to each would hide miscalibration.
        odds_factor = compute_model_odds_factor(plan.model, population_options.prior)
        correction = ProbabilityCorrection(plan.model.scale, odds_factor)

    has_reference = config.reference.reference is not None
    groups = GroupPlan(
        segment_columns=segment_columns,
        window_column=scan.time_column if config.grouping.every else None,
        has_overall_row=config.grouping.overall,
        rule=rule,
        correction=correction,
        computes_auc=plan.has_labels,
        pads_missing_class=bool(rule or config.checks.alarm or has_reference),
    )
    if groups.key_columns and population_options.prior and not population_options.group_prior:
        raise InputError(
            f"prior={population_options.prior} for many groups is ambiguous. Set group_prior "
            "(--group-prior) to 'same' if every group has this prior, or to 'implied' if the "
            "pooled rows have it."
        )
    return replace(plan, scan=scan, population_options=population_options, groups=groups)


def _add_key_columns(
    config: JobConfig, scan: ScanPlan, segment_columns: tuple[str, ...]
) -> ScanPlan:
    """Return `scan` with the segment columns, and the time column if `config` has one."""
    grouping = config.grouping
    time_column = resolve_optional_column(config, "time", config.inputs.time)
    needs_time = any(
        value is not None for value in (grouping.every, grouping.since, grouping.until)
    )
    if needs_time != (time_column is not None):
        raise InputError("Give time with every (such as 1w), since or until: each needs time.")
    key_columns = (*segment_columns, *scan.key_columns)
    if time_column is None:
        if grouping.time_unit:
            raise InputError("time_unit requires time, which was not given.")
        return replace(scan, key_columns=key_columns, allows_one_class=True)

    if time_column in (scan.binding.label, *scan.binding.numeric_columns, *segment_columns):
        raise InputError(f"Column {time_column!r} cannot be the time and have another role too.")
    scan = replace(
        scan,
        key_columns=(*key_columns, time_column),
        time_column=time_column,
        grouping=grouping,
        time_zone=grouping.time_zone,
        allows_one_class=True,
    )
    scan.build_windows()  # This validates `every`, `since` and `until` before any row is read.
    return scan
