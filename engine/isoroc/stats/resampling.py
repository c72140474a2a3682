"""Seeded random draws in batches, with results that do not depend on the thread count."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from isoroc.config.scalars import validate_integer
from isoroc.kernels import sizes
from isoroc.kernels.jit.compiler import Array
from isoroc.runtime.threads import parallel_map

_MIN_DRAW_COUNT = 2
_MAX_DRAW_COUNT = 1_000_000
_MAX_SEED = 2**128


class ResamplingPlan(NamedTuple):
    """The number of bootstrap draws and their seed. With a seed of None, each run differs."""

    draw_count: int
    seed: int | None

    @classmethod
    def from_options(cls, draws: int, seed: int | None) -> ResamplingPlan:
        """Validate the public options `draws` and `seed`."""
        if seed is not None:
            seed = validate_integer("seed", seed, 0, _MAX_SEED)
        return cls(validate_integer("draws", draws, _MIN_DRAW_COUNT, _MAX_DRAW_COUNT), seed)

    def run_draws(
        self,
        draw_batch: Callable[[int, np.random.Generator], Array],
        point_count: int,
        thread_count: int,
    ) -> Array:
        """Run all draws in parallel batches, and concatenate the results along the last axis.

        Args:
            draw_batch: A function of a draw count and a random generator. The last axis of its
                result has one element for each draw.
            point_count: The number of curve points in one draw. A batch holds about as many points
                as a shard holds rows.
            thread_count: The number of threads.
        """
        max_batch_size = max(sizes.SHARD_ROWS // point_count, 1)
        batch_sizes = [
            min(max_batch_size, self.draw_count - start)
            for start in range(0, self.draw_count, max_batch_size)
        ]
        generators = np.random.default_rng(self.seed).spawn(len(batch_sizes))

        def run_batch(batch_index: int) -> Array:
            return draw_batch(batch_sizes[batch_index], generators[batch_index])

        results = parallel_map(run_batch, range(len(batch_sizes)), thread_count)
        return np.concatenate(results, axis=-1)
