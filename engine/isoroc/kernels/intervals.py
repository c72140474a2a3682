"""Confidence bounds of rates, of their weighted sums and of their ratios.

`tail` is `LOWER_TAIL` (-1) or `UPPER_TAIL` (+1), and `z` is the normal quantile of the confidence
level. Only arithmetic and square roots are used, so Python and compiled code give the same bits.
"""

from typing import NamedTuple

import numpy as np

from isoroc.kernels.jit.compiler import Array, inline

LOWER_TAIL = -1.0
UPPER_TAIL = 1.0

_MAX_NEWTON_ITERATIONS = 100
# A smaller relative step is lost in rounding.
_MIN_NEWTON_STEP = 1e-15
# Each relative step is about the square of the previous one, so none is needed after this one.
_NEWTON_TOLERANCE = 1e-8


class Rate(NamedTuple):
    """An observed proportion, and its effective sample size."""

    value: float
    complement: float  # This is 1 - value, without the rounding error of the subtraction.
    size: float


# Many rates are stored as an array of shape [field, rate].
RATE_FIELD_COUNT = len(Rate._fields)
RATE_VALUE = Rate._fields.index("value")
RATE_COMPLEMENT = Rate._fields.index("complement")
RATE_SIZE = Rate._fields.index("size")


class UnitWeights(NamedTuple):
    """The weight of one observation, as a fraction of its class, on each side of a threshold.

    The padded weights allow for a heavy row on that side that is missing from the sample.
    """

    flagged: float
    flagged_padded: float
    unflagged: float
    unflagged_padded: float
    uniform_size: float  # This is the observation count if the weights are uniform, or else 0.


class CellCount(NamedTuple):
    """One cell of the population's confusion matrix, as an independent sum of observations.

    All three fields are fractions of the population. See `UnitWeights` for the padding.
    """

    fraction: float
    unit_weight: float
    unit_weight_padded: float


class CellCounts(NamedTuple):
    """The four cells of the population's confusion matrix."""

    tp: CellCount
    fn: CellCount
    fp: CellCount
    tn: CellCount


class CellValues(NamedTuple):
    """The value that a row in each cell contributes to a mean, such as its cost."""

    tp: float
    fn: float
    fp: float
    tn: float


@inline
def build_uniform_unit_weights(size: float) -> UnitWeights:
    """Return the unit weights of a class of `size` observations of equal weight."""
    unit_weight = 1.0 / size
    return UnitWeights(unit_weight, unit_weight, unit_weight, unit_weight, size)


@inline
def _compute_unit_weight(
    fraction: float, squares: float, max_weight: float, z: float
) -> tuple[float, float]:
    """Return the plain and the padded unit weight of the rows on one side of a threshold.

    `fraction` and `squares` are the sums of their weights and of their squared weights. All
    weights are fractions of the class.
    """
    unit_weight = min(max(squares / fraction, 0.0), max_weight) if fraction > 0.0 else max_weight
    padding = z * z * max_weight
    return unit_weight, (unit_weight * fraction + padding * max_weight) / (fraction + padding)


@inline
def build_nonuniform_unit_weights(
    flagged_fraction: float,
    unflagged_fraction: float,
    flagged_squares: float,
    max_flagged_weight: float,
    max_unflagged_weight: float,
    total_weight: float,
    effective_size: float,
    z: float,
) -> UnitWeights:
    """Return the unit weights of a class whose observations differ in weight.

    They are linearized after Korn and Graubard (1998), with the allowance for an unsampled row of
    Fay and Feuer (1997).

    Args:
        flagged_fraction: The fraction of `total_weight` that is flagged.
        unflagged_fraction: The fraction that is not.
        flagged_squares: The sum of the squared weights of the flagged observations.
        max_flagged_weight: The largest weight that an unsampled flagged row could have.
        max_unflagged_weight: The same for an unsampled row that is not flagged.
        total_weight: The total weight of the class.
        effective_size: The effective sample size of the class.
        z: The normal quantile of the confidence level.
    """
    squares = flagged_squares / total_weight / total_weight
    flagged, flagged_padded = _compute_unit_weight(
        flagged_fraction, squares, max_flagged_weight / total_weight, z
    )
    unflagged, unflagged_padded = _compute_unit_weight(
        unflagged_fraction, 1.0 / effective_size - squares, max_unflagged_weight / total_weight, z
    )
    return UnitWeights(flagged, flagged_padded, unflagged, unflagged_padded, 0.0)


@inline
def build_flagged_rate(flagged: float, unflagged: float, weights: UnitWeights, tail: float) -> Rate:
    """Return the `flagged` fraction of a class, with the effective size for its bound at `tail`."""
    upper_unit_weight = unflagged * weights.flagged_padded + flagged * weights.unflagged
    lower_unit_weight = unflagged * weights.flagged + flagged * weights.unflagged_padded
    unit_weight = upper_unit_weight if tail > 0.0 else lower_unit_weight
    size = weights.uniform_size if weights.uniform_size else 1.0 / unit_weight
    return Rate(flagged, unflagged, size)


@inline
def build_unflagged_rate(
    flagged: float, unflagged: float, weights: UnitWeights, tail: float
) -> Rate:
    """Return the `unflagged` fraction, with the effective size for its bound at `tail`."""
    size = build_flagged_rate(flagged, unflagged, weights, -tail).size
    return Rate(unflagged, flagged, size)


@inline
def compute_wilson_bound(rate: Rate, z: float, tail: float) -> float:
    """Return a bound of the score interval of Wilson (1927). `rate` may hold arrays."""
    center_shift = z * z / (2.0 * rate.size)
    radicand = 2.0 * center_shift * rate.value * rate.complement + center_shift * center_shift
    upper_shift: float = center_shift + np.sqrt(radicand)
    if tail < 0.0:
        # This form follows from the product of the two roots, and is exactly 0 at a rate of 0.
        return rate.value * rate.value / (rate.value + upper_shift)
    return (rate.value + upper_shift) / (1.0 + 2.0 * center_shift)


@inline
def compute_odds_bound(
    numerator: CellCount, denominator: CellCount, z: float, tail: float
) -> float:
    """Return a bound of the ratio of two cells. Given their total, `numerator` is binomial."""
    numerator_unit = numerator.unit_weight_padded if tail > 0.0 else numerator.unit_weight
    denominator_unit = denominator.unit_weight if tail > 0.0 else denominator.unit_weight_padded
    numerator_count = numerator.fraction / numerator_unit
    denominator_count = denominator.fraction / denominator_unit
    size = numerator_count + denominator_count
    proportion = numerator_count / size
    complement = denominator_count / size
    proportion_bound = compute_wilson_bound(Rate(proportion, complement, size), z, tail)
    complement_bound = compute_wilson_bound(Rate(complement, proportion, size), z, -tail)
    return numerator_unit / denominator_unit * (proportion_bound / complement_bound)


@inline
def _compute_squared_shift(deviation: float, cell: CellCount, z: float, tail: float) -> float:
    """Return the squared change of a mean when `cell` moves to its Poisson score bound.

    `deviation` is the value of a row in `cell`, minus the mean.
    """
    is_growing = deviation * tail > 0.0
    center_shift = z * z * (cell.unit_weight_padded if is_growing else cell.unit_weight) / 2.0
    half_width: float = np.sqrt(2.0 * center_shift * cell.fraction + center_shift * center_shift)
    distance = half_width + (center_shift if is_growing else -center_shift)
    return deviation * distance * deviation * distance


@inline
def compute_mean_bound(values: CellValues, cells: CellCounts, z: float, tail: float) -> float:
    """Return a bound of the mean of `values` over the four independent `cells`."""
    mean = (
        values.tp * cells.tp.fraction
        + values.fn * cells.fn.fraction
        + values.fp * cells.fp.fraction
        + values.tn * cells.tn.fraction
    )
    tp_term = _compute_squared_shift(values.tp - mean, cells.tp, z, tail)
    fn_term = _compute_squared_shift(values.fn - mean, cells.fn, z, tail)
    fp_term = _compute_squared_shift(values.fp - mean, cells.fp, z, tail)
    tn_term = _compute_squared_shift(values.tn - mean, cells.tn, z, tail)
    bound: float = mean + tail * np.sqrt((tp_term + fn_term) + (fp_term + tn_term))
    min_value = min(values.tp, values.fn, values.fp, values.tn)
    max_value = max(values.tp, values.fn, values.fp, values.tn)
    return min(max(bound, min_value), max_value)


@inline
def compute_mover_bound(
    first_weight: float, first: Rate, second_weight: float, second: Rate, z: float, tail: float
) -> float:
    """Return a bound of `first_weight * first + second_weight * second`, for weights of 0 or more.

    It combines the Wilson bounds of the two rates by the method of variance estimates recovery
    (MOVER) of Zou and Donner (2008).
    """
    first_shift = first_weight * (compute_wilson_bound(first, z, tail) - first.value)
    second_shift = second_weight * (compute_wilson_bound(second, z, tail) - second.value)
    distance: float = np.sqrt(first_shift * first_shift + second_shift * second_shift)
    estimate = first_weight * first.value + second_weight * second.value
    return min(max(estimate + tail * distance, 0.0), first_weight + second_weight)


class _KoopmanCubic(NamedTuple):
    """The coefficients of Koopman's equation for the lower bound of a ratio of two rates.

    Let r / x be the reciprocal of the Lagrange multiplier of the constrained fit. The score test is
    at its critical value where

        z^2 r / x = a / (r - 1) + b x / (y r + x).

    That is a cubic in r, and Newton's method descends monotonically to its largest root. The closed
    form of that root loses most of its digits when the rates are small. For the same reason, the
    unknown is `excess`, which is r - 1.

    Attributes:
        x: The count of the numerator.
        y: The count of the denominator.
        a: The complement of the numerator.
        b: The complement of the denominator.
        z_squared: The critical value of the test.
    """

    x: float
    y: float
    a: float
    b: float
    z_squared: float


@inline
def _build_cubic(numerator: Rate, denominator: Rate, z: float) -> _KoopmanCubic:
    x = numerator.value * numerator.size
    y = denominator.value * denominator.size
    return _KoopmanCubic(x, y, numerator.complement, denominator.complement, z * z)


@inline
def _compute_initial_excess(cubic: _KoopmanCubic) -> float:
    """Return the smaller of two upper bounds of the excess at the largest root."""
    scaled_count = cubic.x * (1.0 / cubic.z_squared)
    first_bound: float = np.sqrt((cubic.a + cubic.b * cubic.x / cubic.y) * scaled_count)
    second_bound: float = cubic.b * scaled_count + np.sqrt(cubic.a * scaled_count)
    return min(first_bound, second_bound)


@inline
def _compute_newton_step(excess: float, cubic: _KoopmanCubic) -> float:
    """Return the amount to subtract from `excess`, or 0 if it would be lost in rounding."""
    r = excess + 1.0
    q = cubic.y * r + cubic.x
    left_side = cubic.z_squared * excess * q * r
    right_side = cubic.x * (cubic.a * q + cubic.b * cubic.x * excess)
    left_derivative = cubic.z_squared * (q * r + excess * (cubic.y * r + q))
    right_derivative = cubic.x * (cubic.a * cubic.y + cubic.b * cubic.x)
    step = (left_side - right_side) / (left_derivative - right_derivative)
    return step if step > _MIN_NEWTON_STEP * r else 0.0


@inline
def _compute_ratio_at_root(excess: float, numerator: Rate, denominator: Rate, z: float) -> float:
    """Return the lower bound of the ratio, given the `excess` that solves the cubic."""
    cubic = _build_cubic(numerator, denominator, z)
    r = excess + 1.0
    q = cubic.y * r + cubic.x
    dividend = numerator.value * cubic.x * (denominator.size * r + cubic.x)
    divisor = cubic.x * q + max(cubic.z_squared * r * q - cubic.b * cubic.x * cubic.x, 0.0)
    bound = dividend / divisor
    if numerator.value > 0.0:
        return bound
    return 0.0 if denominator.value > 0.0 else np.nan


@inline
def _compute_koopman_lower_bound(numerator: Rate, denominator: Rate, z: float) -> float:
    cubic = _build_cubic(numerator, denominator, z)
    excess = _compute_initial_excess(cubic)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        step = _compute_newton_step(excess, cubic)
        excess -= step
        # The negation also ends the loop if `excess` is NaN.
        if not step > _NEWTON_TOLERANCE * excess:
            break
    return _compute_ratio_at_root(excess, numerator, denominator, z)


@inline
def compute_koopman_bound(numerator: Rate, denominator: Rate, z: float, tail: float) -> float:
    """Return a bound of `numerator / denominator`, or NaN if both rates are 0.

    See Koopman (1984), "Confidence intervals for the ratio of two binomial proportions".
    """
    # The upper bound of a ratio is the reciprocal of the lower bound of its reciprocal.
    dividend = denominator if tail > 0.0 else numerator
    divisor = numerator if tail > 0.0 else denominator
    lower_bound = np.float64(_compute_koopman_lower_bound(dividend, divisor, z))
    return lower_bound if tail < 0.0 else 1.0 / lower_bound


@inline
def _get_rate_at(rates: Array, index: int) -> Rate:
    return Rate(rates[RATE_VALUE, index], rates[RATE_COMPLEMENT, index], rates[RATE_SIZE, index])


@inline
def write_koopman_lower_bounds(
    numerators: Array, denominators: Array, count: int, z: float, out: Array
) -> None:
    """Write the lower bounds of the first `count` ratios to `out`.

    `numerators` and `denominators` have shape [field of `Rate`, ratio]. All ratios take each Newton
    step together, so that the loops vectorize. `out` holds the excess until the last loop.
    """
    for i in range(count):
        cubic = _build_cubic(_get_rate_at(numerators, i), _get_rate_at(denominators, i), z)
        out[i] = _compute_initial_excess(cubic)
    for _ in range(_MAX_NEWTON_ITERATIONS):
        unconverged_count = 0
        for i in range(count):
            cubic = _build_cubic(_get_rate_at(numerators, i), _get_rate_at(denominators, i), z)
            step = _compute_newton_step(out[i], cubic)
            out[i] -= step
            unconverged_count += step > _NEWTON_TOLERANCE * out[i]
        if not unconverged_count:
            break
    for i in range(count):
        numerator = _get_rate_at(numerators, i)
        denominator = _get_rate_at(denominators, i)
        out[i] = _compute_ratio_at_root(out[i], numerator, denominator, z)
