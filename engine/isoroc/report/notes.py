"""The explanations and warnings that accompany a `Decision`.

Each `build_*` function returns a list of paragraphs, which is empty if none applies.
"""

from isoroc.formatting.numbers import MetricMapping, format_metric, format_number, is_undefined
from isoroc.policy.decision import Decision
from isoroc.policy.objective import Constraint
from isoroc.policy.recommend import COST_CRITERIA
from isoroc.report.sections import format_point_rule, has_custom_costs
from isoroc.report.syntax import OptionSyntax
from isoroc.stats.iso_performance import get_default_criterion
from isoroc.stats.point import is_empty_selection

_NEGLIGIBLE_TPR = 0.01
_CHANCE_AUC = 0.5


def is_iso_performance_objective(decision: Decision) -> bool:
    """Return whether the optimum is where an iso-performance line touches the ROC curve."""
    objective = decision.objective
    if objective.constraints:
        return False
    if get_default_criterion(decision.population_options) == "cost":
        return objective.criterion in ("cost", "saved")
    return objective.criterion in COST_CRITERIA


def build_rule_notes(decision: Decision) -> list[str]:
    """Explain why the rule is not the optimum, or else state the priors at which it is optimal."""
    if decision.rule_differs_from_best:
        best_rule = format_point_rule(decision, decision.tuning.best)
        return [f"On the tuning rows alone it would be best to {best_rule}. {decision.reason}"]

    min_prior = decision.prior_range["prior_min"]
    max_prior = decision.prior_range["prior_max"]
    if is_undefined(min_prior) or not is_iso_performance_objective(decision):
        return []
    return [
        "On the tuning rows, that threshold is the best for any prior from "
        f"{format_number(min_prior)} to {format_number(max_prior)}."
    ]


def build_warnings(decision: Decision, syntax: OptionSyntax) -> list[str]:
    """Warn of constraints violated on the test rows, a near-empty selection, and AUC below 0.5."""
    warnings = _build_violation_warnings(decision)
    point = decision.tuning.operating_point
    has_negligible_tpr = point.tpr < _NEGLIGIBLE_TPR and not decision.objective.constraints
    if is_empty_selection(point) or has_negligible_tpr:
        warnings.append(_format_empty_selection_warning(decision, syntax))
    if decision.tuning.overall_metrics["auc"] < _CHANCE_AUC:
        warnings.append(_format_direction_warning(decision, syntax))
    return warnings


def build_optimism_notes(decision: Decision, syntax: OptionSyntax) -> list[str]:
    """State that the metrics are optimistic, unless they were measured on test rows."""
    if decision.test:
        return []
    usage = syntax.select_text(
        command_line="--test FILE", python="other.at(threshold), where other is their evaluation"
    )
    return [
        "The threshold was chosen on these rows, so its figures are optimistic. "
        f"Measure it on other rows with {usage}."
    ]


def _build_violation_warnings(decision: Decision) -> list[str]:
    if decision.test is None:
        return []
    metrics = decision.test.operating_point.to_dict()
    return [
        _format_violation(constraint, metrics)
        for constraint in decision.objective.constraints
        if constraint.sense * metrics[constraint.metric] < constraint.sense * constraint.target
    ]


def _format_violation(constraint: Constraint, metrics: MetricMapping) -> str:
    name = constraint.metric
    text = (
        f"On the test rows the rule breaks {constraint}: {name} is {format_metric(metrics, name)}."
    )
    favorable_suffix = "_low" if constraint.is_upper_bound else "_high"
    favorable_bound = metrics.get(name + favorable_suffix)
    if favorable_bound is None:
        return text
    if constraint.sense * favorable_bound >= constraint.sense * constraint.target:
        return f"{text} That may be chance."
    return f"{text} That is more than chance explains."


def _format_empty_selection_warning(decision: Decision, syntax: OptionSyntax) -> str:
    # If the rule differs from the optimum, `build_rule_notes` already states the cause.
    cause = ""
    if not decision.rule_differs_from_best:
        is_empty = is_empty_selection(decision.tuning.operating_point)
        selection = "nobody" if is_empty else "almost nobody"
        cause = (
            f"Flagging {selection} wins: further hits would not make up for their false alarms. "
        )

    if has_custom_costs(decision.population_options):
        advice = "To flag more, ask"
    else:
        cost_example = syntax.select_text(command_line="--cost-fn 20", python="cost_fn=20")
        advice = f"Say what a miss costs ({cost_example}), or ask"
    budget_example = syntax.select_text(
        command_line="--criterion tpr --at-most flagged=0.01, or --at-least precision=0.3",
        python='rule("tpr", at_most={"flagged": 0.01}), or at_least={"precision": 0.3}',
    )
    return f"{cause}{advice} for the most hits within a budget: {budget_example}."


def _format_direction_warning(decision: Decision, syntax: OptionSyntax) -> str:
    opposite = "lower" if decision.score_order.direction == "higher" else "higher"
    direction_option = syntax.select_text(
        command_line=f"--direction {opposite}", python=f'direction="{opposite}"'
    )
    positive_option = syntax.select_text(command_line="--positive", python="positive=")
    return (
        f"The AUC is below 0.5. If {opposite} scores point to positive, give {direction_option}. "
        f"If not, check which label is {positive_option}."
    )
