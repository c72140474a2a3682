"""The options that Python and the command line share, each defined once.

A class validates its own fields. Checks that span classes are in `execution/plan.py`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Literal, Self

from isoroc.config import flags
from isoroc.config.definition import OptionGroup, define_option
from isoroc.config.flags import Flag, ValueType, unwrap_single
from isoroc.config.population import PopulationOptions
from isoroc.config.scalars import (
    parse_byte_size,
    validate_fraction,
    validate_integer,
    validate_numbers,
)
from isoroc.config.types import (
    DEFAULT_DIRECTION,
    DIRECTIONS,
    ColumnLike,
    ConstraintMode,
    ConstraintTargets,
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
from isoroc.errors import InputError, validate_choice

_MAX_THREADS = 4096
_CUT_FLAG = Flag(
    "A score at which a risk band starts. Repeatable.", flags.NUMBER, name="cut", collect=tuple
)
_PRIOR_FLAG = Flag(
    "The prevalence: the share of positives in the population, as in 0.35 or 35%.", flags.NUMBER
)
_SCALE_FLAG = Flag("Whether the scores are probabilities or log-odds.")
_TRAIN_PRIOR_FLAG = Flag("The share of positives in the model's training data.", flags.NUMBER)


def _validate_where(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be SQL text. To use an expression, filter a lazy frame.")
    return value


def _validate_encoding(name: str, value: str) -> str:
    try:
        "".encode(value or "utf-8")
    except LookupError, TypeError:
        raise InputError(f"{name}={value!r} is not a text encoding, such as 'cp1252'.") from None
    return value


def _validate_rate_or_column(name: str, value: object) -> float | str:
    return value if isinstance(value, str) else validate_fraction(name, value, allow_one=True)


def _validate_directions(name: str, value: object) -> object:
    for direction in value if isinstance(value, list | tuple) else [value]:
        validate_choice(name, direction, DIRECTIONS)
    return value


class InputOptions(OptionGroup):
    """The data and its columns. Without `data`, each column is an array instead of a name."""

    data: object = define_option(
        None, Flag("", flags.INPUT_PATH, collect=tuple, is_required=True, is_positional=True)
    )
    label: ColumnLike | None = define_option(
        None, Flag("The column that holds the true class.", flags.COLUMN, default="label")
    )
    scores: tuple[ColumnLike, ...] = define_option(
        (),
        Flag(
            "The column that holds the model's score. [default: score]",
            flags.COLUMN,
            name="score",
            collect=tuple,
        ),
    )
    weight: ColumnLike | None = define_option(
        None, Flag("The column that says how many cases each row stands for.", flags.COLUMN)
    )
    cluster: ColumnLike | None = define_option(
        None,
        Flag("A column, such as a card number, whose rows are not independent.", flags.COLUMN),
    )
    by: tuple[ColumnLike, ...] = define_option(
        (),
        Flag(
            "Make a segment of each value of this column. Repeatable.", flags.COLUMN, collect=tuple
        ),
    )
    time: ColumnLike | None = define_option(
        None, Flag("The column of dates or times.", flags.COLUMN)
    )


class ReadOptions(OptionGroup):
    """Which rows to read, how to interpret their values, and the resources to use."""

    positive: object = define_option(
        None,
        Flag("The label that means positive, if it is not 1, true or yes.", ValueType("VALUE")),
    )
    weight_kind: WeightKind = define_option(
        "sampling", Flag("Use frequency if a weight counts identical rows."), choices=WeightKind
    )
    missing: MissingPolicy = define_option(
        "error", Flag("What to do with a row that lacks a score or a label."), choices=MissingPolicy
    )
    where: str | None = define_option(
        None,
        Flag("Use only the rows that meet this SQL condition.", ValueType("SQL")),
        convert=_validate_where,
    )
    sheet: str | None = define_option(None, Flag("The sheet to read from a workbook.", flags.TEXT))
    encoding: str | None = define_option(
        None,
        Flag("The encoding of text files, such as cp1252. [default: utf-8]", ValueType("NAME")),
        convert=_validate_encoding,
    )
    header: bool = define_option(
        True,
        Flag(
            "The file has no header. Its columns are column_1, column_2 and so on.",
            name="no-header",
        ),
    )
    decimal: DecimalSeparator | None = define_option(
        None,
        Flag("The decimal separator, if a number such as 1,234 is ambiguous."),
        choices=DecimalSeparator,
    )
    date_order: DateOrder | None = define_option(
        None, Flag("Which comes first in a date such as 01/02/26."), choices=DateOrder
    )
    storage_options: Mapping[str, object] | None = define_option(
        None,
        Flag(
            "A setting for S3 or another object store. Repeatable.",
            flags.KEY_VALUE,
            name="storage-option",
            collect=dict,
        ),
    )
    threads: int | None = define_option(
        None,
        Flag("How many threads to use. [default: all that are available]", flags.INTEGER),
        convert=partial(validate_integer, min_value=1, max_value=_MAX_THREADS),
    )
    memory: int | None = define_option(
        None,
        Flag("The memory limit, as in 1GB. Further rows spill to disk.", ValueType("SIZE")),
        convert=lambda _, size: parse_byte_size(size),
    )


class SamplingOptions(OptionGroup):
    """How the rows relate to the population. `build_population_options` validates the numbers."""

    prior: float | None = define_option(None, _PRIOR_FLAG)
    negative_rate: float | ColumnLike | None = define_option(
        None,
        Flag(
            "Instead of --prior, if all positives were kept: the share of negatives that were.",
            flags.NUMBER_OR_COLUMN,
        ),
    )
    group_prior: GroupPrior | None = define_option(
        None,
        Flag("With --by or --where. same: every group has --prior. implied: all rows together do."),
        choices=GroupPrior,
    )
    level: float = define_option(
        PopulationOptions.level, Flag("The confidence level of every interval.", flags.NUMBER)
    )


class CostOptions(OptionGroup):
    """The costs as they were given. None stands for a saved rule's cost, or else the default."""

    cost_fn: float | ColumnLike | None = define_option(
        None, Flag("The cost of a miss (a false negative). [default: 1]", flags.NUMBER_OR_COLUMN)
    )
    cost_fp: float | ColumnLike | None = define_option(
        None,
        Flag(
            "The cost of a false alarm. [default: 1, or 0 with --cost-flag or a column]",
            flags.NUMBER_OR_COLUMN,
        ),
    )
    cost_flag: float | None = define_option(
        None, Flag("The cost of every flag, right or wrong, such as a review.", flags.NUMBER)
    )


class ModelOptions(OptionGroup):
    """How the scores map to probabilities, and the value that rows are ranked by."""

    scale: ModelScale | None = define_option(None, _SCALE_FLAG, choices=ModelScale)
    train_prior: float | None = define_option(None, _TRAIN_PRIOR_FLAG, convert=validate_fraction)
    train_negative_rate: float | None = define_option(
        None,
        Flag(
            "Instead of --train-prior: the share of negatives that the training data kept.",
            flags.NUMBER,
        ),
        convert=partial(validate_fraction, allow_one=True),
    )
    rank_by: RankBy = define_option(
        "score",
        Flag("Rank rows by their score, or by what flagging each is expected to save."),
        choices=RankBy,
    )

    def __post_init__(self) -> None:
        if self.train_prior is not None and self.train_negative_rate is not None:
            raise InputError("Give train_prior or train_negative_rate, not both.")
        super().__post_init__()

    def validate_scale_is_given(self) -> None:
        """Refuse options that need `scale` without it. Call it after applying a rule's defaults."""
        if self.train_prior is not None:
            self.get_required_scale("train_prior")
        if self.train_negative_rate is not None:
            self.get_required_scale("train_negative_rate")
        if self.rank_by == "gain":
            self.get_required_scale("rank_by='gain'")

    def get_required_scale(self, feature: str) -> ModelScale:
        """Return `scale`. Without one, raise an InputError that says `feature` requires it."""
        if self.scale is None:
            raise InputError(
                f"{feature} requires scale, which says what the scores are. "
                "Give scale='probability' or scale='logit' (--scale)."
            )
        return self.scale

    def override(
        self,
        scale: ModelScale | None = None,
        train_prior: float | None = None,
        train_negative_rate: float | None = None,
    ) -> Self:
        """Return a copy with the arguments that are not None. The last two replace each other."""
        if train_prior is None and train_negative_rate is None:
            train_prior = self.train_prior
            train_negative_rate = self.train_negative_rate
        model = replace(
            self,
            scale=self.scale if scale is None else scale,
            train_prior=train_prior,
            train_negative_rate=train_negative_rate,
        )
        model.validate_scale_is_given()
        return model


class RuleOptions(OptionGroup):
    """Which scores point to positive, and the deployed rule if there is one."""

    direction: Direction | Sequence[Direction] | None = define_option(
        None,
        Flag(
            "Which scores point to positive. With several scores, give it once or for each. "
            f"[default: {DEFAULT_DIRECTION}]",
            collect=unwrap_single,
        ),
        choices=Direction,
        convert=_validate_directions,
    )
    threshold: float | None = define_option(
        None, Flag("The deployed rule: it flags the scores at or beyond this.", flags.THRESHOLD)
    )
    rule: RuleSource | None = define_option(
        None, Flag("A saved rule, or the JSON of `isoroc evaluate`.", flags.INPUT_PATH)
    )

    def get_directions(self, score_count: int) -> tuple[Direction, ...]:
        """Return the direction of each of `score_count` scores."""
        if self.direction is None:
            return (DEFAULT_DIRECTION,) * score_count
        if isinstance(self.direction, str):
            return (self.direction,) * score_count
        if len(self.direction) != score_count:
            raise InputError(f"Give one direction, or one for each of the {score_count} scores.")
        return tuple(self.direction)


class DecisionOptions(OptionGroup):
    """What to optimise, and what to report beside the optimum."""

    criterion: str | None = define_option(
        None,
        Flag(
            "The metric to optimise, such as tpr or f1. [default: success, or cost]",
            ValueType("METRIC"),
        ),
    )
    at_least: ConstraintTargets = define_option(
        None,
        Flag(
            "A minimum for a metric, such as precision=0.3. Repeatable.",
            flags.CONSTRAINT,
            collect=dict,
        ),
    )
    at_most: ConstraintTargets = define_option(
        None,
        Flag(
            "A maximum for a metric, such as flagged=0.01. Repeatable.",
            flags.CONSTRAINT,
            collect=dict,
        ),
    )
    bounds: ConstraintMode = define_option(
        "limits",
        Flag("Test the constraints on their confidence limits, or as observed."),
        choices=ConstraintMode,
    )
    thresholds: Iterable[float] | None = define_option(
        None,
        Flag(
            "A candidate threshold, to show beside the rule. Repeatable.",
            flags.THRESHOLD,
            name="threshold",
            collect=tuple,
        ),
    )
    bands: int | None = define_option(
        None, Flag("Split the scores into this many risk bands.", flags.INTEGER)
    )
    cuts: Iterable[float] | None = define_option(None, _CUT_FLAG)


class ResamplingOptions(OptionGroup):
    """The bootstrap of a contrast. `ResamplingPlan` validates them."""

    draws: int | None = define_option(
        None,
        Flag(
            "The number of bootstrap draws. [default: 1000; fewer if rows are many]", flags.INTEGER
        ),
    )
    seed: int | None = define_option(0, Flag("The seed of those draws.", flags.INTEGER))


class GroupOptions(OptionGroup):
    """The time windows of `summarize`, and the rows and metrics that it returns."""

    every: str | None = define_option(
        None, Flag("The length of a time window: 1h, 1d, 1w, 1mo, 1q, 1y.", ValueType("SPAN"))
    )
    time_zone: str = define_option("UTC", Flag("The time zone of the windows.", ValueType("ZONE")))
    time_unit: TimeUnit | None = define_option(
        None, Flag("The unit, if the times are numbers that count from 1970."), choices=TimeUnit
    )
    since: str | date | None = define_option(
        None, Flag("Keep the rows from this time on.", flags.TIME)
    )
    until: str | date | None = define_option(
        None, Flag("Keep the rows before this time.", flags.TIME)
    )
    metrics: Sequence[str] | None = define_option(
        None, Flag("The metrics to report, such as tpr,precision.", flags.NAMES)
    )
    overall: bool = define_option(False, Flag("Add a row for all groups together."))


class LabelOptions(OptionGroup):
    """Where the labels are: in the data (True), nowhere yet (False), or in another source."""

    labels: object = define_option(
        True,
        Flag(
            "Files that hold the labels, if the scores' files do not. Repeatable.",
            flags.INPUT_PATH,
            collect=tuple,
        ),
    )
    on: str | None = define_option(
        None, Flag("The column of ids that joins --labels to the scores.", flags.COLUMN)
    )
    no_labels: bool = define_option(  # The command line's form of `labels=False`.
        False, Flag("There are no labels yet. Report only the share flagged, and drift.")
    )

    def __post_init__(self) -> None:
        has_label_source = not isinstance(self.labels, bool)
        if has_label_source and self.no_labels:
            raise InputError("Give --labels or --no-labels, not both.")
        if has_label_source != (self.on is not None):
            raise InputError(
                "Give labels, the table or files that hold them, together with on, the column of "
                "ids that joins them to the scores (--labels FILE --on COLUMN)."
            )

    @property
    def has_labels(self) -> bool:
        """Whether the rows are labelled, in the data or in another source."""
        return self.labels is not False and not self.no_labels


class ReferenceOptions(OptionGroup):
    """The earlier rows that `summarize` compares with."""

    reference: object = define_option(
        None,
        Flag(
            "Earlier rows to compare with, such as the test set. Repeatable.",
            flags.INPUT_PATH,
            collect=tuple,
        ),
    )
    reference_negative_rate: float | str | None = define_option(
        None,
        Flag(
            "The share of negatives that the reference kept, if not --negative-rate.",
            flags.NUMBER_OR_COLUMN,
        ),
        convert=_validate_rate_or_column,
    )

    def __post_init__(self) -> None:
        if self.reference is None and self.reference_negative_rate is not None:
            raise InputError("reference_negative_rate requires reference, which was not given.")
        super().__post_init__()


class CheckOptions(OptionGroup):
    """The conditions that a result must meet."""

    require: Sequence[str] | None = define_option(
        None,
        Flag(
            "Exit with status 3 unless this holds, as in 'auc>=0.8'. Repeatable.",
            flags.CHECK,
            collect=tuple,
        ),
    )
    alarm: Sequence[str] | None = define_option(
        None,
        Flag(
            "Exit with status 3 if there is clear evidence of this, as in 'auc_change<0'. "
            "Repeatable.",
            flags.CHECK,
            collect=tuple,
        ),
    )
    min_rows: int = define_option(
        0,
        Flag("Exempt groups with fewer rows from --alarm and --require.", flags.INTEGER),
        convert=partial(validate_integer, min_value=0, max_value=2**63),
    )


class CorrectionOptions(OptionGroup):
    """The correction of a model's output for how its training data was sampled."""

    scale: ModelScale | None = define_option(None, _SCALE_FLAG, choices=ModelScale)
    train_prior: float | None = define_option(None, _TRAIN_PRIOR_FLAG)
    prior: float | None = define_option(None, _PRIOR_FLAG)
    negative_rate: float | None = define_option(
        None,
        Flag(
            "Instead of both priors: the share of negatives that the training data kept.",
            flags.NUMBER,
        ),
    )


class ApplyOptions(OptionGroup):
    """The column that `apply` reads, and the columns that it adds."""

    score: str | None = define_option(
        None, Flag("The score's column. [default: the rule's, or score]", flags.COLUMN)
    )
    missing: MissingPolicy | Literal["keep"] = define_option(
        "error",
        Flag("What to do with a row that has no score. keep gives it an empty flag."),
        choices=Literal[MissingPolicy, "keep"],
    )
    band: bool = define_option(False, Flag("Add a column with each row's risk band."))
    cuts: Iterable[float] | None = define_option(None, _CUT_FLAG, convert=validate_numbers)
    probability: bool = define_option(
        False, Flag("Add a column with the probability, corrected for the prior.")
    )
    prefix: str = define_option("", Flag("Text to put before the new columns' names.", flags.TEXT))
