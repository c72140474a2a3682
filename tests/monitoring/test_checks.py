"""Parsing, validation and evaluation of requirements and alarms."""

import polars as pl
import pytest

from isoroc import InputError
from isoroc.monitoring.checks import GroupCheck
from monitoring_support import DAILY, ROWS_PER_DAY, build_daily_rows, count_failures, summarize
from support import WEEKS


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (None, []),
        ([], []),
        (" auc<0.8 ", ["auc<0.8"]),
        (["auc<0.8", "ks>0", "auc<0.8"], ["auc<0.8", "ks>0"]),
    ],
)
def test_parse_all_returns_distinct_checks(texts, expected):
    assert [check.text for check in GroupCheck.parse_all(texts, is_alarm=False)] == expected


def test_failed_column_lists_checks_verbatim():
    checks = {"require": ["AUC >= 0.9", "n_pos>400"], "alarm": "tpr<50%"}
    summary = summarize(WEEKS, by="country", threshold=2, metrics=["fpr"], **checks)
    assert summary["failed"].to_list() == [["n_pos>400"], ["AUC >= 0.9", "tpr<50%"], []]
    assert "failed" not in summarize(WEEKS)


@pytest.mark.parametrize(("null_column", "expected"), [("score", ["auc<0.5"]), ("label", [])])
def test_alarm_fires_on_window_without_scores_but_not_without_labels(null_column, expected):
    is_last_day = pl.col("day").dt.day() == 3
    rows = build_daily_rows(a=[1, 2, 3]).with_columns(pl.when(~is_last_day).then(null_column))
    summary = summarize(rows, **DAILY, missing="drop", alarm=["auc<0.5"])
    assert summary.select("status", "failed").row(-1) == ("all_dropped", expected)


@pytest.mark.parametrize("check", [{"require": ["auc>0.5"]}, {"alarm": ["auc<0.5"]}], ids=str)
def test_check_fails_everywhere_if_no_group_is_evaluated(check):
    rows = build_daily_rows(a=[1, 2])
    assert summarize(rows, **DAILY, **check)["failed"].to_list() == [[], []]

    all_exempt = summarize(rows, **DAILY, **check, min_rows=ROWS_PER_DAY + 1)
    all_undefined = summarize(rows.with_columns(label=0), **DAILY, **check)
    all_empty = summarize(rows, by="shop", **DAILY, **check, since="2026-02-01", until="2026-02-03")
    for summary in (all_exempt, all_undefined, all_empty):
        assert count_failures(summary).to_list() == [1, 1]


def test_alarm_fires_on_fpr_increase_without_positives():
    rows = build_daily_rows(a=[1], b=[1])
    rows = rows.with_columns(label=pl.col("label") & (pl.col("shop") == "a"))
    summary = summarize(rows, by="shop", threshold=2.5, negative_rate=0.1, alarm=["fpr>0.05"])
    assert summary.select("status", "failed").rows() == [("ok", []), ("no_positives", ["fpr>0.05"])]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alarm": ["auc_low<0.8"]}, "Name 'auc'"),
        ({"alarm": ["ks<0.3"]}, "no confidence interval"),
        ({"alarm": ["auc==0.5"]}, "needs an inequality"),
        ({"alarm": ["psi>0.1"]}, "needs reference rows"),
        ({"require": ["tpr>0.5"]}, "needs the deployed rule"),
        ({"require": ["brier<0.1"]}, "needs scale"),
        ({"require": ["acu>0.5"]}, "Did you mean 'auc'"),
        ({"require": [0.8]}, "Write it like"),
        ({"alarm": ["status==no_positive"]}, "status must be one of"),
        ({"alarm": ["moved==lower"]}, "shift<0"),
        ({"min_rows": -1}, "min_rows"),
    ],
)
def test_invalid_check_raises_input_error(options, message):
    with pytest.raises(InputError, match=message):
        summarize(WEEKS, **options)
