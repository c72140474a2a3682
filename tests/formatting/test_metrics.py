"""The table of operating points."""

from isoroc.formatting.metrics import build_metric_table


def test_build_metric_table_lists_counts_then_metrics():
    metrics = {"tp": 1, "fn": 3, "fp": 2, "tn": 1000, "tpr": 0.25, "f1": 0.5}
    metrics |= {"tpr_low": 0.1, "tpr_high": 0.7}
    assert build_metric_table({"rule": metrics}, ["tpr", "f1"]) == [
        ["", "rule"],
        ["positives flagged / not", "1 / 3"],
        ["negatives flagged / not", "2 / 1,000"],
        ["tpr (recall, sensitivity)", "0.25 (0.1 to 0.7)"],
        ["f1", "0.5"],
    ]
