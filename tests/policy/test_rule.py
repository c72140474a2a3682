"""Saving, loading and deploying a rule."""

import json
import math
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isoroc
from isoroc import InputError
from isoroc.config.options import RuleOptions
from isoroc.policy.rule import Rule, resolve_rule
from support import FIXTURES, TUNING, approx_value, cases, generate_binormal, run_cli

SPECIAL_NAME = '^my "score"; -- é.*$'  # It needs escaping both in SQL and in Polars.
QUOTED_SPECIAL_NAME = '"^my ""score""; -- é.*$"'
criteria = st.sampled_from([None, "youden", "tpr", "fnr_low"])


@pytest.fixture(scope="module")
def databases():
    with (
        closing(duckdb.connect()) as duckdb_connection,
        closing(sqlite3.connect(":memory:")) as sqlite_connection,
    ):
        yield duckdb_connection, sqlite_connection


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("rule")


@pytest.fixture(scope="module")
def evaluation():
    return isoroc.evaluate("label", "score", data=TUNING, prior=0.35, cost_fn=2)


def count_matching_rows(database, scores, condition):
    """Load the Series `scores` into `database`, and count the rows that satisfy `condition`."""
    sql_type = "FLOAT" if scores.dtype == pl.Float32 else "DOUBLE"
    if isinstance(database, duckdb.DuckDBPyConnection):
        scores = scores.cast(str)  # DuckDB would bind a NaN parameter as null.
    database.execute("DROP TABLE IF EXISTS scores")
    database.execute(f"CREATE TABLE scores ({QUOTED_SPECIAL_NAME} {sql_type})")
    placeholders = ", ".join(["(?)"] * len(scores))
    database.execute(f"INSERT INTO scores VALUES {placeholders}", scores.to_list())
    return database.execute(f"SELECT count(*) FROM scores WHERE {condition}").fetchone()[0]


@settings(max_examples=max(150, settings.default.max_examples))
@given(cases(), criteria)
def test_sql_expr_and_apply_flag_counted_rows(databases, output_directory, case, criterion):
    labels, score_values, options = case
    frame = pl.DataFrame({"label": labels, SPECIAL_NAME: score_values})
    evaluation = isoroc.evaluate("label", SPECIAL_NAME, data=frame, **options | {"weight": None})
    tuned_rule = evaluation.rule(criterion)
    expected_count = tuned_rule.point.tp + tuned_rule.point.fp

    rule_path = output_directory / "rule.json"
    tuned_rule.save(rule_path)
    rule = isoroc.Rule.load(rule_path)
    assert repr(rule) == repr(tuned_rule)

    scores = frame.to_series(1)
    scores = scores.append(pl.Series([None, math.nan], dtype=scores.dtype))
    output_path = output_directory / "output.arrow"
    for stored_scores in (scores, scores.cast(float), scores.cast(str).cast(float)):
        flags = stored_scores.to_frame().select(rule.expr()).to_series()
        assert flags.sum() == expected_count
        assert flags.null_count() == 2

        isoroc.apply(stored_scores.to_frame(), output_path, rule=rule, missing="keep")
        assert pl.read_ipc(output_path.read_bytes())["flag"].equals(flags)

        for database in databases:
            assert count_matching_rows(database, stored_scores, rule.sql()) == expected_count


def test_saved_rule_is_small_and_round_trips(evaluation, tmp_path):
    path = tmp_path / "rule.json"
    evaluation.rule().save(path)
    assert path.stat().st_size < 400
    assert isoroc.Rule.load(path) == isoroc.Rule.load(evaluation.to_dict()) == evaluation.rule()
    assert json.loads(path.read_text())["rule"].items() >= {"prior": 0.35, "cost_fn": 2}.items()


def test_rule_command_prints_sql_of_saved_rule(evaluation, tmp_path):
    path = tmp_path / "rule.json"
    evaluation.rule().save(path)
    assert run_cli("rule", path, "--sql").stdout == evaluation.rule().sql() + "\n"


def test_save_writes_infinity_as_strict_json(tmp_path):
    path = tmp_path / "rule.json"
    rule = Rule(threshold=math.inf, cuts=(0.5, -math.inf))
    rule.save(path)
    assert json.loads(path.read_text())["rule"]["threshold"] == "Infinity"
    assert Rule.load(path) == rule


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"format": 3}', "format 3"),
        ('{"format": 2}', "the key 'rule' is missing"),
        ("[]", "is not the JSON of a rule"),
        ("label,score", "is not the JSON of a rule"),
    ],
)
def test_load_rejects_invalid_document(tmp_path, text, message):
    path = tmp_path / "rule.json"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        Rule.load(path)


def test_load_rejects_missing_file(tmp_path):
    with pytest.raises(InputError, match="Could not read"):
        Rule.load(tmp_path / "rule.json")


def test_format_1_float32_rule_flags_score_parsed_from_text(tmp_path):
    document = json.loads((FIXTURES / "rule-format-1.json").read_text())
    document |= {"score_precision": "float32", "best": {"threshold": float(np.float32(0.3))}}
    result = isoroc.apply({"score": [0.3, 0.2999]}, tmp_path / "output.csv", rule=document)
    assert result.flagged == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [({"threshold": 0.5}, "not both"), ({"direction": "lower"}, "has direction 'higher'")],
)
def test_resolve_rule_rejects_conflicting_option(options, message):
    with pytest.raises(InputError, match=message):
        resolve_rule(RuleOptions(rule=Rule(threshold=0.3), **options))


def test_summarize_defaults_to_costs_of_rule():
    labels, scores = generate_binormal(20_000)
    data = {"label": labels, "score": scores}
    rule = isoroc.evaluate("label", "score", data=data, cost_fn=10).rule()
    options = {"data": data, "rule": rule, "metrics": ["cost"]}
    default_summary = isoroc.summarize("label", "score", **options)
    overridden_summary = isoroc.summarize("label", "score", **options, cost_fn=1)
    assert default_summary["cost"][0] == approx_value(rule.point.cost)
    assert default_summary["regret"][0] < 0.001
    assert overridden_summary["regret"][0] > 0.1
