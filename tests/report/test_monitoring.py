"""The text of a monitoring summary."""

import pytest

pytestmark = pytest.mark.slow


def test_format_summary_states_assumptions(monitor_output):
    assert "12 positives (label = 1, 50% of the file), 12 negatives" in monitor_output.stdout
    assert "flag when score >= 0.5" in monitor_output.stdout
    assert "windows of 1d, time zone UTC" in monitor_output.stdout


def test_format_summary_has_row_per_group(monitor_output):
    assert monitor_output.stdout.count("2026-01-01") == 3
    assert monitor_output.stdout.count("2026-01-02") == 3
