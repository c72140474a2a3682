"""Computation of the data that charts and HTML reports display.

A page contains no input rows, but its reader can change the prior. The rule is therefore
precomputed at many priors, and each point has the columns from which a formula in the page derives
its metrics at any prior.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from isoroc.io.scan import InputDescription
from isoroc.kernels.metrics import METRICS, is_interval_bound, strip_bound_suffix
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.policy.decision import Decision
from isoroc.policy.sensitivity import compute_thresholds_by_prior, list_round_priors
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import DEFAULT_COLUMNS, Columns, MetricEvaluator, build_frame
from isoroc.stats.lookup import find_points_at_keys
from isoroc.stats.table import compute_hull_table, downsample_curve

DEFAULT_BAND_COUNT = 4  # Charts and reports show this many risk bands if none are requested.
NO_RULE_INDEX = -1  # At this prior, no threshold satisfies the constraints.

_MAX_HULL_VERTICES = 1000
_BASE_COLUMNS = ("threshold", "tp", "fp", "tpr", "fpr")
_PRIOR_INDEPENDENT_METRICS = ("tpr", "fpr", "tnr", "fnr", "youden", "lr_pos", "lr_neg", "value_tpr")


@dataclass(frozen=True, kw_only=True)
class RulesByPrior:
    """The rule as a step function of the prior.

    Attributes:
        priors: Ascending priors. If two adjacent priors have the same rule, so do all between them.
        rule_indices: For each prior, an index into `thresholds`, or `NO_RULE_INDEX`.
        thresholds: The distinct thresholds.
        points: A row of `compute_formula_columns` for each threshold.
    """

    priors: list[float]
    rule_indices: list[int]
    thresholds: list[float]
    points: pl.DataFrame


@dataclass(frozen=True, kw_only=True)
class ModelReportData:
    """What a report displays of one model on the tuning rows.

    Attributes:
        decision: The rule and its metrics at the configured prior.
        outline: The downsampled curve, as rows of `compute_formula_columns`, ordered from the
            empty selection to all rows. It includes the rule's point.
        metric_names: The metrics that the page recomputes when the prior changes.
        slider_priors: The ascending priors that the slider can select.
        rules_by_prior: The rule at other priors.
    """

    decision: Decision
    outline: pl.DataFrame
    metric_names: list[str]
    slider_priors: list[float]
    rules_by_prior: RulesByPrior


@dataclass(frozen=True, kw_only=True)
class TestSplitReportData:
    """What a report displays of the test rows.

    Attributes:
        input_description: The source of the test rows.
        prior: The prior of the test rows.
        outline: The downsampled curve, as in `ModelReportData`.
        rule_point: One row of `compute_formula_columns`, at the tuned rule's threshold.
    """

    input_description: InputDescription
    prior: float
    outline: pl.DataFrame
    rule_point: pl.DataFrame


def compute_model_data(decision: Decision, curve: Curve) -> ModelReportData:
    """Compute the report data of `decision`, which was made on `curve`."""
    return ModelReportData(
        decision=decision,
        outline=_compute_outline(decision, curve),
        metric_names=_list_page_metrics(decision),
        slider_priors=list_round_priors(decision.tuning.operating_point.prior),
        rules_by_prior=_compute_rules_by_prior(decision, curve),
    )


def compute_test_split_data(
    decision: Decision, test_curve: Curve, input_description: InputDescription
) -> TestSplitReportData:
    """Compute the report data of the rule of `decision` on `test_curve`."""
    rule_points = _find_points_at_thresholds(test_curve, [decision.rule.cut])
    return TestSplitReportData(
        input_description=input_description,
        prior=test_curve.evaluator.population.prior,
        outline=_compute_outline(decision, test_curve),
        rule_point=_build_point_frame(decision, test_curve, rule_points),
    )


def compute_downsampled_hull(curve: Curve) -> pl.DataFrame:
    """Compute the hull table of `curve`, with at most `_MAX_HULL_VERTICES` evenly spaced rows."""
    hull = build_frame(compute_hull_table(curve, DEFAULT_COLUMNS))
    row_indices = np.linspace(0, hull.height - 1, _MAX_HULL_VERTICES).round().astype(int)
    return hull[np.unique(row_indices)]


def get_plotted_metric(metric_name: str) -> str:
    """Return the metric that a page plots for `metric_name`.

    A confidence bound that depends on the prior has no formula in the page, so its point estimate
    replaces it. Every other metric is plotted itself.
    """
    estimate_name = strip_bound_suffix(metric_name)
    return metric_name if estimate_name in _PRIOR_INDEPENDENT_METRICS else estimate_name


def is_precomputed_metric(metric_name: str) -> bool:
    """Return whether a page reads `metric_name` from a column instead of deriving it."""
    return is_interval_bound(metric_name) or metric_name == "value_tpr"


def compute_formula_columns(
    evaluator: MetricEvaluator, points: CurvePoints, metric_names: Sequence[str]
) -> Columns:
    """Compute the columns that tooltips show and that the formulas of `metric_names` read.

    These are the threshold, the counts, the rates and the precomputed metrics. A cost metric `m` is
    linear in the prior, so it has the columns `m_at_0` and `m_at_1`: its values at priors 0 and 1.
    """
    precomputed_names = [name for name in metric_names if is_precomputed_metric(name)]
    cost_names = [
        name for name in metric_names if METRICS[name].uses_costs and name not in precomputed_names
    ]
    columns = evaluator.compute_columns(points, [*_BASE_COLUMNS, *precomputed_names])
    for prior in (0, 1):
        cost_columns = evaluator.with_field("prior", prior).compute_columns(points, cost_names)
        for name, values in cost_columns.items():
            columns[f"{name}_at_{prior}"] = values
    return columns


def _list_page_metrics(decision: Decision) -> list[str]:
    names = [get_plotted_metric(name) for name in decision.objective.metrics]
    names += ["flagged", "tpr", "precision"]
    if decision.population_options.has_absolute_costs:
        names.append("saved")
    return list(dict.fromkeys(names))


def _build_point_frame(decision: Decision, curve: Curve, points: CurvePoints) -> pl.DataFrame:
    # The chart of a cost criterion filters its rows by `cost`, even if it plots another metric.
    metric_names = [*_list_page_metrics(decision), "cost"]
    return build_frame(compute_formula_columns(curve.evaluator, points, metric_names))


def _find_points_at_thresholds(curve: Curve, thresholds: Sequence[float]) -> CurvePoints:
    """Return a point for each of `thresholds`, which may be unsorted or repeated."""
    score_order = curve.evaluator.score_order
    sort_keys = np.array([score_order.encode_threshold(threshold) for threshold in thresholds])
    unique_keys, inverse_indices = np.unique(sort_keys, return_inverse=True)
    return find_points_at_keys(curve, unique_keys).take(inverse_indices)


def _compute_outline(decision: Decision, curve: Curve) -> pl.DataFrame:
    sampled_points = downsample_curve(curve, decision.tuning.best)
    rule_points = _find_points_at_thresholds(curve, [decision.rule.cut])
    points = CurvePoints.concatenate([sampled_points, rule_points])
    frame = _build_point_frame(decision, curve, points)
    return frame.unique(["tp", "fp"], keep="first").sort("tp", "fp")


def _compute_rules_by_prior(decision: Decision, curve: Curve) -> RulesByPrior:
    threshold_by_prior = compute_thresholds_by_prior(decision, curve)
    # The empty selection has the threshold NaN. It is always the same object, so it is one key.
    index_by_threshold: dict[float, int] = {}
    indices = []
    for threshold in threshold_by_prior.values():
        if threshold is None:
            indices.append(NO_RULE_INDEX)
        else:
            indices.append(index_by_threshold.setdefault(threshold, len(index_by_threshold)))

    # Of consecutive priors with the same rule, only the first and the last are needed.
    rule_indices = np.array(indices)
    is_change = np.diff(rule_indices) != 0
    is_endpoint = np.append(True, is_change) | np.append(is_change, True)

    thresholds = list(index_by_threshold)
    points = _find_points_at_thresholds(curve, thresholds)
    return RulesByPrior(
        priors=np.array(list(threshold_by_prior))[is_endpoint].tolist(),
        rule_indices=rule_indices[is_endpoint].tolist(),
        thresholds=thresholds,
        points=_build_point_frame(decision, curve, points),
    )
