"""The phrases and tables that describe a `Decision`, in the terminal, a notebook or a report."""

from collections.abc import Mapping, Sequence

from isoroc.config.population import PopulationOptions
from isoroc.formatting.elements import Section, TableRows
from isoroc.formatting.metrics import build_metric_table
from isoroc.formatting.numbers import MetricMapping, format_metric, format_number, format_threshold
from isoroc.formatting.rules import build_gain_rows, format_threshold_rule
from isoroc.kernels.batch import POSITIVE
from isoroc.kernels.metrics import HIGH, METRICS
from isoroc.policy.decision import Decision, SplitMetrics
from isoroc.policy.objective import Objective
from isoroc.report import assumptions
from isoroc.report.syntax import OptionSyntax
from isoroc.stats.iso_performance import get_default_criterion
from isoroc.stats.point import Point, is_empty_selection

_OTHER_THRESHOLDS_NOTE = (
    "For comparison only. If you gave the scores' scale, analytic is the threshold that the "
    "model's own probabilities imply, and standard is where they reach 50% before any correction."
)
_RISK_BANDS_NOTE = "A band runs from its cut to the next. To find a case's risk, look up its band."
_RISK_BAND_COLUMNS = ("cut", "n_pos", "n_neg", "share", "lr", "risk")
_CALIBRATION_BAND_COLUMNS = ("cut", "n_pos", "n_neg", "share", "expected", "risk")
_CALIBRATION_LABELS = {
    "brier": "Brier",
    "log_loss": "log loss",
    "observed_expected": "observed/expected",
    "slope": "slope",
}


def format_point_rule(decision: Decision, point: Point) -> str:
    """Format the rule that flags the rows of `point`."""
    threshold = None if is_empty_selection(point) else point.threshold
    return format_threshold_rule(
        get_compared_name(decision), decision.score_order.direction, threshold
    )


def get_compared_name(decision: Decision) -> str:
    """Return the name of the value that is compared with the threshold."""
    return "gain" if decision.provenance.gain else decision.provenance.score


def format_criterion(objective: Objective) -> str:
    """Format the criterion and the constraints, such as "tpr with fpr <= 0.1"."""
    if not objective.constraints:
        return objective.criterion
    constraints = " and ".join(map(str, objective.constraints))
    return f"{objective.criterion} with {constraints}"


def format_objective(objective: Objective) -> str:
    """Format `objective` as a heading, such as "Highest tpr with fpr <= 0.1"."""
    superlative = "Highest" if METRICS[objective.criterion].sense == HIGH else "Lowest"
    return f"{superlative} {format_criterion(objective)}"


def format_decision_footnote(decision: Decision) -> str:
    """Format the footnote of the tables of `decision`."""
    is_weighted = decision.provenance.weight_info is not None
    return assumptions.format_footnote(decision.population_options.level, is_weighted)


def has_custom_costs(population_options: PopulationOptions) -> bool:
    """Return whether any cost differs from its default."""
    has_unit_costs = population_options.cost_fn == 1 and population_options.cost_fp == 1
    return not has_unit_costs or population_options.has_absolute_costs


def build_assumption_rows(decision: Decision, syntax: OptionSyntax) -> TableRows:
    """Build key-value rows that state the input rows, the prior, the costs and the scale."""
    provenance = decision.provenance
    rows = assumptions.build_predicate_rows(provenance.input_description)
    for title, split in _list_titled_splits(decision, "Rows", "Test rows"):
        rows += assumptions.build_count_rows(
            title, split.overall_metrics, provenance.label, provenance.positive, split.weight_info
        )

    rows.append(["Prior", _format_split_prior(decision.tuning, syntax)])
    if (
        decision.test
        and decision.test.overall_metrics["prior"] != decision.tuning.overall_metrics["prior"]
    ):
        rows.append(["Test prior", _format_split_prior(decision.test, syntax)])

    rows.append(assumptions.build_cost_row(decision.population_options))
    rows += assumptions.build_scale_rows(provenance.model)
    rows += build_gain_rows(provenance.gain)
    return rows


def build_overall_rows(decision: Decision) -> TableRows:
    """Build key-value rows with the metrics that do not depend on a threshold."""
    rows = []
    for title, split in _list_titled_splits(decision, "Ranking", "Test"):
        rows.append([title, _format_ranking_metrics(split.overall_metrics)])
    for title, split in _list_titled_splits(decision, "Calibration", "Test"):
        if split.calibration:
            rows.append([title, _format_calibration_metrics(split.calibration)])
    return rows


def list_displayed_metrics(decision: Decision) -> list[str]:
    """List the metrics of the rule's table: the defaults, those of costs, and the objective's."""
    population_options = decision.population_options
    names = ["apparent_success", "success"]
    if has_custom_costs(population_options):
        names.append("cost")
    if population_options.has_absolute_costs:
        names.append("saved")
    if population_options.cost_columns[POSITIVE]:
        names.append("value_tpr")
    names += ["tpr", "fpr", "precision", "flagged", "lr_pos", "posterior_odds"]
    names += decision.objective.metrics
    return list(dict.fromkeys(names))


def get_operating_points(decision: Decision) -> dict[str, Point]:
    """Return the rule's point on the tuning rows and on any test rows, by column title."""
    titled_splits = _list_titled_splits(decision, "tuning rows", "test rows")
    return {title: split.operating_point for title, split in titled_splits}


def build_point_table(points: Mapping[str, Point], metric_names: Sequence[str]) -> TableRows:
    """Build a table of confusion counts and `metric_names`. `points` is keyed by column title."""
    columns = {title: point.to_dict() for title, point in points.items()}
    return build_metric_table(columns, metric_names)


def build_rule_table(decision: Decision, *, include_optimum: bool) -> TableRows:
    """Build the rule's table. `include_optimum` adds a column for an optimum that differs."""
    points = get_operating_points(decision)
    if include_optimum and decision.rule_differs_from_best:
        points["best on the tuning rows"] = decision.tuning.best
    return build_point_table(points, list_displayed_metrics(decision))


def build_detail_sections(decision: Decision) -> list[Section]:
    """Build the tables of other thresholds, risk bands and calibration, where they exist."""
    suffixed_splits = _list_titled_splits(decision, "", " on the test rows")
    sections = []
    if has_other_thresholds(decision):
        criterion = get_default_criterion(decision.population_options)
        for suffix, split in suffixed_splits:
            table = _build_other_threshold_table(split, criterion)
            sections.append(Section(f"Other thresholds{suffix}", table, _OTHER_THRESHOLDS_NOTE))
    for suffix, split in suffixed_splits:
        if split.bands:
            table = _build_band_table(split.bands, _RISK_BAND_COLUMNS)
            sections.append(Section(f"Risk bands{suffix}", table, _RISK_BANDS_NOTE))
    for suffix, split in suffixed_splits:
        if split.calibration_table:
            table = _build_band_table(split.calibration_table, _CALIBRATION_BAND_COLUMNS)
            sections.append(Section(f"Expected and observed risk{suffix}", table))
    return sections


def has_other_thresholds(decision: Decision) -> bool:
    """Return whether there are model or candidate thresholds to compare the rule with."""
    return bool(decision.tuning.model_points or decision.tuning.candidate_points)


def _list_titled_splits(
    decision: Decision, tuning_title: str, test_title: str
) -> list[tuple[str, SplitMetrics]]:
    titled_splits = [(tuning_title, decision.tuning)]
    if decision.test:
        titled_splits.append((test_title, decision.test))
    return titled_splits


def _format_split_prior(split: SplitMetrics, syntax: OptionSyntax) -> str:
    prior = split.overall_metrics["prior"]
    return assumptions.format_prior(prior, split.population_options, split.weight_info, syntax)


def _format_ranking_metrics(metrics: MetricMapping) -> str:
    return (
        f"AUC {format_metric(metrics, 'auc')}, "
        f"average precision {format_metric(metrics, 'average_precision')}, "
        f"KS {format_number(metrics['ks'])}"
    )


def _format_calibration_metrics(metrics: MetricMapping) -> str:
    return ", ".join(
        f"{label} {format_number(metrics[name])}" for name, label in _CALIBRATION_LABELS.items()
    )


def _build_other_threshold_table(split: SplitMetrics, criterion: str) -> TableRows:
    titled_points = [("the rule", split.operating_point), *split.model_points.items()]
    titled_points += [("given", point) for point in split.candidate_points]
    titled_points.append(("best lr_pos_low", split.best_lr_pos))

    column_names = ["threshold", "tp", "fp", criterion, "lr_pos", "posterior_odds"]
    rows = [["", *column_names]]
    for title, point in titled_points:
        metrics = point.to_dict()
        rows.append([title, *(_format_cell(metrics, name) for name in column_names)])
    return rows


def _build_band_table(bands: Sequence[MetricMapping], column_names: Sequence[str]) -> TableRows:
    rows = [["band", *column_names]]
    for band in bands:
        rows.append([str(band["band"]), *(_format_cell(band, name) for name in column_names)])
    return rows


def _format_cell(metrics: MetricMapping, name: str) -> str:
    if name in ("threshold", "cut"):
        return format_threshold(metrics[name])
    # To limit the table's width, only likelihood ratios and risks have confidence intervals.
    if name in ("lr", "lr_pos", "risk"):
        return format_metric(metrics, name)
    return format_number(metrics[name])
