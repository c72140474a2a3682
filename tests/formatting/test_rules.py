"""Formatting of threshold rules and gain formulas."""

import math
from types import SimpleNamespace

import pytest

import isoroc
from isoroc.formatting.rules import format_gain, format_threshold_rule, render_rule_html


@pytest.mark.parametrize(
    ("direction", "threshold", "expected"),
    [
        ("higher", 2.0, "flag when risk >= 2"),
        ("lower", 0.1 + 0.2, "flag when risk <= 0.30000000000000004"),
        ("higher", None, "flag nobody"),
        ("higher", math.nan, "flag nobody"),
    ],
)
def test_format_threshold_rule_states_exact_condition(direction, threshold, expected):
    assert format_threshold_rule("risk", direction, threshold) == expected


def test_format_gain_omits_zero_terms():
    gain = SimpleNamespace(cost_fn="amount", cost_fp=0.0, cost_flag=0.0, odds_factor=1.0)
    assert format_gain(gain) == "p * amount, with p the model's probability"


def test_format_gain_includes_all_nonzero_terms():
    gain = SimpleNamespace(cost_fn=20.0, cost_fp="fee", cost_flag=3.0, odds_factor=0.02)
    expected = "p * 20 - (1 - p) * fee - 3, with p the model's probability, its odds times 0.02"
    assert format_gain(gain) == expected


def test_render_rule_html_includes_table_only_with_metrics():
    rule = isoroc.Rule(threshold=0.5)
    metrics = isoroc.Point.from_counts(tp=8, fn=5, fp=2, tn=23).to_dict()
    assert "<p>flag when score &gt;= 0.5</p>" in render_rule_html(rule, None)
    assert "8 / 5" in render_rule_html(rule, metrics)
