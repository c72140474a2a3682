"""The HTML reports of `evaluate` and `compare`."""

from collections.abc import Iterable, Sequence

import polars as pl

from isoroc.execution.report_data import ModelReportData, TestSplitReportData
from isoroc.formatting.elements import Section, TableRows
from isoroc.policy.checks import CheckOutcome
from isoroc.policy.comparison import ComparisonResult
from isoroc.policy.decision import Decision
from isoroc.report import assumptions, notes, sections
from isoroc.report.charts.calibration import build_calibration_chart
from isoroc.report.charts.rules import build_rule_charts
from isoroc.report.charts.theme import Chart
from isoroc.report.comparison import (
    build_caveats,
    build_conclusions,
    build_model_section,
    build_swap_sections,
    get_model_names,
)
from isoroc.report.html.frequencies import build_frequency_section, format_frequency_paragraph
from isoroc.report.html.glossary import build_glossary_rows
from isoroc.report.html.page import PageContent, render_page
from isoroc.report.html.slider import TEST_SERIES_NAME, serialize_slider
from isoroc.report.syntax import OptionSyntax

_TUNING_SERIES_NAME = "tuning rows"
_CHART_NOTE = (
    "A dot is a rule, with its threshold beside it. Curves are thinned for drawing, but "
    "every figure comes from all the rows."
)


def render_evaluation_page(
    model: ModelReportData,
    test_data: TestSplitReportData | None,
    syntax: OptionSyntax,
    check_outcome: CheckOutcome,
) -> bytes:
    """Render the report of one model, whose title is the rule."""
    decision = model.decision
    input_description = decision.provenance.input_description
    objective = sections.format_objective(decision.objective).lower()
    predicate_suffix = assumptions.format_predicate_suffix(input_description)
    rule = sections.format_point_rule(decision, decision.tuning.operating_point)

    introduction = [format_frequency_paragraph(decision)]
    if decision.rule_differs_from_best:
        introduction += notes.build_rule_notes(decision)

    file_rows = assumptions.build_file_rows("Files", input_description)
    test_outlines = {}
    if test_data:
        file_rows += assumptions.build_file_rows("Test files", test_data.input_description)
        test_outlines[TEST_SERIES_NAME] = test_data.outline

    frequency_section = build_frequency_section(decision, sections.get_operating_points(decision))
    rule_section = Section(
        "Confusion matrix and metrics",
        sections.build_rule_table(decision, include_optimum=False),
        sections.format_decision_footnote(decision),
    )
    content = PageContent(
        subtitle=f"Threshold report: {objective}{predicate_suffix}",
        title=rule[0].upper() + rule[1:],
        introduction=introduction,
        warnings=_build_page_warnings([decision], syntax, check_outcome),
        assumption_rows=file_rows + _build_assumption_rows(decision, syntax, check_outcome),
        overall_rows=sections.build_overall_rows(decision),
        main_sections=[frequency_section, rule_section],
        slider=serialize_slider({_TUNING_SERIES_NAME: model}, test_data),
        charts=build_rule_charts(decision, {_TUNING_SERIES_NAME: model.outline}, test_outlines),
        chart_note=_CHART_NOTE,
        static_chart_heading=f"Calibration on the {'test' if test_data else 'tuning'} rows",
        static_charts=_build_calibration_charts(decision),
        detail_sections=sections.build_detail_sections(decision),
        glossary_rows=build_glossary_rows(_list_terms(decision) + _list_detail_terms(decision)),
    )
    return render_page(content)


def render_comparison_page(
    comparison: ComparisonResult,
    models: Sequence[ModelReportData],
    syntax: OptionSyntax,
    check_outcome: CheckOutcome,
) -> bytes:
    """Render the report of `comparison`. `models` has the data of its first and second model."""
    # The models have the same rows, options and objective, so the first decision describes both.
    decision = comparison.first
    input_description = decision.provenance.input_description
    file_rows = assumptions.build_file_rows("Files", input_description)
    main_conclusion, *other_conclusions = build_conclusions(comparison)

    model_by_name = dict(zip(get_model_names(comparison), models, strict=True))
    outlines = {name: model.outline for name, model in model_by_name.items()}
    points = {name: model.decision.tuning.operating_point for name, model in model_by_name.items()}
    footnotes = [*build_caveats(comparison), sections.format_decision_footnote(decision)]
    content = PageContent(
        subtitle=f"Comparison report{assumptions.format_predicate_suffix(input_description)}",
        title=main_conclusion.headline,
        introduction=[main_conclusion.evidence, *map(str, other_conclusions)],
        warnings=_build_page_warnings([comparison.first, comparison.second], syntax, check_outcome),
        assumption_rows=file_rows + _build_assumption_rows(decision, syntax, check_outcome),
        main_sections=[
            build_model_section(comparison, note="\n".join(footnotes)),
            build_frequency_section(decision, points),
        ],
        slider=serialize_slider(model_by_name, test_data=None),
        charts=build_rule_charts(decision, outlines, test_outlines={}),
        chart_note=_CHART_NOTE,
        detail_sections=build_swap_sections(comparison),
        glossary_rows=build_glossary_rows(_list_terms(decision)),
    )
    return render_page(content)


def _build_page_warnings(
    decisions: Iterable[Decision], syntax: OptionSyntax, check_outcome: CheckOutcome
) -> list[str]:
    """List the failed requirements, and then the distinct warnings of `decisions`."""
    warnings = [f"Required: {failure}" for failure in check_outcome.failures]
    for decision in decisions:
        is_file_prior = decision.population_options.prior_source == "file"
        if is_file_prior and not assumptions.has_sampling_weights(decision.provenance.weight_info):
            warnings.append(
                "No prior was given, so nothing is corrected for how the file was sampled."
            )
        warnings += notes.build_warnings(decision, syntax)
    return list(dict.fromkeys(warnings))


def _build_assumption_rows(
    decision: Decision, syntax: OptionSyntax, check_outcome: CheckOutcome
) -> TableRows:
    rows = sections.build_assumption_rows(decision, syntax)
    if check_outcome.checks:
        checks = ", ".join(map(str, check_outcome.checks))
        failure_count = len(check_outcome.failures)
        status = f"{failure_count} failed" if failure_count else "all passed"
        rows.append(["Required", f"{checks}: {status}"])
    return rows


def _build_calibration_charts(decision: Decision) -> dict[str, Chart]:
    """Build the calibration chart, of the test rows if there are any. It requires a scale."""
    calibration_rows = (decision.test or decision.tuning).calibration_table
    if not calibration_rows:
        return {}
    table = pl.DataFrame(calibration_rows).fill_nan(None)
    return {"calibration": build_calibration_chart(table, decision.population_options.level)}


def _list_terms(decision: Decision) -> list[str]:
    """List the metrics that both kinds of report show."""
    return ["prior", "auc", "average_precision", "ks", *sections.list_displayed_metrics(decision)]


def _list_detail_terms(decision: Decision) -> list[str]:
    """List the metrics that only the report of a single model shows."""
    names = ["lr", "risk", *decision.tuning.calibration]
    if decision.tuning.calibration_table:
        names.append("expected")
    if sections.has_other_thresholds(decision):
        names.append("lr_pos_low")
    return names
