import os
import subprocess
lazy import pty

import pytest

import isoroc
from support import COMMAND, TUNING, linux_only, run_cli

pytestmark = pytest.mark.slow


def test_process_prints_version():
    assert isoroc.__version__ in run_cli("--version").stdout


def test_process_exits_with_status_2_on_bad_input():
    result = run_cli("evaluate", "absent.csv", status=2)
    assert result.stderr.startswith("Error: No data file")


@linux_only
def test_process_tells_terminal_that_it_is_compiling(tmp_path):
    controller, terminal = pty.openpty()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [*COMMAND, "evaluate", TUNING, "--threads", "1"]
    with subprocess.Popen(command, stderr=terminal, env=environment) as process:
        os.close(terminal)
        output = b""
        while b"Compiling" not in output:  # The read fails if the process ends without it.
            output += os.read(controller, 100)
        assert process.poll() is None
        process.kill()
    os.close(controller)
