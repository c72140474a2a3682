"""Sample data, file writers and assertions that the tests of the sources share."""

import io

import polars as pl
import pyarrow as pa
import xlsxwriter
from pyarrow import parquet

import isoroc
from support import TUNING

TUNING_FRAME = pl.read_csv(TUNING)

LABELS = [1, 0, 1, 0]
SCORES = [0.875, 0.5, 0.25, 0.0]
SAMPLE_AUC = 0.75


def evaluate_source(data, **options):
    return isoroc.evaluate("label", "score", data=data, **options)


def assert_matches_tuning(data, label="label", score="score", **options):
    """Assert that `data` gives the same curve as the arrays of `TUNING_FRAME`."""
    expected = isoroc.evaluate(TUNING_FRAME["label"].to_numpy(), TUNING_FRAME["score"].to_numpy())
    actual = isoroc.evaluate(label, score, data=data, **options)
    assert actual.table().equals(expected.table())


def list_thresholds(evaluation):
    """List the distinct scores in descending order. The table's first row selects nothing."""
    return evaluation.table()["threshold"][1:].to_list()


def assert_matches_sample(data, label="label", score="score", **options):
    """Assert that `data` has the `SCORES`, and the AUC that they have with the `LABELS`."""
    evaluation = isoroc.evaluate(label, score, data=data, **options)
    assert evaluation.auc == SAMPLE_AUC
    assert list_thresholds(evaluation) == SCORES


def count_group_rows(data, by="k", **options):
    """Return the row count of each non-empty group by its key, in the order of the summary."""
    summary = isoroc.summarize("label", "score", data=data, by=by, **options)
    counts = summary.select(pl.nth(0), row_count=pl.col("n_pos") + pl.col("n_neg"))
    return {key: row_count for key, row_count in counts.rows() if row_count}


def build_sample_table(**columns):
    """Build an Arrow table of `LABELS` and `SCORES`, with additional or replaced `columns`."""
    return pa.table({"label": LABELS, "score": SCORES} | columns)


def format_sample_text(row_template, header=""):
    """Format the sample rows with a template that may use {label}, {score} and {number}."""
    rows = enumerate(zip(LABELS, SCORES, strict=True), start=1)
    return header + "".join(
        row_template.format(label=label, score=score, number=number)
        for number, (label, score) in rows
    )


def capture_bytes(write):
    """Return the bytes that `write` writes to the stream that it receives."""
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def write_ipc_file(table, sink):
    with pa.ipc.new_file(sink, table.schema) as writer:
        writer.write_table(table)


def write_arrow_sources(table, directory):
    """Return `table`, and the paths of its copies as a Parquet file and as an IPC file."""
    parquet_path = directory / "table.parquet"
    ipc_path = directory / "table.arrow"
    parquet.write_table(table, parquet_path)
    write_ipc_file(table, ipc_path)
    return [table, parquet_path, ipc_path]


def write_workbook(path, **rows_by_sheet):
    """Write a workbook whose rows start in column B."""
    with xlsxwriter.Workbook(path) as workbook:
        for sheet_name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(sheet_name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 1, row)


def write_content(directory, content):
    """Write a string as UTF-8, or bytes unchanged, to a file in `directory`. Return its path."""
    path = directory / "scores.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
