"""HTML reports: compute the data of a page, then render it."""

from dataclasses import replace

from isoroc.config.options import DecisionOptions
from isoroc.errors import validate_report_extra
from isoroc.policy.checks import CheckOutcome
from isoroc.policy.decision import build_decision
from isoroc.policy.provenance import Provenance
from isoroc.report.syntax import OptionSyntax
from isoroc.stats.curve import Curve

# These modules import Polars and the libraries of the extra `report`.
lazy from isoroc.execution.report_data import (
    DEFAULT_BAND_COUNT,
    compute_model_data,
    compute_test_split_data,
)
lazy from isoroc.policy.comparison import ComparisonResult
lazy from isoroc.report.html.decisions import render_comparison_page, render_evaluation_page


def build_evaluation_report(
    curve: Curve,
    provenance: Provenance,
    options: DecisionOptions,
    test_split: tuple[Curve, Provenance] | None,
    syntax: OptionSyntax,
    check_outcome: CheckOutcome,
) -> bytes:
    """Choose a rule on `curve`, measure it on `test_split` if given, and return the HTML page."""
    validate_report_extra()
    if options.bands is None and options.cuts is None:
        options = replace(options, bands=DEFAULT_BAND_COUNT)
    decision = build_decision(curve, provenance, options, test_split)
    model = compute_model_data(decision, curve)

    test_data = None
    if test_split is not None:
        test_curve, test_provenance = test_split
        test_data = compute_test_split_data(
            decision, test_curve.as_test_split_of(curve), test_provenance.input_description
        )
    return render_evaluation_page(model, test_data, syntax, check_outcome)


def build_comparison_report(
    comparison: ComparisonResult,
    curves: tuple[Curve, Curve],
    syntax: OptionSyntax,
    check_outcome: CheckOutcome,
) -> bytes:
    """Return the HTML page of `comparison`. `curves` are those of its first and second model."""
    validate_report_extra()
    first_curve, second_curve = curves
    models = [
        compute_model_data(comparison.first, first_curve),
        compute_model_data(comparison.second, second_curve),
    ]
    return render_comparison_page(comparison, models, syntax, check_outcome)
