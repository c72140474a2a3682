"""Deferred imports, and the first call of a kernel."""

import pytest

from isoroc.kernels.jit.intrinsics import count_trailing_zeros
from support import run_python

CONCURRENT_FIRST_CALL_SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np

from isoroc.kernels.jit.compiler import KERNELS, is_numba_loaded
from isoroc.kernels.sort.radix import radix_sort

THREAD_COUNT = 4
barrier = Barrier(THREAD_COUNT)
(proxy,) = (proxy for (module, _), proxy in KERNELS.items() if module == radix_sort.__module__)

def sort_keys(_):
    barrier.wait()
    sorted_keys, _ = radix_sort(np.array([3, 1, 2]), np.array([0, 3]))
    assert sorted_keys[1:4].tolist() == [1, 2, 3]
    return proxy.dispatcher

assert not is_numba_loaded()
with ThreadPoolExecutor(THREAD_COUNT) as pool:
    assert len(set(pool.map(sort_keys, range(THREAD_COUNT)))) == 1
assert is_numba_loaded()
"""


@pytest.mark.slow
def test_concurrent_first_calls_import_numba_and_share_dispatcher():
    run_python(CONCURRENT_FIRST_CALL_SCRIPT)


def test_intrinsic_raises_outside_kernel():
    with pytest.raises(TypeError, match="Call it from a kernel"):
        count_trailing_zeros(8)
