"""Rounding, widening and encoding of thresholds."""

import math

import numpy as np
import pytest

from isoroc.kernels.keys import MIN_KEY
from isoroc.stats.score_order import ScoreOrder


@pytest.mark.parametrize("direction", ["higher", "lower"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("threshold", [0.3, 0.7, -2.5, 1.0])
def test_widen_threshold_returns_last_value_that_rounds_to_threshold(direction, dtype, threshold):
    score_order = ScoreOrder(direction, dtype)
    rounded = score_order.round_threshold(threshold)
    widened = score_order.widen_threshold(threshold)
    next_value = math.nextafter(widened, score_order.sign * np.inf)
    assert score_order.round_threshold(widened) == rounded
    assert score_order.round_threshold(next_value) != rounded
    assert score_order.decode_threshold(score_order.encode_threshold(widened)) == rounded


@pytest.mark.parametrize("threshold", [None, math.nan])
def test_empty_selection_encodes_to_min_key(threshold):
    assert ScoreOrder().encode_threshold(threshold) == MIN_KEY
    assert math.isnan(ScoreOrder().decode_threshold(MIN_KEY))
