"""`isoroc compare`."""

from isoroc.api.reports import build_comparison_report
from isoroc.cli.evaluate import parse_checks
from isoroc.cli.outputs import OutputFiles, print_result
from isoroc.config.job import JobConfig
from isoroc.errors import InputError
from isoroc.execution.compare import build_comparison_result, run_comparison
from isoroc.formatting.elements import render_text
from isoroc.policy.checks import CheckOutcome, evaluate_checks
from isoroc.report.json import serialize_comparison
from isoroc.report.syntax import OptionSyntax
from isoroc.report.text import build_comparison_elements


def run_compare_command(config: JobConfig) -> int:
    """Compare two scores, write the report if one is requested, and print the result."""
    if len(config.inputs.scores) != 2:
        raise InputError("Give --score twice: the champion, then the challenger.")
    checks = parse_checks(config)

    with OutputFiles(config.inputs.data) as files:
        report_file = files.open_report(config.output.report)
        paired = run_comparison(config)
        result = build_comparison_result(paired, config.decision, config.resampling)
        failures = evaluate_checks(checks, result.build_metric_lookup())
        if report_file:
            outcome = CheckOutcome(checks, failures)
            page = build_comparison_report(
                result, paired.curves, OptionSyntax.COMMAND_LINE, outcome
            )
            report_file.write(page)

    if config.output.json:
        return print_result(serialize_comparison(result), failures)
    elements = build_comparison_elements(result, OptionSyntax.COMMAND_LINE)
    return print_result(render_text(elements), failures)
