import math

import pytest

from isoroc import InputError
from isoroc.policy.checks import MetricCheck


def test_metric_check_tolerates_rounding_and_fails_undefined_values():
    at_least = MetricCheck.parse("x >= 30%").is_satisfied([0.1 + 0.2, 0.29, math.nan, None])
    assert at_least.tolist() == [True, False, False, False]
    not_equal = MetricCheck.parse("x != 0.3").is_satisfied([0.1 + 0.2, 1, math.nan])
    assert not_equal.tolist() == [False, True, False]


@pytest.mark.parametrize("text", ["auc", "auc>=__import__('os')", "auc>=0.5 or 1", "auc>=nan"])
def test_metric_check_rejects_anything_but_one_comparison(text):
    with pytest.raises(InputError):
        MetricCheck.parse(text)
