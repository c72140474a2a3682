"""`isoroc apply`."""

from isoroc.cli.outputs import list_input_paths, print_result
from isoroc.config.job import JobConfig
from isoroc.errors import InputError, escape_control_characters, format_count
from isoroc.execution.apply import run_apply
from isoroc.formatting.rules import format_rule
from isoroc.io.writers.atomic import validate_output_path


def run_apply_command(config: JobConfig) -> int:
    """Copy the input with the rule's columns, and print how many rows were flagged."""
    if len(config.output.paths) > 1:
        raise InputError("apply takes one --output.")
    (path,) = config.output.paths
    # `run_apply` protects the data files. The shell may have opened another as standard input.
    validate_output_path(path, list_input_paths(["-", config.rule.rule]))
    rule, counts = run_apply(config, path)

    outcome = f"{counts.flagged_count:,} of {format_count(counts.row_count)} flagged"
    if counts.missing_count:
        outcome += f"; {format_count(counts.missing_count)} had a missing value"
    return print_result(escape_control_characters(f"{format_rule(rule)}: {outcome}. Wrote {path}."))
