import pytest

from support import TEST, run_python

COUNT_CACHE_HITS = """
import sys
from isoroc.cli.process import run_command
from isoroc.kernels.sweep.optimum import build_metric_kernel
run_command(["evaluate", *sys.argv[1:]])
print(len(build_metric_kernel("lr_pos_low").dispatcher.stats.cache_hits))
"""


@pytest.mark.extended
@pytest.mark.slow
@pytest.mark.parametrize(("thread_count", "expected_hits"), [(1, 0), (2, 1)])
def test_second_process_compiles_only_with_several_threads(tmp_path, thread_count, expected_hits):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path)}
    process = run_python(COUNT_CACHE_HITS, TEST, "--threads", thread_count, env=environment)
    assert int(process.stdout.split()[-1]) == expected_hits
