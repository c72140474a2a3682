"""The error for a metric name from another library suggests the name in isoroc."""

import pickle

import pytest

import isoroc
from isoroc import InputError
from isoroc.errors import UnknownNameError


@pytest.mark.parametrize(
    ("synonym", "expected"),
    [("sensitivity", "tpr"), ("Recall", "tpr"), ("specificity_low", "tnr_low")],
)
def test_unknown_name_error_translates_metric_synonyms(synonym, expected):
    evaluation = isoroc.evaluate([1, 0, 1, 0], [0.875, 0.5, 0.25, 0.0])
    with pytest.raises(InputError, match=f"Did you mean '{expected}'"):
        evaluation.best(synonym)


def test_unknown_name_error_keeps_name_when_pickled():
    error = pickle.loads(pickle.dumps(UnknownNameError.from_candidates("column", "a", ["b"])))
    assert error.name == "a"
    assert str(error).startswith("There is no column 'a'.")
