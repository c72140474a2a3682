"""Type aliases and literal choices of the options."""

import os
from collections.abc import Iterable, Mapping
from typing import Literal, Protocol, get_args, runtime_checkable

type PathLike = str | os.PathLike[str]
type ColumnLike = Iterable[object]  # An array, list or Series; or a column name, with `data`.
type ConstraintTargets = Mapping[str, float] | None  # Metric name to target value.
type CostColumns = tuple[str | None, str | None]  # The `cost_fp` column, then the `cost_fn` column.


@runtime_checkable
class SerializableRule(Protocol):
    """The interface of `isoroc.Rule` that options need."""

    def to_dict(self) -> Mapping[str, object]:
        """Return the saved form of the rule."""


type RuleSource = PathLike | Mapping[str, object] | SerializableRule

# Plain assignments, because `get_args` and `help` do not look through a `type` alias.
ConstraintMode = Literal["limits", "observed"]
DateOrder = Literal["day", "month"]
DecimalSeparator = Literal[".", ","]
Direction = Literal["higher", "lower"]
GroupPrior = Literal["same", "implied"]
MissingPolicy = Literal["error", "drop"]
ModelScale = Literal["logit", "probability"]
RankBy = Literal["score", "gain"]
TableRows = Literal["all", "corners"]
TimeUnit = Literal["s", "ms", "us", "ns"]
WeightKind = Literal["sampling", "frequency"]

DEFAULT_DIRECTION: Direction = "higher"
DIRECTIONS = get_args(Direction)
MODEL_SCALES = get_args(ModelScale)
TABLE_ROWS = get_args(TableRows)
