"""Whole processes: their output, their time and their peak memory."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

BENCH_DIRECTORY = Path(__file__).parent

# A child's peak starts at its parent's size, so a small process in between does the measuring.
_MEASURE_PEAK_MEMORY = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


class ProcessProfile(NamedTuple):
    stdout: str
    seconds: float
    peak_megabytes: float


def run_process(*command, **environment):
    """Run `command` with these additional environment variables, and return its output."""
    return subprocess.check_output(
        [str(argument) for argument in command],
        env=os.environ | environment,
        cwd=BENCH_DIRECTORY,
        text=True,
    )


def run_command(library, *arguments, wrapper=(), **environment):
    """Run the command line of `library`, which is this version or the release."""
    command = (*wrapper, sys.executable, "-m", library.__name__, *arguments)
    return run_process(
        *command, PYTHONPATH=str(Path(library.__file__).parent.parent), **environment
    )


def profile_command(library, *arguments, **environment):
    """Like `run_command`, but also measure the time and the peak memory."""
    wrapper = (sys.executable, "-S", "-c", _MEASURE_PEAK_MEMORY)
    start = time.perf_counter()
    output = run_command(library, *arguments, wrapper=wrapper, **environment)
    seconds = time.perf_counter() - start
    stdout, _, peak_bytes = output.strip().rpartition("\n")
    return ProcessProfile(stdout, seconds, int(peak_bytes) / 1e6)


def run_evaluate_command(library, *arguments):
    """Return the AUC that `isoroc evaluate` prints."""
    return json.loads(run_command(library, "evaluate", *arguments, "--json"))["auc"]


def run_polars_script(path):
    """Return the AUC that the hand-written script prints for the file `path`."""
    return float(run_process(sys.executable, "baselines.py", path))
