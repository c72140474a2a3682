"""The metrics of a complete curve, for one curve or for arrays of groups."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import override

import numpy as np

from isoroc.kernels.confusion import Population
from isoroc.kernels.jit.compiler import Array, FloatOrArray
from isoroc.kernels.sweep.auc import AucStatistics
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import Columns, MetricEvaluator

# The order is that of the keys in a serialized decision.
CURVE_METRIC_NAMES = (
    "auc",
    "auc_low",
    "auc_high",
    "average_precision",
    "average_precision_low",
    "average_precision_high",
    "ks",
    "gini",
)

type Interval = tuple[FloatOrArray, FloatOrArray]


class CurveMetrics(ABC):
    """A property for each metric. Each is computed when it is read, and an interval only once."""

    def __init__(self, auc_statistics: AucStatistics) -> None:
        self._auc_statistics = auc_statistics

    @property
    def auc(self) -> FloatOrArray:
        """The area under the ROC curve."""
        return self._auc_statistics.auc

    @property
    def auc_low(self) -> FloatOrArray:
        """The lower confidence bound of `auc`."""
        low, _ = self._auc_interval
        return low

    @property
    def auc_high(self) -> FloatOrArray:
        """The upper confidence bound of `auc`."""
        _, high = self._auc_interval
        return high

    @property
    @abstractmethod
    def average_precision(self) -> FloatOrArray:
        """The area under the precision-recall curve, at the population's prior."""

    @property
    def average_precision_low(self) -> FloatOrArray:
        """The lower confidence bound of `average_precision`."""
        low, _ = self._precision_interval
        return low

    @property
    def average_precision_high(self) -> FloatOrArray:
        """The upper confidence bound of `average_precision`."""
        _, high = self._precision_interval
        return high

    @property
    def ks(self) -> FloatOrArray:
        """The Kolmogorov-Smirnov statistic."""
        return self._auc_statistics.ks

    @property
    def gini(self) -> FloatOrArray:
        """The Gini coefficient, `2 * auc - 1`."""
        return self._auc_statistics.gini

    @property
    def gini_low(self) -> FloatOrArray:
        """The lower confidence bound of `gini`."""
        return 2.0 * self.auc_low - 1.0

    @property
    def gini_high(self) -> FloatOrArray:
        """The upper confidence bound of `gini`."""
        return 2.0 * self.auc_high - 1.0

    @cached_property
    def _auc_interval(self) -> Interval:
        return self._auc_statistics.compute_auc_interval(self._get_population())

    @cached_property
    def _precision_interval(self) -> Interval:
        return self._compute_precision_interval()

    @abstractmethod
    def _get_population(self) -> Population: ...

    @abstractmethod
    def _compute_precision_interval(self) -> Interval: ...


class PooledCurveMetrics(CurveMetrics):
    """The metrics of one `Curve`. Only those of average precision can take another sweep."""

    def __init__(self, curve: Curve) -> None:
        super().__init__(curve.auc_statistics)
        self._curve = curve

    @property
    @override
    def average_precision(self) -> float:
        return self._curve.compute_average_precision()

    @override
    def _get_population(self) -> Population:
        return self._curve.evaluator.population

    @override
    def _compute_precision_interval(self) -> Interval:
        return self._curve.compute_average_precision_interval()


class GroupCurveMetrics(CurveMetrics):
    """The metrics of each group of `evaluator`. The arrays are the fields of `Statistics`."""

    def __init__(
        self, auc_sums: Array, precision_bounds: Array, evaluator: MetricEvaluator
    ) -> None:
        super().__init__(AucStatistics(*auc_sums.T))
        self._precision_bounds = precision_bounds
        self._evaluator = evaluator

    @property
    @override
    def average_precision(self) -> FloatOrArray:
        return self._auc_statistics.compute_average_precision(self._get_population())

    def compute_columns(self, *names: str) -> Columns:
        """Compute an array of shape [group] for each metric in `names`."""
        return {name: getattr(self, name) for name in names}

    @override
    def _get_population(self) -> Population:
        return self._evaluator.group_populations

    @override
    def _compute_precision_interval(self) -> Interval:
        low, high = self._precision_bounds.T
        return np.minimum(low, 1.0), np.minimum(high, 1.0)


def compute_curve_metric(curve: Curve, name: str) -> float:
    """Compute only the metric `name`, which is one of `CURVE_METRIC_NAMES`."""
    return float(getattr(PooledCurveMetrics(curve), name))


def compute_curve_metrics(curve: Curve) -> dict[str, float]:
    """Compute every metric in `CURVE_METRIC_NAMES`."""
    metrics = PooledCurveMetrics(curve)
    return {name: float(getattr(metrics, name)) for name in CURVE_METRIC_NAMES}
