"""The JSON from which page.js displays the rule at the prior that the reader selects.

A marker is one rule's row in the chart dataset `rules`. It has the columns of
`execution.report_data.compute_formula_columns`, and also `series` (the legend label), `description`
(the rule as text) and `label` (the text beside the marker). The marker of the test rows has
`test_prior` too.
"""

from collections.abc import Mapping, Sequence

import polars as pl

from isoroc.execution.report_data import ModelReportData, TestSplitReportData
from isoroc.formatting.numbers import format_number, format_threshold
from isoroc.formatting.rules import format_threshold_rule
from isoroc.policy.decision import Decision
from isoroc.report.charts.formulas import build_metric_formula
from isoroc.report.charts.theme import nullify_non_finite
from isoroc.report.json import Document
from isoroc.report.sections import format_objective, get_compared_name

TEST_SERIES_NAME = "test rows"


def serialize_slider(
    models: Mapping[str, ModelReportData], test_data: TestSplitReportData | None
) -> Document:
    """Serialize `models`, which are keyed by legend label and share their prior and objective."""
    first_model = next(iter(models.values()))
    decision = first_model.decision
    prior = decision.tuning.operating_point.prior
    return {
        "prior": prior,
        "priorText": format_number(prior),
        "selectablePriors": first_model.slider_priors,
        "objectiveText": format_objective(decision.objective).lower(),
        "formulas": {name: build_metric_formula(name) for name in first_model.metric_names},
        "models": [_serialize_model(name, model) for name, model in models.items()],
        "testMarkers": [_serialize_test_marker(decision, test_data)] if test_data else [],
    }


def _serialize_model(name: str, model: ModelReportData) -> Document:
    rules = model.rules_by_prior
    return {
        "name": name,
        "priors": rules.priors,
        "ruleIndices": rules.rule_indices,
        "rules": _serialize_markers(model.decision, name, rules.points, rules.thresholds),
    }


def _serialize_test_marker(decision: Decision, test_data: TestSplitReportData) -> Document:
    rule = decision.rule
    (marker,) = _serialize_markers(decision, TEST_SERIES_NAME, test_data.rule_point, [rule.cut])
    # The label is empty because the marker of the tuning rows shows the same threshold.
    return marker | {"test_prior": test_data.prior, "threshold": rule.threshold, "label": ""}


def _serialize_markers(
    decision: Decision, series_name: str, points: pl.DataFrame, thresholds: Sequence[float]
) -> list[Document]:
    """Build a marker from each row of `points` and the corresponding item of `thresholds`."""
    compared_name = get_compared_name(decision)
    direction = decision.rule.direction
    markers = nullify_non_finite(points).to_dicts()
    for marker, threshold in zip(markers, thresholds, strict=True):
        marker["series"] = series_name
        if marker["tp"] or marker["fp"]:
            marker["description"] = format_threshold_rule(compared_name, direction, threshold)
            marker["label"] = format_threshold(threshold)
        else:
            marker["description"] = format_threshold_rule(compared_name, direction, None)
            marker["label"] = "nobody"
    return markers
