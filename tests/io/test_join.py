"""Labels from a separate source give the same results as a file that already has them."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
from isoroc import InputError
from isoroc.runtime.resources import ResourceManager
from support import WEEKS, force_spill, override_sizes, size_overrides

ROWS = pl.read_csv(WEEKS).with_row_index("id").head(400)
SCORES = ROWS.drop("label")
LABELS = ROWS.select("id", "label").reverse()

optional_ids = st.none() | st.integers(0, 12)
score_rows = st.tuples(optional_ids, st.sampled_from("ab"), st.integers(0, 5))


def summarize_rows(data, by="country", **options):
    return isoroc.summarize("label", "score", data=data, by=by, **options)


def force_partitioning(enabled):
    """Patch `ResourceManager` so that only a few ids can be joined at a time."""
    if not enabled:
        return nullcontext()
    return mock.patch.multiple(
        ResourceManager,
        has_memory_for=lambda _, byte_count: byte_count < 3000,
        require_memory=lambda *_: None,
    )


@given(
    st.lists(score_rows, min_size=1, max_size=30),
    st.dictionaries(optional_ids, st.sampled_from(["yes", "no", None])),
    st.sampled_from([pl.Int16, pl.Float64, pl.String]),
    size_overrides,
    st.booleans(),
)
def test_join_assigns_label_by_id(rows, label_by_id, id_dtype, sizes, is_low_memory):
    score_schema = {"id": pl.Int64, "country": pl.String, "score": pl.Int64}
    scores = pl.DataFrame(rows, score_schema, orient="row")
    label_schema = {"id": id_dtype, "label": pl.String}
    labels = pl.DataFrame(list(label_by_id.items()), label_schema, orient="row", strict=False)
    row_labels = [None if row_id is None else label_by_id.get(row_id) for row_id in scores["id"]]
    joined = scores.with_columns(label=pl.Series(row_labels, dtype=pl.String))

    with override_sizes(sizes), force_spill(is_low_memory), force_partitioning(is_low_memory):
        actual = summarize_rows(scores.lazy(), labels=labels, on="id", missing="drop", threshold=2)
        expected = summarize_rows(joined.lazy(), missing="drop", threshold=2)
    assert actual.equals(expected)


@pytest.mark.parametrize("is_low_memory", [False, True])
def test_join_matches_text_ids_after_normalization(tmp_path, is_low_memory):
    score_path = tmp_path / "scores.parquet"
    SCORES.with_columns(id=pl.format("é{}", "id")).write_parquet(score_path)
    label_path = tmp_path / "labels.csv"
    labels = LABELS.with_columns(id=pl.format(" e\u0301{} ", "id"), label=pl.col("label") == 1)
    labels.write_csv(label_path, separator=";")
    with force_spill(is_low_memory), force_partitioning(is_low_memory):
        actual = summarize_rows(score_path, labels=[label_path], on="ID")
        assert actual.equals(summarize_rows(ROWS))


@pytest.mark.parametrize("is_low_memory", [False, True])
def test_join_matches_numeric_ids_across_formats(tmp_path, is_low_memory):
    csv_path = tmp_path / "first.csv"
    LABELS[:99].cast({"id": pl.Float64}).write_csv(csv_path)
    json_path = tmp_path / "second.jsonl"
    LABELS[99:].write_ndjson(json_path)
    with force_spill(is_low_memory), force_partitioning(is_low_memory):
        actual = summarize_rows(SCORES, labels=[csv_path, json_path], on="ID")
        assert actual.equals(summarize_rows(ROWS))


def test_join_matches_binary_ids():
    binary_ids = pl.format("é{}", "id").cast(pl.Binary)
    scores = SCORES.with_columns(id=binary_ids)
    labels = LABELS.with_columns(id=binary_ids)
    assert summarize_rows(scores, labels=labels, on="id").equals(summarize_rows(ROWS))


def test_join_distinguishes_zero_padded_ids_from_integers():
    labels = LABELS.with_columns(id=pl.format("0{}", "id"))
    actual = summarize_rows(SCORES, labels=labels, on="id", missing="drop")
    assert set(actual["status"]) == {"all_dropped"}


def test_join_distinguishes_ids_beyond_float_precision():
    ids = 2**62 + np.arange(4)
    scores = pl.DataFrame({"id": ids, "score": [4, 3, 2, 1]})
    labels = pl.DataFrame({"id": list(map(str, ids)), "label": [1, 1, 0, 0]})
    assert summarize_rows(scores, labels=labels, on="id", by=None)["auc"].item() == 1


@pytest.mark.parametrize("reference", [ROWS[:200], SCORES[:200]], ids=["labelled", "unlabelled"])
def test_join_supplies_labels_of_reference_unless_it_has_them(reference):
    where = "Label >= 0"
    expected = summarize_rows(ROWS[200:], reference=ROWS[:200], where=where)
    actual = summarize_rows(SCORES[200:], reference=reference, labels=LABELS, on="id", where=where)
    assert actual.equals(expected)


@pytest.mark.parametrize("is_low_memory", [False, True])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": LABELS[5:]}, "no label matches the 'id'.* 5 rows, first at row 396"),
        ({"labels": LABELS.vstack(LABELS[7])}, "id = 392 more than once"),
        ({"labels": LABELS.with_columns(label="id")}, "two classes"),
        ({"labels": LABELS.with_columns(label=pl.col("id") % 3)}, "two classes"),
        ({"labels": LABELS.drop("id")}, "In the labels: There is no column 'id'"),
        ({"labels": LABELS, "on": None}, "together with on"),
        ({"on": "id"}, "together with on"),
        ({"labels": LABELS, "on": ["id", "day"]}, "must be a column name"),
        ({"labels": LABELS.to_pandas()["label"]}, "not this Series"),
        ({"labels": LABELS, "on": "label"}, "both the label and the id"),
    ],
)
def test_join_rejects_invalid_input(options, message, is_low_memory):
    with pytest.raises(InputError, match=message), force_partitioning(is_low_memory):
        summarize_rows(SCORES, **{"on": "id"} | options)
