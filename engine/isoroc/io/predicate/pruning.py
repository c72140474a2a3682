"""Pruning of chunks (partitions or row groups) by the minimum and maximum of their columns."""

import re
from collections.abc import Callable, Collection

import numpy as np

from isoroc.errors import InputError
from isoroc.io.predicate.inference import ColumnType, TypedCondition
from isoroc.io.predicate.tokens import (
    NUMBER_LITERAL,
    STRING_LITERAL,
    Code,
    Token,
    join_codes,
    list_columns,
    split_operands,
    strip_parentheses,
)
from isoroc.io.scan import ColumnRanges, RawBatch, normalize_name
from isoroc.io.validation_report import ValidationReport
from isoroc.kernels.jit.compiler import Array

type TokenEvaluator = Callable[[list[Token], RawBatch, ValidationReport], Array]

_MINIMUM = 0  # The indices in a pair of `ColumnRanges`.
_MAXIMUM = 1

_LITERAL = f"(?:{NUMBER_LITERAL}|{STRING_LITERAL})"
_ORDERING_PATTERN = re.compile(f"{Code.COLUMN}{Code.ORDERING}{_LITERAL}")
_EQUALITY_PATTERN = re.compile(f"{Code.COLUMN}{Code.EQUALITY}{_LITERAL}")
_BETWEEN_PATTERN = re.compile(
    f"{Code.COLUMN}{Code.BETWEEN}(?P<low>{_LITERAL}){Code.AND}(?P<high>{_LITERAL})"
)


def _convert_to_inequalities(tokens: list[Token]) -> list[list[Token]]:
    """Rewrite a comparison of a column with literals as a conjunction of inequalities.

    The result is empty unless `tokens` is an inequality, an equality or a BETWEEN.
    """
    codes = join_codes(tokens)
    if _ORDERING_PATTERN.fullmatch(codes):
        return [tokens]
    if match := _BETWEEN_PATTERN.fullmatch(codes):
        low = tokens[match.start("low") : match.end("low")]
        high = tokens[match.start("high") : match.end("high")]
    elif _EQUALITY_PATTERN.fullmatch(codes) and tokens[1].word == "=":
        low = tokens[2:]
        high = low
    else:
        return []
    column = tokens[0]
    return [
        [column, Token(Code.ORDERING, ">= "), *low],
        [column, Token(Code.ORDERING, "<= "), *high],
    ]


class ChunkPruner:
    """An evaluator of a condition on the value ranges of chunks.

    Args:
        condition: The condition. Only the columns whose type it determines are used.
        ranges: For each column, the minima and the maxima of the chunks. If these are the same
            Series object, the column is constant within each chunk.
        monotone_types: The types whose conversion preserves the order of the stored values.
        evaluate_tokens: A function that returns the mask of the rows that satisfy some tokens.
    """

    def __init__(
        self,
        condition: TypedCondition,
        ranges: ColumnRanges,
        monotone_types: Collection[ColumnType],
        evaluate_tokens: TokenEvaluator,
    ) -> None:
        self._condition = condition
        self._monotone_types = monotone_types
        self._evaluate_tokens = evaluate_tokens
        self._chunk_count = len(next(iter(ranges.values()))[_MINIMUM])
        normalized_ranges = {normalize_name(name): bounds for name, bounds in ranges.items()}
        self._ranges = {
            name: normalized_ranges[normalize_name(name)]
            for name in condition.column_types
            if normalize_name(name) in normalized_ranges
        }

    def compute_mask(self) -> Array:
        """Return a mask that is false only for chunks in which no row satisfies the condition."""
        return self._evaluate_condition(self._condition.tokens)

    def _evaluate_condition(self, tokens: list[Token]) -> Array:
        tokens = strip_parentheses(tokens)
        for operator, combine_masks in ((Code.OR, np.any), (Code.AND, np.all)):
            operands = split_operands(tokens, operator)
            if len(operands) > 1:
                masks = [self._evaluate_condition(operand) for operand in operands]
                return np.asarray(combine_masks(masks, axis=0))

        mask = np.ones(self._chunk_count, bool)
        for test in self._list_bound_tests(tokens):
            test_mask = self._evaluate_at_bounds(test)
            if test_mask is None:  # Reading the rows raises the error, with its location.
                return np.ones(self._chunk_count, bool)
            mask &= test_mask
        return mask

    def _list_bound_tests(self, tokens: list[Token]) -> list[list[Token]]:
        """Return conditions that each hold at a bound of every chunk with a row that matches."""
        names = list_columns(tokens)
        if not names or any(name not in self._ranges for name in names):
            return []
        if all(self._ranges[name][_MINIMUM] is self._ranges[name][_MAXIMUM] for name in names):
            return [tokens]
        if self._condition.column_types[names[0]] in self._monotone_types:
            return _convert_to_inequalities(tokens)
        return []

    def _evaluate_at_bounds(self, tokens: list[Token]) -> Array | None:
        """Return whether `tokens` holds at either bound. None if one is invalid or ambiguous."""
        report = ValidationReport()
        mask = np.zeros(self._chunk_count, bool)
        for bound in (_MINIMUM, _MAXIMUM):
            batch = RawBatch({name: self._ranges[name][bound] for name in list_columns(tokens)})
            try:
                mask |= self._evaluate_tokens(tokens, batch, report)
            except InputError:
                return None
        if report.problems or not all(use.is_decimal for use in report.separators):
            return None
        return mask
