"""The conclusions and tables that describe a comparison of two models on the same rows."""

from typing import NamedTuple

from isoroc.formatting.elements import Section
from isoroc.formatting.numbers import format_interval, format_metric, format_number
from isoroc.kernels.metrics import HIGH, METRICS
from isoroc.policy.comparison import ComparisonResult
from isoroc.policy.contrast import Contrast
from isoroc.report import sections
from isoroc.report.notes import build_rule_notes


class Conclusion(NamedTuple):
    """The result of one statistical test between the models."""

    headline: str  # It has no final period, because it is also used as a page title.
    evidence: str

    def __str__(self) -> str:
        return f"{self.headline}. {self.evidence}"


def get_model_names(comparison: ComparisonResult) -> tuple[str, str]:
    """Return the names of the two scores, numbered if they are equal."""
    first_name = comparison.first.provenance.score
    second_name = comparison.second.provenance.score
    if first_name == second_name:
        return f"{first_name} (1)", f"{second_name} (2)"
    return first_name, second_name


def build_conclusions(comparison: ComparisonResult) -> list[Conclusion]:
    """Build the conclusion on the criterion, if there is a contrast, and then that on the AUC."""
    conclusions = []
    if comparison.contrast:
        conclusions.append(_build_contrast_conclusion(comparison, comparison.contrast))
    conclusions.append(_build_auc_conclusion(comparison))
    return conclusions


def build_caveats(comparison: ComparisonResult) -> list[str]:
    """Build the paragraphs that qualify the table of `build_model_section`."""
    caveats = []
    if comparison.cluster_column:
        caveats.append(
            f"The verdicts allow for rows that share a {comparison.cluster_column}. "
            "The other ranges do not."
        )
    decisions = [comparison.first, comparison.second]
    for name, decision in zip(get_model_names(comparison), decisions, strict=True):
        if decision.rule_differs_from_best:
            caveats += [f"{name}: {note}" for note in build_rule_notes(decision)]
    caveats.append("Each threshold was chosen on these rows, so its figures are optimistic.")
    return caveats


def build_model_section(comparison: ComparisonResult, note: str = "") -> Section:
    """Build a table with a column for each model: its ranking metrics, rule and rule metrics."""
    decisions = [comparison.first, comparison.second]
    rows = [["", *get_model_names(comparison)]]
    for name in ("auc", "average_precision", "ks"):
        cells = [format_metric(decision.tuning.overall_metrics, name) for decision in decisions]
        rows.append([name, *cells])

    rules = [
        sections.format_point_rule(decision, decision.tuning.operating_point)
        for decision in decisions
    ]
    rows.append(["rule", *rules])

    points = {
        "first": comparison.first.tuning.operating_point,
        "second": comparison.second.tuning.operating_point,
    }
    metric_names = sections.list_displayed_metrics(comparison.first)
    _header, *metric_rows = sections.build_point_table(points, metric_names)
    rows += metric_rows

    objective = sections.format_objective(comparison.first.objective).lower()
    return Section(f"Each model's rule for the {objective}", rows, note)


def build_swap_sections(comparison: ComparisonResult) -> list[Section]:
    """Build the table of rows that one or both rules flag, or no table without a contrast."""
    if comparison.contrast is None:
        return []
    first_name, second_name = get_model_names(comparison)
    rows = [["", f"only {first_name}", f"only {second_name}", "both"]]
    for title, counts in comparison.swap_counts.items():
        rows.append([title, *map(format_number, counts.values())])
    return [Section("Who is flagged by the two rules", rows)]


def _format_headline(
    comparison: ComparisonResult, low: float, high: float, sense: float, qualifier: str
) -> str:
    """State which model is better, if the confidence interval excludes 0.

    `low` and `high` bound the first model's metric minus the second's. `sense` is `HIGH` if higher
    values of the metric are better.
    """
    excludes_zero = low > 0 or high < 0
    if not excludes_zero:
        return f"These rows do not show that either model is better {qualifier}"
    first_name, second_name = get_model_names(comparison)
    if (low > 0) == (sense == HIGH):
        return f"{first_name} is better than {second_name} {qualifier}"
    return f"{second_name} is better than {first_name} {qualifier}"


def _build_contrast_conclusion(comparison: ComparisonResult, contrast: Contrast) -> Conclusion:
    qualifier = f"by {sections.format_criterion(comparison.first.objective)}"
    sense = METRICS[contrast.criterion].sense
    headline = _format_headline(comparison, contrast.low, contrast.high, sense, qualifier)

    first_name, second_name = get_model_names(comparison)
    first_value = format_number(getattr(contrast.first, contrast.criterion))
    second_value = format_number(getattr(contrast.second, contrast.criterion))
    difference = format_interval(contrast.difference, contrast.low, contrast.high)
    evidence = (
        f"At their best thresholds on these rows, {contrast.criterion} is {first_value} for "
        f"{first_name} and {second_value} for {second_name}. The difference is {difference}, "
        f"by a paired bootstrap of {contrast.draws:,} draws."
    )
    if comparison.first.rule_differs_from_best or comparison.second.rule_differs_from_best:
        evidence += (
            " The rules below are more cautious than those thresholds, so their figures differ."
        )
    return Conclusion(headline, evidence)


def _build_auc_conclusion(comparison: ComparisonResult) -> Conclusion:
    paired_test = comparison.paired_test
    low = paired_test["difference_low"]
    high = paired_test["difference_high"]
    headline = _format_headline(comparison, low, high, HIGH, "at ranking overall")

    first_name, second_name = get_model_names(comparison)
    evidence = (
        f"The AUC of {first_name} minus that of {second_name} is "
        f"{format_metric(paired_test, 'difference')}, "
        f"p = {format_number(paired_test['p_value'])}, by DeLong's paired test."
    )
    return Conclusion(headline, evidence)
