"""The order of a summary's rows, and the matching of groups with those of a reference."""

import polars as pl
import pytest

from isoroc.monitoring.summary import compute_sort_order
from monitoring_support import build_score_frame, summarize
from support import WEEKS, approx_value


@pytest.mark.parametrize("key", ["key", "*", "^key$"])
def test_compute_sort_order_is_stable_with_nulls_last(key):
    frame = pl.DataFrame({key: [2, None, 1, 2, 1]})
    assert compute_sort_order(frame, [key]).tolist() == [2, 4, 0, 3, 1]


def test_groups_match_reference_keys_across_dtypes_and_windows(tmp_path):
    rows = pl.read_csv(WEEKS).with_columns(shop=pl.col("country").rank("dense"))
    reference_rows = rows.filter(pl.col("shop") < 3).select(
        "label", "score", pl.col("shop").cast(pl.Float64)
    )
    reference_path = tmp_path / "reference.csv"
    reference_rows.write_csv(reference_path)
    summary = summarize(
        rows.filter(pl.col("shop") > 1),
        reference=reference_path,
        by="shop",
        time="day",
        every="1w",
        since="2026-02-09",
    )
    assert summary["status"].to_list() == ["no_rows", "ok", "no_reference"]
    assert summary["shop"].to_list() == [1, 2, 3]

    reference_auc = summarize(reference_rows.filter(shop=2))["auc"].item()
    expected_change = approx_value(summary["auc"][1] - reference_auc)
    assert summary["auc_change"].to_list() == [None, expected_change, None]


def test_status_is_no_reference_if_all_reference_rows_are_dropped():
    reference_rows = build_score_frame([1.0, None], group=["a", "b"])
    current_rows = reference_rows.fill_null(2)
    summary = summarize(
        current_rows, labels=False, by="group", reference=reference_rows, missing="drop"
    )
    assert summary["status"].to_list() == ["ok", "no_reference"]
