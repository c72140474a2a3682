"""After `isoroc warm`, nothing compiles: on this processor or on another."""

import os
import platform
import re
from pathlib import Path

import polars as pl
import pytest

import isoroc
from isoroc.kernels.jit import cache
from support import TEST, TUNING, WEEKS, generate_binormal, run_cli, run_python

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
AVX2_FEATURES = "+" + cache.CPU_FAMILIES.get("x86-64-v3", "").replace(" ", ",+")
PRINT_HOST_FEATURES = "from numba.core.codegen import get_host_cpu_features as get; print(get())"
LIBRARY_CALLS = """
import numpy as np, isoroc
labels = np.arange(50) % 2
scores = np.arange(50.0)
ev = isoroc.evaluate(labels, scores, negative_rate=np.full(50, 0.5))
ev.bootstrap(9), ev.gains(), ev.partial_auc(0.2), ev.estimate_prior(scores), ev.best("kappa")
isoroc.scorer()(labels, scores.astype("float32"))
isoroc.scorer("f1")(labels, scores, 1 + scores)
"""


@x86_only
@pytest.mark.parametrize(
    ("features", "families"),
    [
        (AVX2_FEATURES + ",-avx512f", ["x86-64-v3", "x86-64"]),
        (AVX2_FEATURES.replace("+fma", "-fma"), ["x86-64"]),
        (AVX2_FEATURES + ",+avx512f,+avx512cd", ["x86-64-v3", "x86-64"]),
    ],
)
def test_compatible_targets_exclude_families_with_missing_features(features, families):
    targets = cache.list_compatible_targets(("", "host", features))
    assert [processor for _, processor, _ in targets] == ["host", *families]


def list_processor_environments():
    """Return the variables that make numba act as this processor, and as older ones."""
    environments = [{}, {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": "+sse4.2"}]
    host_features = run_python(PRINT_HOST_FEATURES).stdout.strip().split(",")
    if set(AVX2_FEATURES.split(",")) <= set(host_features):
        environments.append({"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": AVX2_FEATURES})
    return environments


@x86_only
@pytest.mark.extended
@pytest.mark.slow
def test_warm_leaves_nothing_to_compile(tmp_path):
    cache_directory = tmp_path / "cache"
    cache_environment = {"NUMBA_CACHE_DIR": str(cache_directory)}
    assert str(tmp_path) in run_cli("warm", env=os.environ | cache_environment).stdout
    cached_files = set(cache_directory.rglob("*"))
    source = "".join(path.read_text("utf-8") for path in Path(isoroc.__file__).parent.rglob("*.py"))
    cached_kernels = {path.name.partition("-")[0] for path in cached_files}
    assert set(re.findall(r"kernel\ndef (\w+)", source)) <= cached_kernels

    labels, scores = generate_binormal(400_000)
    large = tmp_path / "large.parquet"
    rows = pl.DataFrame({"label": labels, "score": scores.astype("float32"), "w": scores**2})
    rows.with_columns(rounded=pl.col("score").round(1)).write_parquet(large)
    commands = [
        ["evaluate", TUNING, "--test", TEST, "--prior", 0.1, "--bands", 3, "--report", "r.html"],
        ["evaluate", large, "--weight", "w", "--criterion", "f1", "--at-least", "npv=0.1"],
        ["evaluate", large, "--score", "rounded", "--table", "t.csv", "--columns", "mcc,lift_low"],
        ["compare", large, "--score", "score", "--score", "rounded"],
        ["monitor", WEEKS, "--time", "day", "--every", "1w", "--threshold", 0.5],
        ["monitor", large, "--by", "rounded", "--negative-rate", 0.1, "--overall"],
        ["monitor", large, "--no-labels", "--reference", large, "--by", "rounded", "--overall"],
        ["monitor", large, "--reference", large, "--threshold", 1, "--alarm", "lift_change<0"],
        ["apply", TUNING, "--threshold", 0.5, "--output", "out.csv"],
    ]
    outputs_by_processor = []
    for processor_environment in list_processor_environments():
        environment = os.environ | cache_environment | processor_environment
        outputs = [run_cli(*command, env=environment, cwd=tmp_path).stdout for command in commands]
        outputs_by_processor.append(outputs)
        run_python(LIBRARY_CALLS, env=environment)
        assert set(cache_directory.rglob("*")) == cached_files
    assert all(outputs == outputs_by_processor[0] for outputs in outputs_by_processor)


@pytest.mark.slow
def test_warm_reports_unwritable_cache():
    environment = os.environ | {"NUMBA_CACHE_DIR": os.devnull}
    assert "writable" in run_cli("warm", env=environment, status=2).stderr
