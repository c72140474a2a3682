"""Generation of standard SQL for rules: literals, arithmetic and the threshold condition.

Many databases sort NaN above every number, so `x > c` is true for NaN. To exclude NaN, the SQL
here writes that comparison as `-1E0 * x < -c`.
"""

import math
import sys
from typing import Self, override

from isoroc.config.types import Direction
from isoroc.io.sql_quoting import quote_identifier
from isoroc.policy.expression import Expression


def format_double(value: float) -> str:
    """Format the finite `value` as a literal with an exponent.

    The exponent makes it a double, so that a database does not round the scores to compare them.
    """
    text = repr(value + 0.0).upper()  # Adding 0.0 converts an int, and turns -0.0 into 0.0.
    return text if "E" in text else f"{text}E0"


class SqlExpression(Expression):
    """An arithmetic expression in standard SQL."""

    @classmethod
    def from_column(cls, name: str) -> Self:
        """Return a reference to the column `name`."""
        return cls(quote_identifier(name))

    @override
    def format_number(self, value: float) -> str:
        return format_double(value)

    def round_to_float32(self) -> Self:
        """Round the value to single precision, and convert it back to a double."""
        return type(self)(f"(1E0 * CAST({self.text} AS REAL))")

    def exp(self) -> Self:
        """Apply the exponential function."""
        return type(self)(f"EXP({self.text})")

    def clip(self, low: float, high: float) -> Self:
        """Limit the value to the range from `low` to `high`. Null and NaN are unchanged."""
        return type(self)(
            f"CASE WHEN {self.text} < {format_double(low)} THEN {format_double(low)} "
            f"WHEN -1E0 * {self.text} < {format_double(-high)} THEN {format_double(high)} "
            f"ELSE {self.text} END"
        )


def format_threshold_condition(operand: str, threshold: float, direction: Direction) -> str:
    """Return a condition that is true where the SQL `operand` is at or beyond `threshold`.

    It is never true for a null or NaN operand, and never true at all if `threshold` is NaN.
    """
    if math.isnan(threshold):
        return "1 = 0"
    negated_operand = f"-1E0 * {operand}"
    select_all_threshold = -math.inf if direction == "higher" else math.inf
    if threshold == select_all_threshold:
        return f"({operand} <= 0 OR {negated_operand} <= 0)"

    if math.isfinite(threshold):
        greater = ">="
        less = "<="
    else:
        # SQL has no literal for infinity, but only infinity exceeds the largest finite double.
        threshold = math.copysign(sys.float_info.max, threshold)
        greater = ">"
        less = "<"
    if direction == "lower":
        return f"{operand} {less} {format_double(threshold)}"
    return (
        f"({operand} {greater} {format_double(threshold)} "
        f"AND {negated_operand} {less} {format_double(-threshold)})"
    )
