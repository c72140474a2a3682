"""Values in temporary files."""

import pickle

import numpy as np
import pytest

import isoroc
from isoroc.runtime.spill import SpillFile, load_spilled
from resource_support import build_file_size_limiter, write_binormal_parquet
from support import force_spill, generate_binormal, linux_only, run_cli


def test_writing_to_loaded_array_leaves_file_unchanged():
    spilled = SpillFile().store(np.arange(5))
    load_spilled(spilled)[:] = 0
    assert load_spilled(spilled).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(("length", "is_reused"), [(10_500, True), (100_000, False)])
def test_store_reuses_extent_only_if_value_fits(length, is_reused):
    file = SpillFile()
    original = file.store(np.zeros(10_000))
    neighbor = file.store(np.ones(10))
    replacement = file.store(np.arange(length), overwrite=original)
    assert (replacement.extent == original.extent) == is_reused
    np.testing.assert_array_equal(load_spilled(replacement), np.arange(length))
    np.testing.assert_array_equal(load_spilled(neighbor), np.ones(10))


def test_spilled_evaluation_is_picklable():
    with force_spill():
        evaluation = isoroc.evaluate(*generate_binormal(1000), weight=np.arange(1000))
    restored = pickle.loads(pickle.dumps(evaluation, protocol=5))
    assert restored.table().equals(evaluation.table())


@linux_only
@pytest.mark.slow
def test_full_temp_directory_error_names_tmpdir(tmp_path):
    content = write_binormal_parquet(tmp_path / "scores.parquet", 400_000).read_bytes()
    result = run_cli("evaluate", "-", status=2, input=content, preexec_fn=build_file_size_limiter())
    assert "TMPDIR" in result.stderr
