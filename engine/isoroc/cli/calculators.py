"""`isoroc matrix` and `isoroc threshold`, which read no data."""

from dataclasses import asdict

from isoroc.cli.outputs import print_result
from isoroc.config.job import JobConfig
from isoroc.config.population import build_population_options
from isoroc.errors import InputError
from isoroc.formatting.elements import Section, format_grid, render_text
from isoroc.formatting.rules import format_threshold_rule
from isoroc.kernels.metrics import METRICS, is_interval_bound
from isoroc.policy.rule import FORMAT_VERSION
from isoroc.report.assumptions import (
    build_cost_row,
    format_class_counts,
    format_footnote,
    format_prior,
)
from isoroc.report.json import serialize_population_options
from isoroc.report.sections import build_point_table
from isoroc.report.syntax import OptionSyntax
from isoroc.stats.correction import analytic_threshold, correct_logit
from isoroc.stats.point import Point


def run_matrix_command(config: JobConfig) -> int:
    """Print every metric of a confusion matrix, corrected for the prior."""
    options = build_population_options(**asdict(config.sampling), **asdict(config.costs))
    point = Point.from_counts(
        **asdict(config.matrix),
        **options.costs,
        prior=options.prior,
        negative_rate=options.negative_rate,
        level=options.level,
    )
    totals = {"n_pos": point.tp + point.fn, "n_neg": point.fp + point.tn, "prior": point.prior}
    if config.output.json:
        metrics = point.to_dict()
        del metrics["threshold"]
        return print_result(serialize_population_options(options) | totals | metrics)

    header = [
        ["Rows", format_class_counts(totals | {"n_dropped": 0}, "rows", "tp + fn")],
        ["Prior", format_prior(point.prior, options, None, OptionSyntax.COMMAND_LINE)],
        build_cost_row(options),
    ]
    # With constant costs, `value_tpr` equals `tpr`.
    names = [name for name in METRICS if not is_interval_bound(name) and name != "value_tpr"]
    _, *rows = build_point_table({"": point}, ["apparent_success", *names])
    return print_result(render_text([header, Section("", rows), format_footnote(options.level)]))


def run_threshold_command(config: JobConfig) -> int:
    """Print the cheapest threshold of a model whose scores are probabilities or logits."""
    correction = config.correction
    if correction.scale is None:
        raise InputError("Say what the scores are: --scale logit or --scale probability.")
    options = asdict(correction) | asdict(config.costs)
    given_options = {name: value for name, value in options.items() if value is not None}
    threshold = analytic_threshold(**given_options)
    logit_shift = correct_logit(
        0.0,
        train_prior=correction.train_prior,
        prior=correction.prior,
        negative_rate=correction.negative_rate,
    )
    if config.output.json:
        results = {"threshold": threshold, "logit_shift": logit_shift}
        return print_result({"format": FORMAT_VERSION, **given_options, **results})

    assumptions = [f"{name} {value:g}" for name, value in given_options.items() if name != "scale"]
    rule = format_threshold_rule("score", "higher", threshold)
    rows = [
        ["Assumed", ", ".join(assumptions)],
        ["Rule", f"{rule} (on the {correction.scale} scale)"],
        ["Or else", f"correct the model: add {logit_shift!r} to its intercept"],
    ]
    return print_result(format_grid(rows))
