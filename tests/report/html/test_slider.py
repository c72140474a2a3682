"""The prior slider of a report, in a browser."""

import re

import pytest

import isoroc
from report_support import ROW_COST_OPTIONS, assert_rules_displayed, enter_prior, find_rule
from support import FRAUD, generate_binormal

pytestmark = [pytest.mark.slow, pytest.mark.extended]

GAIN_OPTIONS = {
    **ROW_COST_OPTIONS,
    "rank_by": "gain",
    "scale": "probability",
    "train_negative_rate": 0.02,
}
# Each case has the options of `evaluate`, those of `rule`, and the metric of the first chart.
DEFAULT_CASE = ({}, {"criterion": "tpr", "at_most": {"fpr": 0.01}, "bounds": "observed"}, "tpr")
EXTENDED_CASES = [
    ({}, {}, "success"),
    ({"cost_fn": 30}, {}, "cost"),
    (ROW_COST_OPTIONS, {}, "cost"),
    (GAIN_OPTIONS, {"criterion": "saved", "at_most": {"flagged": 0.005}}, "saved"),
    ({}, {"criterion": "f1"}, "f1"),
    ({}, {"criterion": "mcc"}, "mcc"),
    ({}, {"criterion": "lr_pos_low"}, "lr_pos_low"),
    ({}, {"criterion": "tpr", "at_most": {"flagged": 0.002}}, "tpr"),
    ({}, {"criterion": "tpr", "at_least": {"precision": 0.1}}, "tpr"),
    ({}, {"criterion": "precision", "at_least": {"tpr": 0.5}}, "precision"),
]
CASES = [
    DEFAULT_CASE,
    *(pytest.param(*case, marks=pytest.mark.extended) for case in EXTENDED_CASES),
]


def get_line_paths(page, chart_names):
    """Return the SVG path data of the first line of each chart."""
    return [
        page.locator(f"#chart-{name} .mark-line path").first.get_attribute("d")
        for name in chart_names
    ]


@pytest.mark.parametrize(("options", "objective", "first_chart_name"), CASES, ids=str)
def test_slider_displays_rule_of_selected_prior(
    open_report, report_path, options, objective, first_chart_name
):
    evaluation = isoroc.evaluate("label", "score", data=FRAUD, negative_rate=0.02, **options)
    initial_rule = evaluation.rule(**objective)
    evaluation.report(report_path, **objective)
    page = open_report(report_path)

    first_chart = page.locator("section .charts > div").first
    assert first_chart.get_attribute("id") == f"chart-{first_chart_name}"
    assert page.inner_text("h1").lower() == page.inner_text("#rules b")
    assert_rules_displayed(page, [initial_rule])
    for option, operator in (("at_most", "<="), ("at_least", ">=")):
        for name, target in objective.get(option, {}).items():
            assert f"{name} {operator} {target}" in page.text_content("section .charts")

    chart_names = [first_chart_name, "tpr", "precision"]
    initial_paths = get_line_paths(page, chart_names)
    for prior in (0.0001, 0.0123, 0.4):
        enter_prior(page, prior)
        assert_rules_displayed(page, [find_rule(evaluation.with_prior(prior), **objective)])
        assert set(get_line_paths(page, chart_names)).isdisjoint(initial_paths)

    page.fill("#notch", "20")
    selected_prior = float(page.input_value("#prior"))
    assert_rules_displayed(page, [find_rule(evaluation.with_prior(selected_prior), **objective)])

    page.click("#reset")
    assert_rules_displayed(page, [initial_rule])
    assert get_line_paths(page, chart_names) == initial_paths


def test_slider_names_nearest_prior_and_rejects_invalid_prior(open_report, report_path):
    evaluation = isoroc.evaluate(*generate_binormal(600_000), prior=0.01)
    objective = {"criterion": "tpr", "at_most": {"flagged": 0.01}}
    evaluation.report(report_path, **objective)
    page = open_report(report_path)

    enter_prior(page, 0.01234)
    match = re.search(r"chosen for ([\d.]+), the nearest", page.inner_text("#rules"))
    nearest_prior = float(match[1])
    assert nearest_prior == pytest.approx(0.01234, rel=0.2)
    expected_rule = evaluation.with_prior(nearest_prior).rule(**objective)
    assert page.inner_text("#rules b").endswith(repr(expected_rule.threshold))

    page.fill("#prior", "150%")
    assert "between 0 and 1" in page.inner_text("#rules")
