"""The confidence bounds of the metrics. `tail` is -1 for the lower bound, and +1 for the upper.

If the prior is given, the only random variables are the true and the false positive rate. If it is
estimated from the same rows, the four cells of the confusion matrix are independent sums.
"""

import numpy as np

from isoroc.kernels.confusion import (
    AMOUNT_SQUARES_POS,
    PRIOR_FROM_SIMPLE_SAMPLE,
    PRIOR_GIVEN,
    ConfusionRates,
)
from isoroc.kernels.costs import (
    compute_amount_margin,
    compute_fn_cost,
    compute_fp_cost,
    compute_tp_cost,
)
from isoroc.kernels.intervals import (
    CellCount,
    CellCounts,
    CellValues,
    Rate,
    build_flagged_rate,
    build_nonuniform_unit_weights,
    build_unflagged_rate,
    compute_koopman_bound,
    compute_mean_bound,
    compute_mover_bound,
    compute_odds_bound,
    compute_wilson_bound,
)
from isoroc.kernels.jit.compiler import inline
from isoroc.kernels.metric_formulas import cost, error, flagged, lift, saved, success, value_tpr

_SUCCESS_VALUES = CellValues(tp=1.0, fn=0.0, fp=0.0, tn=1.0)
_FLAGGED_VALUES = CellValues(tp=1.0, fn=0.0, fp=1.0, tn=0.0)


@inline
def _build_tp_rate(rates: ConfusionRates, tail: float) -> Rate:
    return build_flagged_rate(rates.tpr, rates.fnr, rates.unit_weights_pos, tail)


@inline
def _build_fn_rate(rates: ConfusionRates, tail: float) -> Rate:
    return build_unflagged_rate(rates.tpr, rates.fnr, rates.unit_weights_pos, tail)


@inline
def _build_fp_rate(rates: ConfusionRates, tail: float) -> Rate:
    return build_flagged_rate(rates.fpr, rates.tnr, rates.unit_weights_neg, tail)


@inline
def _build_tn_rate(rates: ConfusionRates, tail: float) -> Rate:
    return build_unflagged_rate(rates.fpr, rates.tnr, rates.unit_weights_neg, tail)


@inline
def _build_cell_counts(rates: ConfusionRates) -> CellCounts:
    """Return the four cells as independent sums, for a prior that is estimated."""
    prior_pos = rates.population.prior
    prior_neg = 1.0 - prior_pos
    weights_pos = rates.unit_weights_pos
    weights_neg = rates.unit_weights_neg
    # An empty rule flags no unsampled row either, so its `tp` and `fp` cannot grow.
    growth = 0.0 if rates.is_empty_selection else 1.0
    tp = CellCount(
        rates.tp, prior_pos * weights_pos.flagged, prior_pos * weights_pos.flagged_padded * growth
    )
    fn = CellCount(
        rates.fn, prior_pos * weights_pos.unflagged, prior_pos * weights_pos.unflagged_padded
    )
    fp = CellCount(
        rates.fp, prior_neg * weights_neg.flagged, prior_neg * weights_neg.flagged_padded * growth
    )
    tn = CellCount(
        rates.tn, prior_neg * weights_neg.unflagged, prior_neg * weights_neg.unflagged_padded
    )
    return CellCounts(tp, fn, fp, tn)


@inline
def compute_tpr_bound(rates: ConfusionRates, tail: float) -> float:
    """Return the Wilson bound of `tpr`."""
    return compute_wilson_bound(_build_tp_rate(rates, tail), rates.population.z, tail)


@inline
def compute_fpr_bound(rates: ConfusionRates, tail: float) -> float:
    """Return the Wilson bound of `fpr`."""
    return compute_wilson_bound(_build_fp_rate(rates, tail), rates.population.z, tail)


@inline
def compute_tnr_bound(rates: ConfusionRates, tail: float) -> float:
    """Return the Wilson bound of `tnr`."""
    return compute_wilson_bound(_build_tn_rate(rates, tail), rates.population.z, tail)


@inline
def compute_fnr_bound(rates: ConfusionRates, tail: float) -> float:
    """Return the Wilson bound of `fnr`."""
    return compute_wilson_bound(_build_fn_rate(rates, tail), rates.population.z, tail)


@inline
def compute_success_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `success`, by the method that suits the source of the prior."""
    population = rates.population
    if population.prior_source == PRIOR_GIVEN:
        tp_rate = _build_tp_rate(rates, tail)
        tn_rate = _build_tn_rate(rates, tail)
        prior = population.prior
        return compute_mover_bound(prior, tp_rate, 1.0 - prior, tn_rate, population.z, tail)
    if population.prior_source == PRIOR_FROM_SIMPLE_SAMPLE:
        rate = Rate(success(rates), error(rates), population.n_pos + population.n_neg)
        return min(compute_wilson_bound(rate, population.z, tail), 1.0)
    return compute_mean_bound(_SUCCESS_VALUES, _build_cell_counts(rates), population.z, tail)


@inline
def compute_error_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `error`, from the opposite bound of `success`."""
    return 1.0 - compute_success_bound(rates, -tail)


@inline
def compute_flagged_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `flagged`, by the method that suits the source of the prior."""
    population = rates.population
    if population.prior_source == PRIOR_GIVEN:
        tp_rate = _build_tp_rate(rates, tail)
        fp_rate = _build_fp_rate(rates, tail)
        prior = population.prior
        return compute_mover_bound(prior, tp_rate, 1.0 - prior, fp_rate, population.z, tail)
    if population.prior_source == PRIOR_FROM_SIMPLE_SAMPLE:
        rate = Rate(flagged(rates), rates.fn + rates.tn, population.n_pos + population.n_neg)
        return min(compute_wilson_bound(rate, population.z, tail), 1.0)
    return compute_mean_bound(_FLAGGED_VALUES, _build_cell_counts(rates), population.z, tail)


@inline
def _add_in_quadrature(first: float, second: float, third: float) -> float:
    norm: float = np.sqrt(first * first + second * second + third * third)
    return norm


@inline
def _compute_count_margin(rates: ConfusionRates, values: CellValues, tail: float) -> float:
    """Return how far the sampling error of the counts can move the mean of `values` toward `tail`.

    Only the magnitude of the result is meaningful.
    """
    population = rates.population
    if population.prior_source != PRIOR_GIVEN:
        mean = (
            values.tp * rates.tp
            + values.fn * rates.fn
            + values.fp * rates.fp
            + values.tn * rates.tn
        )
        return compute_mean_bound(values, _build_cell_counts(rates), population.z, tail) - mean
    tpr_tail = tail if values.tp > values.fn else -tail
    fpr_tail = tail if values.fp > values.tn else -tail
    tpr_shift = compute_tpr_bound(rates, tpr_tail) - rates.tpr
    fpr_shift = compute_fpr_bound(rates, fpr_tail) - rates.fpr
    margin_pos = population.prior * (values.tp - values.fn) * tpr_shift
    margin_neg = (1.0 - population.prior) * (values.fp - values.tn) * fpr_shift
    return 0.0 if rates.is_empty_selection else _add_in_quadrature(margin_pos, margin_neg, 0.0)


@inline
def compute_cost_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `cost`, which allows for errors in both the counts and the amounts."""
    population = rates.population
    fn_cost = compute_fn_cost(rates)
    fp_cost = compute_fp_cost(rates)
    cost_flag = population.cost_flag
    values = CellValues(cost_flag, fn_cost.mean, fp_cost.mean + cost_flag, 0.0)
    count_margin = _compute_count_margin(rates, values, tail)
    fn_margin = population.prior * compute_amount_margin(fn_cost, population.z, tail)
    fp_margin = (1.0 - population.prior) * compute_amount_margin(fp_cost, population.z, tail)
    if rates.is_empty_selection:
        fp_margin = 0.0
    return max(cost(rates) + tail * _add_in_quadrature(count_margin, fn_margin, fp_margin), 0.0)


@inline
def compute_saved_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `saved`, which allows for errors in both the counts and the amounts."""
    population = rates.population
    tp_cost = compute_tp_cost(rates)
    fp_cost = compute_fp_cost(rates)
    cost_flag = population.cost_flag
    values = CellValues(tp_cost.mean - cost_flag, 0.0, -fp_cost.mean - cost_flag, 0.0)
    count_margin = _compute_count_margin(rates, values, tail)
    tp_margin = population.prior * compute_amount_margin(tp_cost, population.z, tail)
    fp_margin = (1.0 - population.prior) * compute_amount_margin(fp_cost, population.z, -tail)
    return saved(rates) + tail * _add_in_quadrature(count_margin, tp_margin, fp_margin)


@inline
def compute_value_tpr_bound(rates: ConfusionRates, tail: float) -> float:
    """Return the Wilson bound of `value_tpr`, as a rate whose weights are the amounts."""
    population = rates.population
    if population.amount_pos < 0.0:
        return compute_tpr_bound(rates, tail)
    fraction = value_tpr(rates)
    effective_size = population.amount_pos * (population.amount_pos / population.amount_squares_pos)
    unit_weights = build_nonuniform_unit_weights(
        fraction,
        1.0 - fraction,
        rates.cost_sums[AMOUNT_SQUARES_POS],
        population.max_amount_pos,
        population.max_amount_pos,
        population.amount_pos,
        effective_size,
        population.z,
    )
    rate = build_flagged_rate(fraction, 1.0 - fraction, unit_weights, tail)
    return min(compute_wilson_bound(rate, population.z, tail), 1.0)


@inline
def compute_lr_pos_bound(rates: ConfusionRates, tail: float) -> float:
    """Return the Koopman bound of `lr_pos`."""
    tp_rate = _build_tp_rate(rates, tail)
    fp_rate = _build_fp_rate(rates, -tail)
    return compute_koopman_bound(tp_rate, fp_rate, rates.population.z, tail)


@inline
def compute_lr_neg_bound(rates: ConfusionRates, tail: float) -> float:
    """Return the Koopman bound of `lr_neg`."""
    fn_rate = _build_fn_rate(rates, tail)
    tn_rate = _build_tn_rate(rates, -tail)
    return compute_koopman_bound(fn_rate, tn_rate, rates.population.z, tail)


@inline
def _compute_odds_bound_from_counts(rates: ConfusionRates, tail: float) -> float:
    cells = _build_cell_counts(rates)
    return compute_odds_bound(cells.tp, cells.fp, rates.population.z, tail)


@inline
def compute_precision_bound_from_counts(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `precision` for an estimated prior, without a branch on `prior_source`."""
    return 1.0 / (1.0 + 1.0 / _compute_odds_bound_from_counts(rates, tail))


@inline
def compute_posterior_odds_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `posterior_odds`."""
    population = rates.population
    if population.prior_source != PRIOR_GIVEN:
        return _compute_odds_bound_from_counts(rates, tail)
    return population.prior / (1.0 - population.prior) * compute_lr_pos_bound(rates, tail)


@inline
def compute_precision_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `precision`, from the bound of `posterior_odds`."""
    return 1.0 / (1.0 + 1.0 / compute_posterior_odds_bound(rates, tail))


@inline
def _compute_prior_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of a prior that is estimated from the sizes of the two classes."""
    population = rates.population
    prior_pos = population.prior
    prior_neg = 1.0 - prior_pos
    unit_weight_pos = prior_pos / population.effective_size_pos
    unit_weight_neg = prior_neg / population.effective_size_neg
    positives = CellCount(prior_pos, unit_weight_pos, unit_weight_pos)
    negatives = CellCount(prior_neg, unit_weight_neg, unit_weight_neg)
    return 1.0 / (1.0 + 1.0 / compute_odds_bound(positives, negatives, population.z, tail))


@inline
def compute_lift_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `lift`, whose reciprocal is `prior + (1 - prior) / lr_pos`.

    The relative error due to an estimated prior is added in quadrature to that due to `lr_pos`.
    """
    prior = rates.population.prior
    reciprocal_at_lr_bound = prior + (1.0 - prior) / compute_lr_pos_bound(rates, tail)
    is_finite = rates.tpr > 0.0 and reciprocal_at_lr_bound < np.inf
    if rates.population.prior_source == PRIOR_GIVEN or not is_finite:
        return 1.0 / reciprocal_at_lr_bound

    # A lift above 1 decreases as the prior increases.
    prior_bound = _compute_prior_bound(rates, -tail if rates.tpr > rates.fpr else tail)
    reciprocal_at_prior_bound = prior_bound + (1.0 - prior_bound) * rates.fpr / rates.tpr
    reciprocal = 1.0 / lift(rates)
    lr_factor = reciprocal_at_lr_bound / reciprocal
    prior_factor = reciprocal_at_prior_bound / reciprocal
    if tail > 0.0:
        lr_factor = 1.0 / lr_factor
        prior_factor = 1.0 / prior_factor
    factor = 1.0 + _add_in_quadrature(lr_factor - 1.0, prior_factor - 1.0, 0.0)
    return factor / reciprocal if tail > 0.0 else 1.0 / (factor * reciprocal)


@inline
def compute_npv_bound(rates: ConfusionRates, tail: float) -> float:
    """Return a bound of `npv`, from the opposite bound of the odds `fn / tn`."""
    population = rates.population
    if population.prior_source != PRIOR_GIVEN:
        cells = _build_cell_counts(rates)
        return 1.0 / (1.0 + compute_odds_bound(cells.fn, cells.tn, population.z, -tail))
    prior_odds = population.prior / (1.0 - population.prior)
    return 1.0 / (1.0 + prior_odds * compute_lr_neg_bound(rates, -tail))
