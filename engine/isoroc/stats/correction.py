"""The analytic correction of a model's output for training data that was sampled by class.

The correction multiplies the odds by a constant factor. It is exact for logistic regression and
discriminant analysis, because sampling by class changes only their intercept.
"""

import math
from typing import Any, cast

import numpy as np

from isoroc.config.options import ModelOptions
from isoroc.config.population import PopulationOptions, build_population_options
from isoroc.config.scalars import validate_fraction, validate_number
from isoroc.config.types import MODEL_SCALES, ModelScale
from isoroc.errors import InputError, format_count, validate_choice
from isoroc.kernels.jit.compiler import Array
from isoroc.stats.iso_performance import compute_cost_ratio


def correct_logit[Scores](
    logit: Scores,
    *,
    train_prior: float | None = None,
    prior: float | None = None,
    negative_rate: float | None = None,
) -> Scores:
    """Correct log-odds, or a model's intercept, to the population's prior.

    `logit` is a number, an array, a Series or a Polars expression. Give both `train_prior` and
    `prior`, or only the `negative_rate` of the training data.

    >>> round(correct_logit(0.0, train_prior=0.5, prior=0.35), 3)
    -0.619
    """
    shift = math.log(_compute_odds_factor(train_prior, prior, negative_rate))
    return cast(Scores, _convert_to_float64(logit) + shift)


def correct_probability[Scores](
    probability: Scores,
    *,
    train_prior: float | None = None,
    prior: float | None = None,
    negative_rate: float | None = None,
) -> Scores:
    """Correct probabilities to the population's prior. The values 0 and 1 are preserved exactly.

    `probability` is a number, an array, a Series or a Polars expression. Give both `train_prior`
    and `prior`, or only the `negative_rate` of the training data.

    >>> correct_probability(0.5, negative_rate=0.25)
    0.2
    """
    odds_factor = _compute_odds_factor(train_prior, prior, negative_rate)
    values = _validate_probabilities(_convert_to_float64(probability))
    return cast(Scores, values * odds_factor / (values * odds_factor + (1 - values)))


def analytic_threshold(
    *,
    scale: ModelScale,
    train_prior: float | None = None,
    prior: float | None = None,
    negative_rate: float | None = None,
    cost_fn: float = PopulationOptions.cost_fn,
    cost_fp: float | None = None,
    cost_flag: float = PopulationOptions.cost_flag,
) -> float:
    """Compute the threshold with the lowest expected cost for a model's uncorrected scores.

    `scale` is the scale of the scores and of the result. Give both `train_prior` and `prior`, or
    only the `negative_rate` of the training data. The costs are those of `evaluate`.

    >>> round(analytic_threshold(train_prior=0.5, prior=0.35, scale="logit"), 3)
    0.619
    """
    validate_choice("scale", scale, MODEL_SCALES)
    population_options = build_population_options(
        cost_fn=cost_fn, cost_fp=cost_fp, cost_flag=cost_flag
    )
    odds_factor = _compute_odds_factor(train_prior, prior, negative_rate)
    return compute_break_even_threshold(scale, odds_factor, population_options)


def compute_break_even_threshold(
    scale: ModelScale, odds_factor: float, population_options: PopulationOptions
) -> float:
    """Compute the uncorrected score at which flagging and not flagging have equal expected cost.

    The result is infinite if `cost_flag` is at least `cost_fn`, since flagging then never pays.
    """
    cost_ratio = compute_cost_ratio(population_options)
    if cost_ratio == 0:
        return math.inf
    odds = 1.0 / cost_ratio / odds_factor
    return math.log(odds) if scale == "logit" else odds / (1 + odds)


def compute_model_odds_factor(model_options: ModelOptions, prior: float | None) -> float:
    """Compute the population's odds divided by the odds in the model's training data.

    `prior` is None if it is not known before the rows are read. The factor is 1 if `model_options`
    does not describe the training data.
    """
    if model_options.train_prior is None:
        return model_options.train_negative_rate or 1.0
    if prior is None:
        raise InputError(
            f"train_prior={model_options.train_prior} requires the population's prior before any "
            "row is read. Give prior, or replace train_prior with train_negative_rate: the "
            "fraction of negatives that the training data kept."
        )
    return _compute_odds_factor(model_options.train_prior, prior, None)


def compute_sigmoid(logits: Array) -> Array:
    """Convert an array of log-odds to probabilities."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-logits)))


def _compute_odds_factor(train_prior: object, prior: object, negative_rate: object) -> float:
    """Validate the arguments, and compute the population's odds divided by the training odds."""
    if negative_rate is not None and train_prior is None and prior is None:
        return validate_fraction("negative_rate", negative_rate, allow_one=True)
    if negative_rate is not None or train_prior is None or prior is None:
        raise InputError(
            "Give both train_prior and prior, or only the negative_rate of the training data, not "
            f"train_prior={train_prior!r}, prior={prior!r} and negative_rate={negative_rate!r}."
        )
    train_prior = validate_fraction("train_prior", train_prior)
    prior = validate_fraction("prior", prior)
    return prior / (1 - prior) * ((1 - train_prior) / train_prior)


def _convert_to_float64(values: Any) -> Any:
    """Convert `values` to float64, and keep its container type. A list becomes an array."""
    # Duck typing recognizes Polars and pandas objects without importing either library.
    if hasattr(values, "cast") and type(values).__module__.startswith("polars"):
        if hasattr(values, "dtype") and not values.dtype.is_numeric():
            raise InputError(f"The scores must be numbers, not {values.dtype}.")
        return values.cast(float)
    if values is None or isinstance(values, int | float):
        return validate_number("The score", values)
    try:
        return values.astype("float64") if hasattr(values, "astype") else np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The scores must be numbers: {error}.") from None


def _validate_probabilities(values: Any) -> Any:
    """Return `values`, or raise `InputError` if any is outside 0 to 1.

    A Polars expression is returned with a check that runs when the expression is evaluated.
    """
    is_polars_expression = hasattr(values, "meta")
    if is_polars_expression:
        return values.map_batches(_validate_probabilities, return_dtype=float, is_elementwise=True)
    array = np.ma.filled(values, 0.0) if np.ma.isMA(values) else np.asarray(values)
    invalid_indices = np.flatnonzero((array < 0) | (array > 1))
    if len(invalid_indices):
        raise InputError(
            "Probabilities must be from 0 to 1. Found "
            f"{format_count(len(invalid_indices), 'value')} outside that range, starting with "
            f"{array.flat[invalid_indices[0]]}. For log-odds, use the logit scale."
        )
    return values
