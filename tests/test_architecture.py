"""Imports point one way, each layer keeps to its libraries, and heavy libraries load lazily."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import isoroc
from support import run_python

PACKAGE = Path(isoroc.__file__).parent
SOURCE_FILES = sorted(PACKAGE.rglob("*.py"))
# From the bottom up. A layer may import those in earlier tuples, but no other in its own.
TIERS = [
    ("errors",),
    ("config", "runtime"),
    ("formatting", "kernels"),
    ("stats", "io"),
    ("policy",),
    ("monitoring",),
    ("execution",),
    ("report",),
    ("api",),
    ("cli", "spark"),
]
TIER_BY_LAYER = {layer: index for index, tier in enumerate(TIERS) for layer in tier}
LAYERS_BY_LIBRARY = {
    "numba": {"kernels"},
    "polars": set(TIER_BY_LAYER) - {"errors", "config", "runtime", "formatting", "kernels"},
    "pyarrow": {"io", "spark"},
    "sqlglot": {"io"},
    "altair": {"report"},
    "pyspark": {"spark"},
    "click": {"cli"},
}


def iter_imports(path):
    """Yield each name that the file `path` imports, split at its dots."""
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def find_source_file(name_parts):
    """Return the file that defines the longest prefix of an imported name."""
    path = PACKAGE.parent.joinpath(*name_parts)
    for candidate in (path.with_suffix(".py"), path / "__init__.py"):
        if candidate in SOURCE_FILES:
            return candidate
    return find_source_file(name_parts[:-1])


def list_loaded_modules(code, *args):
    return set(run_python(f"{code}\nimport sys\nprint(*sys.modules)", *args).stdout.split())


@pytest.mark.parametrize("layer", TIER_BY_LAYER)
def test_layer_imports_point_down(layer):
    paths = [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]
    assert paths
    for path in paths:
        for library, *submodules in iter_imports(path):
            assert layer in LAYERS_BY_LIBRARY.get(library, {layer}), f"{path} imports {library}"
            if library == "isoroc":
                imported = submodules[0] if submodules else "api"
                is_lower = TIER_BY_LAYER.get(imported, TIER_BY_LAYER["api"]) < TIER_BY_LAYER[layer]
                assert imported == layer or is_lower, f"{path} imports {imported}"


def test_import_graph_has_no_cycle():
    graph = {
        path: {find_source_file(name) for name in iter_imports(path) if name[0] == "isoroc"}
        - {path}
        for path in SOURCE_FILES
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCE_FILES)


def test_every_module_is_in_a_layer():
    names = {path.stem for path in PACKAGE.iterdir() if not path.name.startswith("__")}
    assert names == {*TIER_BY_LAYER, "py"}


def test_work_without_kernels_does_not_import_numba(tmp_path):
    code = """
import sys, isoroc, isoroc.cli.evaluate, polars as pl
isoroc.Point.from_counts(tp=8, fn=5, fp=2, tn=23, prior=0.3).to_dict()
pl.DataFrame({"score": [0.1, 0.9]}).write_parquet(sys.argv[1])
assert isoroc.apply(sys.argv[1], sys.argv[2], threshold=0.5).flagged == 1
"""
    modules = list_loaded_modules(code, tmp_path / "in.parquet", tmp_path / "out.parquet")
    assert not {"numba", "llvmlite"} & modules


def test_evaluate_on_arrays_imports_no_dataframe_library():
    modules = list_loaded_modules("import isoroc; repr(isoroc.evaluate([1, 0], [2, 1]))")
    assert not {"polars", "pyarrow", "pandas", "sqlglot"} & modules


def test_command_definitions_import_no_numeric_library():
    assert not {"numba", "polars", "numpy"} & list_loaded_modules("import isoroc.cli.process")
