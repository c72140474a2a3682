"""Batching and seeding of random draws."""

import numpy as np
import pytest

from isoroc import InputError
from isoroc.stats.resampling import ResamplingPlan
from support import override_sizes


def draw_uniform(draw_count, generator):
    return generator.random((2, draw_count))


def test_run_draws_is_independent_of_thread_count():
    plan = ResamplingPlan.from_options(draws=10, seed=1)
    with override_sizes({"SHARD_ROWS": 12}):
        serial = plan.run_draws(draw_uniform, point_count=4, thread_count=1)
        parallel = plan.run_draws(draw_uniform, point_count=4, thread_count=3)
    assert serial.shape == (2, 10)
    assert len(np.unique(serial)) == serial.size
    np.testing.assert_array_equal(parallel, serial)


@pytest.mark.parametrize(("draws", "seed", "name"), [(1, 0, "draws"), (10, -1, "seed")])
def test_from_options_rejects_values_out_of_range(draws, seed, name):
    with pytest.raises(InputError, match=name):
        ResamplingPlan.from_options(draws, seed)
