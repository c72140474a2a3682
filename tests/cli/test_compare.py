import isoroc
from support import WEEKS, call_cli, call_cli_json

SCORES = ("--score", "score", "--score", "challenger")


def test_compare_matches_python_api():
    checks = ("--require", "auc>0.8", "--require", "p_value<=1")
    actual = call_cli_json("compare", WEEKS, *SCORES, *checks)
    assert actual["p_value"] == isoroc.compare("label", "score", "challenger", data=WEEKS).p_value


def test_compare_takes_direction_for_each_score():
    directions = ("--direction", "higher", "--direction", "lower")
    result = call_cli("compare", WEEKS, *SCORES, *directions, "--require", "auc>0.8", status=3)
    assert "score is better than challenger" in result.stdout.replace("\n", " ")


def test_compare_rejects_empty_cluster_name():
    result = call_cli("compare", WEEKS, *SCORES, "--cluster", "", status=2)
    assert "no column ''" in result.stderr


def test_compare_failed_check_names_the_model():
    result = call_cli("compare", WEEKS, *SCORES, "--require", "auc>0.92", status=3)
    assert result.stderr.endswith(" for the first model\n")
