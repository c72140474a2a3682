"""The on-disk cache of compiled kernels."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

import isoroc
from isoroc.kernels.jit import cache
from support import linux_only, run_python

AUC_SCRIPT = """
import logging
import sys

import numpy as np

import isoroc

dtype, log_level = sys.argv[1:]
logging.basicConfig(level=log_level)
print(isoroc.evaluate([1, 0, 1, 0], np.array([4, 3, 2, 1], dtype)).auc)
"""

REVERSED_ENCODING_SOURCE = """
from isoroc.kernels.jit.compiler import inline

original_encode_score = encode_score

@inline
def encode_score(score, sign):
    return original_encode_score(score, -sign)
"""


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_list_cache_directories", lambda: [tmp_path])
    return tmp_path


@pytest.fixture
def cold_package(tmp_path):
    """The directory of a copy of the package without compiled kernels."""
    source = Path(isoroc.__file__).parent
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(source, tmp_path / "isoroc", ignore=ignore)


def run_auc_script(package, dtype="float64", log_level="INFO", **env):
    env |= {"PYTHONPATH": str(package.parent), "NUMBA_CACHE_DIR": ""}
    return run_python(AUC_SCRIPT, dtype, log_level, env=env)


def test_load_entry_rejects_renamed_or_corrupt_file(cache_directory):
    assert cache.save_entry("a", b"code") == cache_directory
    assert cache.load_entry("a") == b"code"
    path = cache_directory / "a"
    shutil.copy(path, cache_directory / "b")
    assert cache.load_entry("b") == b""
    path.write_bytes(path.read_bytes()[:-1])
    assert cache.load_entry("a") == b""


@linux_only
def test_load_entry_rejects_file_that_other_users_can_write(cache_directory):
    cache.save_entry("a", b"code")
    path = cache_directory / "a"
    path.chmod(0o646)
    assert cache.load_entry("a") == b""
    path.chmod(0o644)
    assert cache.load_entry("a") == b"code"
    other_user_status = SimpleNamespace(st_mode=0o644, st_uid=os.geteuid() + 1)
    with mock.patch("os.fstat", return_value=other_user_status):
        assert cache.load_entry("a") == b""


def test_save_entry_returns_none_without_writable_directory(monkeypatch):
    monkeypatch.setattr(cache, "_list_cache_directories", lambda: [Path(os.devnull, "isoroc")])
    assert cache.save_entry("a", b"code") is None
    assert cache.load_entry("a") == b""


@pytest.mark.slow
@pytest.mark.extended
def test_cache_handles_concurrent_writers_corruption_and_source_change(cold_package):
    dtypes = ["float64", "float32", "float64"]
    with ThreadPoolExecutor(len(dtypes)) as pool:
        processes = list(pool.map(lambda dtype: run_auc_script(cold_package, dtype), dtypes))
    assert {process.stdout for process in processes} == {"0.75\n"}
    for dtype in ("float64", "float32"):
        assert run_auc_script(cold_package, dtype).stderr == ""

    (entry,) = cold_package.rglob("_sort_subarrays-*.kernel")
    content = entry.read_bytes()
    for corrupt_content in (b"", content[:900] + bytes(900) + content[1800:]):
        entry.write_bytes(corrupt_content)
        process = run_auc_script(cold_package)
        assert process.stdout == "0.75\n"
        assert process.stderr.count("Compiling") == 1

    # The kernels that call `encode_score` are in other files.
    with (cold_package / "kernels" / "keys.py").open("a") as callee_file:
        callee_file.write(REVERSED_ENCODING_SOURCE)
    assert run_auc_script(cold_package).stdout == "0.25\n"


@pytest.mark.slow
@pytest.mark.extended
def test_kernels_run_without_writable_cache_directory(cold_package):
    # A regular file at this path prevents even root from creating the directory.
    (cold_package / "kernels" / "jit" / "__pycache__").touch()
    process = run_auc_script(
        cold_package, log_level="WARNING", HOME=os.devnull, XDG_CACHE_HOME=os.devnull
    )
    assert process.stdout == "0.75\n"
    assert process.stderr == ""
    assert list(cold_package.rglob("*.kernel")) == []
