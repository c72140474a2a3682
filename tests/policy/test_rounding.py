"""Rounding of the rule's threshold."""

import numpy as np
import pytest

import isoroc


@pytest.mark.parametrize(
    ("positive_score", "negative_score", "direction", "expected"),
    [
        (0.557123456, 0.5, "higher", 0.5571),
        (0.557123456, 0.55712, "higher", 0.557123),
        (-0.557123456, -0.6, "higher", -0.5572),
        (0.557123456, 0.6, "lower", 0.5572),
        (123456789.0, 5.0, "higher", 123400000),
        (np.float32(0.557), np.float32(0.5), "higher", 0.557),
    ],
)
def test_rule_threshold_has_fewest_digits(positive_score, negative_score, direction, expected):
    scores = np.array([positive_score, negative_score] * 9)
    rule = isoroc.evaluate([1, 0] * 9, scores, direction=direction).rule()
    assert rule.threshold == expected
    assert rule.point.threshold == expected
