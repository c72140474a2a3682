"""An output file is replaced completely or not at all, and never if it is an input."""

import shutil
import signal
import stat
import subprocess
import time
from pathlib import Path

import polars as pl
import psutil
import pytest

import isoroc
from isoroc.io.writers import atomic
from resource_support import build_file_size_limiter, write_binormal_parquet
from support import COMMAND, TUNING, linux_only, run_cli

POLL_INTERVAL_SECONDS = 0.005
SIGNAL_STATUS_OFFSET = 128  # By convention, signal n causes the exit status 128 + n.


@pytest.fixture(scope="module")
def large_input(tmp_path_factory):
    return write_binormal_parquet(tmp_path_factory.mktemp("large") / "scores.parquet", 4_000_000)


@pytest.fixture
def existing_output(tmp_path):
    """An output of an earlier run. After the test it must be unchanged, with no file beside it."""
    path = tmp_path / "out.csv"
    path.write_text("old")
    yield path
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


@pytest.fixture
def input_path(tmp_path):
    """An input file, which must be unchanged after the test."""
    path = Path(shutil.copy(TUNING, tmp_path))
    yield path
    assert path.read_bytes() == TUNING.read_bytes()


def wait_until_written(process, byte_count):
    while psutil.Process(process.pid).io_counters().write_chars < byte_count:
        assert process.poll() is None
        time.sleep(POLL_INTERVAL_SECONDS)


@linux_only
@pytest.mark.slow
@pytest.mark.parametrize(
    "signal_name",
    [
        "SIGTERM",
        pytest.param("SIGKILL", marks=pytest.mark.extended),
        pytest.param("SIGINT", marks=pytest.mark.extended),
    ],
)
def test_signal_during_write_preserves_existing_output(large_input, existing_output, signal_name):
    signal_number = signal.Signals[signal_name]
    command = [*COMMAND, "evaluate", large_input, "--table", existing_output]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_until_written(process, 20e6)
        process.send_signal(signal_number)
        assert process.communicate(timeout=20) == (b"", b"")
        assert process.returncode in (-signal_number, SIGNAL_STATUS_OFFSET + signal_number)


@linux_only
@pytest.mark.slow
def test_full_disk_preserves_existing_output(large_input, existing_output):
    args = ["evaluate", large_input, "--table", existing_output]
    result = run_cli(*args, status=2, preexec_fn=build_file_size_limiter())
    assert f"Could not write {existing_output}: File too large" in result.stderr


@pytest.mark.parametrize("supports_unnamed_files", [True, False])
def test_invalid_last_row_preserves_existing_output(
    existing_output, supports_unnamed_files, monkeypatch
):
    if not supports_unnamed_files:
        monkeypatch.setattr(atomic, "_open_unnamed_file", lambda directory: None)
    frame = pl.DataFrame({"score": [1.0] * 600_000 + [None]})
    with pytest.raises(isoroc.InputError, match="row 600,001"):
        isoroc.apply(frame, existing_output, threshold=1)


def test_output_keeps_permissions_and_symlink(tmp_path):
    target = tmp_path / "private.csv"
    target.touch(0o600)
    link = tmp_path / "latest.csv"
    link.symlink_to(target)
    evaluation = isoroc.evaluate([1, 0], [2, 1])

    evaluation.write_table(link)

    assert link.readlink() == target
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert pl.read_csv(target).equals(evaluation.table())


@pytest.mark.slow
def test_output_symlink_to_input_is_rejected(tmp_path, input_path):
    link = tmp_path / "link.tsv"
    link.symlink_to(input_path)
    result = run_cli("evaluate", TUNING, "--test", input_path, "--table", link, status=2)
    assert "is an input" in result.stderr
    assert link.resolve() == input_path
    assert sorted(tmp_path.iterdir()) == [link, input_path]


@pytest.mark.slow
def test_output_that_is_standard_input_is_rejected(tmp_path, input_path):
    args = ["apply", "-", "--threshold", 1, "--output", input_path]
    with input_path.open() as stdin:
        result = run_cli(*args, stdin=stdin, status=2)
    assert result.stdout == ""
    assert f"{input_path} is an input" in result.stderr
    assert list(tmp_path.iterdir()) == [input_path]


def test_output_that_is_file_of_input_directory_is_rejected(tmp_path, input_path):
    with pytest.raises(isoroc.InputError, match="is an input"):
        isoroc.evaluate("label", "score", data=tmp_path).write_table(input_path)
