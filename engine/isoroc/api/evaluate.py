"""`evaluate`: from rows to an `Evaluation`."""

from collections.abc import Mapping

from isoroc.api.evaluation import Evaluation
from isoroc.config.job import EVALUATE_OPTIONS, JobConfig
from isoroc.config.options import (
    ModelOptions,
    ReadOptions,
    SamplingOptions,
)
from isoroc.config.population import PopulationOptions
from isoroc.config.types import (
    DEFAULT_DIRECTION,
    ColumnLike,
    DateOrder,
    DecimalSeparator,
    Direction,
    GroupPrior,
    MissingPolicy,
    ModelScale,
    RankBy,
    WeightKind,
)
from isoroc.execution.evaluate import run_evaluation


def evaluate(
    y_true: ColumnLike,
    y_score: ColumnLike,
    *,
    data: object = None,
    prior: float | None = None,
    negative_rate: float | ColumnLike | None = None,
    group_prior: GroupPrior | None = None,
    cost_fn: float | ColumnLike = PopulationOptions.cost_fn,
    cost_fp: float | ColumnLike | None = None,
    cost_flag: float = PopulationOptions.cost_flag,
    scale: ModelScale | None = None,
    train_prior: float | None = None,
    train_negative_rate: float | None = None,
    rank_by: RankBy = ModelOptions.rank_by,
    level: float = SamplingOptions.level,
    weight: ColumnLike | None = None,
    weight_kind: WeightKind = ReadOptions.weight_kind,
    positive: object = None,
    direction: Direction = DEFAULT_DIRECTION,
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
) -> Evaluation:
    """Measure a classifier at every threshold. Call `.rule()` on the result for the one to deploy.

    Args:
        y_true: The true labels: an array, or the name of a column of `data`.
        y_score: The model's scores, likewise.
        data: A path, URI, glob, directory or list of them, or a Polars, pandas or Arrow table.
        prior: The prevalence: the share of positives in the population. Without it or
            `negative_rate`, the metrics describe these rows as they are.
        negative_rate: Instead of `prior`, if all positives were kept: the share of negatives
            that were. A number or a column.
        group_prior: With `prior` and `where`: "same" if the selected rows have that prior, or
            "implied" if the whole input has.
        cost_fn: The cost of a false negative. A number or a column.
        cost_fp: The cost of a false positive. A number or a column. By default 1, or 0 with
            `cost_flag` or a column of costs.
        cost_flag: The cost of every flag, right or wrong.
        scale: "probability" or "logit", if the scores are either. Calibration requires it.
        train_prior: If the model was trained on sampled rows, their share of positives.
        train_negative_rate: Instead of `train_prior`, the share of negatives that they kept.
        rank_by: "gain" ranks rows by what flagging each is expected to save. It requires `scale`.
        level: The confidence level of every interval.
        weight: How many cases in the population each row stands for.
        weight_kind: "sampling", or "frequency" if a weight counts identical rows.
        positive: The label that means positive.
        direction: "higher" or "lower": which scores point to positive.
        missing: What to do with a row that lacks a value: "error" or "drop".
        where: A Polars SQL condition that selects rows.
        sheet: The sheet to read from a workbook.
        encoding: The encoding of text files. By default UTF-8, or what a byte-order mark says.
        header: False if a CSV file has none. Its columns are then column_1, column_2, ...
        decimal: The decimal separator, if a number such as 1,234 is ambiguous.
        date_order: "day" or "month" first, if a date such as 01/02/2026 is ambiguous.
        storage_options: Settings for S3 or another object store.
        threads: The maximum number of threads. By default, all usable cores.
        memory: The memory limit, such as "2GB". By default, all that is available.

    >>> ev = evaluate([1, 1, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.6, 0.3, 0.1], prior=0.2)
    >>> round(ev.auc, 3), ev.best().threshold
    (0.889, 0.8)
    """
    config = build_evaluate_config(**locals())
    return Evaluation(*run_evaluation(config))


def build_evaluate_config(y_true: object, y_score: object, **options: object) -> JobConfig:
    """Convert the arguments of `evaluate` to a `JobConfig`."""
    return JobConfig.from_keywords(EVALUATE_OPTIONS, label=y_true, scores=(y_score,), **options)
