"""The validated prior, costs and confidence level that statistics are computed under."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from isoroc.config.scalars import validate_cost, validate_fraction
from isoroc.config.types import CostColumns, GroupPrior
from isoroc.errors import InputError

NO_COST_COLUMNS: CostColumns = (None, None)


@dataclass(frozen=True, kw_only=True)
class PopulationOptions:
    """Resolved population options. Create one from user input with `build_population_options`."""

    prior: float | None = None
    negative_rate: float | None = None
    group_prior: GroupPrior | None = None
    cost_fn: float = 1.0
    cost_fp: float = 1.0
    cost_flag: float = 0.0
    cost_columns: CostColumns = NO_COST_COLUMNS  # A column replaces `cost_fp` or `cost_fn`.
    level: float = 0.95

    @property
    def has_row_costs(self) -> bool:
        """Whether a cost is a column."""
        return self.cost_columns != NO_COST_COLUMNS

    @property
    def has_absolute_costs(self) -> bool:
        """Whether the costs are more than a ratio between the two kinds of error."""
        return self.has_row_costs or self.cost_flag > 0

    @property
    def costs(self) -> dict[str, Any]:
        """The three costs by option name, each a number or a column name."""
        fp_column, fn_column = self.cost_columns
        return {
            "cost_fn": fn_column or self.cost_fn,
            "cost_fp": fp_column or self.cost_fp,
            "cost_flag": self.cost_flag,
        }

    @property
    def prior_source(self) -> Literal["given", "negative_rate", "file"]:
        """Where the prior comes from."""
        if self.prior:
            return "given"
        return "negative_rate" if self.negative_rate else "file"

    def with_prior(self, prior: float) -> Self:
        """Return a copy in which `prior` replaces every other statement about the sampling."""
        prior = validate_fraction("prior", prior)
        return replace(self, prior=prior, negative_rate=None, group_prior=None)


def build_population_options(
    *,
    prior: object = None,
    negative_rate: object = None,
    group_prior: GroupPrior | None = None,
    cost_fn: object = None,
    cost_fp: object = None,
    cost_flag: object = None,
    cost_columns: CostColumns = NO_COST_COLUMNS,
    level: object = PopulationOptions.level,
) -> PopulationOptions:
    """Validate the options and convert them to floats.

    None stands for a cost's default. That of `cost_fp` is 1, or 0 if `cost_flag` or a cost column
    is given.
    """
    if prior is not None and negative_rate is not None:
        raise InputError("Give prior or negative_rate, not both: each implies the other.")
    if prior is None and group_prior is not None:
        raise InputError(f"group_prior={group_prior!r} requires prior, which was not given.")

    if cost_fn is None:
        cost_fn = PopulationOptions.cost_fn
    if cost_flag is None:
        cost_flag = PopulationOptions.cost_flag
    cost_fn = validate_cost("cost_fn", cost_fn)
    cost_flag = validate_cost("cost_flag", cost_flag, allow_zero=True)
    has_absolute_costs = cost_flag > 0 or cost_columns != NO_COST_COLUMNS
    if cost_fp is None:
        cost_fp = 0.0 if has_absolute_costs else PopulationOptions.cost_fp
    if prior is not None:
        prior = validate_fraction("prior", prior)
    if negative_rate is not None:
        negative_rate = validate_fraction("negative_rate", negative_rate, allow_one=True)
    return PopulationOptions(
        prior=prior,
        negative_rate=negative_rate,
        group_prior=group_prior,
        cost_fn=cost_fn,
        cost_fp=validate_cost("cost_fp", cost_fp, allow_zero=has_absolute_costs),
        cost_flag=cost_flag,
        cost_columns=cost_columns,
        level=validate_fraction("level", level),
    )
