"""The prior correction: from the counts of a sample to the population's confusion matrix."""

from typing import Any, NamedTuple

from isoroc.kernels.intervals import (
    UnitWeights,
    build_nonuniform_unit_weights,
    build_uniform_unit_weights,
)
from isoroc.kernels.jit.compiler import Array, inline
from isoroc.kernels.keys import TOP_SCORE_KEY

# These say how the prior is known. One that is estimated from the counts widens the intervals.
PRIOR_GIVEN = 0.0
PRIOR_FROM_COUNTS = 1.0
PRIOR_FROM_SIMPLE_SAMPLE = 2.0  # Every row had the same probability of being sampled.

_NO_AMOUNT = -1.0


class Population(NamedTuple):
    """Everything that a metric depends on, other than the point on the curve.

    Kernels take many as one array `populations` of shape [field, subarray]. That array ends before
    `weight_pos` if the observations differ neither in weight nor in cost, and before `amount_neg`
    if they differ only in weight. The missing fields have their defaults.

    An amount is the cost of one row, where costs come from a column. Each `_pos` field describes
    the positives, and its `_neg` counterpart the negatives.

    Attributes:
        n_pos: The total of the class, in the unit of `tp`.
        prior: The fraction of positives in the population.
        cost_fn: The cost of a false negative, or the mean amount of the positives.
        cost_fp: The cost of a false positive, or the mean amount of the negatives.
        effective_size_pos: The effective sample size, for confidence intervals.
        z: The normal quantile of the confidence level.
        prior_source: One of the `PRIOR_` constants.
        cost_flag: The cost of flagging a row of either class.
        weight_pos: The total weight of the class, before any rescaling.
        max_weight_pos: The largest weight of one observation, or 0 if the weights are uniform.
        amount_pos: The total of the `AMOUNT` payload. It is negative if the cost is a constant.
        amount_squares_pos: The total of the `AMOUNT_SQUARES` payload.
        amount_cross_pos: The total of the `AMOUNT_CROSS` payload.
        max_amount_pos: The largest amount of one observation.
    """

    n_pos: float
    n_neg: float
    prior: float
    cost_fn: float
    cost_fp: float
    effective_size_pos: float
    effective_size_neg: float
    z: float
    prior_source: float
    cost_flag: float

    weight_pos: float = 0.0
    weight_neg: float = 0.0
    max_weight_pos: float = 0.0
    max_weight_neg: float = 0.0

    amount_neg: float = _NO_AMOUNT
    amount_squares_neg: float = 0.0
    amount_cross_neg: float = 0.0
    max_amount_neg: float = 0.0
    amount_pos: float = _NO_AMOUNT
    amount_squares_pos: float = 0.0
    amount_cross_pos: float = 0.0
    max_amount_pos: float = 0.0


# Each field holds its own index, as in `populations[FIELD_INDEX.prior]`.
FIELD_INDEX: Any = Population._make(range(len(Population._fields)))
UNIFORM_FIELD_COUNT: int = FIELD_INDEX.weight_pos
WEIGHTED_FIELD_COUNT: int = FIELD_INDEX.amount_neg

_DEFAULTS = tuple(Population._field_defaults.get(name, 0.0) for name in Population._fields)
_DEFAULT_WEIGHT_FIELDS = _DEFAULTS[UNIFORM_FIELD_COUNT:WEIGHTED_FIELD_COUNT]
_DEFAULT_AMOUNT_FIELDS = _DEFAULTS[WEIGHTED_FIELD_COUNT:]

# A point has two optional sets of moments, each with three values per class. Both are plain tuples
# of one type, so that they share the compiled functions that read them.
type Moments = tuple[float, float, float, float, float, float]
NO_MOMENTS = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
# This holds the moments of many points. numba compiles no code for them if it is None.
type MomentColumns = tuple[Array, Array, Array, Array, Array, Array] | None

# These are the sum of the squared weights of the flagged rows, and the largest weight that an
# unsampled row could have above and below the threshold.
type WeightMoments = Moments
SQUARES_NEG = 0
MAX_ABOVE_NEG = 1
MAX_BELOW_NEG = 2
SQUARES_POS = 3
MAX_ABOVE_POS = 4
MAX_BELOW_POS = 5

# These are the sums of `AMOUNT`, `AMOUNT_SQUARES` and `AMOUNT_CROSS` over the flagged rows.
type CostSums = Moments
AMOUNT_NEG = 0
AMOUNT_SQUARES_NEG = 1
AMOUNT_CROSS_NEG = 2
AMOUNT_POS = 3
AMOUNT_SQUARES_POS = 4
AMOUNT_CROSS_POS = 5


class PointColumns(NamedTuple):
    """The contiguous columns of `CurvePoints` that a metric reads.

    Kernels take them as separate arguments, which numba dispatches faster than a tuple.
    """

    keys: Array
    tp: Array
    fp: Array
    offsets: Array
    weight_moments: MomentColumns
    cost_sums: MomentColumns


class ConfusionRates(NamedTuple):
    """The population's confusion matrix at one threshold, which is the input of every metric.

    `tpr`, `fnr`, `fpr` and `tnr` are fractions of a class. `tp`, `fn`, `fp` and `tn` are fractions
    of the population. `is_empty_selection` means that the threshold flags no row in any sample.
    """

    tpr: float
    fnr: float
    fpr: float
    tnr: float
    tp: float
    fn: float
    fp: float
    tn: float
    population: Population
    unit_weights_pos: UnitWeights
    unit_weights_neg: UnitWeights
    is_empty_selection: bool
    cost_sums: CostSums


@inline
def get_population_at(populations: Array, subarray: int) -> Population:
    """Return the column `subarray` of `populations`, with defaults for the missing fields."""
    values = populations[:, subarray]
    index = FIELD_INDEX
    weight_fields = _DEFAULT_WEIGHT_FIELDS
    if len(values) > UNIFORM_FIELD_COUNT:
        weight_fields = (
            values[index.weight_pos],
            values[index.weight_neg],
            values[index.max_weight_pos],
            values[index.max_weight_neg],
        )
    amount_fields = _DEFAULT_AMOUNT_FIELDS
    if len(values) > WEIGHTED_FIELD_COUNT:
        amount_fields = (
            values[index.amount_neg],
            values[index.amount_squares_neg],
            values[index.amount_cross_neg],
            values[index.max_amount_neg],
            values[index.amount_pos],
            values[index.amount_squares_pos],
            values[index.amount_cross_pos],
            values[index.max_amount_pos],
        )
    optional_fields = weight_fields + amount_fields
    return Population(
        values[index.n_pos],
        values[index.n_neg],
        values[index.prior],
        values[index.cost_fn],
        values[index.cost_fp],
        values[index.effective_size_pos],
        values[index.effective_size_neg],
        values[index.z],
        values[index.prior_source],
        values[index.cost_flag],
        *optional_fields,
    )


@inline
def compute_rates(
    tp: float,
    fp: float,
    population: Population,
    is_empty_selection: bool,
    weight_moments: WeightMoments,
    cost_sums: CostSums,
) -> ConfusionRates:
    """Correct the sample counts `tp` and `fp` for the prior of `population`.

    `weight_moments` and `cost_sums` may be `NO_MOMENTS`, if the metric does not need them.
    """
    tpr = tp / population.n_pos
    fnr = (population.n_pos - tp) / population.n_pos
    fpr = fp / population.n_neg
    tnr = (population.n_neg - fp) / population.n_neg
    unit_weights_pos = build_uniform_unit_weights(population.effective_size_pos)
    unit_weights_neg = build_uniform_unit_weights(population.effective_size_neg)
    # A bound of 0 means that the moments were not requested.
    if population.max_weight_neg and weight_moments[MAX_ABOVE_NEG]:
        unit_weights_neg = build_nonuniform_unit_weights(
            fpr,
            tnr,
            weight_moments[SQUARES_NEG],
            min(weight_moments[MAX_ABOVE_NEG], population.max_weight_neg),
            min(weight_moments[MAX_BELOW_NEG], population.max_weight_neg),
            population.weight_neg,
            population.effective_size_neg,
            population.z,
        )
    if population.max_weight_pos and weight_moments[MAX_ABOVE_POS]:
        unit_weights_pos = build_nonuniform_unit_weights(
            tpr,
            fnr,
            weight_moments[SQUARES_POS],
            min(weight_moments[MAX_ABOVE_POS], population.max_weight_pos),
            min(weight_moments[MAX_BELOW_POS], population.max_weight_pos),
            population.weight_pos,
            population.effective_size_pos,
            population.z,
        )
    prior = population.prior
    return ConfusionRates(
        tpr,
        fnr,
        fpr,
        tnr,
        prior * tpr,
        prior * fnr,
        (1.0 - prior) * fpr,
        (1.0 - prior) * tnr,
        population,
        unit_weights_pos,
        unit_weights_neg,
        is_empty_selection,
        cost_sums,
    )


@inline
def get_moments_at(columns: MomentColumns, index: int) -> Moments:
    """Return the element `index` of each column, or `NO_MOMENTS` if `columns` is None."""
    if columns is None:
        return NO_MOMENTS
    # numba can unpack an optional tuple, but cannot index it.
    neg_0, neg_1, neg_2, pos_0, pos_1, pos_2 = columns
    return neg_0[index], neg_1[index], neg_2[index], pos_0[index], pos_1[index], pos_2[index]


@inline
def compute_rates_at(points: PointColumns, index: int, population: Population) -> ConfusionRates:
    """Return the confusion rates of the point `index`."""
    tp = points.tp[index]
    fp = points.fp[index]
    # Unlike `and`, `&` adds no branch to the caller's loop.
    is_empty_selection = (points.keys[index] <= TOP_SCORE_KEY) & (tp + fp == 0.0)
    weight_moments = get_moments_at(points.weight_moments, index)
    cost_sums = get_moments_at(points.cost_sums, index)
    return compute_rates(tp, fp, population, is_empty_selection, weight_moments, cost_sums)


@inline
def _slice_moments(columns: MomentColumns, start: int) -> MomentColumns:
    if columns is None:
        return None
    neg_0, neg_1, neg_2, pos_0, pos_1, pos_2 = columns
    return neg_0[start:], neg_1[start:], neg_2[start:], pos_0[start:], pos_1[start:], pos_2[start:]


@inline
def slice_points(points: PointColumns, start: int) -> PointColumns:
    """Return views of the points from `start` on. `offsets` is not adjusted.

    A loop over the views can count from 0, which lets it vectorize.
    """
    return PointColumns(
        points.keys[start:],
        points.tp[start:],
        points.fp[start:],
        points.offsets,
        _slice_moments(points.weight_moments, start),
        _slice_moments(points.cost_sums, start),
    )
