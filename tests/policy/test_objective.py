"""Validation of the criterion and the constraints."""

import pytest

import isoroc
from support import generate_binormal


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"at_most": {"flagged": 100}}, "for 100%, give 1"),
        ({"at_least": {"tpr": "high"}}, r"at_least\['tpr'\] must be a number"),
        ({"at_least": 0.3}, "at_least must map metric names to targets"),
        ({"at_most": {"fp_rate": 0.1}}, "no metric 'fp_rate'"),
    ],
)
def test_objective_rejects_invalid_constraint(constraints, message):
    evaluation = isoroc.evaluate(*generate_binormal(100))
    with pytest.raises(isoroc.InputError, match=message):
        evaluation.best("tpr", **constraints)
