"""Parallel maps, and use of the library from several threads and processes."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import isoroc
from isoroc.runtime import threads
from isoroc.runtime.threads import parallel_imap, parallel_map, validate_polars_process
from resource_support import write_binormal_parquet
from support import TUNING, generate_binormal, linux_only, run_python

THREAD_COUNT = 2
MAX_IN_FLIGHT = THREAD_COUNT + 2

WORKER_POOL_SCRIPT = """
import multiprocessing
import sys

import numpy as np

import isoroc

start_method, path = sys.argv[1:]

def evaluate_arrays(_):
    scores = np.arange(400_000.0)
    evaluation = isoroc.evaluate(scores % 3 == 0, scores)
    frames = [evaluation.table(), evaluation.hull(), evaluation.bands(2)]
    return evaluation.auc, evaluation.best().tp, [frame.height for frame in frames]

def evaluate_file(_):
    try:
        return isoroc.evaluate("label", "score", data=path).auc
    except isoroc.InputError as error:
        return str(error)

def run_in_workers(function):
    with multiprocessing.get_context(start_method).Pool(2) as pool:
        return pool.map_async(function, range(2)).get(timeout=60)

if __name__ == "__main__":
    assert run_in_workers(evaluate_file) == [0.7776, 0.7776]
    expected = evaluate_arrays(0)
    assert evaluate_file(0) == 0.7776  # The parent process has now used Polars.
    assert run_in_workers(evaluate_arrays)[0] == expected
    print(run_in_workers(evaluate_file)[0])
"""

GLOBAL_STATE_SCRIPT = """
import logging
import os
import signal
import sys

import numba
import numpy as np
import polars as pl
import pyarrow as pa

def get_global_state():
    return (
        dict(os.environ),
        np.geterr(),
        signal.getsignal(signal.SIGTERM),
        pl.Config.state(),
        list(logging.getLogger().handlers),
        numba.config.CACHE_DIR,
        pa.cpu_count(),
    )

initial_state = get_global_state()
import isoroc
repr(isoroc.evaluate("label", "score", data=sys.argv[1], threads=1))
assert get_global_state() == initial_state
"""


def iter_recorded(items, consumed_items):
    for item in items:
        consumed_items.append(item)
        yield item


def reject_odd(item):
    if item % 2:
        raise ValueError(f"item {item}")
    return item


@pytest.mark.parametrize(("prefetch_count", "initial_count"), [(0, 4), (10, 10), (99, 20)])
def test_parallel_imap_exceeds_bound_only_during_prefetch(prefetch_count, initial_count):
    consumed_items = []
    items = iter_recorded(range(20), consumed_items)
    results = []
    in_flight_counts = []
    for result in parallel_imap(str, items, THREAD_COUNT, prefetch_count):
        in_flight_counts.append(len(consumed_items) - len(results))
        results.append(result)
    assert results == [str(item) for item in range(20)]
    assert in_flight_counts[0] == initial_count
    assert max(in_flight_counts[initial_count - MAX_IN_FLIGHT :]) == MAX_IN_FLIGHT


@pytest.mark.parametrize("prefetch_count", [0, 10])
def test_parallel_imap_starts_lazily_and_stops_on_close(prefetch_count):
    initial_threads = set(threading.enumerate())
    consumed_items = []
    items = iter_recorded(count(), consumed_items)
    results = parallel_imap(str, items, THREAD_COUNT, prefetch_count)
    assert consumed_items == []
    assert next(results) == "0"
    results.close()
    assert len(consumed_items) == max(prefetch_count, MAX_IN_FLIGHT)
    assert set(threading.enumerate()) <= initial_threads


@pytest.mark.parametrize("prefetch_count", [0, 10])
def test_parallel_imap_raises_first_error_in_input_order(prefetch_count):
    results = parallel_imap(reject_odd, range(20), THREAD_COUNT, prefetch_count)
    assert next(results) == 0
    with pytest.raises(ValueError, match=r"item 1$"):
        next(results)


def test_parallel_imap_propagates_input_error():
    items = map(reject_odd, [0, 2, 4, 6, 8, 9])
    results = parallel_imap(str, items, THREAD_COUNT)
    assert [next(results), next(results)] == ["0", "2"]
    with pytest.raises(ValueError, match="item 9"):
        list(results)


@pytest.mark.parametrize("thread_count", [1, 3])
def test_parallel_map_preserves_order_and_propagates_errors(thread_count):
    assert parallel_map(str, range(50), thread_count) == [str(item) for item in range(50)]
    with pytest.raises(ValueError, match="item 3"):
        parallel_map(reject_odd, [0, 2, 3, 4], thread_count)


def test_validate_polars_process_rejects_changed_process_id(monkeypatch):
    monkeypatch.setattr(threads, "_polars_process_id", -1)
    with pytest.raises(isoroc.InputError, match="would hang"):
        validate_polars_process()


@pytest.mark.slow
def test_concurrent_evaluations_match_sequential_ones(tmp_path):
    path = write_binormal_parquet(tmp_path / "scores.parquet", 4_000_000)

    def compute_aucs(seed):
        array_auc = isoroc.evaluate(*generate_binormal(300_000, seed=seed)).auc
        file_auc = isoroc.evaluate("label", "score", data=path).auc
        return array_auc, file_auc

    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(compute_aucs, [0, 1, 0, 1]))
    assert actual == [compute_aucs(0), compute_aucs(1)] * 2


@linux_only
@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize(
    ("start_method", "expected_output"),
    [("fork", "would hang"), ("forkserver", "0.7776"), ("spawn", "0.7776")],
)
def test_worker_processes_never_deadlock_in_polars(tmp_path, start_method, expected_output):
    script = tmp_path / "job.py"
    script.write_text(WORKER_POOL_SCRIPT)
    command = [sys.executable, script, start_method, TUNING]
    process = subprocess.run(command, capture_output=True, text=True)
    assert expected_output in process.stdout, process.stderr


@pytest.mark.slow
def test_evaluate_changes_no_global_state():
    run_python(GLOBAL_STATE_SCRIPT, TUNING)
