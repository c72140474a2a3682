"""Ranking by gain, in NumPy, Polars and SQL."""

import json

import duckdb
import numpy as np
import polars as pl
import pytest

import isoroc
from cost_examples import (
    EXAMPLE_LABELS,
    EXAMPLE_OPTIONS,
    EXAMPLE_SCORES,
    FRAUD_OPTIONS,
    GAIN_OPTIONS,
)
from support import FRAUD, approx_value, run_cli, run_cli_json


def filter_with_sql(frame, rule):
    """Return the rows of `frame` that DuckDB selects with the SQL of `rule`."""
    return duckdb.from_arrow(frame.to_arrow()).filter(rule.sql()).pl()


def test_gains_match_worked_example():
    evaluation = isoroc.evaluate(
        EXAMPLE_LABELS,
        EXAMPLE_SCORES,
        **EXAMPLE_OPTIONS,
        scale="probability",
        train_prior=0.5,
        rank_by="gain",
    )
    expected = [45, 29.482759, 13.181818, 7.307692, -3.571429, -4.756098]
    assert evaluation.table()["threshold"][1:].to_list() == pytest.approx(expected, abs=1e-6)


def test_gain_rule_reproduces_float32_rounding_on_float64_scores(tmp_path):
    # Both rows have the same gain, except after the scores are rounded to float32.
    rows = pl.DataFrame({"label": [1, 0], "score": [0.1, 0.5], "amount": [500.0, 100.0]})
    float64_frame = pl.concat([rows] * 20)
    float32_frame = float64_frame.cast({"score": pl.Float32})
    options = {"scale": "probability", "rank_by": "gain", "cost_fn": "amount", "cost_flag": 3}
    tuned_rule = isoroc.evaluate("label", "score", data=float32_frame, **options).rule()
    rule = isoroc.Rule.load(json.loads(json.dumps(tuned_rule.to_dict())))

    for frame in (float32_frame, float64_frame):
        result = isoroc.apply(frame, tmp_path / "output.csv", rule=rule, probability=True)
        assert result.flagged == 20
        assert frame.filter(rule.expr()).height == 20
        assert filter_with_sql(frame, rule).height == 20


@pytest.mark.parametrize("scale", ["probability", "logit"])
@pytest.mark.parametrize("objective", [{}, {"criterion": "saved", "at_most": {"flagged": 0.01}}])
def test_gain_rule_flags_same_rows_in_every_back_end(tmp_path, scale, objective):
    fraud = pl.read_csv(FRAUD)
    score = pl.col("score") if scale == "probability" else (1 / pl.col("score") - 1).log() * -1
    frame = fraud.with_columns(score=score.cast(pl.Float32), fee=pl.col("card") % 3)
    options = FRAUD_OPTIONS | GAIN_OPTIONS | {"data": frame, "scale": scale, "cost_fp": "fee"}
    tuned_rule = isoroc.evaluate("label", "score", **options).rule(**objective)
    expected_point = tuned_rule.point
    assert expected_point.tp > 0
    assert expected_point.fp > 0

    tuned_rule.save(tmp_path / "rule.json")
    rule = isoroc.Rule.load(tmp_path / "rule.json")
    assert rule == tuned_rule

    frame.write_csv(tmp_path / "input.csv")
    isoroc.apply(tmp_path / "input.csv", tmp_path / "output.csv", rule=rule, probability=True)
    output = pl.read_csv(tmp_path / "output.csv")
    for flagged in (output.filter("flag"), frame.filter(rule.expr()), filter_with_sql(frame, rule)):
        assert flagged["label"].sum() == expected_point.tp
        assert (1 - flagged["label"]).sum() == expected_point.fp

    expected_probabilities = isoroc.correct_probability(fraud["score"], negative_rate=0.02)
    np.testing.assert_allclose(output["probability"], expected_probabilities, rtol=1e-4, atol=1e-9)
    summary = isoroc.summarize("label", "score", data=frame, negative_rate=0.02, rule=rule)
    assert summary["saved"].item() == approx_value(expected_point.saved)

    incomplete_rows = frame.head(3).with_columns(
        score=pl.Series([None, np.nan, 0.9]), amount=pl.Series([9e9, 9e9, None])
    )
    assert incomplete_rows.select(rule.expr())["flag"].null_count() == 3
    assert filter_with_sql(incomplete_rows, rule).is_empty()


def test_gain_evaluation_rejects_unsupported_operations():
    evaluation = isoroc.evaluate("label", "score", **FRAUD_OPTIONS, **GAIN_OPTIONS)
    with pytest.raises(isoroc.InputError, match="does not support per-row costs"):
        evaluation.bootstrap()
    with pytest.raises(isoroc.InputError, match="ranked by score"):
        evaluation.calibration()
    with pytest.raises(isoroc.InputError, match="ranked by score"):
        evaluation.estimate_prior([0.5])
    with pytest.raises(isoroc.InputError, match="must be in the other too"):
        evaluation.alike(isoroc.evaluate(EXAMPLE_LABELS, EXAMPLE_SCORES))
    hull = evaluation.hull()
    assert hull["prior_min"].null_count() == hull.height


@pytest.mark.parametrize(
    ("score", "options", "message"),
    [("amount", GAIN_OPTIONS, "outside 0 to 1"), ("score", {"scale": "logit"}, "not log-odds")],
)
def test_scores_that_contradict_scale_are_rejected(score, options, message):
    with pytest.raises(isoroc.InputError, match=message):
        isoroc.evaluate("label", score, **FRAUD_OPTIONS, **options)


@pytest.mark.slow
@pytest.mark.extended
def test_commands_evaluate_and_monitor_gain_rule(tmp_path):
    command = ["evaluate", FRAUD, "--negative-rate", 0.02, "--cost-fn", "amount", "--cost-flag", 3]
    gain_flags = ["--scale", "probability", "--train-negative-rate", 0.02, "--rank-by", "gain"]
    document = run_cli_json(
        *command, *gain_flags, "--test", FRAUD, "--report", tmp_path / "report.html"
    )
    assert document["cost_fn"] == "amount"
    assert document["cost_fp"] == 0
    assert document["rank_by"] == "gain"
    saved = document["rule"]["saved"]
    assert document["test"]["rule"]["saved"] == approx_value(saved)
    assert saved > run_cli_json(*command)["rule"]["saved"]

    rule_path = tmp_path / "rule.json"
    rule_path.write_text(json.dumps(document))
    monitor_command = ["monitor", FRAUD, "--rule", rule_path, "--negative-rate", 0.02]
    result = run_cli(*monitor_command, "--require", f"saved>={saved * 1.01}", status=3)
    assert "gain = p * amount - 3" in result.stdout
    assert "saved" in result.stderr

    result = run_cli(*command, "--require", "value_tpr_low>0.99", status=3)
    assert "value_tpr_low" in result.stderr
