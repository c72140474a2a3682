"""The tokens of an SQL condition, and operations on lists of them.

Polars parses and evaluates a condition, so there is no syntax tree here. Each token has a
one-letter code instead, and regular expressions over a condition's codes find patterns in it. The
index of a code in that string is the index of its token.
"""

from enum import StrEnum
from typing import NamedTuple

import polars as pl


class ConditionError(Exception):
    """A condition is valid SQL but unusable. The message is a clause that gives the reason."""


class Code(StrEnum):
    """The category of a token. The values are letters, so patterns need not escape them."""

    COLUMN = "c"
    STRING = "s"
    NUMBER = "n"
    BOOLEAN = "b"
    NULL = "u"

    EQUALITY = "e"  # Also inequality, and IS [NOT] DISTINCT FROM.
    ORDERING = "o"
    ARITHMETIC = "a"  # Also the sign of a number.
    CONCATENATION = "k"
    LEFT_PAREN = "l"
    RIGHT_PAREN = "r"
    COMMA = "m"

    AND = "A"
    OR = "O"
    NOT = "N"
    IS = "S"
    IN = "I"
    BETWEEN = "B"
    LIKE = "L"
    CASE = "C"
    END = "E"
    INTERVAL = "V"
    CAST_TO = "T"  # AS and "::".

    TIME_TYPE = "d"
    TEXT_TYPE = "x"
    TEXT_FUNCTION = "f"  # A function whose first argument is text.
    NULL_FUNCTION = "g"  # COALESCE and similar functions, whose arguments have one type.
    OTHER = "w"


# Patterns for a literal with its optional prefix, as in -5 and DATE '2026-01-31'.
NUMBER_LITERAL = f"{Code.ARITHMETIC}?{Code.NUMBER}"
STRING_LITERAL = f"{Code.TIME_TYPE}?{Code.STRING}"


class Token(NamedTuple):
    """A token of a condition. The `sql` of all tokens concatenates to the condition."""

    code: Code
    sql: str  # With a trailing space, if the next token is not adjacent.
    column: str = ""  # The column name, if `code` is COLUMN.

    @property
    def word(self) -> str:
        """The keyword, function name or operator, in lower case."""
        return self.sql.strip().lower()

    @property
    def string_value(self) -> str:
        """The value of a STRING token."""
        return self.sql.strip()[1:-1].replace("''", "'")


def join_codes(tokens: list[Token]) -> str:
    """Return the string of the codes of `tokens`."""
    return "".join(token.code for token in tokens)


def list_columns(tokens: list[Token]) -> list[str]:
    """Return the distinct column names in `tokens`, in order of appearance."""
    return list(dict.fromkeys(token.column for token in tokens if token.column))


def build_expression(tokens: list[Token]) -> pl.Expr:
    """Parse `tokens` as a Polars expression."""
    sql = "".join(token.sql for token in tokens)
    return pl.sql_expr(f"({sql})")  # Without the parentheses, Polars ignores trailing words.


def match_parentheses(tokens: list[Token]) -> dict[int, int]:
    """Map the index of each right parenthesis to that of its left one."""
    left_indices = {}
    stack = []
    for index, token in enumerate(tokens):
        if token.code == Code.LEFT_PAREN:
            stack.append(index)
        elif token.code == Code.RIGHT_PAREN and stack:
            left_indices[index] = stack.pop()
    return left_indices


def strip_parentheses(tokens: list[Token]) -> list[Token]:
    """Remove the parentheses that enclose all of `tokens`."""
    while match_parentheses(tokens).get(len(tokens) - 1) == 0:
        tokens = tokens[1:-1]
    return tokens


def split_operands(tokens: list[Token], operator: Code) -> list[list[Token]]:
    """Split `tokens` at each `operator`, AND or OR, outside parentheses, CASE and BETWEEN."""
    operands = []
    start = 0
    depth = 0
    is_in_between = False
    for index, token in enumerate(tokens):
        if token.code in (Code.LEFT_PAREN, Code.CASE):
            depth += 1
        elif token.code in (Code.RIGHT_PAREN, Code.END):
            depth -= 1
        elif depth != 0:
            continue
        elif token.code == Code.BETWEEN:
            is_in_between = True
        elif token.code == Code.AND and is_in_between:
            is_in_between = False
        elif token.code == operator:
            operands.append(tokens[start:index])
            start = index + 1
    if depth != 0:  # An END was not recognized, as in "5END", so an operator may be missed.
        return [tokens]
    return [*operands, tokens[start:]]
