"""The manual's examples run, and print what the manual shows."""

import doctest
import importlib
import os
import pkgutil
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import isoroc
from isoroc.kernels.metrics import METRICS, is_interval_bound
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their examples train models, draw charts or start many processes.
EXTENDED_PAGES = {"training.md", "tutorial.md", "reports.md", "monitoring.md"}


def get_page_name(page):
    return page.name


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=pytest.mark.extended if page.name in EXTENDED_PAGES else ())
        for page in PAGES
    ],
    ids=get_page_name,
)
def test_page_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    for block in re.findall(r"```console\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        for example in re.split(r"(?m)^\$ ", block)[1:]:
            command, _, expected = example.partition("\n")
            actual = subprocess.check_output(
                command, shell=True, stderr=subprocess.STDOUT, text=True
            )
            assert doctest.OutputChecker().check_output(expected, actual, doctest.ELLIPSIS), actual
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed


def list_anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=get_page_name)
def test_page_links_resolve(page):
    for link, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (link or page.name)
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)


def test_docstring_examples_pass():
    results = []
    for package_name in ("isoroc.api", "isoroc.policy", "isoroc.stats"):
        package = importlib.import_module(package_name)
        for module in pkgutil.iter_modules(package.__path__, f"{package_name}."):
            results.append(doctest.testmod(importlib.import_module(module.name)))
    assert sum(result.attempted for result in results) > 5
    assert not any(result.failed for result in results)


def test_definitions_page_lists_every_metric():
    page = (ROOT / "docs" / "definitions.md").read_text("utf-8")
    metrics = [name for name in METRICS if not is_interval_bound(name)]
    assert [name for name in metrics if f"`{name}`" not in page] == []


def test_python_page_lists_every_evaluation_member():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    members = [name for name in dir(isoroc.Evaluation) if not name.startswith("_")]
    assert [name for name in members if f"`{name}" not in page] == []


def test_architecture_page_names_existing_files():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    source_files = [path.as_posix() for path in ROOT.glob("[et]*/**/*.py")]
    names = re.findall(r"`([\w/]+\.py)`", page)
    assert names
    assert [
        name for name in names if not any(path.endswith(f"/{name}") for path in source_files)
    ] == []


def test_example_files_match_their_script(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "make.py"))["write_examples"](tmp_path)
    actual = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert actual == {path.name: path.read_text() for path in (ROOT / "examples").glob("*.csv")}
