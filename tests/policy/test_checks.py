"""Parsing and evaluation of checks."""

import pytest

from isoroc import InputError
from isoroc.policy.checks import MetricCheck, evaluate_checks


@pytest.mark.parametrize("text", ["auc_low>=80", "test_best_tpr>1.5", "mcc>-2", "lr_pos>=-1"])
def test_parse_rejects_target_outside_metric_range(text):
    with pytest.raises(InputError, match="ranges from"):
        MetricCheck.parse(text)


def test_evaluate_checks_reports_each_failing_value():
    lookup = {"auc": {" for the first model": 0.9, " for the second model": 0.712345}}
    actual = evaluate_checks([MetricCheck.parse("auc>=0.8")], lookup)
    assert actual == ["auc>=0.8 fails: auc is 0.7123 for the second model"]
