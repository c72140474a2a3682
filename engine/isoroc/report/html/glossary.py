"""Definitions of the metrics in a report, for readers who do not know the documentation."""

from collections.abc import Iterable

from isoroc.formatting.elements import TableRows
from isoroc.kernels.metrics import strip_bound_suffix

_DEFINITIONS = {
    "prior": "The share of positives in the population: the prevalence, or base rate.",
    "n_pos": "The positive rows. n_neg is the negative ones.",
    "n_dropped": "The rows that were left out for a missing value, such as a label yet to come.",
    "status": "Why a group lacks some figures: no_rows means that it has no rows at all.",
    "auc": "The chance that a positive ranks above a negative. 0.5 is guessing, and 1 is perfect.",
    "gini": "Twice the AUC, minus 1.",
    "average_precision": "The mean precision, over thresholds set at each positive's score.",
    "ks": "The largest gap, at any threshold, between the shares of positives and of negatives "
    "that are flagged (Kolmogorov-Smirnov).",
    "success": "The share of the population's cases that are decided rightly: accuracy.",
    "apparent_success": "The accuracy in the file, not corrected for how it was sampled.",
    "error": "The share of the population's cases that are decided wrongly.",
    "tpr": "The share of positives that are flagged: sensitivity, or recall.",
    "fnr": "The share of positives that are missed.",
    "fpr": "The share of negatives that are flagged: 1 minus specificity.",
    "tnr": "The share of negatives that are left alone: specificity.",
    "precision": "The share of flagged cases that are positive: positive predictive value (PPV).",
    "npv": "The share of unflagged cases that are negative: negative predictive value.",
    "flagged": "The share of the population that is flagged: the workload.",
    "f1": "The harmonic mean of precision and recall.",
    "mcc": "Matthews' correlation between the flag and the true class.",
    "kappa": "Cohen's kappa: how far the flag and the true class agree, beyond chance.",
    "youden": "Youden's J: tpr minus fpr.",
    "lift": "Precision over the prior: how much better than picking cases at random.",
    "lr_pos": "The positive likelihood ratio (LR+), tpr over fpr: the factor by which a flag "
    "raises the odds of being positive.",
    "lr_neg": "The negative likelihood ratio (LR-): the factor by which no flag lowers those odds.",
    "posterior_odds": "The positives caught for each false alarm.",
    "cost": "The mean cost of a case: of misses, false alarms and fees.",
    "saved": "The mean cost of a case if nobody is flagged, minus that under this rule.",
    "value_tpr": "The share of the positives' value that is caught.",
    "regret": "The cost that choosing the threshold anew would save, for each case, with no "
    "budget or other bound. Near 0, no threshold is cheaper, even if the model has got worse.",
    "lr": "The likelihood ratio of a band: its share of the positives over that of the negatives.",
    "risk": "The chance that a case in this band is positive, at the prior.",
    "expected": "The mean probability that the model gives the band's cases.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
    "log_loss": "The mean of minus the log of the probability of the true class. Lower is better.",
    "observed_expected": "Actual positives divided by those that the model predicts. 1 is "
    "right on average.",
    "slope": "Of the calibration line. Below 1, the probabilities are too extreme.",
    "psi": "The population stability index: how far the scores' distribution is from the "
    "reference's. Under 0.1 is commonly read as stable, and over 0.25 as a large move.",
    "shift": "From -1 to 1: how much more often a score is higher than a reference's than lower.",
    "moved": "Whether the scores are clearly higher or lower than the reference's.",
}
_BEST_PREFIX_DEFINITION = "At the group's own best threshold, which flatters a small group."


def build_glossary_rows(column_names: Iterable[str]) -> TableRows:
    """Build term-definition rows for `column_names`, omitting names that have no definition.

    A derived name such as `auc_change_low` also gets the entries of `auc` and `auc_change`.
    """
    definitions = {}
    for name in column_names:
        estimate_name = strip_bound_suffix(name)
        metric_name = estimate_name.removeprefix("best_").removesuffix("_change")
        if metric_name in _DEFINITIONS:
            definitions[metric_name] = _DEFINITIONS[metric_name]
        if estimate_name.startswith("best_"):
            definitions["best_…"] = _BEST_PREFIX_DEFINITION
        if estimate_name.endswith("_change"):
            definitions[estimate_name] = f"{metric_name} minus the reference's."
        if name != estimate_name:
            definitions[name] = _format_bound_definition(name, estimate_name)
    return [[term, definition] for term, definition in definitions.items()]


def _format_bound_definition(bound_name: str, estimate_name: str) -> str:
    if bound_name.endswith("_low"):
        return f"The lower confidence limit of {estimate_name}: the least that the rows allow."
    return f"The upper confidence limit of {estimate_name}: the most that the rows allow."
