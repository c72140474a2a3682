"""The `where` option: an SQL condition that selects the same rows from every source."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl

from isoroc.config.options import ReadOptions
from isoroc.errors import InputError
from isoroc.io.coerce.dates import TimestampParser
from isoroc.io.predicate.columns import ColumnConverter
from isoroc.io.predicate.inference import ColumnType, infer_types, is_only_null_tested
from isoroc.io.predicate.pruning import ChunkPruner
from isoroc.io.predicate.separability import validate_quantifiers, validate_row_separable
from isoroc.io.predicate.tokens import ConditionError, Token, build_expression, list_columns
from isoroc.io.scan import ColumnRanges, RawBatch
from isoroc.io.validation_report import ValidationReport
from isoroc.kernels.jit.compiler import Array
lazy from isoroc.io.predicate.tokenizer import tokenize_condition  # It imports sqlglot.


class Predicate:
    """The condition `options.where`. Times are read with the zone and date order of `parser`.

    Attributes:
        columns: The names of the columns that the condition reads.
    """

    def __init__(self, options: ReadOptions, parser: TimestampParser) -> None:
        self._sql = options.where or ""
        with self._translate_errors():
            tokens = tokenize_condition(self._sql)
            validate_row_separable(tokens)
            self._condition = infer_types(tokens, replace(parser, name="where").parse_value)
            build_expression(self._condition.tokens)  # A syntax error is raised before reading.

        self.columns = tuple(list_columns(tokens))
        self._converters = {
            name: ColumnConverter(
                name,
                inferred_type=self._condition.column_types.get(name),
                is_only_null_tested=is_only_null_tested(tokens, name),
                decimal_separator=options.decimal,
                parser=parser,
            )
            for name in self.columns
        }
        self._monotone_types: list[ColumnType] = ["number"]
        if parser.time_zone == "UTC":  # Local time goes back when daylight saving time ends.
            self._monotone_types.append("time")

    def filter_batches(
        self, batches: Iterable[RawBatch], report: ValidationReport
    ) -> Iterator[RawBatch]:
        """Yield the matching rows of each batch, and record invalid values in `report`."""
        for converter in self._converters.values():
            batches = converter.buffer_until_date_order_known(batches)
        for batch in batches:
            yield batch.filter_rows(self._evaluate_tokens(self._condition.tokens, batch, report))

    def compute_chunk_mask(self, ranges: ColumnRanges) -> Array:
        """Return for each partition or row group False only if none of its rows can match.

        `ranges` has the minima and maxima of the chunks by column name. If these are the same
        Series object, the column is constant within each chunk.
        """
        pruner = ChunkPruner(self._condition, ranges, self._monotone_types, self._evaluate_tokens)
        return pruner.compute_mask()

    def _evaluate_tokens(
        self, tokens: list[Token], batch: RawBatch, report: ValidationReport
    ) -> Array:
        """Return the mask of the rows of `batch` for which `tokens` is true, and not null."""
        with self._translate_errors():
            columns = {
                name: self._converters[name].convert_column(batch, report)
                for name in batch.columns
                if name in self._converters
            }
            frame = pl.DataFrame(columns)
            validate_quantifiers(tokens, frame)
            result = frame.select(build_expression(tokens)).to_series()
            if result.dtype not in (pl.Boolean, pl.Null):
                raise ConditionError("its result is not true or false")
        mask = result.cast(pl.Boolean).fill_null(False).to_numpy()
        return np.broadcast_to(mask, batch.row_count)  # A constant condition has a single result.

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Convert the errors of parsing and evaluation to an `InputError` that quotes the SQL."""
        try:
            yield
        except (ConditionError, pl.exceptions.PolarsError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            hint = "Write numbers unquoted, text in single quotes, and dates as '2026-01-31'."
            raise InputError(f"Cannot use the condition {self._sql!r}: {reason}. {hint}") from None
