"""The sample sizes that messages ask for are sufficient, and not much larger than necessary."""

import math
import re

import numpy as np
import pytest

import isoroc
from isoroc import InputError
from support import generate_binormal


def evaluate_two_level_scores(positive_count, negative_count, prior):
    """Evaluate scores of 2 for a quarter of the positives, and of 1 for all other rows."""
    weights = [positive_count / 4, 3 * positive_count / 4, negative_count]
    return isoroc.evaluate(
        [1, 1, 0], [2, 1, 1], weight=weights, weight_kind="frequency", prior=prior
    )


def parse_required_negatives(message):
    return int(re.search(r"about ([\d,]+) negatives", message)[1].replace(",", ""))


def test_infeasible_constraint_reports_sufficient_negatives():
    at_least = {"precision": 0.9}
    with pytest.raises(InputError, match="where there are 5,000") as raised:
        evaluate_two_level_scores(400, 5000, prior=0.001).rule("tpr", at_least=at_least)
    required_count = parse_required_negatives(str(raised.value))
    assert 130_000 < required_count < 170_000

    evaluation = evaluate_two_level_scores(400, 1.05 * required_count, prior=0.001)
    assert evaluation.rule("tpr", at_least=at_least).threshold == 2


def test_infeasible_constraint_reports_required_positives():
    evaluation = evaluate_two_level_scores(4, 5000, prior=0.1)
    with pytest.raises(InputError, match=r"about \d+ positives, where there are 4"):
        evaluation.rule("fpr", at_least={"tpr": 0.9})


def test_marginal_optimum_reports_sufficient_negatives():
    evaluation = evaluate_two_level_scores(400, 2000, prior=0.001)
    assert evaluation.best().threshold == 2
    assert evaluation.rule().flags_nobody is True
    assert evaluation.rule(at_most={"fpr": 1e-4}).flags_nobody  # The constraint has no effect.
    assert "nobody wins" not in repr(evaluation)

    required_count = parse_required_negatives(evaluation.to_dict()["rule"]["reason"])
    assert evaluate_two_level_scores(400, 0.8 * required_count, prior=0.001).rule().flags_nobody
    assert not evaluate_two_level_scores(400, required_count, prior=0.001).rule().flags_nobody


@pytest.mark.parametrize(
    ("has_rate_column", "constraints", "message"),
    [
        (False, {"at_least": {"precision": 0.99}}, "positives and"),
        (True, {"at_most": {"fpr": 1e-5}}, "higher rate"),
    ],
)
def test_required_size_is_sufficient_and_tight(has_rate_column, constraints, message):
    labels, scores = generate_binormal(1000, prior=0.2, signal=2)
    rates = np.where(scores > 1, 1, 0.01)

    def choose_rule(repeat_count):
        """Repeat the rows: only the negatives with a rate column, and otherwise all."""
        row_repeats = np.where(labels & has_rate_column, 1, repeat_count)
        row_indices = np.repeat(np.arange(len(labels)), row_repeats)
        evaluation = isoroc.evaluate(
            labels[row_indices],
            scores[row_indices],
            negative_rate=rates[row_indices] if has_rate_column else None,
        )
        return evaluation.rule("tpr", **constraints)

    with pytest.raises(InputError, match=message) as raised:
        choose_rule(1)
    growth_factor = parse_required_negatives(str(raised.value)) / (~labels).sum()
    assert choose_rule(math.ceil(1.05 * growth_factor)).point.tp > 0
    with pytest.raises(InputError, match="It would take"):
        choose_rule(math.floor(0.8 * growth_factor))
