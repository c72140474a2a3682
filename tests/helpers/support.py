"""Hypothesis strategies, assertions and process runners that the tests share."""

import io
import json
import math
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from itertools import product
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from hypothesis import strategies as st

from isoroc.cli.process import run_command
from isoroc.kernels import sizes
from isoroc.kernels.batch import CLASSES, WEIGHT
from isoroc.kernels.keys import decode_key
from isoroc.kernels.sweep.merge import sweep_all_points
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.runtime.resources import ResourceManager

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
TUNING = ROOT / "examples" / "tuning.csv"
TEST = ROOT / "examples" / "test.csv"
WEEKS = ROOT / "examples" / "weeks.csv"
FRAUD = ROOT / "examples" / "fraud.csv"
COMMAND = [sys.executable, "-m", "isoroc"]
PROCESS_TIMEOUT_SECONDS = 300

EDGE_CASE_SCORES = [
    *(0.0, -0.0, math.inf, -math.inf),
    *(0.3, 0.30000000000000004, 5e-324, 1.7e308, -1.7e308, 1.0),
]
scores = (
    st.sampled_from(EDGE_CASE_SCORES) | st.integers(-3, 3).map(float) | st.floats(allow_nan=False)
)
weights = st.sampled_from([0.0, 0.25, 1.0, 1.0, 2.0, 3.5, 1000.0])  # Their sums are exact.
priors = st.none() | st.sampled_from([0.5, 0.25, 0.35, 0.001, 1e-9, 1 - 2**-20])

# With sizes this small, a few rows reach the code paths that otherwise need millions.
size_overrides = st.fixed_dictionaries(
    {
        "BATCH_ROWS": st.sampled_from([2, 7, 1 << 19]),
        "INITIAL_BUCKETS": st.sampled_from([2, 5, 1 << 8]),
        "FIRST_RUN_ROWS": st.sampled_from([2, 9, 1 << 21]),
        "SHARD_ROWS": st.sampled_from([1, 2, 5, 1 << 17]),
        "POINTS_PER_RANGE": st.sampled_from([1, 2, 1 << 6]),
        "GROUPS_PER_CHUNK": st.sampled_from([1, 2, 1 << 15]),
        "RUN_ROWS": st.sampled_from([4, 11, 1 << 24]),
        "SAMPLES_PER_BUCKET": st.sampled_from([1, 4, 64]),
    }
)

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="relies on Linux")


@st.composite
def cases(draw, max_rows=25):
    """Draw labels, scores and options for `evaluate`. Both classes are present."""
    rows = draw(st.lists(st.tuples(st.booleans(), scores, weights), max_size=max_rows))
    rows += [(True, draw(scores), 1.0), (False, draw(scores), 2.0)]
    rows = draw(st.permutations(rows))
    labels, score_values, row_weights = map(list, zip(*rows, strict=True))
    dtype = draw(st.sampled_from(["float64", "float32"]))
    with np.errstate(over="ignore"):
        score_values = np.array(score_values).astype(dtype)
    options = {
        "prior": draw(priors),
        "direction": draw(st.sampled_from(["higher", "lower"])),
        "weight": draw(st.sampled_from([None, row_weights])),
        "cost_fn": draw(st.sampled_from([1.0, 5.0])),
    }
    return np.array(labels), score_values, options


def generate_binormal(row_count, prior=0.3, seed=0, signal=1.5):
    """Return labels, and unit normal scores whose mean is `signal` higher for positives."""
    random = np.random.default_rng(seed)
    labels = random.random(row_count) < prior
    return labels, random.normal(size=row_count) + signal * labels


def override_sizes(overrides):
    """Patch the constants of `kernels.sizes` that `overrides` names."""
    return mock.patch.multiple(sizes, **overrides)


def force_spill(enabled=True):
    """Patch `ResourceManager` so that every run is written to disk."""

    def spill_value(resources, value, byte_count):
        return resources.spill_file.store(value)

    retain = spill_value if enabled else ResourceManager.retain
    return mock.patch.object(ResourceManager, "retain", retain)


def approx_value(expected, rel=1e-11):
    """Compare with `expected`, which may be a Fraction or NaN."""
    return pytest.approx(float(expected), rel=rel, abs=1e-15, nan_ok=True)


def is_same_threshold(actual, expected):
    """Compare exactly. None and NaN both stand for the empty selection."""
    if actual is None:
        actual = math.nan
    return actual == expected or (math.isnan(actual) and math.isnan(expected))


def assert_running_sums(shards, batch):
    """Check every payload's running sum at each distinct score against a sum over `batch`."""
    shard_points = shards.map(lambda _, shard: sweep_all_points(shard).drop_shared_start(1))
    points = CurvePoints.concatenate(shard_points)
    thresholds = sorted(set(batch.score.tolist()), reverse=True)
    assert decode_key(points.keys, -1.0).tolist() == thresholds

    actual = {**points.sums, WEIGHT: np.column_stack([points.fp, points.tp])}
    assert actual.keys() == {WEIGHT, *batch.payloads}
    for name, label in product(actual, CLASSES):
        is_carried = name in batch.payloads and batch.class_specific.get(name, label) == label
        payload = batch.payloads[name] if is_carried else float(name == WEIGHT)
        values = payload * (batch.label == label)
        expected = [values[batch.score >= threshold].sum() for threshold in thresholds]
        assert actual[name][:, label].tolist() == expected


class CommandResult(NamedTuple):
    stdout: str
    stderr: str


def run_cli(*args, status=0, **subprocess_options):
    """Run the `isoroc` command in a new process, and assert that it exits with `status`."""
    command = [*COMMAND, *map(str, args)]
    process = subprocess.run(command, capture_output=True, **subprocess_options)
    result = CommandResult(process.stdout.decode(), process.stderr.decode())
    assert process.returncode == status, result.stderr
    assert "Traceback" not in result.stderr
    return result


def call_cli(*args, status=0):
    """Like `run_cli`, but in this process, which is far quicker."""
    stdout = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    stderr = io.StringIO()
    with redirect_stdout(stdout), redirect_stderr(stderr), mock.patch.dict(os.environ):
        actual_status = run_command([str(argument) for argument in args])
    assert actual_status == status, stderr.getvalue()
    return CommandResult(stdout.buffer.getvalue().decode(), stderr.getvalue())


def parse_strict_json(text):
    def reject_constant(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=reject_constant)


def run_cli_json(*args, **options):
    return parse_strict_json(run_cli(*args, "--json", **options).stdout)


def call_cli_json(*args, **options):
    return parse_strict_json(call_cli(*args, "--json", **options).stdout)


def run_python(code, *args, env=None, **subprocess_options):
    """Run `code` in a new interpreter, and assert that it succeeds."""
    process = subprocess.run(
        [sys.executable, "-c", code, *map(str, args)],
        capture_output=True,
        text=True,
        env=os.environ | (env or {}),
        timeout=PROCESS_TIMEOUT_SECONDS,
        **subprocess_options,
    )
    assert process.returncode == 0, process.stderr
    return process


def skip_unless(is_available, reason):
    """Skip the test or module, or fail if ISOROC_TEST_ALL forbids skipping."""
    if is_available:
        return
    if os.environ.get("ISOROC_TEST_ALL"):
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)
