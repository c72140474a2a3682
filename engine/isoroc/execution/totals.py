"""The sums that are accumulated for each group while rows stream by."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

import numpy as np

from isoroc.execution.plan import QueryPlan
from isoroc.kernels.batch import (
    AMOUNT,
    AMOUNT_CROSS,
    CLASSES,
    MAX_WEIGHT_COLUMN,
    WEIGHT,
    WEIGHT_TOTALS_COLUMN_COUNT,
)
from isoroc.kernels.histogram import HistogramSpec
from isoroc.kernels.jit.compiler import Array
from isoroc.stats.deciles import BIN_COUNT
from isoroc.stats.score_order import ScoreOrder


class HistogramPurpose(Enum):
    """What the rows are counted into bins for."""

    FLAGGED = auto()  # The two sides of the rule's threshold, for rows that are not stored.
    DRIFT = auto()  # The deciles of the reference.


def build_histogram_specs(
    plan: QueryPlan, score_index: int
) -> dict[HistogramPurpose, HistogramSpec]:
    """Return the histograms that `plan` needs of one score."""
    specs: dict[HistogramPurpose, HistogramSpec] = {}
    groups = plan.groups
    if plan.stores_rows and not groups.reference_bins:
        return specs
    sign = ScoreOrder(plan.directions[score_index]).sign
    is_weighted = plan.binding.is_weighted
    if not plan.stores_rows:
        threshold = groups.rule.cut if groups.rule else np.nan
        specs[HistogramPurpose.FLAGGED] = HistogramSpec.from_threshold(threshold, sign, is_weighted)
    if groups.reference_bins:
        specs[HistogramPurpose.DRIFT] = HistogramSpec(
            bin_edges=groups.reference_bins.bin_edges[score_index],
            sign=sign,
            bin_count=BIN_COUNT,
            by_class=plan.is_sampled_by_class,
            with_squares=is_weighted,
        )
    return specs


@dataclass
class GroupTotals:
    """What the stored runs of one score cannot tell. Rows without groups are all in group 0.

    Attributes:
        dropped_counts: [group], the rows that lack a value.
        unscored_counts: [group], those of them that lack the score.
        weight_totals: By payload name, the totals as `accumulate_weight_totals` fills them.
        histograms: By purpose, the counts as `accumulate_histogram` fills them.
    """

    dropped_counts: Array
    unscored_counts: Array
    weight_totals: dict[str, Array]
    histograms: dict[HistogramPurpose, Array]

    @classmethod
    def create_empty(cls, plan: QueryPlan, score_index: int) -> Self:
        """Return zeros for one group."""
        binding = plan.binding
        payload_names = [WEIGHT] if binding.is_weighted else []
        if any(binding.costs):
            payload_names.append(AMOUNT)
            if any(binding.get_nonuniform_class_mask(plan.scan.options)):
                payload_names.append(AMOUNT_CROSS)
        shape = (1, len(CLASSES), WEIGHT_TOTALS_COLUMN_COUNT)
        specs = build_histogram_specs(plan, score_index)
        return cls(
            dropped_counts=np.zeros(1, np.int64),
            unscored_counts=np.zeros(1, np.int64),
            weight_totals={name: np.zeros(shape) for name in payload_names},
            histograms={purpose: spec.allocate_counts(1) for purpose, spec in specs.items()},
        )

    @property
    def group_count(self) -> int:
        """The length of every array."""
        return len(self.dropped_counts)

    def _map_arrays(self, function: Callable[[Array], Array]) -> GroupTotals:
        return GroupTotals(
            function(self.dropped_counts),
            function(self.unscored_counts),
            {name: function(totals) for name, totals in self.weight_totals.items()},
            {purpose: function(counts) for purpose, counts in self.histograms.items()},
        )

    def pad(self, group_count: int) -> GroupTotals:
        """Return a copy that is extended with zeros to `group_count` groups."""

        def pad_array(values: Array) -> Array:
            padded = np.zeros((group_count, *values.shape[1:]), values.dtype)
            padded[: len(values)] = values
            return padded

        return self._map_arrays(pad_array)

    def truncate(self, group_count: int) -> GroupTotals:
        """Return a view of the first `group_count` groups."""
        return self._map_arrays(lambda values: values[:group_count])

    def take(self, group_ids: Array) -> GroupTotals:
        """Return a copy that holds the groups `group_ids`, in that order."""
        return self._map_arrays(lambda values: values.take(group_ids, axis=0))

    def merge(self, other: GroupTotals) -> None:
        """Add the totals of `other`, which covers other rows of the same groups."""
        self.dropped_counts += other.dropped_counts
        self.unscored_counts += other.unscored_counts
        for name, totals in self.weight_totals.items():
            other_totals = other.weight_totals[name]
            max_weights = np.maximum(totals, other_totals)[..., MAX_WEIGHT_COLUMN]
            totals += other_totals
            totals[..., MAX_WEIGHT_COLUMN] = max_weights
        for purpose, counts in self.histograms.items():
            counts += other.histograms[purpose]
