"""The fixtures of the benchmark, and the report that follows it."""

import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from cpuinfo import get_cpu_info

import released
from environments import RANKING_LIBRARIES, create_ranking_environment
from results import Benchmark, ResultTables

PERFORMANCE_PAGE = Path(__file__).parent.parent / "docs" / "performance.md"
LIBRARIES = ("numba", "numpy", "polars", "pyarrow", "polars-ds", "scikit-learn", "lightgbm")
TABLES_KEY = pytest.StashKey[ResultTables]()


def pytest_addoption(parser):
    parser.addoption("--write-docs", action="store_true", help="put the tables in the manual")


def pytest_configure(config):
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Without bytecode, imports are 4 times slower.
    config.stash[TABLES_KEY] = ResultTables()


@pytest.fixture(scope="session", autouse=True)
def released_package(tmp_path_factory):
    released.install_package(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def ranking_libraries(tmp_path_factory):
    return create_ranking_environment(tmp_path_factory.mktemp("ranking"))


@pytest.fixture(scope="session")
def data_directory(tmp_path_factory):
    """A directory for large files, which are deleted as soon as the run ends."""
    directory = tmp_path_factory.mktemp("data")
    yield directory
    for path in directory.iterdir():
        path.unlink()


@pytest.fixture
def bench(request):
    """The benchmark of one test. The docstring of its module is the heading of its section."""
    section = request.module.__doc__.removesuffix(".")
    interleaves_baselines = getattr(request.module, "INTERLEAVES_BASELINES", True)
    return Benchmark(request.config.stash[TABLES_KEY], section, interleaves_baselines)


def describe_machine():
    cpu = get_cpu_info()
    avx512 = "with" if "avx512f" in cpu.get("flags", ()) else "without"
    versions = [f"Python {sys.version_info.major}.{sys.version_info.minor}"]
    versions += [f"{name} {version(name)}" for name in LIBRARIES]
    versions += [requirement.replace("==", " ") for requirement in RANKING_LIBRARIES]
    hardware = f"{cpu['count']} cores, {cpu['brand_raw']}, {avx512} AVX-512"
    return f"Measured on {hardware}. {', '.join(versions)}."


def pytest_terminal_summary(terminalreporter, config):
    tables = config.stash[TABLES_KEY]
    targets = f"Targets: {tables.met_count} met, {tables.missed_count} missed."
    text = f"{describe_machine()} {targets}\n{tables.format_markdown()}\n"
    terminalreporter.write_line(text)
    if config.getoption("write_docs"):
        results_pattern = r"(?s)(?<=<!-- results -->\n).*(?=<!-- end of results -->)"
        page = re.sub(results_pattern, lambda _: text, PERFORMANCE_PAGE.read_text("utf-8"))
        PERFORMANCE_PAGE.write_text(page, "utf-8")
