"""`GroupSink`: it assigns rows to groups, and feeds a `ScoreSink` for each score."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from isoroc.execution.group_statistics import measure_stored_groups
from isoroc.execution.plan import QueryPlan
from isoroc.execution.scan_result import ScanResult
from isoroc.execution.sink import BinIndices, PooledScore, ScoreSink
from isoroc.execution.totals import build_histogram_specs
from isoroc.io.coerce.keys import GroupKeyEncoder, KeyIndex
from isoroc.io.validate import ValidatedBatch
from isoroc.kernels import sizes
from isoroc.kernels.histogram import FIRST_SEGMENT_INDEX, POOLED_INDEX, UNMATCHED_INDEX
from isoroc.kernels.jit.compiler import Array
from isoroc.monitoring.estimates import GroupStatistics
from isoroc.monitoring.summary import compute_sort_order
from isoroc.runtime.resources import ResourceManager
from isoroc.runtime.threads import parallel_imap

_BYTES_PER_GROUP = 1000  # For each score, from its sweep to its row of the result.
_REFERENCE_MEMORY_FACTOR = 3  # A reference adds a histogram, its own values and the changes.
_KEY_COPY_COUNT = 4  # The keys are copied to be sorted.


class _EncodedBatch(NamedTuple):
    batch: ValidatedBatch
    group_ids: Array
    group_count: int  # The groups seen so far.
    baseline_indices: Array  # One for each of those groups. Empty without a reference.


class GroupSink:
    """The state of a grouped job while its rows are read, in this process or in a Spark task."""

    def __init__(self, plan: QueryPlan, resources: ResourceManager, max_run_rows: int) -> None:
        self._plan = plan
        self._resources = resources
        self._encoder = GroupKeyEncoder(list(plan.groups.key_columns))
        self._baseline_indices = np.empty(0, np.int64)
        self._has_rows = False

        def create_sinks(is_needed: bool) -> list[ScoreSink]:
            score_indices = range(plan.score_count if is_needed else 0)
            return [ScoreSink(plan, index, resources, max_run_rows) for index in score_indices]

        self._grouped_sinks = create_sinks(bool(plan.groups.key_columns))
        self._pooled_sinks = create_sinks(plan.groups.needs_pooled_rows)

    def add_batches(self, batches: Iterable[ValidatedBatch]) -> None:
        """Consume all rows of the job. Their histogram bins are found on several threads."""
        has_histograms = bool(build_histogram_specs(self._plan, 0))
        thread_count = self._resources.thread_count if has_histograms else 1
        binned = parallel_imap(self._assign_bins, self._iter_encoded_batches(batches), thread_count)
        for encoded, bin_indices in binned:
            for sink, indices in zip(self._grouped_sinks, bin_indices, strict=True):
                sink.add_batch(encoded.batch, encoded.group_ids, encoded.group_count, indices)
            for sink in self._pooled_sinks:
                sink.add_batch(encoded.batch)
            self._has_rows = True

    def _assign_bins(self, encoded: _EncodedBatch) -> tuple[_EncodedBatch, list[BinIndices]]:
        bin_indices = [
            sink.compute_bin_indices(encoded.batch, encoded.group_ids, encoded.baseline_indices)
            for sink in self._grouped_sinks
        ]
        return encoded, bin_indices

    def _iter_encoded_batches(self, batches: Iterable[ValidatedBatch]) -> Iterator[_EncodedBatch]:
        """Yield each batch with its rows' group ids, matching new groups with the reference."""
        reference_bins = self._plan.groups.reference_bins
        segment_index = None
        if reference_bins and reference_bins.segment_keys is not None:
            segment_index = KeyIndex(reference_bins.segment_keys)
        for batch, group_ids in self._encoder.iter_encoded_batches(
            batches, self._resources.thread_count
        ):
            self._require_memory_for_groups()
            if reference_bins:
                self._match_new_groups(segment_index)
            yield _EncodedBatch(batch, group_ids, self._encoder.group_count, self._baseline_indices)

    def _require_memory_for_groups(self) -> None:
        bytes_per_group = _BYTES_PER_GROUP * self._plan.score_count
        if self._plan.groups.reference_bins:
            bytes_per_group *= _REFERENCE_MEMORY_FACTOR
        key_bytes = _KEY_COPY_COUNT * self._encoder.nbytes
        self._resources.require_memory(
            "A row for each group",
            bytes_per_group * self._encoder.group_count + key_bytes,
            "Use fewer groups, or shorter keys.",
        )

    def _match_new_groups(self, segment_index: KeyIndex | None) -> None:
        """Append the baseline index of each group that the last batch introduced."""
        new_group_count = self._encoder.group_count - len(self._baseline_indices)
        if not new_group_count:
            return
        segment_column_count = len(self._plan.groups.segment_columns)
        if segment_index is None:
            new_indices = np.full(
                new_group_count, UNMATCHED_INDEX if segment_column_count else POOLED_INDEX
            )
        else:
            segments = segment_index.find_rows(self._encoder.newest_keys[:segment_column_count])
            new_indices = np.where(segments < 0, UNMATCHED_INDEX, FIRST_SEGMENT_INDEX + segments)
        self._baseline_indices = np.append(self._baseline_indices, new_indices)

    def measure_groups(
        self, scan: ScanResult, implied_rates: Sequence[float | None] = ()
    ) -> list[GroupStatistics]:
        """Sweep every group, and return the statistics of each score.

        Args:
            scan: The scan that produced the batches.
            implied_rates: For each score, the `negative_rate` that gives the whole input the prior
                of `group_prior="implied"`. A Spark task needs it, as it sees only some groups.
        """
        if not self._has_rows:
            return []
        keys = self._encoder.build_key_frame()
        baseline_indices = self._baseline_indices
        # With many groups, sorting their keys now costs less than sorting all results afterwards.
        has_many_groups = self._encoder.group_count > sizes.GROUPS_PER_CHUNK
        # Rows that are already partitioned by group id cannot be renumbered.
        is_partitioned = any(sink.store.runs for sink in self._grouped_sinks)
        should_sort = has_many_groups and not is_partitioned
        if should_sort:
            order = compute_sort_order(keys, keys.columns, stable=False)
            keys = keys[order]
            if len(baseline_indices):
                baseline_indices = baseline_indices[order]
            for sink in self._grouped_sinks:
                sink.reorder_groups(order)

        statistics = []
        for score_index, sink in enumerate(self._grouped_sinks):
            implied_rate = implied_rates[score_index] if implied_rates else None
            runs = sink.store.finalize()
            groups = measure_stored_groups(scan, score_index, runs, sink.totals, implied_rate)
            statistics.append(
                groups._replace(keys=keys, is_sorted=should_sort, baseline_indices=baseline_indices)
            )
        return statistics

    def finalize_pooled(self) -> list[PooledScore]:
        """Return all rows as one group for each score, if the plan needs them and there are any."""
        return [sink.finalize() for sink in self._pooled_sinks if self._has_rows]
