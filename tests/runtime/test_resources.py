"""Memory accounting, and the errors for jobs that do not fit."""

from unittest import mock

import numpy as np
import polars as pl
import pytest

from isoroc import InputError
from isoroc.runtime.resources import ResourceManager
from isoroc.runtime.spill import Spilled
from support import generate_binormal, run_cli

MIB = 1 << 20


def patch_available_memory(byte_count):
    return mock.patch("isoroc.runtime.resources.get_available_memory", return_value=byte_count)


def test_small_job_does_not_measure_memory():
    resources = ResourceManager(4, None)
    resources.register_store()
    with patch_available_memory(0) as get_available_memory:
        assert resources.can_buffer(MIB)
        assert resources.has_memory_for(MIB)
        assert resources.retain("value", MIB) == "value"
        assert resources.fit_thread_count() == 4
    get_available_memory.assert_not_called()


def test_fit_thread_count_lowers_threads_under_memory_limit():
    with patch_available_memory(400 * MIB):
        assert ResourceManager(8, 500 * MIB).fit_thread_count() == 2


def test_stores_share_buffer_budget():
    resources = ResourceManager(1, None)
    resources.register_store()
    with patch_available_memory(1000 * MIB):
        assert resources.can_buffer(100 * MIB)
        resources.register_store()
        assert not resources.can_buffer(100 * MIB)


def test_child_inherits_accounting_without_changing_parent():
    value = np.arange(3)
    parent = ResourceManager(1, None)
    parent.register_store()
    with patch_available_memory(1000 * MIB) as get_available_memory:
        assert parent.retain(value, 200 * MIB) is value
        parent_file = parent.spill_file
        child = parent.create_child()
        assert isinstance(child.retain(value, 100 * MIB), Spilled)
        assert parent.retain(value, MIB) is value
    assert child.spill_file is not parent_file
    get_available_memory.assert_called_once()


def test_require_memory_reports_sizes_limit_and_hint():
    with patch_available_memory(10**8), pytest.raises(InputError) as error:
        ResourceManager(1, 5 * 10**8).require_memory("The table", 2 * 10**8, "Use fewer rows.")
    assert str(error.value) == (
        "The table needs 200 MB more, and 100 MB are available under memory=500MB. Use fewer rows."
    )


@pytest.fixture(scope="module")
def large_input(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "scores.arrow"
    labels, scores = generate_binormal(5_000_000)
    pl.DataFrame({"label": labels, "score": scores}).write_ipc(path)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["evaluate", "--memory", "50MB"], "Allow more memory"),
        (["compare", "--score", "score", "--score", "score", "--memory", "400MB"], "cannot spill"),
    ],
)
def test_command_fails_if_job_exceeds_memory_limit(large_input, args, message):
    assert message in run_cli(*args, large_input, status=2).stderr
