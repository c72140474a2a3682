"""Every file format gives the same result as the same rows in arrays."""

import gzip
import io
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from pyarrow import orc

from isoroc import InputError
from source_support import (
    LABELS,
    SCORES,
    TUNING_FRAME,
    assert_matches_tuning,
    build_sample_table,
    capture_bytes,
    evaluate_source,
    write_content,
    write_workbook,
)
from support import TUNING, run_cli_json, run_python


def write_gzipped_json_lines(path):
    path.write_bytes(gzip.compress(TUNING_FRAME.write_ndjson().encode()))


def write_titled_workbook(path):
    write_workbook(path, data=[["Title"], [], TUNING_FRAME.columns, *TUNING_FRAME.rows()])


WRITERS_BY_SUFFIX = {
    "parquet": TUNING_FRAME.write_parquet,
    "arrow": TUNING_FRAME.write_ipc,
    "arrows": TUNING_FRAME.write_ipc_stream,
    "csv": TUNING_FRAME.write_csv,
    "tsv": partial(TUNING_FRAME.write_csv, separator="\t"),
    "csv.gz": partial(TUNING_FRAME.write_csv, compression="gzip"),
    "csv.zst": partial(TUNING_FRAME.write_csv, compression="zstd"),
    "jsonl": TUNING_FRAME.write_ndjson,
    "jsonl.gz": write_gzipped_json_lines,
    "xlsx": write_titled_workbook,
}


def write_tuning_file(directory, suffix, stem="scores"):
    path = directory / f"{stem}.{suffix}"
    WRITERS_BY_SUFFIX[suffix](path)
    return path


@pytest.mark.parametrize("suffix", WRITERS_BY_SUFFIX)
def test_read_files_reads_each_format_from_path_and_stdin(tmp_path, monkeypatch, suffix):
    path = write_tuning_file(tmp_path, suffix)
    assert_matches_tuning(path)
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(path.read_bytes())))
    assert_matches_tuning("-")


@pytest.mark.slow
@pytest.mark.extended
@pytest.mark.parametrize("suffix", WRITERS_BY_SUFFIX)
def test_command_reads_each_format_from_pipe(tmp_path, suffix):
    content = write_tuning_file(tmp_path, suffix).read_bytes()
    assert run_cli_json("evaluate", "-", input=content)["auc"] == evaluate_source(TUNING).auc


@pytest.mark.slow
def test_parquet_job_imports_neither_polars_nor_other_readers(tmp_path):
    code = """
import sys, isoroc
isoroc.evaluate("label", "score", data=sys.argv[1])
print(*sys.modules)
"""
    modules = set(run_python(code, write_tuning_file(tmp_path, "parquet")).stdout.split())
    assert "isoroc.io.sources.parquet" in modules
    assert modules.isdisjoint({"polars", "pandas", "python_calamine", "deltalake"})
    assert modules.isdisjoint({"isoroc.io.sources.text", "isoroc.io.sources.remote"})


@pytest.mark.parametrize("suffix", sorted(WRITERS_BY_SUFFIX.keys() - {"csv", "tsv"}))
def test_read_file_rejects_truncated_file(tmp_path, suffix):
    path = write_tuning_file(tmp_path, suffix)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="Could not read"):
        evaluate_source(path)


def test_read_files_combines_column_orders_types_and_formats(tmp_path):
    first_rows = TUNING_FRAME[:40].select("score", pl.col("label").cast(bool), extra=1)
    first_rows.write_parquet(tmp_path / "a.parquet")
    TUNING_FRAME[40:].write_csv(tmp_path / "b.csv")
    for data in (tmp_path, tmp_path / "*", sorted(tmp_path.iterdir())):
        assert_matches_tuning(data)

    float32_rows = pl.DataFrame({"label": [1], "score": pl.Series([0.1], dtype=pl.Float32)})
    float32_rows.write_ipc(tmp_path / "c")
    assert evaluate_source(tmp_path).to_dict()["score_precision"] == "float64"


def test_find_files_rejects_duplicate_file(tmp_path):
    path = write_tuning_file(tmp_path, "csv")
    with pytest.raises(InputError, match="named twice"):
        evaluate_source([tmp_path, path])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_find_files_treats_existing_path_as_literal(tmp_path, suffix):
    path = write_tuning_file(tmp_path, suffix, stem="run[1]")
    (tmp_path / f"run1.{suffix}").write_text("label,score\n1,0\n0,1\n")
    assert_matches_tuning(path)


def test_find_files_discovers_hive_partitions_and_skips_spark_metadata(tmp_path):
    for label in (0, 1):
        directory = tmp_path / "site=a%20b" / f"label={label}"
        directory.mkdir(parents=True)
        TUNING_FRAME.filter(label=label).drop("label").write_parquet(directory / "part-0000")
        (directory / ".part-0000.crc").write_bytes(b"crc")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "_temporary").mkdir()
    TUNING_FRAME.write_parquet(tmp_path / "_temporary" / "part-0001")

    paths = list(tmp_path.glob("*/*/part*"))
    for data in (tmp_path, tmp_path / "**", tmp_path / "*/*/part*", paths):
        assert_matches_tuning(data, where="site = 'a b' AND label < 2")


@pytest.mark.parametrize(
    ("data", "message"),
    [("nowhere.csv", "No data file"), ([], "empty|must be a path"), (3, "must be a path")],
)
def test_evaluate_rejects_invalid_source(data, message):
    with pytest.raises(InputError, match=message):
        evaluate_source(data)


SAMPLE_TABLE = build_sample_table()


@pytest.mark.parametrize(
    ("content", "format_name"),
    [
        (bytes(12) + b"\xc2\xea\x81\x60" + bytes(99), "SAS"),
        (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "SAS"),
        (b"$FL2@(#) IBM SPSS STATISTICS", "SPSS"),
        (capture_bytes(SAMPLE_TABLE.to_pandas().to_stata), "Stata"),
        (capture_bytes(partial(SAMPLE_TABLE.to_pandas().to_stata, version=118)), "Stata"),
        (b"% A title\n\n@RELATION scores\n@attribute label {0,1}\n", "ARFF"),
        (capture_bytes(partial(orc.write_table, SAMPLE_TABLE)), "ORC"),
        (capture_bytes(partial(np.savez, label=LABELS, score=SCORES)), "NumPy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_read_file_identifies_unsupported_format(tmp_path, content, format_name):
    with pytest.raises(InputError, match=f"{format_name} file.*load it with"):
        evaluate_source(write_content(tmp_path, content))
