"""The recommended threshold, and where it differs from the sample's optimum."""

from fractions import Fraction

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
import reference
from support import TEST, TUNING, cases, override_sizes, run_cli, run_cli_json, size_overrides


@given(cases(), size_overrides)
def test_default_rule_is_optimum_or_empty_selection(case, overrides):
    labels, scores, options = case
    options = options | {"weight": None}
    curve = reference.Curve(labels, scores, **options)
    optimum = curve.best("cost")
    saving = curve.prior * optimum["tpr"] * Fraction(options["cost_fn"])
    padded_fp_cost = (1 - curve.prior) * (optimum["fp"] + 1) / (curve.n_neg + 1)

    with override_sizes(overrides):
        evaluation = isoroc.evaluate(labels, scores, **options)
        rule = evaluation.rule()
        point_at_threshold = evaluation.at(rule.threshold)

    actual = (rule.point.tp, rule.point.fp)
    if not reference.is_tied(saving, padded_fp_cost):
        expected = (optimum["tp"], optimum["fp"]) if saving > padded_fp_cost else (0, 0)
        assert actual == expected
    assert actual == (point_at_threshold.tp, point_at_threshold.fp)


@given(cases(60), size_overrides, st.sampled_from([0.05, 0.3, 0.6]))
def test_rule_applies_constraint_to_confidence_bound(case, overrides, max_fpr):
    labels, scores, options = case
    at_most = {"fpr": max_fpr}
    with override_sizes(overrides):
        evaluation = isoroc.evaluate(labels, scores, **options)
        observed_rule = evaluation.rule("tpr", at_most=at_most, bounds="observed")
        assert observed_rule.point.tp == evaluation.best("tpr", at_most=at_most).tp

        table = evaluation.table(["threshold", "tp", "fp", "tpr", "fpr_high"])
        feasible_rows = table.filter(pl.col("fpr_high") <= max_fpr, pl.col("tp") > 0).to_dicts()
        if feasible_rows:
            actual = evaluation.rule("tpr", at_most=at_most).point
            expected = reference.select_best(feasible_rows, "tpr")
            assert (actual.tp, actual.fp) == (expected["tp"], expected["fp"])
        else:
            with pytest.raises(isoroc.InputError, match=r"It would take|No threshold|no margin"):
                evaluation.rule("tpr", at_most=at_most)


@pytest.mark.slow
@pytest.mark.extended
def test_evaluate_command_prints_and_applies_recommended_rule(tmp_path):
    command = ["evaluate", TEST, "--prior", 0.35, "--criterion", "tpr"]
    command += ["--at-least", "precision=0.6"]
    evaluation = isoroc.evaluate("label", "score", data=TEST, prior=0.35)
    rule = evaluation.rule("tpr", at_least={"precision": 0.6})
    optimum = evaluation.best("tpr", at_least={"precision": 0.6})

    text = " ".join(run_cli(*command).stdout.split())
    assert f"0.6: flag when score >= {rule.threshold:g} tuning rows" in text
    assert f"best to flag when score >= {optimum.threshold}." in text
    assert "confidence limits do not. To move the rule halfway there would take about" in text

    document = run_cli_json(*command, "--test", TUNING, "--require", "precision_low>=0.6")
    assert document["rule"]["tp"] == rule.point.tp
    assert document["best"]["tp"] == optimum.tp
    test_point = isoroc.evaluate("label", "score", data=TUNING).at(rule.threshold)
    assert document["test"]["rule"]["tp"] == test_point.tp

    result = isoroc.apply(TEST, tmp_path / "output.csv", rule=document)
    assert result.flagged == rule.point.tp + rule.point.fp
    assert run_cli_json(*command, "--bounds", "observed")["rule"]["tp"] == optimum.tp


def test_reason_explains_conservative_rule():
    evaluation = isoroc.evaluate("label", "score", data=TEST, prior=0.35)
    document = evaluation.to_dict(criterion="tpr", at_least={"precision": 0.6})
    assert document["rule"]["tp"] < document["best"]["tp"]
    assert "To move the rule halfway there would take about" in document["rule"]["reason"]
