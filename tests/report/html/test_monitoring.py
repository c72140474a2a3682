"""The report of `monitor`."""

import numpy as np
import polars as pl
import pytest

from support import generate_binormal, run_cli

pytestmark = [pytest.mark.slow, pytest.mark.extended]

PANELS_PER_ROW = 3


def test_monitoring_page_distinguishes_ongoing_from_past_failures(monitor_output):
    html = monitor_output.report_path.read_text("utf-8")
    assert "<h1>Failing now: 1 of 3 segments</h1>" in html
    assert html.index("since 2026-01-02") < html.index("no longer: last on 2026-01-01")


def test_monitoring_page_lists_ongoing_failures_first(open_report, report_path, shops_path):
    run_cli(
        *("monitor", shops_path, "--by", "shop", "--time", "day", "--every", "1d"),
        *("--threshold", 3, "--min-rows", 9, "--require", "auc>0.9", "--report", report_path),
        status=3,
    )
    page = open_report(report_path)
    assert page.inner_text("h1") == "Failing now: 1 of 20 segments"
    assert "regret" in page.locator("dt").all_inner_texts()

    first_row, *other_rows = page.locator("table").first.locator("tbody tr").all_inner_texts()
    assert "x19x" in first_row
    assert "since 2026-02-26\t4 of 59" in first_row
    assert len(other_rows) == 19
    assert all("no longer: last on 2026-01-07" in row for row in other_rows)

    chart = page.locator("#chart-auc")
    panel_titles = chart.locator(".role-title-text text", has_text="shop=")
    assert len(set(panel_titles.all_text_contents())) == 12
    for outcome in ("not judged", "failed, no figure"):
        assert chart.locator(f'.role-mark [aria-label*="outcome: {outcome};"]').count() == 1

    # Only the failing shop has an unevaluated window, and its panel is in the first row.
    title_offsets = sorted(round(title.bounding_box()["y"]) for title in panel_titles.all())
    unevaluated_marker = chart.locator(".role-mark [aria-label*='not judged']")
    assert unevaluated_marker.bounding_box()["y"] < title_offsets[PANELS_PER_ROW]


def test_monitoring_page_stays_small_with_many_groups(open_report, report_path, tmp_path):
    row_indices = np.arange(200_000)
    labels, scores = generate_binormal(len(row_indices))
    days = pl.Series(row_indices % 400).cast(pl.Date)
    columns = {"label": labels, "score": scores, "segment": row_indices // 4000, "day": days}
    input_path = tmp_path / "input.parquet"
    pl.DataFrame(columns).write_parquet(input_path)
    run_cli(
        *("monitor", input_path, "--by", "segment", "--time", "day", "--every", "1d"),
        *("--threshold", 1, "--require", "auc>0.6", "--report", report_path),
        status=3,
    )
    assert "of 50 segments" in open_report(report_path).inner_text("h1")
