"""`ScoreSink`: it consumes the validated batches of one score, and stores and totals them."""

from typing import NamedTuple

import numpy as np

from isoroc.execution.plan import QueryPlan
from isoroc.execution.totals import GroupTotals, HistogramPurpose, build_histogram_specs
from isoroc.io.validate import ValidatedBatch, union_masks
from isoroc.kernels.batch import NO_GROUP, ROW_INDEX, accumulate_weight_totals, as_readonly
from isoroc.kernels.histogram import NO_BIN, POOLED_INDEX, HistogramSpec, accumulate_histogram
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.partition.store import RunStore
from isoroc.kernels.sweep.shards import LocalShardSet, ShardSet
from isoroc.runtime.resources import ResourceManager
from isoroc.stats.score_order import ScoreOrder

type BinIndices = dict[HistogramPurpose, Array]  # Each row's bin in each histogram.

_POOLED_BASELINE_INDICES = np.array([POOLED_INDEX])


class PooledScore(NamedTuple):
    """All rows of one score, ready to be swept."""

    shards: ShardSet | None  # None if no row was stored.
    totals: GroupTotals


class ScoreSink:
    """The state of one score while its rows are read.

    Attributes:
        store: The rows so far, partitioned by score range or by group.
        totals: The sums of the stored rows, for each group.
        row_count: The number of rows that were kept.
    """

    def __init__(
        self,
        plan: QueryPlan,
        score_index: int,
        resources: ResourceManager,
        max_run_rows: int,
        adds_row_index: bool = False,
    ) -> None:
        """Create an empty sink.

        Args:
            plan: The job.
            score_index: The score to consume.
            resources: The threads and memory, which all sinks of a job share.
            max_run_rows: The rows to partition at once, or 0 to adapt that to a stream's length.
            adds_row_index: Whether each row carries its index, by which two scores are paired.
        """
        self._score_index = score_index
        self._resources = resources
        self._stores_rows = plan.stores_rows
        self._adds_row_index = adds_row_index
        self._histogram_specs = build_histogram_specs(plan, score_index)
        self._specs_by_dtype: dict[str, dict[HistogramPurpose, HistogramSpec]] = {}
        self.totals = GroupTotals.create_empty(plan, score_index)
        self._totals_buffer = self.totals  # `totals` is a view of it. Its capacity doubles.
        self.store = RunStore(
            ScoreOrder(plan.directions[score_index]).sign, resources, max_run_rows
        )
        self.row_count = 0

    def add_batch(
        self,
        batch: ValidatedBatch,
        group_ids: Array = NO_GROUP,
        group_count: int = 0,
        bin_indices: BinIndices | None = None,
    ) -> None:
        """Consume `batch`.

        Args:
            batch: The rows.
            group_ids: Each row's group, or NO_GROUP.
            group_count: The number of groups seen so far, or 0 without groups.
            bin_indices: The result of `compute_bin_indices`, if another thread has computed it.
        """
        self._grow_totals(group_count)
        self._count_dropped_rows(batch, group_ids)
        rows, observation_counts = batch.select_kept_rows(self._score_index, group_ids)
        for name, weight_totals in self.totals.weight_totals.items():
            accumulate_weight_totals(rows, name, observation_counts, weight_totals)
        for purpose, indices in (bin_indices or self.compute_bin_indices(batch)).items():
            all_rows, all_counts = batch.get_all_rows(self._score_index, group_ids)
            accumulate_histogram(all_rows, all_counts, indices, self.totals.histograms[purpose])

        if self._adds_row_index:
            row_indices = np.arange(self.row_count, self.row_count + rows.row_count, dtype=float)
            rows = rows._replace(payloads={**rows.payloads, ROW_INDEX: as_readonly(row_indices)})
        self.row_count += rows.row_count
        if self._stores_rows:
            self.store.add_batch(rows, group_count)

    def _grow_totals(self, group_count: int) -> None:
        if group_count <= self.totals.group_count:
            return
        if group_count > self._totals_buffer.group_count:
            self._totals_buffer = self.totals.pad(2 * group_count)
        self.totals = self._totals_buffer.truncate(group_count)

    def _count_dropped_rows(self, batch: ValidatedBatch, group_ids: Array) -> None:
        is_dropped = batch.drop_masks[self._score_index]
        if is_dropped is None:
            return
        is_unscored = is_dropped & np.isnan(batch.scores[self._score_index])
        for totals, mask in (
            (self.totals.dropped_counts, is_dropped),
            (self.totals.unscored_counts, is_unscored),
        ):
            counts = np.bincount(group_ids[mask]) if len(group_ids) else mask.sum(keepdims=True)
            totals[: len(counts)] += counts

    def compute_bin_indices(
        self,
        batch: ValidatedBatch,
        group_ids: Array = NO_GROUP,
        baseline_indices: Array = _POOLED_BASELINE_INDICES,
    ) -> BinIndices:
        """Return each row's bin, or NO_BIN for a row that does not count. It is thread-safe.

        `baseline_indices` selects, for each group, the reference's bin edges.
        """
        bin_indices: BinIndices = {}
        if not self._histogram_specs:
            return bin_indices
        scores = as_readonly(batch.scores[self._score_index])
        is_excluded = union_masks(batch.drop_masks[self._score_index], batch.zero_weight_mask)
        for purpose, spec in self._get_rounded_specs(batch.score_dtypes[self._score_index]).items():
            bin_indices[purpose] = spec.compute_bin_indices(scores, group_ids, baseline_indices)
            # Drift that needs no label also counts the rows that were dropped for a null label.
            counts_dropped_rows = purpose is HistogramPurpose.DRIFT and not spec.by_class
            if is_excluded is not None and not counts_dropped_rows:
                bin_indices[purpose][is_excluded] = NO_BIN
        return bin_indices

    def _get_rounded_specs(self, dtype: str) -> dict[HistogramPurpose, HistogramSpec]:
        """Return the histograms with their edges rounded to the precision of the scores."""
        if dtype not in self._specs_by_dtype:
            self._specs_by_dtype[dtype] = {
                purpose: spec.round_edges(dtype) for purpose, spec in self._histogram_specs.items()
            }
        return self._specs_by_dtype[dtype]

    def reorder_groups(self, order: Array) -> None:
        """Renumber the groups so that `order[i]` becomes i. No run may be partitioned yet."""
        new_ids = np.empty(len(order), np.uint32)
        new_ids[order] = np.arange(len(order))
        self.store.renumber_groups(new_ids)
        self.totals = self._totals_buffer = self.totals.take(order)

    def finalize(self) -> PooledScore:
        """Return the rows of a sink without groups, as shards."""
        runs = self.store.finalize()
        shards = LocalShardSet(runs, self._resources.thread_count) if runs else None
        return PooledScore(shards, self.totals)
