"""The Prometheus textfile."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

import isoroc
from isoroc.report.prometheus import validate_label_names


@pytest.mark.slow
def test_iter_textfile_labels_series_with_sanitized_keys(monitor_output):
    text = monitor_output.textfile_path.read_text()
    families = {family.name: family for family in text_string_to_metric_families(text)}
    failed_labels = [sample.labels for sample in families["isoroc_failed"].samples if sample.value]
    assert failed_labels == [
        {"shop_id": "b", "day": "2026-01-01", "score": "score", "file": "shops"},
        {"shop_id": "c", "day": "2026-01-02", "score": "score", "file": "shops"},
    ]


@pytest.mark.parametrize("name", ["", "1st", "_hidden", "shop id"])
def test_validate_label_names_rejects_invalid_name(name):
    with pytest.raises(isoroc.InputError, match="not a valid Prometheus label name"):
        validate_label_names(["valid_name", name])
