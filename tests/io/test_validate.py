"""The masks and payloads of a validated batch."""

import math

import numpy as np

from isoroc.config.options import ReadOptions
from isoroc.io.binding import ColumnBinding
from isoroc.io.scan import RawBatch
from isoroc.io.validate import validate_batch
from isoroc.kernels.batch import AMOUNT, AMOUNT_SQUARES, POSITIVE


def build_batch(**columns):
    return RawBatch({name: np.array(values) for name, values in columns.items()})


def test_validate_batch_drops_unlabelled_rows_only_for_labelled_scores():
    batch = build_batch(y=[1, 0, math.nan], a=[math.nan, 1, 2], b=[1, math.nan, 2])
    binding = ColumnBinding(
        label="y", scores=("a", "b"), weight=None, negative_rate=None, labelled_score_count=1
    )
    validated, report = validate_batch(binding, ReadOptions(missing="drop"), batch)
    assert not report.problems
    assert validated.drop_masks[0].tolist() == [True, False, True]
    assert validated.drop_masks[1].tolist() == [False, True, False]


def test_validate_batch_squares_costs_for_each_observation():
    batch = build_batch(y=[1, 0], s=[2.0, 1.0], count=[3, 2], cost=[5.0, math.nan])
    binding = ColumnBinding(
        label="y", scores=("s",), weight="count", negative_rate=None, costs=(None, "cost")
    )
    validated, report = validate_batch(binding, ReadOptions(weight_kind="frequency"), batch)
    assert not report.problems  # The cost of a negative is not used, so it may be missing.
    assert validated.payloads.class_specific[AMOUNT] == POSITIVE
    assert validated.payloads.columns[AMOUNT].tolist() == [3 * 5, 0]
    assert validated.payloads.columns[AMOUNT_SQUARES].tolist() == [3 * 5**2, 0]
