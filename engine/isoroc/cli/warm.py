"""`isoroc warm`: compile every kernel, for every processor family of this architecture.

Small jobs of each kind reveal the kernels and their signatures. numba compiles for one processor
in a process, so each family then gets a process of its own.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from isoroc.api.apply import apply
from isoroc.api.compare import compare
from isoroc.api.evaluate import evaluate
from isoroc.api.scorer import scorer
from isoroc.api.summarize import summarize
from isoroc.cli.outputs import print_result
from isoroc.errors import InputError, validate_report_extra
from isoroc.execution.fast_auc import FAST_PATH_LABEL_DTYPES, FAST_PATH_SCORE_DTYPES
from isoroc.kernels import sizes
from isoroc.kernels.batch import Batch, as_readonly
from isoroc.kernels.jit import cache
from isoroc.kernels.jit.compiler import KERNELS, Array
from isoroc.kernels.metrics import METRICS
from isoroc.kernels.partition.partitioner import Partitioner
from isoroc.kernels.sweep.optimum import build_metric_kernel
from isoroc.runtime.resources import count_usable_cores
from isoroc.runtime.threads import parallel_map

_SMALL_ROW_COUNT = 99
# No grid fits these splitters, as with very unevenly distributed scores.
_IRREGULAR_SPLITTERS = np.array([1, 1 << 40])


def run_warm_command() -> int:
    """Fill the kernel cache, and print where it is."""
    cache_directory = cache.save_entry("writable", b"")
    if not cache_directory:
        raise InputError(
            "No directory for compiled kernels is writable. Set NUMBA_CACHE_DIR to one."
        )
    _run_sample_jobs()

    signatures = [
        (kernel_id, signature)
        for kernel_id, kernel in KERNELS.items()
        for signature in kernel.dispatcher.signatures
    ]
    families = list(cache.CPU_FAMILIES)
    process_count = len(families) if count_usable_cores() > 1 else 1
    parallel_map(partial(_compile_for_family, pickle.dumps(signatures)), families, process_count)
    return print_result(
        f"Compiled {len(signatures)} kernels for {', '.join(families)}, in {cache_directory}."
    )


def _run_sample_jobs() -> None:
    """Call every kernel with every signature that a job can give it."""
    random = np.random.default_rng(0)
    row_count = 3 * sizes.SHARD_ROWS
    labels = random.random(row_count) < 0.3
    scores = random.random(row_count)
    _run_array_jobs(labels, scores)
    columns = {"label": labels, "score": scores, "weight": 1 + scores, "key": "a,b"}
    frame = pl.DataFrame(columns).head(_SMALL_ROW_COUNT)
    _run_frame_jobs(frame)
    with TemporaryDirectory() as directory:
        _run_file_jobs(frame, Path(directory))


def _run_array_jobs(labels: Array, scores: Array) -> None:
    compute_auc = scorer()
    for score_dtype, label_dtype in product(FAST_PATH_SCORE_DTYPES, FAST_PATH_LABEL_DTYPES):
        compute_auc(
            labels[:_SMALL_ROW_COUNT].astype(label_dtype),
            scores[:_SMALL_ROW_COUNT].astype(score_dtype),
        )
    for score_dtype in FAST_PATH_SCORE_DTYPES:
        typed_scores = scores.astype(score_dtype)
        evaluate(labels, typed_scores)
        evaluate(labels, typed_scores.round(1))  # Few distinct scores are pre-aggregated.
        batch = Batch(as_readonly(typed_scores), as_readonly(labels))
        Partitioner(1.0, _IRREGULAR_SPLITTERS).partition([batch], 1)


def _run_frame_jobs(frame: pl.DataFrame) -> None:
    costs: tuple[str | float, ...] = ("weight", 2.0)
    for weight, prior, cost in product((None, "weight"), (None, 0.1), costs):
        comparison = compare(
            "label", "score", "weight", data=frame, weight=weight, prior=prior, cost_fn=cost
        )
        comparison.first.table(["threshold", *METRICS])
        comparison.to_dict(draws=2)
        summarize(
            "label",
            "score",
            data=frame,
            weight=weight,
            cost_fn=cost,
            by="key",
            threshold=0.5,
            reference=frame,
        )
    summarize(None, "score", data=frame.cast({"score": pl.Float32}), labels=False)
    evaluate("label", "score", data=frame).bootstrap(2)


def _run_file_jobs(frame: pl.DataFrame, directory: Path) -> None:
    frame.write_csv(directory / "input.csv")
    apply(directory / "input.csv", directory / "output.csv", threshold=0.5)
    frame.write_json(directory / "input.json")
    evaluation = evaluate("label", "score", data=directory / "input.json")
    with suppress(InputError):
        validate_report_extra()
        evaluation.report(directory / "report.html")  # This caches the bundled JavaScript.


def _compile_for_family(pickled_signatures: bytes, family: str) -> None:
    environment = os.environ | {"NUMBA_CPU_NAME": family, "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-P", "-m", __name__]
    status = subprocess.run(command, input=pickled_signatures, env=environment).returncode
    if status:
        raise InputError(f"Compiling for {family} failed, with exit status {status}.")


def _compile_signatures() -> None:
    """Compile the signatures that the parent process wrote to standard input."""
    for metric in METRICS:
        build_metric_kernel(metric)
    for (module, name), signature in pickle.load(sys.stdin.buffer):
        import_module(module)  # This registers the module's kernels.
        KERNELS[module, name].dispatcher.compile(signature)


if __name__ == "__main__":
    _compile_signatures()
