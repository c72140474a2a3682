"""An expression tracer, so that a formula written once in Python also runs as SQL or JavaScript."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Expression:
    """Records the arithmetic that is applied to it, as fully parenthesized infix text.

    A subclass adds the functions and the number literals of its target language.
    """

    text: str

    def format_number(self, value: float) -> str:
        """Return `value` as a literal of the target language."""
        return str(value)

    def _combine(self, left: Self | float, operator: str, right: Self | float) -> Self:
        left_text, right_text = (
            operand.text if isinstance(operand, Expression) else self.format_number(operand)
            for operand in (left, right)
        )
        return type(self)(f"({left_text} {operator} {right_text})")

    def __add__(self, other: Self | float) -> Self:
        return self._combine(self, "+", other)

    def __radd__(self, other: float) -> Self:
        return self._combine(other, "+", self)

    def __sub__(self, other: Self | float) -> Self:
        return self._combine(self, "-", other)

    def __rsub__(self, other: float) -> Self:
        return self._combine(other, "-", self)

    def __mul__(self, other: Self | float) -> Self:
        return self._combine(self, "*", other)

    def __rmul__(self, other: float) -> Self:
        return self._combine(other, "*", self)

    def __truediv__(self, other: Self | float) -> Self:
        return self._combine(self, "/", other)

    def __rtruediv__(self, other: float) -> Self:
        return self._combine(other, "/", self)
