"""The layout of the arrays that hold populations and moments."""

import numpy as np
import pytest

from isoroc.kernels import confusion
from isoroc.kernels.batch import AMOUNT, AMOUNT_CROSS, AMOUNT_SQUARES, CLASSES, WEIGHT_SQUARES
from isoroc.kernels.confusion import FIELD_INDEX, Population, get_moments_at, get_population_at
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.kernels.sweep.weight_bounds import MAX_WEIGHT_ABOVE, MAX_WEIGHT_BELOW

WEIGHT_MOMENT_INDICES = {
    WEIGHT_SQUARES: (confusion.SQUARES_NEG, confusion.SQUARES_POS),
    MAX_WEIGHT_ABOVE: (confusion.MAX_ABOVE_NEG, confusion.MAX_ABOVE_POS),
    MAX_WEIGHT_BELOW: (confusion.MAX_BELOW_NEG, confusion.MAX_BELOW_POS),
}
COST_SUM_INDICES = {
    AMOUNT: (confusion.AMOUNT_NEG, confusion.AMOUNT_POS),
    AMOUNT_SQUARES: (confusion.AMOUNT_SQUARES_NEG, confusion.AMOUNT_SQUARES_POS),
    AMOUNT_CROSS: (confusion.AMOUNT_CROSS_NEG, confusion.AMOUNT_CROSS_POS),
}


@pytest.mark.parametrize(
    "field_count", [FIELD_INDEX.weight_pos, FIELD_INDEX.amount_neg, len(Population._fields)]
)
def test_get_population_at_uses_defaults_for_missing_fields(field_count):
    populations = np.random.default_rng(0).random((field_count, 3))
    assert get_population_at(populations, 1) == Population(*populations[:, 1])


@pytest.mark.parametrize(
    ("field", "indices_by_name"),
    [("weight_moments", WEIGHT_MOMENT_INDICES), ("cost_sums", COST_SUM_INDICES)],
)
def test_moment_indices_match_the_kernel_columns(field, indices_by_name):
    random = np.random.default_rng(0)
    sums = {name: random.random((3, len(CLASSES))) for name in indices_by_name}
    points = CurvePoints.from_arrays(np.arange(3), np.arange(3.0), np.arange(3.0), sums)
    moments = get_moments_at(getattr(points.get_kernel_columns(with_cost_sums=True), field), 1)
    for name, indices in indices_by_name.items():
        assert [moments[index] for index in indices] == sums[name][1].tolist()
