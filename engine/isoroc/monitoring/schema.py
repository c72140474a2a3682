"""The columns of a summary, and their order."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from isoroc.kernels.intervals import LOWER_TAIL, UPPER_TAIL
from isoroc.kernels.metrics import is_interval_bound
from isoroc.monitoring.drift import DRIFT_METRICS
from isoroc.stats.losses import LOSS_METRICS
from isoroc.stats.point import COUNT_NAMES, POINT_FIELDS

DEFAULT_METRICS = ("tpr", "fpr", "success", "precision", "flagged", "lr_pos")
COST_METRICS = ("saved", "value_tpr")
TAILS_BY_SUFFIX = {"_low": LOWER_TAIL, "_high": UPPER_TAIL}
CHANGE_SUFFIX = "_change"

_AREA_METRICS = ("auc", "average_precision")
_GROUP_METRICS_WITH_INTERVALS = (*_AREA_METRICS, "gini", "prior", *DRIFT_METRICS)


class GroupStatus(IntEnum):
    """The codes of the column `status`, whose values are these names in lower case."""

    OK = 0
    NO_POSITIVES = 1
    NO_NEGATIVES = 2
    ALL_DROPPED = 3
    NO_REFERENCE = 4
    NO_ROWS = 5

    @property
    def text(self) -> str:
        """The value in the column `status`."""
        return self.name.lower()


STATUS_NAMES = tuple(status.text for status in GroupStatus)


def expand_with_bounds(*names: str) -> list[str]:
    """Return each of `names`, followed by the names of its two confidence bounds."""
    return [name + suffix for name in names for suffix in ("", *TAILS_BY_SUFFIX)]


def has_interval(name: str) -> bool:
    """Return whether the metric `name`, or the change in it, has a confidence interval."""
    metric_name = name.removesuffix(CHANGE_SUFFIX)
    return metric_name in _GROUP_METRICS_WITH_INTERVALS or f"{metric_name}_low" in POINT_FIELDS


def _expand_if_has_interval(name: str) -> list[str]:
    return expand_with_bounds(name) if has_interval(name) else [name]


class SummarySchema(NamedTuple):
    """The options that determine the columns of a summary.

    Attributes:
        metrics: The metrics that are reported at the deployed and at the best threshold.
        has_labels: The rows have labels.
        has_rule: There is a deployed rule.
        is_weighted: The rows have weights.
        has_scale: The scores can be converted to probabilities.
        has_reference: The rows are compared with a reference.
        has_rule_intervals: Each metric of the deployed rule is followed by its confidence bounds.
    """

    metrics: Sequence[str]
    has_labels: bool
    has_rule: bool
    is_weighted: bool
    has_scale: bool
    has_reference: bool
    has_rule_intervals: bool

    @property
    def count_columns(self) -> list[str]:
        """The columns that count a group's rows or total their weights."""
        if not self.has_labels:
            return ["n_rows", "n_dropped"]
        names = ["n_pos", "n_neg", "n_dropped"]
        if self.is_weighted:
            names += ["rows_pos", "rows_neg"]
        return names

    @property
    def rule_columns(self) -> list[str]:
        """The metrics of the deployed rule, with any confidence bounds."""
        if not self.has_rule:
            return []
        names = []
        for name in self.metrics:
            names += _expand_if_has_interval(name) if self.has_rule_intervals else [name]
        return list(dict.fromkeys(names))

    @property
    def compared_metrics(self) -> list[str]:
        """The metrics that get a `_change` column. Counts and tuned metrics get none."""
        if not self.has_reference:
            return []
        names = []
        if self.has_labels:
            names += ["prior", *_AREA_METRICS, "ks", "gini", *self._loss_columns]
        for name in self.rule_columns:
            if not is_interval_bound(name) and name not in COUNT_NAMES:
                names.append(name)
        return names

    @property
    def columns(self) -> list[str]:
        """Every column except the keys and `failed`, in order."""
        names = self.count_columns
        if self.has_labels:
            names.append("prior")
        names.append("status")
        if self.has_labels:
            names += [*expand_with_bounds(*_AREA_METRICS), "ks", "gini", *self._loss_columns]
            names += [f"best_{name}" for name in ("threshold", *self.metrics)]
        if self.has_rule:
            names += ["threshold", *self.rule_columns]
        if self.has_rule and self.has_labels:
            names.append("regret")
        if self.has_reference:
            names += [*expand_with_bounds(*DRIFT_METRICS), "moved"]
        for name in self.compared_metrics:
            names += _expand_if_has_interval(name + CHANGE_SUFFIX)
        return names

    @property
    def integer_columns(self) -> list[str]:
        """The columns that hold integers. With weights, only the row counts do."""
        if self.is_weighted:
            candidates = ["n_dropped", "rows_pos", "rows_neg"]
        else:
            best_counts = [f"best_{name}" for name in COUNT_NAMES]
            candidates = [*self.count_columns, *COUNT_NAMES, *best_counts]
        return [name for name in self.columns if name in candidates]

    @property
    def _loss_columns(self) -> Sequence[str]:
        return LOSS_METRICS if self.has_scale else ()
