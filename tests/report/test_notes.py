"""The explanations and warnings in the text of an evaluation."""

import isoroc
from support import TUNING


def format_on_one_line(evaluation):
    return " ".join(repr(evaluation).split())


def test_rule_note_states_prior_range_of_optimum():
    evaluation = isoroc.evaluate("label", "score", data=TUNING, prior=0.35)
    assert "that threshold is the best for any prior from" in format_on_one_line(evaluation)


def test_warning_suggests_opposite_direction_for_auc_below_half():
    evaluation = isoroc.evaluate("label", "score", data=TUNING, direction="lower")
    assert 'point to positive, give direction="higher"' in format_on_one_line(evaluation)


def test_warning_suggests_costs_for_empty_selection():
    evaluation = isoroc.evaluate([0, 1, 0, 1], [4, 3, 2, 1], prior=0.001)
    assert "Say what a miss costs (cost_fn=20)" in format_on_one_line(evaluation)
