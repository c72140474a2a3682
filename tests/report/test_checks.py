"""The messages about the checks of a monitoring summary."""

import pytest

pytestmark = pytest.mark.slow


def test_format_check_failures_lists_failed_groups(monitor_output):
    assert "auc>0.9 fails in 2 of 6 groups:" in monitor_output.stderr
    assert "shop id=b, day=2026-01-01: 0" in monitor_output.stderr
    assert "shop id=c, day=2026-01-02: 0" in monitor_output.stderr
    assert "shop id=a" not in monitor_output.stderr


def test_format_check_notes_counts_exempt_groups(monitor_output):
    assert "Exempt, with under 2 rows: 0 groups." in monitor_output.stderr
