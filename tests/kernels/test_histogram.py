"""Bin assignment and streaming counts."""

import numpy as np
import pytest

from isoroc.kernels.batch import NEGATIVE, NO_GROUP, NO_VALUES, POSITIVE, WEIGHT, Batch, as_readonly
from isoroc.kernels.histogram import (
    BIN_SQUARES_COLUMN,
    BIN_WEIGHT_COLUMN,
    EDGE_COUNT,
    NO_BIN,
    HistogramSpec,
    accumulate_histogram,
)

FIRST_EDGE_ROW = np.array([0])


@pytest.mark.parametrize(
    ("threshold", "sign", "expected"),
    [
        (0.5, -1.0, [1, 0, 0, NO_BIN]),
        (0.5, 1.0, [0, 0, 1, NO_BIN]),
        (np.nan, -1.0, [1, 1, 1, NO_BIN]),
    ],
)
def test_threshold_spec_puts_flagged_scores_in_first_bin(threshold, sign, expected):
    spec = HistogramSpec.from_threshold(threshold, sign, with_squares=False)
    scores = as_readonly(np.array([0.4, 0.5, 0.6, np.nan]))
    assert spec.compute_bin_indices(scores, NO_GROUP, FIRST_EDGE_ROW).tolist() == expected


def test_bin_indices_match_searchsorted_for_each_group():
    random = np.random.default_rng(0)
    bin_edges = np.sort(random.integers(20, size=(2, EDGE_COUNT))).astype(float)
    spec = HistogramSpec(bin_edges, 1.0, EDGE_COUNT + 1, by_class=False, with_squares=False)
    scores = as_readonly(random.integers(-1, 22, 300).astype(float))
    groups = as_readonly(random.integers(3, size=300, dtype=np.uint32))
    edge_rows = np.array([1, 0, 1])
    expected = [
        np.searchsorted(bin_edges[edge_rows[group]], score)
        for score, group in zip(scores, groups, strict=True)
    ]
    assert spec.compute_bin_indices(scores, groups, edge_rows).tolist() == expected


def test_round_edges_uses_score_precision():
    spec = HistogramSpec.from_threshold(0.1, 1.0, with_squares=False).round_edges("float32")
    assert spec.bin_edges.item(0, 0) == float(np.float32(0.1))


def test_accumulate_histogram_skips_unbinned_rows_and_nan_weights():
    spec = HistogramSpec.from_threshold(0.5, 1.0, with_squares=True)._replace(by_class=True)
    batch = Batch(
        score=as_readonly(np.zeros(5)),
        label=as_readonly(np.array([False, False, True, True, True])),
        payloads={WEIGHT: as_readonly(np.array([2.0, 3.0, 4.0, np.nan, 5.0]))},
    )
    counts = spec.allocate_counts(1)
    accumulate_histogram(batch, NO_VALUES, np.array([0, 0, 1, 1, NO_BIN], np.uint8), counts)
    assert counts[0, NEGATIVE, :, BIN_WEIGHT_COLUMN].tolist() == [5.0, 0.0]
    assert counts[0, NEGATIVE, :, BIN_SQUARES_COLUMN].tolist() == [13.0, 0.0]
    assert counts[0, POSITIVE, :, BIN_WEIGHT_COLUMN].tolist() == [0.0, 4.0]
