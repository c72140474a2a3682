"""Inputs for which the calibration line has no finite optimum."""

import math

import pytest

import isoroc


@pytest.mark.parametrize(
    ("labels", "scores", "has_infinite_loss"),
    [
        pytest.param([1, 0, 1, 0], [0.9, 1.0, 0.3, 0.2], True, id="certain_error"),
        pytest.param([1, 0], [1.0, 0.0], False, id="separable"),
        pytest.param([1, 0], [0.5, 0.5], False, id="constant"),
        pytest.param([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.1], False, id="separable_except_tie"),
    ],
)
def test_slope_is_nan_without_finite_optimum(labels, scores, has_infinite_loss):
    calibration = isoroc.evaluate(labels, scores, scale="probability").calibration()
    assert math.isinf(calibration.log_loss) == has_infinite_loss
    assert math.isnan(calibration.slope)
