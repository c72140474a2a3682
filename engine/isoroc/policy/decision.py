"""The recommended rule with its metrics: the input of the text, JSON and HTML output and checks."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isoroc.config.options import DecisionOptions
from isoroc.config.population import PopulationOptions
from isoroc.config.scalars import validate_numbers
from isoroc.errors import InputError
from isoroc.policy.checks import MetricLookup, build_unqualified_lookup
from isoroc.policy.objective import Objective
from isoroc.policy.optimize import find_best_point
from isoroc.policy.provenance import Provenance, WeightInfo
from isoroc.policy.recommend import Recommendation, recommend_threshold
from isoroc.policy.rule import Rule, get_score_column
from isoroc.policy.sample_size import SampleSizes
from isoroc.policy.transforms import Gain
from isoroc.stats.bands import choose_cuts_by_count, compute_bands
from isoroc.stats.calibration import Calibration, validate_scale
from isoroc.stats.correction import compute_break_even_threshold
from isoroc.stats.curve import Curve
from isoroc.stats.curve_metrics import compute_curve_metrics
from isoroc.stats.evaluator import Columns
from isoroc.stats.iso_performance import compute_prior_ranges, get_default_criterion
from isoroc.stats.lookup import find_point_at
from isoroc.stats.losses import ProbabilityCorrection
from isoroc.stats.point import POINT_FIELDS, Point, is_empty_selection
from isoroc.stats.score_order import ScoreOrder

type MetricValues = dict[str, float]


@dataclass(frozen=True, kw_only=True)
class SplitMetrics:
    """The metrics of the tuning split or of the test split, at thresholds from the tuning split."""

    overall_metrics: MetricValues  # The class counts and the metrics of the whole curve.
    population_options: PopulationOptions
    weight_info: WeightInfo | None
    operating_point: Point  # The point of the rule.
    best: Point  # The point of the objective's optimum.
    best_lr_pos: Point  # The point of the optimum of `lr_pos_low`.
    model_points: dict[str, Point]  # The points of `compute_model_thresholds`.
    candidate_points: list[Point]  # The points of the `thresholds` option.
    bands: list[MetricValues] | None  # None without the `bands` or the `cuts` option.
    calibration: MetricValues  # Empty without a scale.
    calibration_table: list[MetricValues]  # The rows of the calibration table.

    def build_metric_lookup(self) -> MetricLookup:
        """Return the values that checks can name.

        A point metric without a prefix refers to every candidate threshold, or to the rule if
        there are none.
        """
        rule_values = self.operating_point.to_dict()
        values = self.overall_metrics | self.calibration
        values |= {f"best_{name}": value for name, value in self.best.to_dict().items()}
        values |= {f"rule_{name}": value for name, value in rule_values.items()}
        lookup = build_unqualified_lookup(values)

        values_by_qualifier = {
            f" at the threshold {point.threshold!r}": point.to_dict()
            for point in self.candidate_points
        }
        if not values_by_qualifier:
            values_by_qualifier = {"": rule_values}
        for name in POINT_FIELDS:
            lookup[name] = {
                qualifier: point_values[name]
                for qualifier, point_values in values_by_qualifier.items()
            }
        return lookup


@dataclass(frozen=True, kw_only=True)
class Decision:
    """A rule, the options that it was chosen under, and its metrics on each split."""

    provenance: Provenance
    population_options: PopulationOptions
    score_order: ScoreOrder
    options: DecisionOptions
    objective: Objective
    rule: Rule
    reason: str  # Why the rule differs from the optimum, or "" if it does not.
    prior_range: MetricValues  # The priors at which `tuning.best` is the iso-performance optimum.
    tuning: SplitMetrics
    test: SplitMetrics | None

    @property
    def rule_differs_from_best(self) -> bool:
        """Whether the rule and the optimum flag different tuning rows."""
        rule_point = self.tuning.operating_point
        best_point = self.tuning.best
        return rule_point.tp != best_point.tp or rule_point.fp != best_point.fp

    def build_metric_lookup(self) -> MetricLookup:
        """Return the values that checks can name. Those of the test split start with `test_`."""
        values = {
            name: math.nan if isinstance(cost, str) else cost
            for name, cost in self.population_options.costs.items()
        }
        values["level"] = self.population_options.level
        for name, prior in self.prior_range.items():
            values[name] = prior
            values[f"best_{name}"] = prior

        lookup = build_unqualified_lookup(values) | self.tuning.build_metric_lookup()
        if self.test is not None:
            for name, test_values in self.test.build_metric_lookup().items():
                lookup[f"test_{name}"] = test_values
        return lookup


class _SplitRequest(NamedTuple):
    """The thresholds and tables to compute for a split, besides those of the optima."""

    model_thresholds: MetricValues
    candidate_thresholds: list[float]
    band_cuts: list[float] | None  # None for no bands.
    calibration_cuts: list[float] | None  # None for deciles.
    correction: ProbabilityCorrection | None  # None for no calibration.


def compute_model_thresholds(curve: Curve, provenance: Provenance) -> MetricValues:
    """Return the thresholds that follow from the model's scale, without tuning.

    "standard" is a probability of 0.5, and "analytic" is the break-even score. The result is empty
    without a scale, and with per-row costs, under which no single score breaks even.
    """
    if provenance.gain:
        return {"analytic": 0.0}
    population_options = curve.evaluator.population_options
    scale = provenance.model.scale
    if not scale or population_options.has_row_costs:
        return {}
    odds_factor = provenance.build_correction(curve, "The analytic threshold").odds_factor
    return {
        "standard": 0.0 if scale == "logit" else 0.5,
        "analytic": compute_break_even_threshold(scale, odds_factor, population_options),
    }


def _get_sample_sizes(curve: Curve, weight_info: WeightInfo | None) -> SampleSizes:
    """Return the numbers of observations, which sampling weights do not increase."""
    if weight_info is not None and weight_info.weight_kind == "sampling":
        return SampleSizes(positives=weight_info.rows_pos, negatives=weight_info.rows_neg)
    population = curve.evaluator.population
    return SampleSizes(positives=population.n_pos, negatives=population.n_neg)


def choose_rule(
    curve: Curve, provenance: Provenance, options: DecisionOptions
) -> tuple[Rule, Objective, Recommendation]:
    """Return the rule to deploy, without cuts, and the objective and recommendation behind it."""
    population_options = curve.evaluator.population_options
    score_order = curve.evaluator.score_order
    criterion = options.criterion or get_default_criterion(population_options)
    objective = Objective.from_options(criterion, options.at_least, options.at_most)
    recommendation = recommend_threshold(
        curve,
        objective,
        options.bounds,
        _get_sample_sizes(curve, provenance.weight_info),
        is_gain=provenance.gain is not None,
    )
    is_prior_from_counts = population_options.prior_source == "file"
    rule = Rule(
        threshold=recommendation.threshold,
        direction=score_order.direction,
        score=get_score_column(provenance.score),
        score_precision=score_order.dtype,
        flags_nobody=is_empty_selection(recommendation.point),
        prior=None if is_prior_from_counts else curve.evaluator.population.prior,
        **population_options.costs,
        gain=provenance.gain,
        train_prior=provenance.model.train_prior,
        train_negative_rate=provenance.model.train_negative_rate,
        scale=provenance.model.scale,
        point=recommendation.point,
    )
    return rule, objective, recommendation


def _build_split_request(
    curve: Curve, provenance: Provenance, options: DecisionOptions
) -> _SplitRequest:
    """Validate the options `thresholds`, `bands` and `cuts`, and resolve them on `curve`."""
    model_thresholds = compute_model_thresholds(curve, provenance)
    correction = None
    if provenance.model.scale and not provenance.gain:
        correction = provenance.build_correction(curve, "Calibration")

    candidate_thresholds = []
    if options.thresholds is not None:
        candidate_thresholds = validate_numbers("thresholds", options.thresholds, allow_nan=True)

    if options.bands is not None and options.cuts is not None:
        raise InputError(
            f"Give exactly one of bands and cuts: bands={options.bands!r} chooses the cuts itself."
        )
    explicit_cuts = None
    if options.cuts is not None:
        explicit_cuts = validate_numbers("cuts", options.cuts)
    band_cuts = explicit_cuts
    if options.bands is not None:
        band_cuts = choose_cuts_by_count(curve, options.bands).tolist()

    return _SplitRequest(
        model_thresholds=model_thresholds,
        candidate_thresholds=candidate_thresholds,
        band_cuts=band_cuts,
        calibration_cuts=explicit_cuts,
        correction=correction,
    )


def _compute_overall_metrics(curve: Curve, provenance: Provenance) -> MetricValues:
    """Return the class counts, the prior and the metrics of the whole curve."""
    evaluator = curve.evaluator
    population = evaluator.population
    return {
        "n_pos": evaluator.cast_count(population.n_pos),
        "n_neg": evaluator.cast_count(population.n_neg),
        "n_dropped": provenance.n_dropped,
        "prior": population.prior,
        **compute_curve_metrics(curve),
    }


def _convert_to_records(columns: Columns) -> list[MetricValues]:
    """Transpose `columns` into one dict for each row."""
    rows = zip(*(values.tolist() for values in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _compute_split_metrics(
    curve: Curve,
    provenance: Provenance,
    request: _SplitRequest,
    *,
    operating_point: Point,
    best: Point,
    best_lr_pos: Point,
) -> SplitMetrics:
    """Compute `request` on `curve`. The three points must be points of `curve`."""
    calibration_metrics = {}
    calibration_table = []
    if request.correction is not None:
        calibration = Calibration(curve, request.correction, request.calibration_cuts)
        calibration_metrics = calibration.to_dict()
        calibration_table = _convert_to_records(calibration.table_columns)
    bands = None
    if request.band_cuts is not None:
        bands = _convert_to_records(compute_bands(curve, request.band_cuts))
    return SplitMetrics(
        overall_metrics=_compute_overall_metrics(curve, provenance),
        population_options=curve.evaluator.population_options,
        weight_info=provenance.weight_info,
        operating_point=operating_point,
        best=best,
        best_lr_pos=best_lr_pos,
        model_points={
            name: find_point_at(curve, threshold)
            for name, threshold in request.model_thresholds.items()
        },
        candidate_points=[
            find_point_at(curve, threshold) for threshold in request.candidate_thresholds
        ],
        bands=bands,
        calibration=calibration_metrics,
        calibration_table=calibration_table,
    )


def _strip_dtypes(gain: Gain | None) -> Gain | None:
    """Return `gain` without its float32 inputs, which may differ between the splits."""
    return None if gain is None else replace(gain, float32=())


def _validate_test_split(
    test_curve: Curve, test_provenance: Provenance, rule: Rule, request: _SplitRequest
) -> None:
    """Raise InputError unless the test split is ranked in the same way as the tuning split."""
    test_direction = test_curve.evaluator.score_order.direction
    if test_direction != rule.direction:
        raise InputError(
            f"test was evaluated with direction={test_direction!r}, but the tuning rows with "
            f"direction={rule.direction!r}. Use the same direction for both."
        )
    if _strip_dtypes(test_provenance.gain) != _strip_dtypes(rule.gain):
        raise InputError(
            "test and the tuning rows are not ranked by the same gain formula. "
            "Evaluate both with the same rank_by, scale, priors and costs."
        )
    correction = request.correction
    if correction is not None and test_provenance.model.scale != correction.scale:
        validate_scale(test_curve, correction.scale)


def _widen_cuts(cuts: list[float] | None, score_order: ScoreOrder) -> list[float] | None:
    if cuts is None:
        return None
    return [score_order.widen_threshold(cut) for cut in cuts]


def _compute_test_metrics(
    test_curve: Curve,
    test_provenance: Provenance,
    request: _SplitRequest,
    rule: Rule,
    tuning: SplitMetrics,
) -> SplitMetrics:
    """Apply the thresholds and cuts of the tuning split to `test_curve`.

    They are widened, because the test scores may be stored in a wider type than the tuning scores.
    """
    score_order = ScoreOrder(rule.direction, rule.score_precision)
    test_request = request._replace(
        band_cuts=_widen_cuts(request.band_cuts, score_order),
        calibration_cuts=_widen_cuts(request.calibration_cuts, score_order),
    )
    best_threshold = score_order.widen_threshold(tuning.best.threshold)
    best_lr_pos_threshold = score_order.widen_threshold(tuning.best_lr_pos.threshold)
    return _compute_split_metrics(
        test_curve,
        test_provenance,
        test_request,
        operating_point=replace(find_point_at(test_curve, rule.cut), threshold=rule.threshold),
        best=find_point_at(test_curve, best_threshold),
        best_lr_pos=find_point_at(test_curve, best_lr_pos_threshold),
    )


def _compute_prior_range(curve: Curve, point: Point) -> MetricValues:
    """Return the priors at which `point` is optimal, or NaN if it is not a vertex of the hull."""
    is_match = (curve.hull.tp == point.tp) & (curve.hull.fp == point.fp)
    if not is_match.any():
        return {"prior_min": math.nan, "prior_max": math.nan}
    vertex_index = np.argmax(is_match)
    priors = compute_prior_ranges(curve.compute_hull_slopes(), curve.evaluator.population_options)
    return {"prior_min": float(priors[vertex_index]), "prior_max": float(priors[vertex_index + 1])}


def _attach_cuts(rule: Rule, band_cuts: list[float] | None, score_order: ScoreOrder) -> Rule:
    """Return `rule` with `band_cuts`. A single band is saved as one cut that includes every row."""
    if band_cuts is None:
        return rule
    if not band_cuts:
        return replace(rule, cuts=(score_order.sign * math.inf,))
    return replace(rule, cuts=tuple(band_cuts))


def build_decision(
    curve: Curve,
    provenance: Provenance,
    options: DecisionOptions,
    test: tuple[Curve, Provenance] | None,
) -> Decision:
    """Choose a rule on `curve`, and compute its metrics there and on the optional `test` split."""
    score_order = curve.evaluator.score_order
    rule, objective, recommendation = choose_rule(curve, provenance, options)
    request = _build_split_request(curve, provenance, options)
    tuning_metrics = _compute_split_metrics(
        curve,
        provenance,
        request,
        operating_point=recommendation.point,
        best=recommendation.optimum,
        best_lr_pos=find_best_point(curve, Objective("lr_pos_low", ())),
    )

    test_metrics = None
    if test is not None:
        test_curve, test_provenance = test
        _validate_test_split(test_curve, test_provenance, rule, request)
        test_metrics = _compute_test_metrics(
            test_curve.as_test_split_of(curve), test_provenance, request, rule, tuning_metrics
        )

    return Decision(
        provenance=provenance,
        population_options=curve.evaluator.population_options,
        score_order=score_order,
        options=options,
        objective=objective,
        rule=_attach_cuts(rule, request.band_cuts, score_order),
        reason=recommendation.reason,
        prior_range=_compute_prior_range(curve, recommendation.optimum),
        tuning=tuning_metrics,
        test=test_metrics,
    )
