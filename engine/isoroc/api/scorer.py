"""`scorer`: one metric as a function, for training loops and cross-validation."""

from dataclasses import replace
from inspect import Signature, signature

import numpy as np

from isoroc.config.job import EVALUATE_OPTIONS, JobConfig
from isoroc.config.options import (
    InputOptions,
    ReadOptions,
    SamplingOptions,
)
from isoroc.config.population import PopulationOptions
from isoroc.config.scalars import validate_number
from isoroc.config.types import (
    DEFAULT_DIRECTION,
    ColumnLike,
    ConstraintTargets,
    Direction,
    MissingPolicy,
    WeightKind,
)
from isoroc.errors import InputError, UnknownNameError
from isoroc.execution.evaluate import run_evaluation
from isoroc.execution.fast_auc import compute_fast_auc
from isoroc.execution.plan import build_plan
from isoroc.kernels.metrics import HIGH, METRICS
from isoroc.policy.objective import Objective
from isoroc.policy.optimize import NoThresholdError, find_best_point, get_worst_value
from isoroc.stats.curve import Curve
from isoroc.stats.curve_metrics import CURVE_METRIC_NAMES, compute_curve_metric
from isoroc.stats.score_order import ScoreOrder


class Scorer:
    """A function of labels, scores and optional weights. It pickles, and threads can share it."""

    greater_is_better: bool
    """False for a metric such as a cost or an error rate."""

    def __init__(self, metric: str, objective: Objective | None, config: JobConfig) -> None:
        self.__name__ = metric
        self.greater_is_better = objective is None or METRICS[metric].sense == HIGH
        self._objective = objective  # None for a metric of the whole curve.
        self._config = config
        self._has_fast_path = metric == "auc" and config.read.positive is None
        (direction,) = config.rule.get_directions(1)
        self._sign = ScoreOrder(direction).sign
        # scikit-learn reads the default of `pos_label` to select the column of `predict_proba`.
        *parameters, pos_label = signature(self.__call__).parameters.values()
        self.__signature__ = Signature(
            [*parameters, pos_label.replace(default=config.read.positive)]
        )

    def __call__(
        self,
        y_true: ColumnLike,
        y_score: ColumnLike,
        sample_weight: ColumnLike | None = None,
        *,
        pos_label: object = None,
    ) -> float:
        """Compute the metric for these rows. `pos_label` overrides the scorer's `positive`."""
        if self._has_fast_path and sample_weight is None and pos_label is None:
            auc = compute_fast_auc(y_true, y_score, self._sign)
            if auc is not None:
                return auc

        inputs = InputOptions(label=y_true, scores=(y_score,), weight=sample_weight)
        config = replace(self._config, inputs=inputs)
        if pos_label is not None:
            config = replace(config, read=replace(config.read, positive=pos_label))
        curve = run_evaluation(config).curve
        if config.read.positive is None and isinstance(np.asarray(y_true).flat[0], str | bytes):
            raise InputError(
                "The labels are text, so give positive= to isoroc.scorer. Without it, "
                "scikit-learn may pass the other class's probabilities."
            )
        return self._compute_metric(curve)

    def _compute_metric(self, curve: Curve) -> float:
        if self._objective is None:
            return compute_curve_metric(curve, self.__name__)
        try:
            point = find_best_point(curve, self._objective)
        except NoThresholdError:
            return get_worst_value(self.__name__, curve.evaluator.population)
        return float(getattr(point, self.__name__))

    def __repr__(self) -> str:
        return f"isoroc.scorer({self.__name__!r})"


def scorer(
    figure: str = "auc",
    *,
    at_least: ConstraintTargets = None,
    at_most: ConstraintTargets = None,
    prior: float | None = None,
    negative_rate: float | None = None,
    cost_fn: float = PopulationOptions.cost_fn,
    cost_fp: float | None = None,
    cost_flag: float = PopulationOptions.cost_flag,
    level: float = SamplingOptions.level,
    weight_kind: WeightKind = ReadOptions.weight_kind,
    positive: object = None,
    direction: Direction = DEFAULT_DIRECTION,
    missing: MissingPolicy = ReadOptions.missing,
    threads: int | None = None,
) -> Scorer:
    """Return a function `(y_true, y_score, sample_weight=None) -> float`, for training and tuning.

    It takes the options of `evaluate` that are not columns. Invalid options are refused here, and
    invalid rows on each call.

    Other Parameters:
        figure: "auc", "average_precision", a confidence limit of either, "ks" or "gini". Or any
            metric of a threshold, which then gives its value at the best threshold.
        at_least: Constraints on that threshold, as for `Evaluation.best`. If no threshold meets
            them, the function returns the metric's worst value.
        at_most: Likewise.

    >>> recall = scorer("tpr", at_most={"fpr": 0.25})
    >>> recall([1, 0, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.6, 0.3, 0.1])
    0.5
    """
    return _build_scorer(**locals())


def _build_scorer(
    figure: str, at_least: ConstraintTargets, at_most: ConstraintTargets, **options: object
) -> Scorer:
    metric = str(figure)
    objective = None
    if metric in METRICS:
        objective = Objective.from_options(metric, at_least, at_most)
    elif metric not in CURVE_METRIC_NAMES:
        raise UnknownNameError.from_candidates("metric", metric, [*CURVE_METRIC_NAMES, *METRICS])
    elif at_least or at_most:
        raise InputError(f"{metric} describes the whole curve, so it takes no at_least or at_most.")

    for name in ("negative_rate", "cost_fn", "cost_fp"):  # A column would fit only one call.
        if options[name] is not None:
            validate_number(name, options[name])
    config = JobConfig.from_keywords(EVALUATE_OPTIONS, label=(), scores=((),), **options)
    build_plan(config)  # This validates the options together.
    return Scorer(metric, objective, config)
