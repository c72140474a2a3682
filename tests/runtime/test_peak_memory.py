"""The peak resident size of large jobs under a memory limit, each in a separate process."""

import json
from typing import NamedTuple

import polars as pl
import pytest

from support import COMMAND, TUNING, generate_binormal, linux_only, run_python

pytestmark = [linux_only, pytest.mark.slow, pytest.mark.extended]

STREAM_SCRIPT = """
import json
import logging
import os
import sys
import tempfile

import numpy as np
import pyarrow as pa

import isoroc

batch_count, memory_limit = json.loads(sys.argv[1])

def generate_batch(seed):
    random = np.random.default_rng(seed)
    labels = random.random(500_000) < 0.2
    scores = (random.normal(size=len(labels)) + labels).round(15)
    return pa.record_batch({"label": labels, "score": scores, "g": seed * labels % 3})

def open_stream():
    batches = map(generate_batch, range(batch_count))
    return pa.RecordBatchReader.from_batches(generate_batch(0).schema, batches)

def compute_pooled_results():
    evaluation = isoroc.evaluate(
        "label", "score", data=open_stream(), memory=memory_limit, prior=0.1
    )
    results = [
        evaluation.best().tp,
        evaluation.best("f1").fp,
        evaluation.at(0.5).tp,
        *evaluation.bands(3)["n_pos"],
        round(evaluation.auc, 12),
        sum(frame.height for frame in evaluation.table_batches(["tp"])),
    ]
    assert not os.listdir(tempfile.gettempdir())
    try:
        evaluation.table()
    except isoroc.InputError as error:
        print(error, file=sys.stderr)
    return results

def compute_grouped_results():
    summary = isoroc.summarize("label", "score", data=open_stream(), by="g", memory=memory_limit)
    return list(summary["best_threshold"])

def read_peak_bytes():
    with open("/proc/self/status") as status:
        return next(1024 * int(line.split()[1]) for line in status if "VmHWM" in line)

logging.basicConfig(level="INFO")
results = compute_pooled_results() + compute_grouped_results()
print(json.dumps([results, read_peak_bytes()]))
"""

PEAK_MEMORY_SCRIPT = """
import resource
import subprocess
import sys

subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class StreamJob(NamedTuple):
    results: list
    peak_bytes: int
    log: str


def run_stream_job(temp_directory, batch_count, memory_limit):
    arguments = json.dumps([batch_count, memory_limit])
    process = run_python(STREAM_SCRIPT, arguments, env={"TMPDIR": str(temp_directory)})
    assert not list(temp_directory.iterdir())
    results, peak_bytes = json.loads(process.stdout)
    return StreamJob(results, peak_bytes, process.stderr)


def measure_peak_bytes(*args):
    """Run the `isoroc` command with `args`, and return its peak resident size."""
    return int(run_python(PEAK_MEMORY_SCRIPT, *COMMAND, *args).stdout)


def test_stream_larger_than_memory_limit_gives_same_results(tmp_path):
    memory_limit = 550_000_000
    unlimited = run_stream_job(tmp_path, 60, None)
    run_stream_job(tmp_path, 20, memory_limit)  # Compilation needs memory too, so do it first.
    limited = run_stream_job(tmp_path, 60, memory_limit)
    assert limited.results == unlimited.results
    assert limited.peak_bytes < 1.1 * memory_limit < unlimited.peak_bytes
    assert "Spilling" in limited.log
    assert "write_table" in limited.log


def test_many_groups_wide_keys_and_apply_stay_under_memory_limit(tmp_path):
    path = tmp_path / "in.parquet"
    labels, scores = generate_binormal(1_200_000)
    frame = pl.DataFrame({"label": labels, "score": scores}).with_columns(g=pl.row_index() // 4)
    wide_keys = (pl.col("g") % 50).cast(str).str.pad_end(1000, "x")
    frame.lazy().with_columns(wide=wide_keys).sink_parquet(path)
    apply_options = ["--threshold", 1, "--output", tmp_path / "out.parquet"]

    # Compile the kernels first.
    measure_peak_bytes("monitor", TUNING, "--by", "label")
    measure_peak_bytes("apply", TUNING, *apply_options)

    for args in (
        ["monitor", path, "--by", "g", "--json"],
        ["monitor", path.as_uri(), "--by", "wide"],
        ["apply", path, *apply_options],
    ):
        assert measure_peak_bytes(*args, "--memory", "800MB") < 800e6, args


def test_label_join_with_reference_stays_under_memory_limit(tmp_path):
    scores_path = tmp_path / "in.parquet"
    labels_path = tmp_path / "labels.parquet"
    output_path = tmp_path / "out.arrow"
    args = ["monitor", scores_path, "--labels", labels_path, "--on", "id"]
    args += ["--reference", scores_path, "--by", "g", "--output", output_path]

    def write_inputs(row_count):
        labels, scores = generate_binormal(row_count)
        frame = pl.DataFrame({"label": labels, "score": scores})
        frame = frame.with_columns(g=pl.row_index() % 99, id=pl.format("tx-{}", pl.row_index()))
        frame.write_parquet(scores_path, row_group_size=1 << 18)
        frame.reverse().write_parquet(labels_path, row_group_size=1 << 18)

    write_inputs(999)
    measure_peak_bytes(*args)  # Compile the kernels first.

    write_inputs(16_000_000)
    assert measure_peak_bytes(*args, "--memory", "800MB") < 800e6
    summary = pl.read_ipc(output_path.read_bytes())
    assert summary["auc_change"].abs().max() < 1e-12
