"""The cross-validated saving of a tuned threshold."""

import numpy as np
import pytest

from isoroc.kernels.confusion import PRIOR_GIVEN, UNIFORM_FIELD_COUNT, Population
from isoroc.kernels.sweep.cross_validation import (
    compute_fold_savings,
    merge_held_out_savings,
    sum_held_out_savings,
)
from isoroc.kernels.sweep.points import CurvePoints
from support import generate_binormal

PRIOR = 0.25
COST_FN = 4.0


def build_curve(labels, tie_size):
    """Return the points and populations of descending scores with `tie_size` rows each."""
    tp = np.cumsum([0.0, *labels]) * tie_size
    fp = np.cumsum([0.0, *~labels]) * tie_size
    population = Population(
        n_pos=tp[-1],
        n_neg=fp[-1],
        prior=PRIOR,
        cost_fn=COST_FN,
        cost_fp=1.0,
        effective_size_pos=tp[-1],
        effective_size_neg=fp[-1],
        z=2.0,
        prior_source=PRIOR_GIVEN,
        cost_flag=0.0,
    )
    populations = np.array(population)[:UNIFORM_FIELD_COUNT].reshape(-1, 1)
    return CurvePoints.from_arrays(np.arange(len(tp)), tp, fp), populations


def test_held_out_saving_is_the_total_cost_fn_for_separated_classes():
    points, populations = build_curve(np.repeat([True, False], 10), tie_size=1000)
    savings = sum_held_out_savings(compute_fold_savings(points, populations))
    assert savings.tolist() == pytest.approx([PRIOR * COST_FN])


@pytest.mark.parametrize("tie_size", [1, 1000])
def test_merge_held_out_savings_matches_the_unsharded_curve(tie_size):
    labels, scores = generate_binormal(300)
    points, populations = build_curve(labels[np.argsort(-scores)], tie_size)
    expected = sum_held_out_savings(compute_fold_savings(points, populations)).item()

    # Consecutive shards share a point.
    shards = [points.take(slice(start, start + 51)) for start in range(0, 300, 50)]
    fold_savings = np.concatenate([compute_fold_savings(shard, populations) for shard in shards])
    assert merge_held_out_savings(fold_savings) == pytest.approx(expected)
