"""The commands: the options that each accepts, and the function that runs it."""

import os
from collections.abc import Callable

import click

from isoroc import __version__
from isoroc.cli.parameters import build_parameter, convert_parameter
from isoroc.config.cli_options import HoldoutOptions, MatrixOptions, OutputOptions
from isoroc.config.flags import NUMBER
from isoroc.config.job import (
    APPLY_OPTIONS,
    COMPARE_OPTIONS,
    EVALUATE_OPTIONS,
    SUMMARIZE_OPTIONS,
    JobConfig,
    OptionSet,
)
from isoroc.config.options import (
    ApplyOptions,
    CheckOptions,
    CorrectionOptions,
    CostOptions,
    DecisionOptions,
    InputOptions,
    LabelOptions,
    ResamplingOptions,
    RuleOptions,
    SamplingOptions,
)
lazy from isoroc.cli.apply import run_apply_command
lazy from isoroc.cli.calculators import run_matrix_command, run_threshold_command
lazy from isoroc.cli.compare import run_compare_command
lazy from isoroc.cli.evaluate import run_evaluate_command
lazy from isoroc.cli.monitor import run_monitor_command
lazy from isoroc.cli.rule import run_rule_command
lazy from isoroc.cli.warm import run_warm_command

type Handler = Callable[[JobConfig], int]  # Returns the exit status.

_JSON_OPTION = OutputOptions.get_options("json")
_RESULT_OPTIONS = CheckOptions.get_options("require") | OutputOptions.get_options("report", "json")


@click.group(
    "isoroc", context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__)
def command_group() -> None:
    """Choose a binary classifier's threshold, see what it saves, and monitor it.

    Metrics are corrected for the true prevalence, so the data may have been sampled by class.
    To start, run: isoroc evaluate scores.csv --prior 2%

    FILE is Parquet, Arrow, CSV, JSON or .xlsx; a directory, glob, URI or Delta table; or - for
    standard input. The exit status is 0 on success, 2 for bad input, and 3 if a --require failed
    or an --alarm fired.
    """


def _register_command(name: str, options: OptionSet) -> Callable[[Handler], Handler]:
    """Make the decorated handler the command `name`, with a flag for each of `options`."""

    def register(handler: Handler) -> Handler:
        def run_handler(**parsed: object) -> int:
            keywords = {
                key: convert_parameter(options[key], value) for key, value in parsed.items()
            }
            config = JobConfig.from_keywords(options, **keywords)
            _limit_library_threads(config.read.threads)
            return handler(config)

        parameters = [build_parameter(option) for option in options.values()]
        command = click.Command(name, callback=run_handler, params=parameters, help=handler.__doc__)
        command_group.add_command(command)
        return handler

    return register


def _limit_library_threads(thread_count: int | None) -> None:
    """Set the variables that Polars and OpenBLAS read when they are imported."""
    if thread_count:
        os.environ.setdefault("POLARS_MAX_THREADS", str(thread_count))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # It is unused, and its idle threads spin.


def _change_flags(options: OptionSet, **changes: object) -> OptionSet:
    """Return `options` with the same `changes` to the flag of each."""
    return {name: option.with_flag(**changes) for name, option in options.items()}


_NUMERIC_COST_OPTIONS = _change_flags(CostOptions.get_options(), value_type=NUMBER)
_SCORES_OPTION = InputOptions.get_options("scores")


@_register_command(
    "evaluate",
    {
        **EVALUATE_OPTIONS,
        **DecisionOptions.get_options(),
        **HoldoutOptions.get_options(),
        **OutputOptions.get_options("table", "columns", "rows"),
        **_RESULT_OPTIONS,
    },
)
def _run_evaluate(config: JobConfig) -> int:
    """Recommend a threshold, and show how it does."""
    return run_evaluate_command(config)


@_register_command(
    "compare",
    {
        **COMPARE_OPTIONS,
        **_change_flags(
            _SCORES_OPTION, help="A model's column of scores. Give it twice.", is_required=True
        ),
        **DecisionOptions.get_options("criterion", "at_least", "at_most", "bounds"),
        **ResamplingOptions.get_options(),
        **_RESULT_OPTIONS,
    },
)
def _run_compare(config: JobConfig) -> int:
    """Test which of two models is better.

    They are compared by AUC and, if you give a criterion, constraint or cost, at their best
    thresholds.
    """
    return run_compare_command(config)


@_register_command(
    "monitor",
    {
        **SUMMARIZE_OPTIONS,
        **_change_flags(
            _SCORES_OPTION, help="A column of scores. Repeatable. [default: the rule's, or score]"
        ),
        **LabelOptions.get_options("no_labels"),
        **OutputOptions.get_options("paths", "prom_labels"),
        **_RESULT_OPTIONS,
    },
)
def _run_monitor(config: JobConfig) -> int:
    """Check a deployed model in every segment and time window."""
    return run_monitor_command(config)


@_register_command(
    "apply",
    {
        **_change_flags(
            OutputOptions.get_options("paths"),
            help="The file to write: .parquet, .csv, .arrow or .jsonl.",
            is_required=True,
        ),
        **APPLY_OPTIONS,
    },
)
def _run_apply(config: JobConfig) -> int:
    """Copy a file, adding a flag to each row."""
    return run_apply_command(config)


@_register_command(
    "rule",
    {
        **_change_flags(RuleOptions.get_options("rule"), is_positional=True, is_required=True),
        **OutputOptions.get_options("sql"),
        **_change_flags(
            ApplyOptions.get_options("score"),
            help="The score's column in that SQL. [default: the rule's]",
        ),
        **_JSON_OPTION,
    },
)
def _run_rule(config: JobConfig) -> int:
    """Show a saved rule, or the rule in the JSON of `evaluate`."""
    return run_rule_command(config)


@_register_command(
    "matrix",
    {
        **MatrixOptions.get_options(),
        **_change_flags(
            SamplingOptions.get_options("prior", "negative_rate", "level"), value_type=NUMBER
        ),
        **_NUMERIC_COST_OPTIONS,
        **_JSON_OPTION,
    },
)
def _run_matrix(config: JobConfig) -> int:
    """Correct a confusion matrix for the prevalence."""
    return run_matrix_command(config)


@_register_command(
    "threshold", {**CorrectionOptions.get_options(), **_NUMERIC_COST_OPTIONS, **_JSON_OPTION}
)
def _run_threshold(config: JobConfig) -> int:
    """Compute a logistic model's threshold, with no data."""
    return run_threshold_command(config)


@_register_command("warm", {})
def _run_warm(_: JobConfig) -> int:
    """Compile everything now, so that later runs start at once."""
    return run_warm_command()
