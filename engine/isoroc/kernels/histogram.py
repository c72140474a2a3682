"""Streaming score histograms, with separate bin edges per group. No rows are sorted or stored."""

from typing import NamedTuple

import numpy as np

from isoroc.kernels.batch import CLASSES, NO_VALUES, WEIGHT, Batch
from isoroc.kernels.jit.compiler import Array, kernel, unsigned
from isoroc.kernels.jit.intrinsics import FLOAT_LANES, count_at_least, select

# The baseline indices. Each selects a row of a reference's `bin_edges` and of its metrics.
UNMATCHED_INDEX = 0  # For groups that the reference lacks.
POOLED_INDEX = 1  # For all rows of the reference together.
FIRST_SEGMENT_INDEX = 2  # The reference's segments follow in order.

EDGE_COUNT = FLOAT_LANES + 1  # Nine edges per row, which define deciles.
NO_BIN = 255  # The bin index of a row that is not counted.

# The last axis of the histogram counts, whose shape is [group, class, bin, column].
BIN_WEIGHT_COLUMN = 0
BIN_SQUARES_COLUMN = 1  # The sum of squared observation weights. Present only if `with_squares`.


class HistogramSpec(NamedTuple):
    """The bins of a histogram, and what is summed in them.

    Attributes:
        bin_edges: Shape [edge row, EDGE_COUNT]. Each is a score times `sign`, so they ascend, and
            is the inclusive upper bound of its bin. Unused edges are infinite.
        sign: -1 if higher scores indicate the positive class, or else +1.
        bin_count: The number of bins.
        by_class: Whether the two classes are counted separately.
        with_squares: Whether squared observation weights are summed too.
    """

    bin_edges: Array
    sign: float
    bin_count: int
    by_class: bool
    with_squares: bool

    @classmethod
    def from_threshold(cls, threshold: float, sign: float, with_squares: bool) -> HistogramSpec:
        """Build two bins: the scores that `threshold` flags, then the rest. NaN flags no score."""
        bin_edges = np.full((1, EDGE_COUNT), np.inf)
        bin_edges[0, 0] = sign * threshold
        return cls(bin_edges, sign, bin_count=2, by_class=False, with_squares=with_squares)

    def allocate_counts(self, group_count: int) -> Array:
        """Return zeros of shape [group, class, bin, column].

        The class axis has length 1 unless `by_class`, and the column axis unless `with_squares`.
        """
        class_count = len(CLASSES) if self.by_class else 1
        last_column = BIN_SQUARES_COLUMN if self.with_squares else BIN_WEIGHT_COLUMN
        return np.zeros((group_count, class_count, self.bin_count, last_column + 1))

    def round_edges(self, dtype: str) -> HistogramSpec:
        """Return a copy whose edges are rounded to `dtype`, the precision of the scores."""
        with np.errstate(over="ignore"):
            rounded_edges = self.bin_edges.astype(dtype)
        return self._replace(bin_edges=rounded_edges.astype(np.float64, order="C"))

    def compute_bin_indices(self, scores: Array, groups: Array, edge_rows: Array) -> Array:
        """Return the uint8 bin index of each score, or `NO_BIN` for NaN.

        `edge_rows[group]` is the row of `bin_edges` for that group. It is ignored if there is only
        one row. If `groups` is `NO_GROUP`, every score belongs to group 0.
        """
        bin_indices = np.empty(len(scores), np.uint8)
        _assign_bins(scores, groups, self.bin_edges, edge_rows, self.sign, bin_indices)
        return bin_indices


def accumulate_histogram(
    batch: Batch, observations: Array, bin_indices: Array, counts: Array
) -> None:
    """Add the rows of `batch` to `counts`, which comes from `HistogramSpec.allocate_counts`.

    `observations` is the number of observations in each row, or `NO_VALUES` for one each. A row
    is skipped if its bin index is `NO_BIN`, or its weight is zero or NaN.
    """
    weights = batch.payloads.get(WEIGHT, NO_VALUES)
    _accumulate_bins(batch.group, batch.label, bin_indices, weights, observations, counts)


@kernel
def _assign_bins(
    scores: Array, groups: Array, bin_edges: Array, edge_rows: Array, sign: float, out: Array
) -> None:
    for i in range(len(scores)):
        edge_row = 0
        if len(bin_edges) > 1:
            group = groups[i] if len(groups) else 0
            edge_row = edge_rows[group]
        edges = bin_edges[unsigned(edge_row)]
        value = sign * scores[i]
        # One vector comparison covers every edge but the last.
        bin_index = EDGE_COUNT - count_at_least(edges, value) - (value <= edges[FLOAT_LANES])
        is_number = value == value
        out[i] = select(is_number, bin_index, NO_BIN)


@kernel
def _accumulate_bins(
    groups: Array,
    labels: Array,
    bin_indices: Array,
    weights: Array,
    observations: Array,
    counts: Array,
) -> None:
    _, class_count, _, column_count = counts.shape
    by_class = class_count > 1
    with_squares = column_count > BIN_SQUARES_COLUMN
    for i in range(len(bin_indices)):
        weight = weights[i] if len(weights) else 1.0
        if bin_indices[i] != NO_BIN and weight > 0.0:
            group = unsigned(groups[i] if len(groups) else 0)
            label = unsigned(labels[i] & by_class)
            counts[group, label, bin_indices[i], BIN_WEIGHT_COLUMN] += weight
            if with_squares:
                unit_weight = weight / observations[i] if len(observations) else weight
                counts[group, label, bin_indices[i], BIN_SQUARES_COLUMN] += weight * unit_weight
