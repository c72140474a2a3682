"""The layout of a decision and of a comparison, for the terminal and for notebooks."""

from isoroc.formatting.elements import Element, Section
from isoroc.policy.decision import Decision
from isoroc.report import notes, sections
from isoroc.report.syntax import OptionSyntax
lazy from isoroc.policy.comparison import ComparisonResult
lazy from isoroc.report.comparison import (
    build_caveats,
    build_conclusions,
    build_model_section,
    build_swap_sections,
)


def build_decision_elements(decision: Decision, syntax: OptionSyntax) -> list[Element]:
    """Build the display elements of `decision`. Hints refer to options in `syntax`."""
    objective = sections.format_objective(decision.objective)
    rule = sections.format_point_rule(decision, decision.tuning.operating_point)
    footnotes = [
        sections.format_decision_footnote(decision),
        *notes.build_optimism_notes(decision, syntax),
    ]
    return [
        sections.build_assumption_rows(decision, syntax) + sections.build_overall_rows(decision),
        Section(f"{objective}: {rule}", sections.build_rule_table(decision, include_optimum=True)),
        *notes.build_rule_notes(decision),
        *notes.build_warnings(decision, syntax),
        *sections.build_detail_sections(decision),
        " ".join(footnotes),
    ]


def build_comparison_elements(comparison: ComparisonResult, syntax: OptionSyntax) -> list[Element]:
    """Build the display elements of `comparison`. Hints refer to options in `syntax`."""
    return [
        *map(str, build_conclusions(comparison)),
        sections.build_assumption_rows(comparison.first, syntax),
        build_model_section(comparison),
        *build_swap_sections(comparison),
        *build_caveats(comparison),
        sections.format_decision_footnote(comparison.first),
    ]
