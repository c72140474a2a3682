"""Inference of column types from a condition, and the matching normalization of its literals.

A column that is compared with 5 is a number in every file, and one that is compared with
'2026-01-31' is a time. So its type never depends on which rows or which format were read first.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

import polars as pl

from isoroc.io.coerce.keys import canonicalize_keys
from isoroc.io.predicate.tokens import (
    NUMBER_LITERAL,
    STRING_LITERAL,
    Code,
    ConditionError,
    Token,
    join_codes,
    match_parentheses,
)
from isoroc.io.sql_quoting import quote_string

# A key is text that is only tested for equality, so it is compared in its canonical form.
type ColumnType = Literal["number", "time", "key", "text", "boolean"]

# Patterns over token codes.
_LITERAL = f"(?:{NUMBER_LITERAL}|{STRING_LITERAL}|{Code.BOOLEAN})"
_COMPARATOR = f"[{Code.ORDERING}{Code.EQUALITY}]"
_COMPARISON_PATTERN = re.compile(
    f"""
    # A column, or the last token of an expression, is compared with literals.
    (?P<left>{Code.COLUMN} | {Code.RIGHT_PAREN} | (?<={Code.INTERVAL}){Code.STRING})
    {Code.NOT}?
    (?: {_COMPARATOR} {_LITERAL}
      | {Code.BETWEEN} {_LITERAL} {Code.AND} {_LITERAL}
      | {Code.IN} {Code.LEFT_PAREN} {_LITERAL} (?:{Code.COMMA} {_LITERAL})* {Code.RIGHT_PAREN}
    )
    # Or a literal is compared with a column.
    | {_LITERAL} {_COMPARATOR} (?P<right>{Code.COLUMN})
    """,
    re.VERBOSE,
)
_AFTER_NULL_FUNCTION = f"(?<={Code.NULL_FUNCTION}{Code.LEFT_PAREN})"
# Each pattern matches a column whose neighboring tokens imply a type.
_CONTEXT_PATTERNS: list[tuple[ColumnType, str]] = [
    ("text", f"{Code.COLUMN}(?={Code.NOT}?{Code.LIKE})"),
    ("text", f"{Code.COLUMN}(?={Code.CAST_TO}{Code.TEXT_TYPE})"),
    ("text", f"{Code.COLUMN}(?={Code.CONCATENATION})"),
    ("text", f"(?<={Code.CONCATENATION}){Code.COLUMN}"),
    ("text", f"(?<={Code.TEXT_FUNCTION}{Code.LEFT_PAREN}){Code.COLUMN}"),
    ("text", f"{_AFTER_NULL_FUNCTION}{Code.COLUMN}(?={Code.COMMA}{Code.STRING})"),
    ("number", f"{Code.COLUMN}(?={Code.ARITHMETIC}{Code.NUMBER})"),
    ("number", f"(?<={Code.NUMBER}{Code.ARITHMETIC}){Code.COLUMN}"),
    ("number", f"{_AFTER_NULL_FUNCTION}{Code.COLUMN}(?={Code.COMMA}{NUMBER_LITERAL})"),
    ("time", f"{Code.COLUMN}(?={Code.ARITHMETIC}{Code.INTERVAL})"),
]
_NULL_TEST_PATTERN = re.compile(f"{Code.COLUMN}{Code.IS}{Code.NOT}?{Code.NULL}")

# Patterns over the value of a string literal.
_MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_PATTERN = re.compile(
    rf"""
    (?: \d{{4}}[-/.]\d\d?[-/.]\d\d?            # 2026-01-31
      | \d\d?[-/.]\d\d?[-/.]\d{{4}}            # 31.01.2026
      | \d\d?[ -]{_MONTH_NAME}[ -]\d{{4}}      # 31 Jan 2026
      | {_MONTH_NAME}[ -]\d\d?,?[ ]\d{{4}}     # Jan 31, 2026
    )
    (?:[ T]\d.*)?                              # The time of day.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_YEAR_MONTH_PATTERN = re.compile(r"\d{4}-\d\d")
# A time of day such as 09:30 is excluded, because it sorts correctly as text.
_NUMERIC_TEXT_PATTERN = re.compile(r"(?!\d\d:)[-+]?\d[\d.,/: -]*")


class TypedCondition(NamedTuple):
    """A condition with normalized literals, and the types of the columns that it determines."""

    tokens: list[Token]
    column_types: dict[str, ColumnType]


class _Comparison(NamedTuple):
    """The comparison of a column or an expression with one literal."""

    column: str  # Empty for an expression.
    literal_index: int
    literal_type: ColumnType
    is_simple_equality: bool  # Whether it is `column = 'text'`, or its negation.


def infer_types(
    tokens: list[Token], parse_timestamp: Callable[[str], datetime | None]
) -> TypedCondition:
    """Infer the column types from `tokens`, and rewrite the literals to match those types.

    `parse_timestamp` converts the value of a date literal to a naive local time.
    """
    comparisons = list(_iter_comparisons(tokens))
    column_types = _resolve_column_types(tokens, comparisons)
    rewritten = list(tokens)
    for comparison in comparisons:
        index = comparison.literal_index
        literal = tokens[index]
        if literal.code != Code.STRING:
            continue
        if comparison.literal_type == "time":
            timestamp = parse_timestamp(literal.string_value)
            rewritten[index] = Token(Code.STRING, f"TIMESTAMP '{timestamp}' ")
            if _has_time_prefix(tokens, index):
                rewritten[index - 1] = Token(Code.TIME_TYPE, "")
        elif comparison.is_simple_equality and not literal.string_value:
            # Empty text is read as null.
            operator = "IS " if _is_equals_operator(tokens[index - 1]) else "IS NOT "
            rewritten[index - 1] = Token(Code.OTHER, operator)
            rewritten[index] = Token(Code.OTHER, "NULL ")
        elif column_types.get(comparison.column) == "key":
            # The column is canonicalized too, so '1.0' matches the same rows as '1'.
            key = canonicalize_keys(pl.Series([literal.string_value]))[0] or ""
            rewritten[index] = Token(Code.STRING, quote_string(key) + " ")
    return TypedCondition(rewritten, column_types)


def is_only_null_tested(tokens: list[Token], name: str) -> bool:
    """Return whether every use of column `name` is followed by IS NULL or IS NOT NULL."""
    codes = join_codes(tokens)
    indices = (index for index, token in enumerate(tokens) if token.column == name)
    return all(_NULL_TEST_PATTERN.match(codes, index) for index in indices)


def _iter_comparisons(tokens: list[Token]) -> Iterator[_Comparison]:
    """Yield a comparison for each literal, except those compared with a text function's result."""
    left_indices = match_parentheses(tokens)
    for match in _COMPARISON_PATTERN.finditer(join_codes(tokens)):
        operand_index = match.start("left" if match["left"] else "right")
        if operand_index in left_indices:
            function = tokens[left_indices[operand_index] - 1]
            if function.code == Code.TEXT_FUNCTION or function.word == "strftime":
                continue
        codes = match[0]
        is_ordered = Code.ORDERING in codes or Code.BETWEEN in codes
        for index in range(match.start(), match.end()):
            if tokens[index].code in (Code.NUMBER, Code.STRING, Code.BOOLEAN):
                yield _Comparison(
                    column=tokens[operand_index].column,
                    literal_index=index,
                    literal_type=_infer_literal_type(tokens, index, is_ordered),
                    is_simple_equality=codes == Code.COLUMN + Code.EQUALITY + Code.STRING,
                )


def _infer_literal_type(tokens: list[Token], index: int, is_ordered: bool) -> ColumnType:
    """Return the type of the literal at `index`. `is_ordered` is false in a test of equality."""
    literal = tokens[index]
    if literal.code == Code.NUMBER:
        return "number"
    if literal.code == Code.BOOLEAN:
        return "boolean"
    value = literal.string_value
    if _has_time_prefix(tokens, index) or _DATE_PATTERN.fullmatch(value):
        return "time"
    if not is_ordered:
        return "key"
    if _YEAR_MONTH_PATTERN.fullmatch(value):
        return "time"
    if _NUMERIC_TEXT_PATTERN.fullmatch(value):
        raise ConditionError(f"{value!r} would be compared as text, which sorts 10 before 5")
    return "text"


def _resolve_column_types(
    tokens: list[Token], comparisons: list[_Comparison]
) -> dict[str, ColumnType]:
    """Return the type that the uses of each column imply, or raise if they conflict."""
    candidates: defaultdict[str, set[ColumnType]] = defaultdict(set)
    for comparison in comparisons:
        if comparison.column:
            candidates[comparison.column].add(comparison.literal_type)
    codes = join_codes(tokens)
    for column_type, pattern in _CONTEXT_PATTERNS:
        for match in re.finditer(pattern, codes):
            candidates[tokens[match.start()].column].add(column_type)

    column_types: dict[str, ColumnType] = {}
    for name, types in candidates.items():
        if "text" in types:
            types.discard("key")
        if len(types) > 1:
            listing = " and ".join(sorted(types)).replace("key", "text")
            raise ConditionError(f"it uses {name!r} as both {listing}")
        column_types[name] = types.pop()
    return column_types


def _has_time_prefix(tokens: list[Token], index: int) -> bool:
    """Return whether the string at `index` is preceded by a type, as in DATE '2026-01-31'."""
    return index > 0 and tokens[index - 1].code == Code.TIME_TYPE


def _is_equals_operator(operator: Token) -> bool:
    """Return whether an EQUALITY token is true for equal operands."""
    return operator.word in ("=", "==", "<=>") or "not" in operator.word.split()
