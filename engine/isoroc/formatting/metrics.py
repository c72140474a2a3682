"""Metric labels, and the table that shows operating points side by side."""

from collections.abc import Mapping, Sequence

from isoroc.formatting.elements import TableRows
from isoroc.formatting.numbers import MetricMapping, format_metric, format_number

_METRIC_SYNONYMS = {
    "success": "accuracy",
    "tpr": "recall, sensitivity",
    "fpr": "1 - specificity",
    "tnr": "specificity",
    "precision": "PPV",
    "lr_pos": "LR+",
    "lr_neg": "LR-",
}
_CONFUSION_ROWS = (("positives", "tp", "fn"), ("negatives", "fp", "tn"))


def format_metric_label(name: str) -> str:
    """Return the metric `name`, followed by its synonyms in parentheses if it has any."""
    if name in _METRIC_SYNONYMS:
        return f"{name} ({_METRIC_SYNONYMS[name]})"
    return name


def build_metric_table(
    columns: Mapping[str, MetricMapping], metric_names: Sequence[str]
) -> TableRows:
    """Build a header row, two rows of confusion counts, and a row for each of `metric_names`.

    `columns` maps a column title to the metric values of one operating point, which include `tp`,
    `fn`, `fp` and `tn`.
    """
    rows = [["", *columns]]
    for class_name, flagged_name, unflagged_name in _CONFUSION_ROWS:
        cells = [
            f"{format_number(metrics[flagged_name])} / {format_number(metrics[unflagged_name])}"
            for metrics in columns.values()
        ]
        rows.append([f"{class_name} flagged / not", *cells])
    for name in metric_names:
        cells = [format_metric(metrics, name) for metrics in columns.values()]
        rows.append([format_metric_label(name), *cells])
    return rows
