import polars as pl
import pytest

import isoroc
from support import TEST, TUNING, call_cli, call_cli_json, run_cli


@pytest.mark.slow
def test_evaluate_prints_assumptions_and_rule():
    result = run_cli("evaluate", TUNING, "--prior", "35%")
    for text in (
        "label = 1, 50% of the file",
        "0.35, as given",
        "flag when score >= 0.557",
        "optimistic",
        "34 / 16",
        "any prior from",
        "cost the same",
    ):
        assert text in result.stdout
    assert result.stderr == ""


def test_evaluate_rejects_empty_criterion():
    result = call_cli("evaluate", TUNING, "--criterion", "", status=2)
    assert "''" in result.stderr


def test_evaluate_measures_thresholds_and_bands_on_test_file():
    model = ("--train-prior", ".5", "--scale", "logit")
    candidates = ("--threshold", 1.8, "--threshold", 3, "--bands", 3)
    actual = call_cli_json(
        "evaluate", TUNING, "--prior", "0,35", "--test", TEST, *model, *candidates
    )
    assert (actual["format"], actual["best"]["threshold"], actual["best"]["tp"]) == (2, 0.557, 34)
    test = actual["test"]
    assert [test[name]["tp"] for name in ("standard", "analytic", "best")] == [95, 83, 84]
    assert [point["fp"] for point in test["thresholds"]] == [11, 3]
    assert [band["cut"] for band in test["bands"]] == [band["cut"] for band in actual["bands"]]
    assert actual["bands"][-1]["cut"] == "-Infinity"
    assert sum(band["n_pos"] for band in test["bands"]) == 140


def test_evaluate_gives_test_file_the_prior_instead_of_the_rate():
    actual = call_cli_json("evaluate", TUNING, "--negative-rate", 0.25, "--test", TEST)
    assert actual["prior"] == actual["test"]["prior"] == 0.2


def test_evaluate_applies_constraints_and_passing_checks():
    objective = ("--prior", 0.05, "--criterion", "tpr", "--at-most", "flagged=10%")
    checks = ("--require", "auc>=0.8", "--require", "flagged<=.1")
    actual = call_cli_json("evaluate", TEST, *objective, *checks)["best"]
    evaluation = isoroc.evaluate("label", "score", data=TEST, prior=0.05)
    assert actual["threshold"] == evaluation.best("tpr", at_most={"flagged": 0.1}).threshold


def test_evaluate_writes_outputs_when_check_fails(tmp_path):
    path = tmp_path / "table.csv"
    result = call_cli("evaluate", TEST, "--require", "auc_low >= 0.8", "--table", path, status=3)
    assert "auc_low>=0.8 fails" in result.stderr
    assert path.exists()


def test_evaluate_failed_check_names_the_threshold():
    result = call_cli("evaluate", TUNING, "--threshold", 1.8, "--require", "tpr>=0.9", status=3)
    assert result.stderr == "tpr>=0.9 fails: tpr is 0.22 at the threshold 1.8\n"


@pytest.mark.parametrize(
    ("suffix", "read_file"),
    [
        ("parquet", pl.read_parquet),
        ("csv", pl.read_csv),
        ("csv.gz", pl.read_csv),
        ("arrow", pl.read_ipc),
    ],
)
def test_evaluate_table_reads_back_exactly(tmp_path, suffix, read_file):
    path = tmp_path / f"curve.{suffix}"
    call_cli("evaluate", TEST, "--prior", 0.35, "--table", path)
    assert read_file(path).equals(isoroc.evaluate("label", "score", data=TEST, prior=0.35).table())


def test_evaluate_writes_corner_rows(tmp_path):
    call_cli("evaluate", TUNING, "--table", tmp_path / "table.csv", "--rows", "corners")
    expected = isoroc.evaluate("label", "score", data=TUNING).table(rows="corners")
    assert pl.read_csv(tmp_path / "table.csv")["fp"].equals(expected["fp"])
    assert expected.height < 101
