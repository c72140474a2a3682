"""Scale."""

import json
import shutil
import sys
from functools import partial

import pytest

import isoroc
from inputs import PRIOR, ROW_COUNT, generate_arrays, write_parquet
from processes import profile_command, run_evaluate_command, run_polars_script, run_process
from results import Target
from timing import measure_jobs

MEASURE_BYTES_PER_ROW = """
import inputs, isoroc

def read_status_bytes(name):
    return next(int(line.split()[1]) for line in open("/proc/self/status") if name in line) * 1024

isoroc.evaluate(*inputs.generate_arrays(row_count=1_000_000)).best()
labels, scores = inputs.generate_arrays()
resident_bytes = read_status_bytes("VmRSS")
open("/proc/self/clear_refs", "w").write("5")  # This resets the peak.
isoroc.evaluate(labels, scores).best()
print((read_status_bytes("VmHWM") - resident_bytes) / len(scores))
"""


def get_parquet_file(directory, row_count):
    path = directory / f"{row_count}.parquet"
    if not path.exists():
        write_parquet(path, row_count)
    return path


def test_summary_memory(bench):
    bytes_per_row = float(run_process(sys.executable, "-c", MEASURE_BYTES_PER_ROW))
    bench.add_quantity("summary: memory beyond the input", bytes_per_row, "bytes a row", 10)


def test_evaluate_command_on_100_million_rows(bench, data_directory):
    path = get_parquet_file(data_directory, 10 * ROW_COUNT)
    bench.run(
        "`isoroc evaluate`, 100 million Parquet rows",
        lambda library: run_evaluate_command(library, path),
        Target(7, {"Polars script": partial(run_polars_script, path)}),
    )
    plain = profile_command(isoroc, "evaluate", path)
    bench.add_quantity("100 million Parquet rows: peak", plain.peak_megabytes, "MB", 1500)
    table_path = data_directory / "table.parquet"
    with_table = profile_command(isoroc, "evaluate", path, "--prior", PRIOR, "--table", table_path)
    bench.add_quantity("the same with `--table`: time", with_table.seconds, "s")
    bench.add_quantity("the same with `--table`: peak", with_table.peak_megabytes, "MB")


@pytest.mark.parametrize("source", ["arrays", "Parquet"])
def test_time_per_row_growth(bench, data_directory, source):
    def build_job(row_count):
        if source == "arrays":
            return partial(isoroc.evaluate, *generate_arrays(row_count=row_count))
        path = get_parquet_file(data_directory, row_count)
        return partial(isoroc.evaluate, "label", "score", data=path)

    large, small = measure_jobs(build_job(10 * ROW_COUNT), build_job(ROW_COUNT))
    work = f"time a row, 100 million over 10 million, {source}"
    bench.add_quantity(work, large.seconds / small.seconds / 10, "times", 1.3)


def test_memory_limit_on_200_million_rows(bench, data_directory):
    path = get_parquet_file(data_directory, 20 * ROW_COUNT)
    work = "200 million rows under `--memory 1GB`"
    bench.run(
        work,
        lambda library: run_evaluate_command(library, path, "--memory", "1GB"),
        Target(1 / 2.5, {"isoroc, no limit": partial(run_evaluate_command, isoroc, path)}),
    )
    profile = profile_command(isoroc, "evaluate", path, "--memory", "1GB")
    bench.add_quantity(f"{work}: peak", profile.peak_megabytes, "MB", 1100)


def test_memory_limit_on_a_billion_rows(bench, data_directory):
    path = get_parquet_file(data_directory, 100 * ROW_COUNT)
    profile = profile_command(isoroc, "evaluate", path, "--memory", "1GB", "--json")
    path.unlink()
    result = json.loads(profile.stdout)
    assert result["n_pos"] + result["n_neg"] == 100 * ROW_COUNT
    work = "a billion rows under `--memory 1GB`"
    bench.add_quantity(f"{work}: time", profile.seconds, "s")
    bench.add_quantity(f"{work}: peak", profile.peak_megabytes, "MB", 1100)


@pytest.mark.skipif(not shutil.which("java"), reason="needs Java")
@pytest.mark.filterwarnings("ignore")
def test_spark_evaluate(bench, data_directory, monkeypatch):
    sql = pytest.importorskip("pyspark.sql")
    mllib = pytest.importorskip("pyspark.ml.evaluation")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    monkeypatch.setenv("PYSPARK_PYTHON", sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.driver.memory": "8g",
    }
    with sql.SparkSession.builder.master("local[*]").config(map=settings).getOrCreate() as spark:
        rows = spark.read.parquet(str(get_parquet_file(data_directory, 2 * ROW_COUNT)))
        evaluator = mllib.BinaryClassificationEvaluator(rawPredictionCol="score", numBins=0)
        bench.run(
            "Spark in local mode, 20 million rows",
            lambda library: library.spark.evaluate("label", "score", data=rows).auc,
            Target(6, {"MLlib, `numBins=0`": partial(evaluator.evaluate, rows)}),
            includes_release=False,  # The executors have only this version.
        )
