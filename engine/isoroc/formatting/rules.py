"""Formatting of threshold rules and gain formulas."""

from typing import Protocol

from isoroc.formatting.elements import Element, Section, TableRows, render_html
from isoroc.formatting.metrics import build_metric_table
from isoroc.formatting.numbers import MetricMapping, format_number, format_threshold, is_undefined

_RULE_METRICS = ("tpr", "fpr", "precision", "flagged", "success", "cost")


class GainLike(Protocol):
    """The coefficients of the gain `p * cost_fn - (1 - p) * cost_fp - cost_flag`."""

    @property
    def cost_fn(self) -> float | str:
        """The cost of a false negative, as a number or a column name."""

    @property
    def cost_fp(self) -> float | str:
        """The cost of a false positive, as a number or a column name."""

    @property
    def cost_flag(self) -> float:
        """The cost of flagging a row."""

    @property
    def odds_factor(self) -> float:
        """The factor that converts the model's odds to the odds of `p`."""


class RuleLike(Protocol):
    """The attributes of a threshold rule that are displayed."""

    @property
    def compared_name(self) -> str:
        """The name of the value that is compared with the threshold."""

    @property
    def direction(self) -> str:
        """Which values are flagged: "higher" or "lower"."""

    @property
    def threshold(self) -> float:
        """The least extreme value that is flagged."""

    @property
    def flags_nobody(self) -> bool:
        """Whether the rule flags no row, regardless of `threshold`."""

    @property
    def gain(self) -> GainLike | None:
        """The formula that is compared with the threshold, or None if the score is."""


def format_threshold_rule(compared_name: str, direction: str, threshold: float | None) -> str:
    """Format a rule such as "flag when score >= 0.5". A None or NaN `threshold` flags no row."""
    if is_undefined(threshold):
        return "flag nobody"
    operator = ">=" if direction == "higher" else "<="
    return f"flag when {compared_name} {operator} {format_threshold(threshold)}"


def format_rule(rule: RuleLike) -> str:
    """Format `rule` as `format_threshold_rule` does."""
    threshold = None if rule.flags_nobody else rule.threshold
    return format_threshold_rule(rule.compared_name, rule.direction, threshold)


def format_cost(cost: float | str, column_prefix: str = "") -> str:
    """Format `cost`, which is a number or a column name. `column_prefix` precedes a name."""
    return column_prefix + cost if isinstance(cost, str) else f"{cost:g}"


def format_gain(gain: GainLike) -> str:
    """Format the formula of `gain`, omitting terms whose cost is 0."""
    terms = [f"p * {format_cost(gain.cost_fn)}"]
    if gain.cost_fp != 0:
        terms.append(f"(1 - p) * {format_cost(gain.cost_fp)}")
    if gain.cost_flag != 0:
        terms.append(format_cost(gain.cost_flag))
    text = f"{' - '.join(terms)}, with p the model's probability"
    if gain.odds_factor != 1:
        text += f", its odds times {format_number(gain.odds_factor)}"
    return text


def build_gain_rows(gain: GainLike | None) -> TableRows:
    """Build the key-value row that states `gain`, or no row if `gain` is None."""
    if gain is None:
        return []
    return [["Ranked by", f"gain = {format_gain(gain)}"]]


def render_rule_html(rule: RuleLike, tuning_metrics: MetricMapping | None) -> str:
    """Render `rule` for a notebook, with a table of `tuning_metrics` unless that is None."""
    description = format_rule(rule)
    element: Element = description
    if tuning_metrics is not None:
        table = build_metric_table({"tuning rows": tuning_metrics}, _RULE_METRICS)
        element = Section(description, table)
    return render_html([element, build_gain_rows(rule.gain)])
