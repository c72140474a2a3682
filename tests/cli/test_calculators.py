import pytest

from support import call_cli, call_cli_json


def test_matrix_corrects_accuracy_for_prior():
    counts = ("--tp", 30, "--fn", 20, "--fp", 5, "--tn", 45, "--prior", 0.35)
    assert call_cli_json("matrix", *counts)["success"] == pytest.approx(0.795)
    assert "0.795 (0.7067 to 0.8518)" in call_cli("matrix", *counts).stdout


def test_threshold_is_given_on_each_scale():
    priors = ("--train-prior", 0.5, "--prior", 0.35)
    assert "score >= 0.619" in call_cli("threshold", *priors, "--scale", "logit").stdout
    actual = call_cli_json("threshold", *priors, "--scale", "probability")
    assert actual["threshold"] == pytest.approx(0.65)
