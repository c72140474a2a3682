"""Score transforms. Each has one formula, which is evaluated in NumPy, Polars and SQL."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import polars as pl

from isoroc.config.scalars import validate_cost
from isoroc.config.types import MODEL_SCALES, ModelScale
from isoroc.errors import validate_choice
from isoroc.kernels.jit.compiler import Array
from isoroc.policy.sql import SqlExpression

type _Operand = Any  # A NumPy array, a Polars expression or a SqlExpression, or a number.

_MAX_LOGIT = 700.0  # Beyond this magnitude, EXP raises an error in some databases.


def build_float_expr(column: str | pl.Expr) -> pl.Expr:
    """Cast `column`, a literal column name or an expression, to Float64 with NaN as null."""
    if isinstance(column, str):
        # Polars would interpret these names as patterns.
        if column == "*" or (column.startswith("^") and column.endswith("$")):
            column = f"^{pl.escape_regex(column)}$"
        column = pl.col(column)
    return column.cast(pl.Float64).fill_nan(None)


def _round_array_to_float32(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def _round_expr_to_float32(values: pl.Expr) -> pl.Expr:
    return values.cast(pl.Float32).cast(pl.Float64)


@dataclass(frozen=True, kw_only=True)
class Gain:
    """The expected gain of flagging a row: p * cost_fn - (1 - p) * cost_fp - cost_flag.

    p is the model's probability, corrected for the prior.
    """

    scale: ModelScale
    odds_factor: float
    """The multiplier of the model's odds: the population's odds over the training data's."""
    cost_fn: float | str
    """A number or a column name."""
    cost_fp: float | str
    """A number or a column name."""
    cost_flag: float
    float32: tuple[str, ...] = ()
    """The inputs among "score", "cost_fn" and "cost_fp" that were float32.

    The formula rounds them to float32, so that a copy in a wider type has the same gain.
    """

    def __post_init__(self) -> None:
        validate_choice("scale", self.scale, MODEL_SCALES)
        validate_cost("odds_factor", self.odds_factor)
        if not isinstance(self.cost_fn, str):
            validate_cost("cost_fn", self.cost_fn, allow_zero=True)
        if not isinstance(self.cost_fp, str):
            validate_cost("cost_fp", self.cost_fp, allow_zero=True)
        validate_cost("cost_flag", self.cost_flag, allow_zero=True)

    @property
    def columns(self) -> list[str]:
        """The names of the cost columns that the formula reads."""
        return [cost for cost in (self.cost_fn, self.cost_fp) if isinstance(cost, str)]

    def _compute_probability(
        self, score: _Operand, exp: Callable[[_Operand], _Operand]
    ) -> _Operand:
        """Convert `score` to a probability that is corrected for the prior."""
        if self.scale == "logit":
            logit = (score + math.log(self.odds_factor)).clip(-_MAX_LOGIT, _MAX_LOGIT)
            return 1.0 / (1.0 + exp(logit * -1.0))
        return score * self.odds_factor / (score * self.odds_factor + (1.0 - score))

    def _compute_gain(
        self,
        score: _Operand,
        *,
        get_column: Callable[[str], _Operand],
        round_to_float32: Callable[[_Operand], _Operand],
        exp: Callable[[_Operand], _Operand],
    ) -> _Operand:
        """Evaluate the formula. The keyword arguments supply the operations of one back end."""

        def load_input(name: str, value: _Operand) -> _Operand:
            if isinstance(value, str):
                value = get_column(value)
            return round_to_float32(value) if name in self.float32 else value

        probability = self._compute_probability(load_input("score", score), exp)
        gain = probability * load_input("cost_fn", self.cost_fn)
        if self.cost_fp != 0:
            gain = gain - (1.0 - probability) * load_input("cost_fp", self.cost_fp)
        if self.cost_flag:
            gain = gain - self.cost_flag
        return gain

    def transform_scores(self, scores: Array, columns: Mapping[str, Array]) -> Array:
        """Return the float64 gain of each row. `columns` holds the cost columns by name."""
        with np.errstate(all="ignore"):  # The caller rejects invalid rows.
            gains = self._compute_gain(
                scores.astype(np.float64, copy=False),
                get_column=columns.__getitem__,
                round_to_float32=_round_array_to_float32,
                exp=np.exp,
            )
        return np.asarray(gains)

    def expr(self, score: pl.Expr) -> pl.Expr:
        """Return the gain as a Polars expression of `score`, which must be Float64."""
        gain: pl.Expr = self._compute_gain(
            score,
            get_column=build_float_expr,
            round_to_float32=_round_expr_to_float32,
            exp=pl.Expr.exp,
        )
        return gain

    def sql(self, score: str) -> str:
        """Return the gain as SQL. `score` is SQL too, such as a quoted column name."""
        gain: SqlExpression = self._compute_gain(
            SqlExpression(score),
            get_column=SqlExpression.from_column,
            round_to_float32=SqlExpression.round_to_float32,
            exp=SqlExpression.exp,
        )
        return gain.text
