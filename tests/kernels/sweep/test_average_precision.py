"""The confidence interval of average precision."""

import numpy as np
import pytest

import isoroc
from support import generate_binormal


def test_average_precision_interval_matches_known_values():
    evaluation = isoroc.evaluate([1, 1, 0, 1, 0, 0], -np.arange(6), prior=0.2)
    assert evaluation.average_precision_interval() == pytest.approx((0.1392128, 0.9341963))


@pytest.mark.parametrize("prior", [None, 0.01])
def test_average_precision_interval_sums_the_precision_bounds_of_many_points(prior):
    evaluation = isoroc.evaluate(*generate_binormal(2000), prior=prior)
    table = evaluation.table(["tpr", "precision_low", "precision_high"])
    expected = [(table["tpr"].diff() * bound).sum() for bound in table.drop("tpr")]
    assert evaluation.average_precision_interval() == pytest.approx(expected, rel=1e-10)
