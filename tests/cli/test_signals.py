"""The exit status and messages of the command when a standard stream fails."""

import os
import shlex
import subprocess

import pytest

from support import COMMAND, TUNING, linux_only

pytestmark = [linux_only, pytest.mark.slow]

SIGPIPE_STATUS = 141


def test_closed_pipe_exits_without_message():
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    command = [*COMMAND, "evaluate", TUNING]
    process = subprocess.run(command, stdout=write_descriptor, stderr=subprocess.PIPE)
    os.close(write_descriptor)
    assert process.returncode == SIGPIPE_STATUS
    assert process.stderr == b""


@pytest.mark.parametrize(
    ("template", "status", "message"),
    [
        ("ulimit -f 1; {isoroc} evaluate {data} --json > out", 2, "File too large"),
        pytest.param(
            "ulimit -f 1; {isoroc} monitor {data} --by score --json > out",
            2,
            "File too large",
            marks=pytest.mark.extended,
        ),
        pytest.param(
            "{isoroc} evaluate {data} > /dev/full", 2, "No space", marks=pytest.mark.extended
        ),
        ("{isoroc} evaluate {data} >&-", 2, "output is closed"),
        ("{isoroc} evaluate - {data} <&-", 2, "input is closed"),
        pytest.param("{isoroc} evaluate {data} <&- 2>&-", 0, "", marks=pytest.mark.extended),
    ],
)
def test_failing_standard_stream_sets_status_and_message(tmp_path, template, status, message):
    command_line = template.format(isoroc=shlex.join(COMMAND), data=shlex.quote(str(TUNING)))
    env = os.environ | {"PYTHONUNBUFFERED": "1"}
    process = subprocess.run(
        ["bash", "-c", command_line], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert process.returncode == status
    assert message in process.stderr
    assert "Traceback" not in process.stderr
