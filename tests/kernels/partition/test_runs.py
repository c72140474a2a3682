"""Containers of partitioned rows."""

import numpy as np

from isoroc.kernels.batch import AMOUNT, AMOUNT_SQUARES, WEIGHT
from isoroc.kernels.partition.runs import ClassColumns, GatheredRows, split_into_spans


def test_sum_payload_handles_empty_subarrays_and_absent_payloads():
    negatives = ClassColumns(np.arange(3), {})
    positives = ClassColumns(np.arange(2), {AMOUNT: np.array([2.0, 3.0])}, {AMOUNT_SQUARES: AMOUNT})
    rows = GatheredRows((negatives, positives), np.array([[0, 1, 3], [0, 0, 2]]))
    assert rows.sum_payload(WEIGHT).tolist() == [[1, 0], [2, 2]]
    assert rows.sum_payload(AMOUNT).tolist() == [[0, 0], [0, 5]]
    assert rows.sum_payload(AMOUNT_SQUARES).tolist() == [[0, 0], [0, 13]]


def test_split_into_spans_isolates_oversized_item():
    spans = split_into_spans(np.array([4, 4, 25, 1, 1]), target_row_count=10)
    assert spans == [(0, 2), (2, 3), (3, 5)]
