"""The charts of a monitoring report."""

import pytest

from report_support import read_page_data

pytestmark = [pytest.mark.slow, pytest.mark.extended]


def test_monitoring_charts_order_segments_by_priority(monitor_output):
    charts = read_page_data(monitor_output.report_path)["charts"]
    assert list(charts) == ["auc", "flagged"]
    (columns,) = charts["auc"]["datasets"].values()
    assert list(zip(columns["segment"], columns["outcome"], strict=True)) == [
        ("shop id=c", "passed"),
        ("shop id=c", "failed"),
        ("shop id=b", "failed"),
        ("shop id=b", "passed"),
        ("shop id=a", "passed"),
        ("shop id=a", "passed"),
    ]
