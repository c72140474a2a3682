"""A second process that compiles kernels during a first run, since numba uses only one core.

It compiles the kernels that a job needs last, which the job then finds in the cache. On two cores,
that shortens the first `isoroc evaluate` by about 20%.
"""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np

from isoroc.config.job import JobConfig
from isoroc.config.population import PopulationOptions
from isoroc.execution.plan import build_plan
from isoroc.kernels.batch import CLASSES
from isoroc.kernels.jit.compiler import BEFORE_COMPILE_HOOKS
from isoroc.kernels.jit.intrinsics import KEY_LANES
from isoroc.kernels.keys import MAX_KEY
from isoroc.kernels.sweep.auc import compute_auc_sums
from isoroc.kernels.sweep.hull import compute_hull
from isoroc.kernels.sweep.merge import merge_sorted_classes
from isoroc.kernels.sweep.optimum import compute_metric, find_best_points
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.runtime.resources import count_usable_cores
from isoroc.stats.iso_performance import get_default_criterion
from isoroc.stats.population import ClassSizes, build_populations


@contextmanager
def precompile_in_background(config: JobConfig) -> Iterator[None]:
    """Start the second process at the first cache miss, and kill it when the block ends.

    It never starts on one core or under a memory limit.
    """

    def start_process() -> None:
        options = build_plan(config).population_options
        arguments = [get_default_criterion(options), str(options.prior or "")]
        with suppress(OSError):  # The job then compiles everything itself.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            cleanup.enter_context(process)
            cleanup.callback(process.kill)

    thread_count = config.read.threads or count_usable_cores()
    with ExitStack() as cleanup:
        if thread_count > 1 and config.read.memory is None:
            BEFORE_COMPILE_HOOKS.append(start_process)
            cleanup.callback(BEFORE_COMPILE_HOOKS.clear)
        yield


def _compile_last_kernels(criterion: str, prior: str) -> None:
    """Compile in the reverse of a job's order, so that the two processes meet halfway."""
    options = PopulationOptions(prior=float(prior) if prior else None)
    populations = build_populations(
        options, ClassSizes.from_counts(np.ones((len(CLASSES), 1))), None
    )
    points = CurvePoints.from_arrays(np.arange(2), np.arange(2.0), np.arange(2.0))
    compute_metric("lr_pos_low", points, populations)
    empty_class = (np.full(KEY_LANES + 1, MAX_KEY), np.arange(2))
    merge_sorted_classes(empty_class, empty_class, np.zeros((1, len(CLASSES))))
    find_best_points(criterion, compute_hull(points), populations)
    compute_auc_sums(points, populations)


if __name__ == "__main__":
    gc.disable()  # Compiling creates many objects, and this process is short-lived.
    _compile_last_kernels(*sys.argv[1:])
