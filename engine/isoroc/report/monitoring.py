"""A monitoring summary as text, and the header of its JSON document."""

from dataclasses import asdict

import polars as pl

from isoroc.errors import format_count
from isoroc.formatting.elements import TableRows, format_grid
from isoroc.formatting.numbers import format_metric, format_number, format_threshold
from isoroc.formatting.rules import build_gain_rows, format_threshold_rule
from isoroc.kernels.metrics import is_interval_bound
from isoroc.monitoring.result import ReferenceInfo, SummaryResult
from isoroc.report import assumptions
from isoroc.report.groups import (
    SummaryRow,
    format_key_value,
    get_grouping_columns,
    get_key_columns,
    has_multiple_scores,
)
from isoroc.report.json import Document, serialize_population_options

OUTPUT_HINT = "For every row and column, give --output FILE."

_MAX_TABLE_ROWS = 200
_MAX_TABLE_METRICS = 5
_DEFAULT_RULE_METRICS = ("flagged", "saved", "tpr", "fpr", "precision")


def format_summary(summary: SummaryResult) -> str:
    """Format the assumptions and the first rows of `summary` for the terminal."""
    table = build_summary_table(summary, summary.frame.head(_MAX_TABLE_ROWS))
    note = OUTPUT_HINT
    omitted_row_count = summary.frame.height - _MAX_TABLE_ROWS
    if omitted_row_count > 0:
        note = f"... and {format_count(omitted_row_count)} more. {note}"
    assumption_rows = build_summary_assumption_rows(summary)
    return "\n\n".join([format_grid(assumption_rows), format_grid(table), note])


def serialize_summary_header(summary: SummaryResult) -> Document:
    """Return all keys of the document of `isoroc monitor --json` except `rows`."""
    document = serialize_population_options(summary.population_options)
    document |= {
        "label": summary.label or None,
        "positive": summary.positive if summary.label else None,
        "directions": summary.directions,
        "prior": summary.population_options.prior,
        "gain": asdict(summary.gain) if summary.gain else None,
        "reference": _serialize_reference(summary.reference) if summary.reference else None,
    }
    if _has_time_options(summary):
        document |= {
            "every": summary.grouping.every,
            "since": summary.grouping.since,
            "until": summary.grouping.until,
            "time_zone": summary.grouping.time_zone,
            "origin": summary.window_origin,
        }
    return document


def build_summary_assumption_rows(summary: SummaryResult) -> TableRows:
    """Build key-value rows that state the input rows, prior, costs, reference, rule and windows."""
    rows = assumptions.build_predicate_rows(summary.input_description)
    rows += _build_count_rows(summary)
    if summary.schema.has_labels:
        rows.append(["Prior", _format_group_prior(summary)])
        rows.append(assumptions.build_cost_row(summary.population_options))
    rows += assumptions.build_scale_rows(summary.model)
    rows += build_gain_rows(summary.gain)
    if summary.reference:
        rows.append(["Reference", _format_reference(summary.reference)])
    rows += _build_rule_rows(summary)
    if _has_time_options(summary):
        rows.append(["Time", _format_time_options(summary)])
    if summary.omitted_segment_count:
        segments = format_count(summary.omitted_segment_count, "smallest segment")
        text = f"there are so many that those of the {segments} are not listed"
        rows.append(["Empty windows", text])
    return rows


def build_summary_table(summary: SummaryResult, frame: pl.DataFrame) -> TableRows:
    """Build a table of the keys and main columns of `frame`, a subset of the summary's rows."""
    key_names = get_grouping_columns(summary)
    value_names = list_displayed_columns(summary)
    if has_multiple_scores(summary):
        value_names = ["score", *value_names]
    # To limit the table's width, only one column has confidence intervals.
    interval_name = "auc" if summary.schema.has_labels else "flagged"

    table = [[*key_names, *value_names]]
    for row in frame.iter_rows(named=True):
        if row.get("overall"):
            key_cells = ["(all)"] * len(key_names)
        else:
            key_cells = [format_key_value(row[name]) for name in key_names]
        value_cells = [_format_cell(row, name, interval_name) for name in value_names]
        table.append(key_cells + value_cells)
    return table


def list_displayed_columns(summary: SummaryResult) -> list[str]:
    """List the main columns of `summary`, few enough for a terminal, and those that checks use."""
    schema = summary.schema
    names = ["n_pos", "n_neg"] if schema.has_labels else ["n_rows"]
    if summary.frame["n_dropped"].sum():
        names.append("n_dropped")
    if schema.has_labels:
        names.append("prior")
    if (summary.frame["status"] != "ok").any():
        names.append("status")
    if schema.has_labels:
        names.append("auc")
    if schema.has_scale:
        names.append("observed_expected")
    names += _list_threshold_columns(summary)
    if schema.has_reference:
        names += ["psi", "moved"]

    checked_names = [result.group_check.check.name for result in summary.checks.results]
    # The column `auc` already shows its bounds.
    names += [name for name in checked_names if name not in ("auc_low", "auc_high")]
    return list(dict.fromkeys(names))


def _list_threshold_columns(summary: SummaryResult) -> list[str]:
    """List the main metrics of the deployed rule if there is one, or else of the optimum."""
    schema = summary.schema
    metric_names = [name for name in schema.metrics if not is_interval_bound(name)]
    if schema.has_rule:
        if summary.grouping.metrics is None:
            names = [name for name in _DEFAULT_RULE_METRICS if name in metric_names]
        else:
            names = metric_names[:_MAX_TABLE_METRICS]
        if schema.has_labels:
            names.append("regret")
        return names
    if schema.has_labels:
        names = ["threshold", *metric_names][:_MAX_TABLE_METRICS]
        return [f"best_{name}" for name in names]
    return []


def _format_cell(row: SummaryRow, name: str, interval_name: str) -> str:
    value = row[name]
    if name.endswith("threshold"):
        return format_threshold(value)
    if isinstance(value, str):
        return value
    if name == interval_name:
        return format_metric(row, name)
    return format_number(value)


def _sum_counts(summary: SummaryResult) -> dict[str, float]:
    """Sum the count columns so that each input row is counted once."""
    first_score = next(iter(summary.directions))
    frame = summary.frame.filter(pl.col("score") == first_score)
    if "overall" in get_key_columns(summary) and not frame["overall"].all():
        frame = frame.filter(~pl.col("overall"))
    return frame.select(summary.schema.count_columns).sum().row(0, named=True)


def _build_count_rows(summary: SummaryResult) -> TableRows:
    totals = _sum_counts(summary)
    weight_info = summary.weight_info
    if not summary.schema.has_labels:
        dropped_suffix = assumptions.format_dropped_suffix(totals["n_dropped"])
        rows = [["Rows", f"{format_number(totals['n_rows'])}, with no labels{dropped_suffix}"]]
        if weight_info:
            rows.append(["Weights", f"by column {weight_info.weight}"])
        return rows

    if weight_info and summary.schema.is_weighted:
        weight_info = weight_info._replace(
            rows_pos=int(totals["rows_pos"]), rows_neg=int(totals["rows_neg"])
        )
    rows = assumptions.build_count_rows(
        "Rows", totals, summary.label, summary.positive, weight_info
    )
    are_all_dropped = totals["n_dropped"] > 0 and totals["n_pos"] + totals["n_neg"] == 0
    if summary.label_description.files and are_all_dropped:
        rows.append(["Labels", "none was found. Are the ids written the same way in both?"])
    return rows


def _format_group_prior(summary: SummaryResult) -> str:
    population_options = summary.population_options
    prior_text = format_number(population_options.prior)
    if population_options.group_prior == "implied":
        return f"{prior_text} overall; each group's follows from its counts"
    if population_options.prior_source == "given":
        return f"{prior_text} in every group"
    if population_options.prior_source == "negative_rate":
        sampling = assumptions.format_sampling(population_options, summary.weight_info)
        return f"each group's own, since {sampling}"
    if assumptions.has_sampling_weights(summary.weight_info):
        return "each group's own share of the weights"
    return "each group's own share, so nothing was corrected (see --negative-rate)"


def _format_reference(reference: ReferenceInfo) -> str:
    text = format_count(reference.row_count)
    if reference.prior:
        return f"{text}, corrected for the prior"
    if reference.negative_rate in (None, 1):
        return text
    return f"{text}, which kept {assumptions.format_negative_rate(reference.negative_rate)}"


def _serialize_reference(reference: ReferenceInfo) -> Document:
    return {
        "rows": reference.row_count,
        "prior": reference.prior,
        "negative_rate": reference.negative_rate,
    }


def _build_rule_rows(summary: SummaryResult) -> TableRows:
    """Build a row for each score with its deployed rule, or its direction if it has no rule."""
    rows = []
    for score, threshold in zip(summary.directions, summary.thresholds, strict=True):
        direction = summary.directions[score]
        compared_name = score
        if summary.gain:
            compared_name = f"gain by {score}" if has_multiple_scores(summary) else "gain"
        if threshold is None:
            rows.append(["Rule", f"{direction} {compared_name} points to positive"])
        else:
            rows.append(["Rule", format_threshold_rule(compared_name, direction, threshold)])
    return rows


def _has_time_options(summary: SummaryResult) -> bool:
    grouping = summary.grouping
    return bool(grouping.every or grouping.since or grouping.until)


def _format_time_options(summary: SummaryResult) -> str:
    grouping = summary.grouping
    clauses = []
    if grouping.every:
        clause = f"windows of {grouping.every}"
        if summary.window_origin:
            clause += f" counted from {summary.window_origin:%A} {summary.window_origin}"
        clauses.append(clause)
    if grouping.since:
        clauses.append(f"from {grouping.since}")
    if grouping.until:
        clauses.append(f"before {grouping.until}")
    clauses.append(f"time zone {grouping.time_zone}")
    return ", ".join(clauses)
