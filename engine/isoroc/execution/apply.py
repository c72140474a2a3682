"""The job of `apply`: copy rows to a file, with the rule's columns beside them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from isoroc.config.job import JobConfig
from isoroc.config.options import LabelOptions
from isoroc.config.scalars import validate_logit_range
from isoroc.config.types import PathLike
from isoroc.errors import InputError
from isoroc.execution.apply_columns import build_added_columns
from isoroc.execution.executor import create_resources
from isoroc.execution.plan import build_plan
from isoroc.io.reader import Reader
from isoroc.io.scan import RawBatch
from isoroc.io.sources.copying import CopySource, validate_output_location
from isoroc.io.sources.locations import get_locations, list_local_paths
from isoroc.io.validate import ValidatedBatch
from isoroc.io.writers.atomic import open_atomic
from isoroc.io.writers.copies import write_copy
from isoroc.io.writers.formats import get_output_format
from isoroc.io.writers.lines import COPYABLE_SEPARATORS, ExtendedBatch
from isoroc.kernels.jit.compiler import Array
from isoroc.policy.rule import Rule, resolve_rule
from isoroc.stats.score_order import SCORE_DTYPES


@dataclass
class ApplyCounts:
    """The rows that were written, those flagged, and those with a missing value."""

    row_count: int = 0
    flagged_count: int = 0
    missing_count: int = 0


def run_apply(config: JobConfig, output: PathLike) -> tuple[Rule, ApplyCounts]:
    """Copy the data of `config` to `output`. Return the rule that was applied, and the counts."""
    output_format = get_output_format(output)
    rule = _resolve_applied_rule(config)
    scan_config = replace(
        config,
        inputs=replace(config.inputs, scores=(rule.score,)),
        labelling=LabelOptions(labels=False),
        # For "keep", the reader marks the rows with a missing value, and they get null columns.
        read=replace(config.read, missing="error" if config.apply.missing == "error" else "drop"),
    )
    plan = build_plan(scan_config, rule.gain)
    resources = create_resources(config.read)
    reader = Reader(plan.scan, resources)
    extender = _BatchExtender(rule, config)

    data = config.inputs.data
    validate_output_location(data, output)
    with open_atomic(output, list_local_paths(get_locations(data))) as file:
        thread_count = resources.fit_thread_count()
        request = reader.build_request()._replace(added_columns=extender.column_names)
        uncompressed_format = output_format.removesuffix(".gz").removesuffix(".zst")
        source = CopySource(data, request, COPYABLE_SEPARATORS.get(uncompressed_format, ()))
        batches = extender.iter_extended_batches(
            source, reader.iter_validated_batches(source.batches)
        )
        write_copy(batches, source.schema_batches, file, output_format, thread_count)
    return rule, extender.counts


def _resolve_applied_rule(config: JobConfig) -> Rule:
    rule = resolve_rule(config.rule)
    if rule is None:
        raise InputError("Give a threshold or a rule. A threshold of NaN flags no row.")
    if config.rule.rule is None:
        (direction,) = config.rule.get_directions(1)
        rule = replace(rule, direction=direction)
    return replace(rule, score=config.apply.score or rule.score)


class _BatchExtender:
    """Computes the added columns of each batch, and counts its rows."""

    def __init__(self, rule: Rule, config: JobConfig) -> None:
        self._rule = rule
        self._drops_missing = config.apply.missing == "drop"
        self._expects_logits = config.correction.scale == "logit"
        self._columns_by_dtype = {
            dtype: build_added_columns(rule, dtype, config.apply, config.correction)
            for dtype in SCORE_DTYPES
        }
        self.column_names = tuple(column.name for column in self._columns_by_dtype["float64"])
        self.counts = ApplyCounts()

    def iter_extended_batches(
        self, source: CopySource, batches: Iterable[ValidatedBatch]
    ) -> Iterator[ExtendedBatch]:
        """Yield an empty batch that shows the output's schema, and then every batch."""
        schema_batch = source.schema_batches[0]
        no_scores = np.empty(0)
        no_columns = self._compute_columns(source, schema_batch, no_scores, no_scores)
        yield ExtendedBatch(schema_batch.source_rows, None, no_columns)

        has_score_outside_unit_range = False
        for batch in batches:
            (model_scores,) = batch.model_scores
            if self._expects_logits:
                has_score_outside_unit_range |= bool(
                    ((model_scores < 0) | (model_scores > 1)).any()
                )
            yield self._extend_batch(source, batch)
        if self._expects_logits:
            validate_logit_range(has_score_outside_unit_range, self.counts.row_count)

    def _extend_batch(self, source: CopySource, batch: ValidatedBatch) -> ExtendedBatch:
        (scores,) = batch.scores
        (model_scores,) = batch.model_scores
        (is_missing,) = batch.drop_masks
        columns = self._compute_columns(source, batch.raw, scores, model_scores)
        kept_rows = batch.raw.row_indices
        if is_missing is not None:
            self.counts.missing_count += int(is_missing.sum())
            if self._drops_missing:
                columns = columns.filter(~is_missing)
                kept_rows = (
                    np.flatnonzero(~is_missing) if kept_rows is None else kept_rows[~is_missing]
                )
            else:
                null_mask = pl.Series(is_missing)
                columns = columns.with_columns(
                    columns[name].set(null_mask, None) for name in self.column_names
                )
        flag_column = self.column_names[0]
        self.counts.row_count += columns.height
        self.counts.flagged_count += int(columns[flag_column].sum())
        return ExtendedBatch(batch.raw.source_rows, kept_rows, columns)

    def _compute_columns(
        self, source: CopySource, raw_batch: RawBatch, scores: Array, model_scores: Array
    ) -> pl.DataFrame:
        """Return the partition columns of the batch's file, followed by the added columns."""
        conflicting_names = source.get_column_names(raw_batch).intersection(self.column_names)
        if conflicting_names:
            raise InputError(
                f"The data already has a column {min(conflicting_names)!r}. "
                "Give a prefix (--prefix)."
            )
        columns = [
            pl.repeat(value, len(scores), dtype=pl.String, eager=True).alias(name)
            for name, value in source.get_partition_values(raw_batch).items()
        ]
        for column in self._columns_by_dtype[self._get_score_dtype(raw_batch)]:
            values = column.compute(model_scores if column.uses_model_score else scores)
            columns.append(pl.Series(column.name, values))
        return pl.DataFrame(columns)

    def _get_score_dtype(self, raw_batch: RawBatch) -> str:
        """Return the precision of this batch's scores, which may differ between files."""
        dtype = str(raw_batch.columns[self._rule.score].dtype).lower()
        return dtype if dtype in SCORE_DTYPES and not self._rule.gain else "float64"
