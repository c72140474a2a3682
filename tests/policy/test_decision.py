"""The metrics of a rule on a test split, and the options of a decision."""

import polars as pl
import pytest

import isoroc
from cost_examples import GAIN_OPTIONS
from support import FRAUD, TEST, TUNING, approx_value, run_cli, run_cli_json


@pytest.mark.parametrize(
    ("tuning_options", "test_options", "expected_prior"),
    [
        ({}, {}, 0.35),
        ({"prior": 0.1}, {}, 0.1),
        ({"negative_rate": 0.25}, {}, 0.2),
        ({"prior": 0.1}, {"prior": 0.02}, 0.02),
        ({}, {"negative_rate": 0.5}, 140 / 660),
    ],
)
def test_test_split_keeps_explicit_prior(tuning_options, test_options, expected_prior):
    tuning = isoroc.evaluate("label", "score", data=TUNING, cost_fn=3, **tuning_options)
    test = isoroc.evaluate("label", "score", data=TEST, **test_options)
    document = tuning.to_dict(test=test)

    expected = isoroc.evaluate("label", "score", data=TEST, prior=expected_prior, cost_fn=3)
    expected_point = expected.at(document["rule"]["threshold"])
    assert document["test"]["prior"] == approx_value(expected_prior)
    assert document["test"]["rule"]["cost"] == approx_value(expected_point.cost)


@pytest.mark.parametrize(
    ("test_options", "message"),
    [({"direction": "lower"}, "direction='lower'"), (GAIN_OPTIONS, "same gain formula")],
)
def test_test_split_with_different_ranking_is_rejected(test_options, message):
    tuning = isoroc.evaluate("label", "score", data=FRAUD, negative_rate=0.02)
    test = isoroc.evaluate("label", "score", data=FRAUD, negative_rate=0.02, **test_options)
    with pytest.raises(isoroc.InputError, match=message):
        tuning.to_dict(test=test)


def test_decision_rejects_bands_with_cuts():
    evaluation = isoroc.evaluate("label", "score", data=TUNING)
    with pytest.raises(isoroc.InputError, match="exactly one of bands and cuts"):
        evaluation.to_dict(bands=2, cuts=[0.5])


@pytest.mark.slow
@pytest.mark.extended
def test_evaluate_command_applies_test_prior_and_rate_column(tmp_path):
    command = ["evaluate", TUNING, "--test", TEST]
    document = run_cli_json(*command, "--prior", 0.1, "--test-prior", 0.02)
    assert document["test"]["prior"] == 0.02
    text = run_cli(*command, "--test-negative-rate", 0.5).stdout
    assert "Test prior  0.2121, since the file kept" in text

    for path, rate in ((TUNING, 0.25), (TEST, 0.5)):
        pl.read_csv(path).with_columns(rate=rate).write_csv(tmp_path / path.name)
    document = run_cli_json(
        "evaluate", TUNING.name, "--test", TEST.name, "--negative-rate", "rate", cwd=tmp_path
    )
    assert document["prior"] == 0.2
    assert document["test"]["prior"] == approx_value(140 / 660)
