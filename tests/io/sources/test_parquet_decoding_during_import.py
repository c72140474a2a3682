"""Parquet row groups are decoded ahead while numba is imported, if memory is ample."""

import pytest

from resource_support import write_binormal_parquet
from support import run_python

GIB = 1 << 30

PREFETCH_COUNT_SCRIPT = """
import sys

import isoroc
from isoroc.io.sources import parquet
from isoroc.runtime.threads import parallel_imap

path, memory, available_bytes = sys.argv[1:]

def print_prefetch_count(function, items, thread_count, prefetch_count):
    print(prefetch_count)
    return parallel_imap(function, items, thread_count, prefetch_count)

def evaluate_file():
    return isoroc.evaluate("label", "score", data=path, memory=memory or None).to_dict(bands=3)

parquet.get_available_memory = lambda _: int(available_bytes)
parquet.parallel_imap = print_prefetch_count
assert evaluate_file() == evaluate_file()
"""


@pytest.fixture(scope="module")
def large_input(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "scores.parquet"
    return write_binormal_parquet(path, 3_000_000, row_group_size=100_000)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("memory", "available_bytes", "expected"),
    [
        ("", 8 * GIB, ["30", "0"]),
        pytest.param("", GIB, ["0", "0"], marks=pytest.mark.extended),
        pytest.param("4GB", 8 * GIB, ["0", "0"], marks=pytest.mark.extended),
    ],
)
def test_prefetch_requires_first_job_and_ample_memory(
    large_input, memory, available_bytes, expected
):
    process = run_python(PREFETCH_COUNT_SCRIPT, large_input, memory, available_bytes)
    assert process.stdout.split() == expected
