"""`isoroc evaluate`."""

import logging
from dataclasses import replace

from isoroc.api.reports import build_evaluation_report
from isoroc.cli.outputs import OutputFiles, print_result
from isoroc.cli.precompile import precompile_in_background
from isoroc.config.job import JobConfig
from isoroc.errors import InputError
from isoroc.execution.evaluate import run_evaluation, run_test_evaluation
from isoroc.formatting.elements import render_text
from isoroc.policy.checks import CheckOutcome, MetricCheck, evaluate_checks
from isoroc.policy.decision import build_decision
from isoroc.policy.objective import Objective
from isoroc.policy.rule import DEFAULT_SCORE_COLUMN
from isoroc.report.json import serialize_decision
from isoroc.report.syntax import OptionSyntax
from isoroc.report.text import build_decision_elements
from isoroc.stats.evaluator import validate_columns
lazy from isoroc.execution.table import write_table
lazy from isoroc.io.writers.formats import get_output_format

logger = logging.getLogger("isoroc")


def parse_checks(config: JobConfig) -> list[MetricCheck]:
    """Parse `--require`, and validate the objective, so that both fail before any row is read."""
    decision = config.decision
    criterion = "success" if decision.criterion is None else decision.criterion
    Objective.from_options(criterion, decision.at_least, decision.at_most)
    return [MetricCheck.parse(text) for text in config.checks.require or ()]


def run_evaluate_command(config: JobConfig) -> int:
    """Choose a rule, write the requested files, and print the decision."""
    scores = config.inputs.scores or (DEFAULT_SCORE_COLUMN,)
    if len(scores) > 1:
        raise InputError("evaluate takes one --score. For several, use compare or monitor.")
    config = replace(config, inputs=replace(config.inputs, scores=scores))
    output = config.output
    checks = parse_checks(config)
    columns = validate_columns(output.columns)
    if output.table:
        get_output_format(output.table)

    with OutputFiles(config.inputs.data, config.holdout.test) as files:
        table_file = files.open_file(output.table) if output.table else None
        report_file = files.open_report(output.report)
        files.enter_context(precompile_in_background(config))

        curve, provenance, _ = run_evaluation(config, with_intervals=True)
        test_split = None
        if config.holdout.test:
            test = run_test_evaluation(config, provenance.gain)
            test_split = (test.curve, test.provenance)
        decision = build_decision(curve, provenance, config.decision, test_split)
        failures = evaluate_checks(checks, decision.build_metric_lookup()) if checks else []

        if output.table and table_file:
            logger.debug("Writing the table")
            write_table(curve, table_file, output.table, columns, output.rows or "all")
        if report_file:
            outcome = CheckOutcome(checks, failures)
            page = build_evaluation_report(
                curve, provenance, config.decision, test_split, OptionSyntax.COMMAND_LINE, outcome
            )
            report_file.write(page)
        files.flush()

    if output.json:
        return print_result(serialize_decision(decision), failures)
    elements = build_decision_elements(decision, OptionSyntax.COMMAND_LINE)
    return print_result(render_text(elements), failures)
