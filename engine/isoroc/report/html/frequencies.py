"""A rule's metrics as natural frequencies: the expected outcomes among 10,000 cases."""

from collections.abc import Mapping

from isoroc.formatting.elements import Section
from isoroc.formatting.numbers import format_interval, format_percent
from isoroc.policy.decision import Decision
from isoroc.report.sections import list_displayed_metrics
from isoroc.stats.point import Point

_CASE_COUNT = 10_000
_MIN_INTEGER_FORMAT_COUNT = 100
_RATE_LABELS = {
    "flagged": "Flagged in all",
    "tpr": "Positives caught",
    "fnr": "Positives missed",
    "fpr": "False alarms",
    "tnr": "Negatives rightly left alone",
}
_COST_LABELS = {"cost": "Cost", "saved": "Saved, against flagging nobody"}


def build_frequency_section(decision: Decision, points: Mapping[str, Point]) -> Section:
    """Build a table of expected counts and costs. `points` is keyed by column title."""
    rows = [["", *points]]
    for name, label in _RATE_LABELS.items():
        rows.append([label, *(_format_expected_count(point, name) for point in points.values())])
    if "cost" in list_displayed_metrics(decision):
        for name, label in _COST_LABELS.items():
            rows.append([label, *(_format_total_cost(point, name) for point in points.values())])
    return Section(f"What to expect in {_CASE_COUNT:,} cases", rows)


def format_frequency_paragraph(decision: Decision) -> str:
    """Describe the rule's expected outcomes, from the test rows if there are any."""
    point = (decision.test or decision.tuning).operating_point
    predicate = decision.provenance.input_description.where
    scope = f"where {predicate}" if predicate else "in the population"
    positive_count = _format_case_count(_CASE_COUNT * point.prior)
    sentences = [
        f"Of every {_CASE_COUNT:,} cases {scope}, {positive_count} are taken to be positive.",
        f"Expect this rule to catch {_format_expected_count(point, 'tpr')} of them and "
        f"miss {_format_expected_count(point, 'fnr')}, and to "
        f"raise {_format_expected_count(point, 'fpr')} false alarms.",
    ]
    if decision.population_options.has_absolute_costs:
        sentences.append(f"It saves {_format_total_cost(point, 'saved')}, against flagging nobody.")
    level = format_percent(decision.population_options.level)
    sentences.append(f"The ranges are {level} confidence intervals.")
    if decision.test:
        sentences.append(
            "These figures come from test rows that played no part in choosing the threshold."
        )
    else:
        sentences.append(
            "These figures are optimistic, because the threshold was chosen on the same rows."
        )
    return " ".join(sentences)


def _scale_metric(point: Point, name: str, factor: float) -> list[float]:
    """Return `factor` times the metric `name`, its lower bound and its upper bound."""
    return [factor * getattr(point, name + suffix) for suffix in ("", "_low", "_high")]


def _format_case_count(count: float) -> str:
    return f"{count:,.0f}" if count >= _MIN_INTEGER_FORMAT_COUNT else f"{count:.3g}"


def _format_expected_count(point: Point, rate_name: str) -> str:
    """Format the number of cases that `rate_name` counts, with its confidence interval."""
    denominator: float = _CASE_COUNT
    if rate_name in ("tpr", "fnr"):
        denominator *= point.prior
    elif rate_name in ("fpr", "tnr"):
        denominator *= 1 - point.prior
    estimate, low, high = map(_format_case_count, _scale_metric(point, rate_name, denominator))
    return estimate if low == high else f"{estimate} ({low} to {high})"


def _format_total_cost(point: Point, metric_name: str) -> str:
    return format_interval(*_scale_metric(point, metric_name, _CASE_COUNT))
