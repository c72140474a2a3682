"""Virtual environments for the baselines that have no build for this version of Python."""

import json
from importlib.metadata import version

import numpy as np

from processes import BENCH_DIRECTORY, run_process
from timing import Measurement

RANKING_LIBRARIES = ("rapidstats==0.4.2", "scors==0.3.0")
DRIFT_LIBRARIES = ("nannyml==0.13.1", "evidently==0.7.23", "pandas<3")
_NO_TELEMETRY = dict.fromkeys(
    ("DO_NOT_TRACK", "NML_DISABLE_USAGE_LOGGING", "NML_DISABLE_USER_ANALYTICS"), "1"
)


class IsolatedEnvironment:
    """Times the jobs of one script of `isolated/`, which runs with other packages."""

    def __init__(self, directory, interpreter, requirements, script):
        self._directory = directory
        self._python = directory / "bin" / "python"
        self._script = BENCH_DIRECTORY / "isolated" / script
        run_process(interpreter, "-m", "venv", directory)
        run_process(self._python, "-m", "pip", "install", "-q", *requirements)

    def measure(self, job_name, *arrays):
        """Time the script's function `job_name` on `arrays`. Loading them is not timed."""
        path = self._directory / "arrays.npz"
        np.savez(path, *arrays)
        environment = {"PYTHONPATH": str(BENCH_DIRECTORY), **_NO_TELEMETRY}
        output = run_process(self._python, self._script, job_name, path, **environment)
        return Measurement(*json.loads(output.splitlines()[-1]))


def create_ranking_environment(directory):
    """Install rapidstats and scors on Python 3.14, with the same NumPy, Polars and pyarrow."""
    requirements = [
        *RANKING_LIBRARIES,
        *(f"{name}=={version(name)}" for name in ("numpy", "polars", "pyarrow")),
    ]
    return IsolatedEnvironment(directory, "python3.14", requirements, "ranking_libraries.py")


def create_drift_environment(directory):
    """Install NannyML and Evidently on Python 3.12, the latest that NannyML runs on."""
    return IsolatedEnvironment(directory, "python3.12", DRIFT_LIBRARIES, "drift_libraries.py")
