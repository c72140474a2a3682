"""The formula of every metric, as a function of the population's confusion matrix.

The same function runs in Python for an attribute of `Point`, is compiled for a table column, and is
traced with symbolic operands for the charts. Its name is the name of the metric; see `metrics.py`.
"""

import numpy as np

from isoroc.kernels.confusion import AMOUNT_POS, ConfusionRates
from isoroc.kernels.costs import compute_fn_cost, compute_fp_cost, compute_tp_cost
from isoroc.kernels.jit.compiler import inline

_CANCELLATION_TOLERANCE = 1e-14  # Relative to the terms of a difference.


@inline
def tpr(rates: ConfusionRates) -> float:
    """Return the true positive rate, also called sensitivity or recall."""
    return rates.tpr


@inline
def fpr(rates: ConfusionRates) -> float:
    """Return the false positive rate."""
    return rates.fpr


@inline
def tnr(rates: ConfusionRates) -> float:
    """Return the true negative rate, also called specificity."""
    return rates.tnr


@inline
def fnr(rates: ConfusionRates) -> float:
    """Return the false negative rate."""
    return rates.fnr


@inline
def success(rates: ConfusionRates) -> float:
    """Return the accuracy."""
    return rates.tp + rates.tn


@inline
def error(rates: ConfusionRates) -> float:
    """Return the error rate."""
    return rates.fn + rates.fp


@inline
def precision(rates: ConfusionRates) -> float:
    """Return the positive predictive value."""
    return rates.tp / (rates.tp + rates.fp)


@inline
def npv(rates: ConfusionRates) -> float:
    """Return the negative predictive value."""
    return rates.tn / (rates.tn + rates.fn)


@inline
def f1(rates: ConfusionRates) -> float:
    """Return the harmonic mean of precision and recall."""
    return 2.0 * rates.tp / (2.0 * rates.tp + rates.fp + rates.fn)


@inline
def mcc(rates: ConfusionRates) -> float:
    """Return the Matthews correlation coefficient."""
    positives = rates.tp + rates.fn
    negatives = rates.fp + rates.tn
    predicted_positives = rates.tp + rates.fp
    predicted_negatives = rates.tn + rates.fn
    scale: float = np.sqrt(positives / predicted_positives * negatives / predicted_negatives)
    return youden(rates) * scale


@inline
def kappa(rates: ConfusionRates) -> float:
    """Return Cohen's kappa."""
    positives = rates.tp + rates.fn
    negatives = rates.fp + rates.tn
    predicted_positives = rates.tp + rates.fp
    predicted_negatives = rates.fn + rates.tn
    chance_disagreement = predicted_positives * negatives + positives * predicted_negatives
    return 2.0 * positives * negatives * youden(rates) / chance_disagreement


@inline
def youden(rates: ConfusionRates) -> float:
    """Return Youden's J statistic."""
    return rates.tpr - rates.fpr


@inline
def lr_pos(rates: ConfusionRates) -> float:
    """Return the positive likelihood ratio."""
    return rates.tpr / rates.fpr


@inline
def lr_neg(rates: ConfusionRates) -> float:
    """Return the negative likelihood ratio."""
    return rates.fnr / rates.tnr


@inline
def posterior_odds(rates: ConfusionRates) -> float:
    """Return the odds that a flagged row is a positive."""
    return rates.tp / rates.fp


@inline
def lift(rates: ConfusionRates) -> float:
    """Return the precision divided by the prior."""
    return rates.tpr / flagged(rates)


@inline
def flagged(rates: ConfusionRates) -> float:
    """Return the fraction of the population that is flagged."""
    return rates.tp + rates.fp


@inline
def cost(rates: ConfusionRates) -> float:
    """Return the expected cost of one row of the population."""
    population = rates.population
    return (
        population.prior * compute_fn_cost(rates).total
        + (1.0 - population.prior) * compute_fp_cost(rates).total
        + population.cost_flag * flagged(rates)
    )


@inline
def saved(rates: ConfusionRates) -> float:
    """Return the `cost` of flagging no row, minus the `cost` at this threshold."""
    population = rates.population
    benefit = population.prior * compute_tp_cost(rates).total
    fp_cost = (1.0 - population.prior) * compute_fp_cost(rates).total
    saving = benefit - fp_cost - population.cost_flag * flagged(rates)
    # A threshold that breaks even must tie with flagging no row, whatever the rounding.
    return 0.0 if abs(saving) < _CANCELLATION_TOLERANCE * benefit else saving


@inline
def value_tpr(rates: ConfusionRates) -> float:
    """Return the fraction of the positives' total `cost_fn` that is flagged."""
    if rates.population.amount_pos < 0.0:
        return rates.tpr
    return rates.cost_sums[AMOUNT_POS] / rates.population.amount_pos
