"""Calibration metrics in the output and in the checks of the commands."""

import pytest

from support import FRAUD, run_cli, run_cli_json

pytestmark = pytest.mark.slow

ARGUMENTS = [FRAUD, "--negative-rate", 0.02, "--scale", "probability"]
CHECK_FAILED_STATUS = 3


def test_evaluate_json_includes_calibration_of_both_splits():
    result = run_cli_json(
        "evaluate", *ARGUMENTS, "--train-negative-rate", 0.02, "--cut", 0.5, "--test", FRAUD
    )
    assert result["calibration"] == result["test"]["calibration"]
    assert len(result["calibration"]["table"]) == 2
    assert result["calibration"]["observed_expected"] == pytest.approx(1, abs=0.15)


@pytest.mark.extended
@pytest.mark.parametrize("command", ["evaluate", "monitor"])
def test_require_fails_on_uncorrected_probabilities(command, tmp_path):
    flags = ["--require", "observed_expected>0.5", "--report", tmp_path / "report.html"]
    result = run_cli(command, *ARGUMENTS, *flags, status=CHECK_FAILED_STATUS)
    assert "observed" in result.stdout
    assert "observed_expected" in result.stderr
