"""The reports of `evaluate` and `compare`."""

import re

import polars as pl
import pytest

import isoroc
from report_support import assert_rules_displayed, enter_prior, read_page_data
from support import FRAUD, TEST, TUNING, run_cli

pytestmark = [pytest.mark.slow, pytest.mark.extended]


def test_evaluation_page_includes_test_rows_and_calibration(report_path):
    options = {"negative_rate": 0.02, "scale": "probability"}
    rows = pl.read_csv(FRAUD)
    tuning = isoroc.evaluate("label", "score", data=rows.gather_every(2), **options)
    test = isoroc.evaluate("label", "score", data=rows.gather_every(2, offset=1), **options)
    tuning.report(report_path, test=test)

    assert "Calibration on the test rows" in report_path.read_text("utf-8")
    data = read_page_data(report_path)
    assert list(data["staticCharts"]) == ["calibration"]
    (marker,) = data["slider"]["testMarkers"]
    expected = test.at(tuning.rule().threshold)
    assert (marker["tp"], marker["fp"]) == (expected.tp, expected.fp)
    assert marker["test_prior"] == test.prior


def test_comparison_page_includes_both_models(report_path):
    comparison = isoroc.compare("label", "score", "challenger", data=FRAUD, negative_rate=0.02)
    comparison.report(report_path)
    assert "<h1>challenger is better than score" in report_path.read_text("utf-8")
    models = read_page_data(report_path)["slider"]["models"]
    assert [model["name"] for model in models] == ["score", "challenger"]


def test_evaluation_page_starts_with_rule(open_report, report_path):
    run_cli("evaluate", TUNING, "--test", TEST, "--prior", 0.35, "--report", report_path)
    page = open_report(report_path)
    assert page.inner_text("h1") == "Flag when score >= 0.557"
    assert "catch 2,100 (1,810 to 2,371)" in page.inner_text("body")


def test_evaluation_page_states_assumptions_and_failures(open_report, report_path, tmp_path):
    rows = pl.read_csv(FRAUD).with_columns(times=1 + pl.col("card") % 2)
    rows.write_csv(tmp_path / "june.csv")
    rows.with_columns(pl.col("score") ** 0.3).write_csv(tmp_path / "july.csv")
    run_cli(
        *("evaluate", "june.csv", "--test", "july.csv", "--report", report_path),
        *("--negative-rate", 0.02, "--where", "amount > 5"),
        *("--weight", "times", "--weight-kind", "frequency"),
        *("--criterion", "tpr", "--at-most", "flagged=0.01", "--require", "auc>0.99"),
        cwd=tmp_path,
        status=3,
    )
    page = open_report(report_path)

    for text in ("june.csv", "july.csv", "2% of the negatives", "column times", "cost the same"):
        assert text in page.inner_text("dl")
    assert "only for rows where amount > 5" in page.inner_text(".kicker")
    check_warning, constraint_warning = page.locator(".warning").all_inner_texts()
    assert "auc>0.99 fails" in check_warning
    expected_pattern = r"On the test rows the rule breaks flagged <= 0.01: .* more than chance"
    assert re.match(expected_pattern, constraint_warning)
    assert {"auc", "ks"} <= set(page.locator("dt").all_inner_texts())


def test_comparison_page_displays_conclusion_and_both_rules(open_report, report_path):
    comparison = isoroc.compare("label", "score", "challenger", data=FRAUD, negative_rate=0.02)
    comparison.report(report_path)
    assert open_report(report_path).inner_text("h1").startswith("challenger is better than score")

    objective = {"criterion": "tpr", "at_most": {"flagged": 0.01}}
    comparison.report(report_path, **objective)
    page = open_report(report_path)
    assert "do not show that either model is better by tpr" in page.inner_text("h1")
    first_rule = comparison.first.rule(**objective)
    second_rule = comparison.second.rule(**objective)
    assert_rules_displayed(page, [first_rule, second_rule])

    positive_swap_row = page.locator("table").last.locator("tbody tr").first
    swap_counts = map(int, positive_swap_row.locator("td").all_inner_texts())
    first_only_count, second_only_count, shared_count = swap_counts
    assert first_only_count + shared_count == first_rule.point.tp
    assert second_only_count + shared_count == second_rule.point.tp

    enter_prior(page, 0.02)
    evaluations = [comparison.first.with_prior(0.02), comparison.second.with_prior(0.02)]
    assert_rules_displayed(page, [evaluation.rule(**objective) for evaluation in evaluations])
