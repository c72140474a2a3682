"""`summarize`: a row for each group, window and score."""

from collections.abc import Mapping, Sequence
from datetime import date

import polars as pl

from isoroc.config.job import SUMMARIZE_OPTIONS, JobConfig
from isoroc.config.options import (
    CheckOptions,
    GroupOptions,
    LabelOptions,
    ModelOptions,
    ReadOptions,
    SamplingOptions,
)
from isoroc.config.types import (
    ColumnLike,
    DateOrder,
    DecimalSeparator,
    Direction,
    GroupPrior,
    MissingPolicy,
    ModelScale,
    RankBy,
    RuleSource,
    TimeUnit,
    WeightKind,
)
from isoroc.errors import InputError
from isoroc.execution.executor import LocalExecutor
from isoroc.execution.monitor import MonitorJob


def summarize(
    y_true: ColumnLike | None,
    y_score: ColumnLike,
    *,
    data: object = None,
    prior: float | None = None,
    negative_rate: float | ColumnLike | None = None,
    cost_fn: float | ColumnLike | None = None,
    cost_fp: float | ColumnLike | None = None,
    cost_flag: float | None = None,
    scale: ModelScale | None = None,
    train_prior: float | None = None,
    train_negative_rate: float | None = None,
    rank_by: RankBy = ModelOptions.rank_by,
    level: float = SamplingOptions.level,
    weight: ColumnLike | None = None,
    weight_kind: WeightKind = ReadOptions.weight_kind,
    positive: object = None,
    direction: Direction | Sequence[Direction] | None = None,
    missing: MissingPolicy = ReadOptions.missing,
    where: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool = ReadOptions.header,
    decimal: DecimalSeparator | None = None,
    date_order: DateOrder | None = None,
    storage_options: Mapping[str, object] | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
    by: ColumnLike | None = None,
    time: ColumnLike | None = None,
    every: str | None = None,
    time_zone: str = GroupOptions.time_zone,
    time_unit: TimeUnit | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    group_prior: GroupPrior | None = None,
    threshold: float | None = None,
    rule: RuleSource | None = None,
    metrics: Sequence[str] | None = None,
    overall: bool = GroupOptions.overall,
    labels: object = LabelOptions.labels,
    on: str | None = None,
    reference: object = None,
    reference_negative_rate: float | str | None = None,
    require: Sequence[str] | None = None,
    alarm: Sequence[str] | None = None,
    min_rows: int = CheckOptions.min_rows,
) -> pl.DataFrame:
    """Monitor a model: return a row of metrics for each segment and time window.

    It takes the options of `evaluate`, and `y_score` may list several columns of `data`. The costs
    default to those of `rule`. `scale` adds `brier`, `log_loss` and `observed_expected`.
    `group_prior` is "same" if every group has `prior`, or "implied" if all rows together have it.

    Other Parameters:
        by: The column or columns whose values make the segments.
        time: A column of dates or times.
        every: The length of a window, such as "1h", "1d", "1w" or "1mo".
        time_zone: The zone of the windows, and of times that carry no zone.
        time_unit: "s", "ms", "us" or "ns", if the time column counts these since 1970.
        since: Keep the rows from this time on.
        until: Keep the rows before this time.
        threshold: The deployed threshold. Adds its metrics, and `regret`: what retuning would save.
        rule: Instead of `threshold`, a Rule, its file, or the JSON of `isoroc evaluate`.
        metrics: The metrics to give for the deployed rule, and for each group's best threshold.
        overall: Adds a row for all groups together.
        labels: False if there are none yet; `y_true` then names only the reference's column.
            Or a table or files that hold them.
        on: The column of ids that joins `labels` to `data`.
        reference: Earlier rows with the same columns. Adds `psi`, and each metric's change.
        reference_negative_rate: The share of negatives that it kept, if not `negative_rate`.
        require: Conditions such as "auc>=0.8", which every group must be shown to meet.
        alarm: Conditions such as "auc_change<0", which fire only on evidence. With either, the
            column `failed` lists those that each row fails.
        min_rows: Groups with fewer rows are exempt from `require` and `alarm`.

    >>> frame = summarize([1, 0, 1, 0], [0.9, 0.2, 0.3, 0.4], by=["FR", "FR", "DE", "DE"])
    >>> frame.select("group", "auc").rows()
    [('DE', 0.0), ('FR', 1.0)]
    """
    config = build_summarize_config(**locals())
    return MonitorJob.from_config(config).run(LocalExecutor()).frame


def build_summarize_config(
    y_true: object, y_score: object, *, data: object = None, by: object = None, **options: object
) -> JobConfig:
    """Convert the arguments of `summarize` to a `JobConfig`."""

    def list_columns(value: object) -> tuple[object, ...]:
        # With `data` a list names several columns. Without it, a list is one column's values.
        if data is not None and isinstance(value, list | tuple):
            return tuple(value)
        return () if value is None else (value,)

    scores = list_columns(y_score)
    if not scores:
        raise InputError("y_score must name at least one score column.")
    return JobConfig.from_keywords(
        SUMMARIZE_OPTIONS, data=data, label=y_true, scores=scores, by=list_columns(by), **options
    )
