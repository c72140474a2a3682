import json

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support import WEEKS, call_cli

WEEKLY_BY_COUNTRY = ("--by", "country", "--time", "day", "--every", "1w", "--negative-rate", 0.1)


def test_monitor_writes_outputs_and_names_failing_groups(tmp_path):
    outputs = [f"--output={tmp_path}/out.{suffix}" for suffix in ("parquet", "json")]
    checks = ("--require", "auc>=0.8", "--require", "npv_low>0.5")
    result = call_cli(
        "monitor", WEEKS, *WEEKLY_BY_COUNTRY, *outputs, *checks, "--threshold", 2, status=3
    )
    summary = pl.read_parquet(tmp_path / "out.parquet")
    failing = summary.filter(pl.col("auc") < 0.8)
    assert failing["country"].unique().to_list() == ["ES"]
    assert all(f"country=ES, day={day}" in result.stderr for day in failing["day"])
    assert "time zone UTC" in result.stdout
    assert "flag when score >= 2" in result.stdout
    json_rows = json.loads((tmp_path / "out.json").read_text())
    assert [row["auc"] for row in json_rows] == summary["auc"].to_list()


def test_monitor_counts_exempt_groups():
    result = call_cli(
        "monitor", WEEKS, *WEEKLY_BY_COUNTRY, "--require", "auc>=0.8", "--min-rows", 300
    )
    assert "12 groups" in result.stderr


def test_monitor_textfiles_of_two_models_hold_different_series(tmp_path):
    def write_series(file_name, *flags):
        path = tmp_path / file_name
        rule = ("--no-labels", "--threshold", 2, "--alarm", "flagged>0.1")
        call_cli("monitor", WEEKS, *rule, "--output", path, *flags, status=3)
        families = text_string_to_metric_families(path.read_text())
        return {sample.name: sample for family in families for sample in family.samples}

    failed = write_series("fraud.prom")["isoroc_failed"]
    assert (failed.labels, failed.value) == ({"score": "score", "file": "fraud"}, 1)
    flagged = write_series("other.prom", "--prom-label", 'model=a"b')["isoroc_flagged"]
    assert flagged.labels == {"score": "score", "model": 'a"b'}


def test_monitor_header_states_rule_costs_and_window_origin():
    negatives = ("--where", "label = 0", "--time", "day", "--every", "7d")
    stdout = call_cli("monitor", WEEKS, *negatives, "--threshold", 2, "--cost-fn", 9).stdout
    for text in ("flag when score >= 2", "9 for a miss", "from Thursday 1970-01-01", " flagged "):
        assert text in stdout


@pytest.mark.parametrize("flags", [("--reference",), ("--on", "day", "--labels")])
def test_monitor_output_never_replaces_reference_or_labels(tmp_path, flags):
    path = tmp_path / "copy.csv"
    path.write_bytes(WEEKS.read_bytes())
    assert "input" in call_cli("monitor", WEEKS, *flags, path, "--output", path, status=2).stderr


def test_monitor_keeps_group_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["=1+1", "@cmd", '"quoted"\\\nline', "\x1b[31m[bold]red"]
    rows = pl.DataFrame({"label": [1, 0] * 4, "score": [2, 1] * 4, "=pays é": sorted(names * 2)})
    rows[1:].write_parquet("in.parquet")
    outputs = ("--output", "out.csv", "--output", "out.prom")
    result = call_cli(
        "monitor", "in.parquet", "--by", "=pays é", *outputs, "--require", "auc>0", status=3
    )
    assert "\x1b" not in result.stdout + result.stderr
    assert "[bold]red: no_" in result.stderr
    assert {"'=1+1", "'@cmd"} < set(pl.read_csv("out.csv")["'=pays é"])

    textfile = (tmp_path / "out.prom").read_text("utf-8")
    families = {family.name: family for family in text_string_to_metric_families(textfile)}
    assert {sample.labels["key__pays__"] for sample in families["isoroc_auc"].samples} == set(names)
    assert {family.type for family in families.values()} == {"gauge"}
    assert {sample.timestamp for family in families.values() for sample in family.samples} == {None}
