"""The report charts that follow the prior slider.

Each chart has the parameter `prior` and the initially empty dataset `rules`. The page's script sets
both. `html.slider` defines the rows of `rules`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import altair as alt
import polars as pl

from isoroc.execution.report_data import get_plotted_metric
from isoroc.formatting.metrics import format_metric_label
from isoroc.kernels.metrics import HIGH, METRICS
from isoroc.policy.decision import Decision
from isoroc.policy.objective import Constraint, Objective
from isoroc.policy.recommend import COST_CRITERIA
from isoroc.report.charts import theme
from isoroc.report.charts.formulas import build_metric_formula, substitute_datum
from isoroc.report.charts.roc import ISO_PERFORMANCE_LABEL, ROC_FIELDS, RocPlot
from isoroc.report.charts.theme import GRAY, RED, Channel, Chart
from isoroc.report.notes import is_iso_performance_objective
from isoroc.stats.iso_performance import compute_cost_ratio

_RULE_DATA = alt.InlineData(values=[], name="rules")
_IS_TEST_MARKER = "isValid(datum.test_prior)"  # Only the marker of the test rows has this field.
_MARKER_PRIOR = "(datum.test_prior || prior)"  # The test rows' marker ignores the slider.
_LOG_SCALE_CUTOFF = 0.05  # An axis is logarithmic if the rule's rate on it is below this.
_X_AXIS_METRICS = ("flagged", "fpr")  # They are axes of other charts, so they need no chart.
_EMPTY_SELECTION_LABEL = "flagging nobody"

# A curve omits points that are much worse than the rule, but always keeps its first points.
_MAX_LOSS_FACTOR = 2
_MAX_TARGET_FACTOR = 5
_MIN_VISIBLE_POINTS = 12

_TITLES = {
    "cost": "Which threshold costs least?",
    "saved": "Which threshold saves most?",
    "success": "Which threshold decides most cases rightly?",
    "tpr": "How many positives does flagging more cases catch?",
    "value_tpr": "How much of the positives' value is caught?",
    "precision": "How many of the flagged cases are positive?",
}


def build_rule_charts(
    decision: Decision,
    outlines: Mapping[str, pl.DataFrame],
    test_outlines: Mapping[str, pl.DataFrame],
) -> dict[str, Chart]:
    """Build charts of the criterion, the constrained metrics, tpr, precision and the ROC curve.

    Args:
        decision: The decision whose objective and rule determine the charts and their scales.
        outlines: Each model's `ModelReportData.outline`, by legend label.
        test_outlines: The outline of any test rows. Only the ROC chart draws it.

    Returns:
        The charts in display order, keyed by metric name or "roc".
    """
    builder = _RuleChartBuilder(decision, _label_outlines(outlines), _label_outlines(test_outlines))
    charts = {
        metric_name: builder.build_metric_chart(metric_name, title)
        for metric_name, title in _build_chart_titles(decision.objective).items()
        if metric_name not in _X_AXIS_METRICS
    }
    charts["roc"] = builder.build_roc_chart()
    prior_parameter = alt.param(name="prior", value=decision.tuning.operating_point.prior)
    return {name: chart.add_params(prior_parameter) for name, chart in charts.items()}


@dataclass(frozen=True)
class _RuleChartBuilder:
    """Builds charts that share their curves, colors and constraints."""

    decision: Decision
    outlines: Mapping[str, pl.DataFrame]
    test_outlines: Mapping[str, pl.DataFrame]

    def build_metric_chart(self, metric_name: str, title: str) -> Chart:
        """Plot `metric_name` against the flagged fraction."""
        # A logarithmic axis cannot show a rule at 0.
        is_log_scale = 0 < self.decision.tuning.operating_point.flagged < _LOG_SCALE_CUTOFF
        has_baseline = metric_name in COST_CRITERIA
        extra_colors = {_EMPTY_SELECTION_LABEL: GRAY} if has_baseline else {}
        color = self._build_color_channel(["flagged", metric_name], extra_colors)
        x = _build_flagged_channel(is_log_scale=is_log_scale)
        y = _build_metric_channel(metric_name)
        tooltip_fields = ("threshold", "flagged", metric_name)

        validity_filter = f"isFinite(datum.{metric_name}) && isValid(datum.{metric_name})"
        if is_log_scale:
            validity_filter += " && datum.flagged > 0"
        range_filter = self._build_range_filter(metric_name)

        data = pl.concat(outline.with_row_index("rank") for outline in self.outlines.values())
        curve = _add_metric_fields(alt.Chart(), metric_name).encode(x, y, color, order="rank:Q")
        curve = curve.transform_filter(f"{validity_filter} && ({range_filter})")
        layers = [curve.mark_line(), theme.build_hover_layer(curve, *tooltip_fields)]

        if has_baseline:
            empty_selection = data.head(1).with_columns(series=pl.lit(_EMPTY_SELECTION_LABEL))
            baseline = _add_metric_fields(alt.Chart(empty_selection), metric_name)
            layers.append(baseline.mark_rule(strokeDash=[2, 3]).encode(y=y, color=color))
        layers += self._build_constraint_layers("flagged", "x", color)
        layers += self._build_constraint_layers(metric_name, "y", color)

        markers = _add_metric_fields(alt.Chart(_RULE_DATA), metric_name, _MARKER_PRIOR)
        markers = markers.transform_filter(validity_filter)
        markers = markers.encode(x, y, tooltip=theme.build_tooltips(*tooltip_fields))
        layers += _build_rule_marker_layers(markers, color)
        return theme.build_layered_chart(title, *layers, data=data)

    def build_roc_chart(self) -> Chart:
        """Plot the ROC curves, with the iso-performance line if it determines a single rule."""
        cost_ratio = compute_cost_ratio(self.decision.population_options)
        has_iso_line = (
            is_iso_performance_objective(self.decision)
            and len(self.outlines) == 1
            and cost_ratio > 0
        )
        extra_colors = {ISO_PERFORMANCE_LABEL: GRAY} if has_iso_line else {}
        color = self._build_color_channel(["fpr", "tpr"], extra_colors)
        is_log_scale = 0 < self.decision.tuning.operating_point.fpr < _LOG_SCALE_CUTOFF
        outlines = {**self.outlines, **self.test_outlines}
        plot = RocPlot.from_outlines(outlines, is_log_scale=is_log_scale)

        layers = self._build_constraint_layers("fpr", "x", color)
        layers += self._build_constraint_layers("tpr", "y", color)
        if has_iso_line:
            tuning_rule = alt.Chart(_RULE_DATA).transform_filter(f"!{_IS_TEST_MARKER}")
            slope = f"(1 - prior) / prior / {cost_ratio}"
            layers.append(plot.build_iso_performance_layer(tuning_rule, slope, color))

        markers = alt.Chart(_RULE_DATA).transform_filter(f"datum.fpr >= {plot.min_fpr}")
        markers = markers.encode(plot.x, plot.y, tooltip=theme.build_tooltips(*ROC_FIELDS))
        layers += _build_rule_marker_layers(markers, color)
        title = "How well does the score separate the classes? (ROC curve)"
        return plot.build_chart(title, color, *layers)

    def _get_constraints(self, metric_name: str) -> list[Constraint]:
        return [
            constraint
            for constraint in self.decision.objective.constraints
            if get_plotted_metric(constraint.metric) == metric_name
        ]

    def _build_color_channel(
        self, metric_names: Sequence[str], extra_colors: Mapping[str, str]
    ) -> Channel:
        """Build a legend of the curves, the constraints on `metric_names`, and `extra_colors`."""
        curve_labels = [*self.outlines, *self.test_outlines]
        color_by_series = dict(zip(curve_labels, theme.PALETTE, strict=False))
        for metric_name in metric_names:
            for constraint in self._get_constraints(metric_name):
                color_by_series[str(constraint)] = RED
        return theme.build_color_channel({**color_by_series, **extra_colors})

    def _build_constraint_layers(self, metric_name: str, axis: str, color: Channel) -> list[Chart]:
        """Draw a line at each nonzero target of `metric_name`, on `axis` "x" or "y"."""
        layers = []
        for constraint in self._get_constraints(metric_name):
            if constraint.target:
                datum = {metric_name: constraint.target, "series": str(constraint)}
                line = alt.Chart(alt.InlineData(values=[datum])).mark_rule(strokeDash=[5, 3])
                layers.append(line.encode(**{axis: f"{metric_name}:Q"}, color=color))
        return layers

    def _build_range_filter(self, metric_name: str) -> str:
        """Build a Vega predicate that omits points so poor that they would dominate the y axis."""
        is_leading_point = f"datum.rank < {_MIN_VISIBLE_POINTS}"
        if metric_name in COST_CRITERIA and not self.decision.objective.constraints:
            loss = build_metric_formula("cost" if METRICS[metric_name].uses_costs else "error")
            # The first and last points are the trivial rules, which flag no row and every row.
            first_outline = next(iter(self.outlines.values()))
            trivial_rules = first_outline[[0, -1]].select(pl.selectors.numeric()).to_dicts()
            trivial_losses = ", ".join(substitute_datum(loss, rule) for rule in trivial_rules)
            return f"{loss} <= {_MAX_LOSS_FACTOR} * min({trivial_losses}) || {is_leading_point}"

        upper_targets = [
            constraint.target
            for constraint in self._get_constraints(metric_name)
            if constraint.is_upper_bound and constraint.target
        ]
        if not upper_targets:
            return "true"
        max_value = _MAX_TARGET_FACTOR * min(upper_targets)
        return f"datum.{metric_name} <= {max_value} || {is_leading_point}"


def _label_outlines(outlines: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Add the column `series` to each outline, and replace its non-finite values with null."""
    return {
        label: theme.nullify_non_finite(outline).with_columns(series=pl.lit(label))
        for label, outline in outlines.items()
    }


def _build_chart_titles(objective: Objective) -> dict[str, str]:
    """Map the criterion, the constrained metrics, tpr and precision to chart titles."""
    criterion = get_plotted_metric(objective.criterion)
    superlative = "highest" if METRICS[criterion].sense == HIGH else "lowest"
    default_title = f"Which threshold has the {superlative} {criterion}?"
    titles = {criterion: _TITLES.get(criterion, default_title)}
    for constraint in objective.constraints:
        metric_name = get_plotted_metric(constraint.metric)
        titles.setdefault(metric_name, f"Which thresholds keep {constraint}?")
    for metric_name in ("tpr", "precision"):
        titles.setdefault(metric_name, _TITLES[metric_name])
    return titles


def _add_metric_fields(source: Chart, metric_name: str, prior: str = "prior") -> Chart:
    """Derive the fields `flagged` and `metric_name` at the Vega expression `prior`."""
    formulas = {name: build_metric_formula(name, prior) for name in ("flagged", metric_name)}
    return source.transform_calculate(**formulas)


def _build_flagged_channel(*, is_log_scale: bool) -> Channel:
    title = "Share of the population flagged"
    if is_log_scale:
        title += " (log scale)"
    channel = alt.X("flagged:Q", title=title)
    channel = channel.axis(format=".2~p", tickCount=4, labelOverlap=True, labelSeparation=8)
    return channel.scale(type="log" if is_log_scale else "linear", nice=False)


def _build_metric_channel(metric_name: str) -> Channel:
    channel = alt.Y(f"{metric_name}:Q", title=format_metric_label(metric_name))
    channel = channel.axis(format=".6~g", tickCount=5)
    return channel.scale(zero=False, padding=16, nice=False)


def _build_rule_marker_layers(markers: Chart, color: Channel) -> list[Chart]:
    """Draw each rule as a circle that is labeled with its threshold."""
    # Markers often overlap, so a secondary one is smaller and is labeled on the opposite side.
    is_secondary = f"datum.is_second_model || {_IS_TEST_MARKER}"
    size = alt.expr(f"{is_secondary} ? 70 : 170")
    circles = markers.mark_circle(size=size, opacity=1, stroke="black")
    labels = markers.mark_text(
        align=alt.expr(f"{is_secondary} ? 'right' : 'left'"),
        dx=alt.expr(f"{is_secondary} ? -8 : 8"),
        dy=alt.expr(f"{is_secondary} ? -12 : 14"),
        fontSize=12,
        fontWeight="bold",
        limit=90,
    )
    return [circles.encode(color=color), labels.encode(text="label:N")]
