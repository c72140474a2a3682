"""The last release, importable beside this version so that both run under the same load."""

import importlib
import io
import re
import subprocess
import sys
import tarfile
from pathlib import Path

VERSION = "0.2.0"
COMMIT = "0049c01"
PACKAGE_NAME = "isoroc_released"


def install_package(directory):
    """Extract the release from git into `directory`, as the package PACKAGE_NAME."""
    command = ["git", "archive", f"{COMMIT}:engine/isoroc"]
    archive = subprocess.check_output(command, cwd=Path(__file__).parent.parent)
    package_directory = directory / PACKAGE_NAME
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(package_directory)
    for path in package_directory.rglob("*.py"):
        source = re.sub(r"\bisoroc\b", PACKAGE_NAME, path.read_text("utf-8"))
        path.write_text(source, "utf-8")
    sys.path.append(str(directory))


def get_library():
    """Return the released package. It has the public functions of `isoroc`."""
    return importlib.import_module(PACKAGE_NAME)
