"""`apply`: copy rows to a new file, with the rule's flag beside each."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from isoroc.config.job import APPLY_OPTIONS, JobConfig
from isoroc.config.options import (
    ApplyOptions,
    ReadOptions,
)
from isoroc.config.types import (
    DateOrder,
    DecimalSeparator,
    Direction,
    MissingPolicy,
    ModelScale,
    PathLike,
    RuleSource,
)
from isoroc.execution.apply import run_apply
from isoroc.formatting.rules import format_rule


class Applied(NamedTuple):
    """The rows written, those flagged, those with a missing value, and the rule in words."""

    rows: int
    flagged: int
    missing: int
    rule: str


def apply(
    data: object,
    output: PathLike,
    *,
    threshold: float | None = None,
    direction: Direction | None = None,
    rule: RuleSource | None = None,
    score: str | None = None,
    missing: MissingPolicy | Literal["keep"] = ApplyOptions.missing,
    band: bool = ApplyOptions.band,
    cuts: Iterable[float] | None = None,
    probability: bool = ApplyOptions.probability,
    scale: ModelScale | None = None,
    train_prior: float | None = None,
    prior: float | None = None,
    negative_rate: float | None = None,
    prefix: str = ApplyOptions.prefix,
    where: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    header: bool = ReadOptions.header,
    decimal: DecimalSeparator | None = None,
    date_order: DateOrder | None = None,
    storage_options: Mapping[str, object] | None = None,
    threads: int | None = None,
    memory: int | str | None = None,
) -> Applied:
    """Copy `data` to the file `output`, adding the Boolean column `flag`.

    It takes the options of `evaluate` that say how to read.

    Other Parameters:
        threshold: The rule, as a number.
        direction: Whether "higher" or "lower" scores than `threshold` are flagged.
        rule: Instead of these two, a Rule, its file, or the JSON of `isoroc evaluate`.
        score: The score's column. By default the rule's, or "score".
        missing: For a missing score: "error", "keep" (with a null flag) or "drop".
        band: Add the column `band`, by the cuts that the rule was saved with.
        cuts: Add the column `band`, by these cuts.
        probability: Add the corrected `probability`. It requires `scale`, and `train_prior` and
            `prior` or else `negative_rate`, unless the rule holds them.
        prefix: Text to put before the new columns' names.
    """
    config = _build_apply_config(**locals())
    applied_rule, counts = run_apply(config, output)
    return Applied(
        counts.row_count, counts.flagged_count, counts.missing_count, format_rule(applied_rule)
    )


def _build_apply_config(output: PathLike, **options: object) -> JobConfig:
    return JobConfig.from_keywords(APPLY_OPTIONS, **options)
