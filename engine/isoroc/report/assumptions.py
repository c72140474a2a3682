"""Descriptions of the inputs of a result: its rows, their weights, the prior and the costs.

Each `build_*_rows` function returns key-value rows, and returns none if it has nothing to state.
"""

from isoroc.config.options import ModelOptions
from isoroc.config.population import PopulationOptions
from isoroc.formatting.elements import TableRows
from isoroc.formatting.numbers import MetricMapping, format_number, format_percent
from isoroc.formatting.rules import format_cost
from isoroc.io.scan import InputDescription
from isoroc.policy.provenance import WeightInfo
from isoroc.report.syntax import OptionSyntax

_MAX_LISTED_FILES = 5


def build_file_rows(title: str, input_description: InputDescription) -> TableRows:
    """List the first input files under the key `title`."""
    files = input_description.files
    if not files:
        return []
    text = ", ".join(files[:_MAX_LISTED_FILES])
    if len(files) > _MAX_LISTED_FILES:
        text += f" and {len(files) - _MAX_LISTED_FILES:,} more"
    return [[title, text]]


def build_predicate_rows(input_description: InputDescription) -> TableRows:
    """State the `where` predicate."""
    if not input_description.where:
        return []
    return [["Only rows where", input_description.where]]


def format_predicate_suffix(input_description: InputDescription) -> str:
    """Format the `where` predicate for a title, which would otherwise imply all rows."""
    if not input_description.where:
        return ""
    return f", only for rows where {input_description.where}"


def format_dropped_suffix(dropped_count: float) -> str:
    """Format the clause that follows a row count, or return "" if `dropped_count` is 0."""
    if not dropped_count:
        return ""
    return f"; {dropped_count:,} dropped for a missing value"


def format_class_counts(counts: MetricMapping, label: str, positive: str) -> str:
    """Format `n_pos`, `n_neg` and `n_dropped` of `counts`.

    `label` is the name of the label column, and `positive` is its positive value.
    """
    positive_count = counts["n_pos"]
    negative_count = counts["n_neg"]
    row_count = positive_count + negative_count
    fraction = f"{format_percent(positive_count / row_count)} of the file" if row_count else "none"
    return (
        f"{format_number(positive_count)} positives ({label} = {positive}, {fraction}), "
        f"{format_number(negative_count)} negatives{format_dropped_suffix(counts['n_dropped'])}"
    )


def build_count_rows(
    title: str, counts: MetricMapping, label: str, positive: str, weight_info: WeightInfo | None
) -> TableRows:
    """State the unweighted class counts under the key `title`, and then any weighting.

    With `weight_info`, `n_pos` and `n_neg` of `counts` are weighted totals.
    """
    if weight_info is None:
        return [[title, format_class_counts(counts, label, positive)]]

    clauses = []
    if weight_info.weight:
        clauses.append(
            f"by column {weight_info.weight}, the rows stand for "
            f"{format_number(counts['n_pos'])} positives and "
            f"{format_number(counts['n_neg'])} negatives"
        )
    if weight_info.negative_rate:
        clauses.append(
            f"each negative weighs 1 / {weight_info.negative_rate}, "
            "scaled so that they add up as before"
        )
    unweighted_counts = {**counts, "n_pos": weight_info.rows_pos, "n_neg": weight_info.rows_neg}
    return [
        [title, format_class_counts(unweighted_counts, label, positive)],
        ["Weights", "; ".join(clauses)],
    ]


def format_negative_rate(negative_rate: float | str | None) -> str:
    """Format `negative_rate`, which is a fraction, a column name, or None for all negatives."""
    if isinstance(negative_rate, str):
        return f"the share in column {negative_rate} of the negatives"
    return f"{format_percent(negative_rate or 1.0)} of the negatives"


def format_sampling(population_options: PopulationOptions, weight_info: WeightInfo | None) -> str:
    """State how negatives were sampled. A rate column takes precedence over a constant rate."""
    rate_column = weight_info.negative_rate if weight_info else None
    return f"the file kept {format_negative_rate(rate_column or population_options.negative_rate)}"


def format_prior(
    prior: float,
    population_options: PopulationOptions,
    weight_info: WeightInfo | None,
    syntax: OptionSyntax,
) -> str:
    """Format the effective `prior`, followed by its source."""
    prior_text = format_number(prior)
    if population_options.prior_source == "negative_rate":
        return f"{prior_text}, since {format_sampling(population_options, weight_info)}"
    if population_options.group_prior == "implied":
        pooled_prior_text = format_number(population_options.prior)
        return f"{prior_text}, implied by {pooled_prior_text} in the whole input"
    if population_options.prior:
        return f"{prior_text}, as given"
    if has_sampling_weights(weight_info):
        return f"{prior_text}, the positives' share of the weights"
    option = syntax.select_text(command_line="--prior", python="prior=")
    return f"{prior_text}, as in the file, so nothing was corrected (give {option})"


def has_sampling_weights(weight_info: WeightInfo | None) -> bool:
    """Return whether the rows are weighted with `weight_kind="sampling"`."""
    return weight_info is not None and weight_info.weight_kind == "sampling"


def build_cost_row(population_options: PopulationOptions) -> list[str]:
    """Return the key-value row that states the costs."""
    costs = population_options.costs
    fn_text = format_cost(costs["cost_fn"], column_prefix="column ")
    fp_text = format_cost(costs["cost_fp"], column_prefix="column ")
    flag_text = format_cost(costs["cost_flag"])
    if fn_text == fp_text == "1" and flag_text == "0":
        return ["Costs", "a miss and a false alarm cost the same"]
    text = f"{fn_text} for a miss, {fp_text} for a false alarm"
    if flag_text != "0":
        text += f", {flag_text} for each flag"
    return ["Costs", text]


def build_scale_rows(model_options: ModelOptions) -> TableRows:
    """State the scale of the scores, and the correction for the sampling of the training data."""
    if not model_options.scale:
        return []
    if model_options.train_negative_rate:
        rate_text = format_negative_rate(model_options.train_negative_rate)
        correction = f"corrected for training data that kept {rate_text}"
    elif model_options.train_prior:
        prior_text = format_percent(model_options.train_prior)
        correction = f"corrected for training data with {prior_text} positives"
    else:
        correction = "taken as they are"
    scale_name = "log-odds" if model_options.scale == "logit" else "probabilities"
    return [["Scores", f"{scale_name}, {correction}"]]


def format_footnote(level: float, is_weighted: bool = False) -> str:
    """State which values are corrected for the prior, and the confidence `level`."""
    count_meaning = "are weighted totals" if is_weighted else "describe the file"
    return (
        f"Counts and apparent_success {count_meaning}. All other figures describe the population. "
        f"Ranges are {format_percent(level)} confidence intervals."
    )
