"""The precomputed data of a report."""

import pytest

import isoroc
from isoroc.execution.report_data import NO_RULE_INDEX, get_plotted_metric
from report_support import find_rule, read_page_data
from support import TUNING


@pytest.mark.parametrize(
    ("metric_name", "expected"),
    [("precision", "precision"), ("precision_low", "precision"), ("tpr_low", "tpr_low")],
)
def test_get_plotted_metric_replaces_prior_dependent_bounds(metric_name, expected):
    assert get_plotted_metric(metric_name) == expected


@pytest.mark.slow
def test_rules_by_prior_match_with_prior(tmp_path):
    evaluation = isoroc.evaluate("label", "score", data=TUNING, prior=0.35)
    objective = {"criterion": "tpr", "at_least": {"precision": 0.4}}
    evaluation.report(tmp_path / "report.html", **objective)
    (model,) = read_page_data(tmp_path / "report.html")["slider"]["models"]
    assert NO_RULE_INDEX in model["ruleIndices"]

    for prior, rule_index in zip(model["priors"], model["ruleIndices"], strict=True):
        expected = find_rule(evaluation.with_prior(prior), **objective)
        if expected is None:
            assert rule_index == NO_RULE_INDEX
        else:
            actual = model["rules"][rule_index]
            assert (actual["tp"], actual["fp"]) == (expected.point.tp, expected.point.fp)
            assert float(actual["label"]) == expected.threshold
