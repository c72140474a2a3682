"""Files and the command line."""

import sys
from functools import cache, partial

import polars as pl
import pytest

import isoroc
import released
from inputs import PRIOR, build_frame, get_arrays
from processes import (
    BENCH_DIRECTORY,
    profile_command,
    run_command,
    run_evaluate_command,
    run_polars_script,
    run_process,
)
from results import MAX_SLOWDOWN, Target
from timing import Measurement, measure_jobs

SMALL_FILE = BENCH_DIRECTORY.parent / "examples" / "tuning.csv"
LAYOUTS = {
    "": lambda rows: rows.cast({"label": pl.Int64}),
    ", text labels": lambda rows: rows.with_columns(
        label=pl.when("label").then(pl.lit("yes")).otherwise(pl.lit("no"))
    ),
    ", 50 columns": lambda rows: rows.with_columns(
        (pl.row_index() % (7 + index)).alias(str(index)) for index in range(48)
    ),
}


def write_frame(rows, path):
    write = rows.write_csv if path.suffix == ".csv" else rows.write_parquet
    write(path)


def get_input_file(directory, file_format, layout=""):
    path = directory / f"rows{layout}.{file_format.lower()}"
    if not path.exists():
        write_frame(LAYOUTS[layout](build_frame()), path)
    return path


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("file_format", "read_file", "ratio"),
    [("Parquet", pl.read_parquet, None), ("CSV", pl.read_csv, 0.67)],
)
def test_evaluate_file(bench, data_directory, file_format, read_file, ratio, layout):
    path = get_input_file(data_directory, file_format, layout)
    bare_read = partial(read_file, path, columns=["label", "score"])
    bench.run(
        f"`evaluate`, {file_format}{layout}",
        lambda library: library.evaluate("label", "score", data=path).auc,
        Target(None if layout else ratio, {"Polars, bare read": bare_read}),
    )


@pytest.mark.parametrize(
    ("file_format", "scan_file", "sink_file", "ratio"),
    [
        ("Parquet", pl.scan_parquet, pl.LazyFrame.sink_parquet, 1 / 1.2),
        ("CSV", pl.scan_csv, pl.LazyFrame.sink_csv, 1),
    ],
)
def test_apply(bench, data_directory, file_format, scan_file, sink_file, ratio):
    path = get_input_file(data_directory, file_format)
    output = path.with_stem("output")
    bench.run(
        f"`apply`, {file_format}",
        lambda library: float(library.apply(path, output, threshold=0.5).flagged),
        Target(ratio, {"Polars, copy": lambda: sink_file(scan_file(path), output)}),
    )


def test_write_table(bench, data_directory):
    path = data_directory / "table.parquet"
    polars_path = data_directory / "polars_table.parquet"
    get_evaluation = cache(lambda library: library.evaluate(*get_arrays(), prior=PRIOR))
    evaluation = get_evaluation(isoroc)
    bench.run(
        "`write_table`, Parquet",
        lambda library: get_evaluation(library).write_table(path),
        Target(
            0.83,
            {"Polars, the ready frame": partial(evaluation.table().write_parquet, polars_path)},
        ),
    )
    for rows, max_ratio in (("all", 0.5), ("corners", None)):
        evaluation.write_table(path, rows=rows)
        size_ratio = path.stat().st_size / polars_path.stat().st_size
        work = f'the size of that file over Polars\', `rows="{rows}"`'
        bench.add_quantity(work, size_ratio, "times", max_ratio)


@pytest.mark.parametrize(
    ("file_format", "shape", "ratio"),
    [
        ("Parquet", "probabilities", 2.3),
        ("Parquet", "sorted by score", None),
        ("Parquet", "a distribution that changes halfway", None),
        ("CSV", "probabilities", None),
    ],
)
def test_evaluate_command(bench, data_directory, file_format, shape, ratio):
    path = data_directory / f"process.{file_format.lower()}"
    write_frame(build_frame(shape).cast({"label": pl.Int8}), path)
    work = f"`isoroc evaluate`, {file_format}"
    bench.run(
        work if shape == "probabilities" else f"{work}, {shape}",
        lambda library: run_evaluate_command(library, path, "--prior", PRIOR),
        Target(ratio, {"Polars script": partial(run_polars_script, path)}),
    )


def test_evaluate_command_on_small_file(bench):
    import_scikit_learn = partial(run_process, sys.executable, "-c", "import sklearn.metrics")
    bench.run(
        "`isoroc evaluate`, 100 rows",
        lambda library: run_evaluate_command(library, SMALL_FILE),
        Target(1, {"`import sklearn.metrics`": import_scikit_learn}),
    )


def test_help_command(bench):
    bench.run(
        "`isoroc --help`",
        lambda library: run_command(library, "--help"),
        Target(
            None, {"`import click`": partial(run_process, sys.executable, "-c", "import click")}
        ),
    )


def test_first_run(bench, tmp_path_factory):
    def time_first_run(library):
        cache_directory = str(tmp_path_factory.mktemp("kernels"))
        return profile_command(
            library, "evaluate", SMALL_FILE, NUMBA_CACHE_DIR=cache_directory
        ).seconds

    pairs = [(time_first_run(isoroc), time_first_run(released.get_library())) for _ in range(3)]
    seconds, release_seconds = map(min, zip(*pairs, strict=True))
    release = {f"isoroc {released.VERSION}": Measurement(release_seconds)}
    bench.add_ratio("the first run ever, compiling", seconds, 1, release, release_seconds)
    assert seconds <= MAX_SLOWDOWN * release_seconds


def test_warm_command(bench, tmp_path):
    profile = profile_command(isoroc, "warm", NUMBA_CACHE_DIR=str(tmp_path))
    bench.add_quantity("`isoroc warm`", profile.seconds, "s")


def test_evaluate_command_outputs(bench, data_directory):
    path = get_input_file(data_directory, "Parquet")
    evaluate = partial(run_command, isoroc, "evaluate", path, "--prior", PRIOR)
    plain, with_report, with_table = measure_jobs(
        evaluate,
        partial(evaluate, "--report", data_directory / "report.html"),
        partial(evaluate, "--table", data_directory / "table.parquet"),
    )
    bench.add_quantity("what `--report` adds", with_report.seconds - plain.seconds, "s", 2)
    bench.add_quantity("what `--table` adds", with_table.seconds - plain.seconds, "s")
