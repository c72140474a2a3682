"""The confidence bounds of average precision: the same sum, with each precision at its bound."""

import numpy as np

from isoroc.kernels.confusion import (
    FIELD_INDEX,
    PRIOR_GIVEN,
    MomentColumns,
    PointColumns,
    compute_rates_at,
    get_population_at,
    slice_points,
)
from isoroc.kernels.intervals import (
    LOWER_TAIL,
    RATE_COMPLEMENT,
    RATE_FIELD_COUNT,
    RATE_SIZE,
    RATE_VALUE,
    UPPER_TAIL,
    build_flagged_rate,
    write_koopman_lower_bounds,
)
from isoroc.kernels.jit.compiler import Array, kernel, summing_kernel, unsigned
from isoroc.kernels.metric_bounds import compute_precision_bound_from_counts
from isoroc.kernels.sweep.points import CurvePoints

# The Koopman bounds of this many points are solved together.
_VECTOR_SIZE = 128

# These are the columns of the result.
_LOW_COLUMN = 0
_HIGH_COLUMN = 1
_COLUMN_COUNT = 2


@kernel
def _find_tp_increases(
    tp: Array, offsets: Array, out_indices: Array, out_increases: Array, out_offsets: Array
) -> None:
    """Write the indices of the points where `tp` increases, the increases, and their offsets."""
    count = unsigned(0)
    for subarray in range(len(offsets) - 1):
        out_offsets[subarray] = count
        # The first point of a subarray flags none of its rows, so it has no increase.
        for i in range(unsigned(offsets[subarray] + 1), unsigned(offsets[subarray + 1])):
            # To avoid a branch, a point with no increase is written and then overwritten.
            out_indices[count] = i
            out_increases[count] = tp[i] - tp[i - unsigned(1)]
            count += unsigned(out_increases[count] > 0.0)
    out_offsets[-1] = count


@summing_kernel
def _sum_bounds_at_estimated_prior(
    keys: Array,
    tp: Array,
    fp: Array,
    offsets: Array,
    weight_moments: MomentColumns,
    cost_sums: MomentColumns,
    tp_increases: Array,
    populations: Array,
    out: Array,
) -> None:
    """Write both bounds of each subarray to `out`, for priors that come from the counts."""
    all_points = PointColumns(keys, tp, fp, offsets, weight_moments, cost_sums)
    for subarray in range(len(out)):
        population = get_population_at(populations, subarray)
        start = offsets[subarray]
        stop = offsets[subarray + 1]
        points = slice_points(all_points, start)
        increases = tp_increases[start:stop]
        low_sum = 0.0
        high_sum = 0.0
        for i in range(len(increases)):
            rates = compute_rates_at(points, i, population)
            low_sum += increases[i] * compute_precision_bound_from_counts(rates, LOWER_TAIL)
            high_sum += increases[i] * compute_precision_bound_from_counts(rates, UPPER_TAIL)
        out[subarray, _LOW_COLUMN] = low_sum / population.n_pos
        out[subarray, _HIGH_COLUMN] = high_sum / population.n_pos


@summing_kernel
def _sum_bounds_at_given_prior(
    keys: Array,
    tp: Array,
    fp: Array,
    offsets: Array,
    weight_moments: MomentColumns,
    cost_sums: MomentColumns,
    tp_increases: Array,
    populations: Array,
    numerators: Array,
    denominators: Array,
    ratios: Array,
    out: Array,
) -> None:
    """Add both bounds of each subarray to `out`, for priors that are given.

    `numerators` and `denominators` [rate field, _VECTOR_SIZE] and `ratios` [_VECTOR_SIZE] are
    scratch arrays for `write_koopman_lower_bounds`. `out` has shape [subarray, bound].
    The upper bound of `tpr / fpr` is the reciprocal of the lower bound of `fpr / tpr`.
    """
    all_points = PointColumns(keys, tp, fp, offsets, weight_moments, cost_sums)
    for subarray in range(len(out)):
        population = get_population_at(populations, subarray)
        prior = population.prior
        stop = offsets[subarray + 1]
        for start in range(offsets[subarray], stop, _VECTOR_SIZE):
            points = slice_points(all_points, start)
            increases = tp_increases[start : min(start + _VECTOR_SIZE, stop)]
            for column in range(_COLUMN_COUNT):
                is_upper = column == _HIGH_COLUMN
                tail = UPPER_TAIL if is_upper else LOWER_TAIL
                tp_rates = denominators if is_upper else numerators
                fp_rates = numerators if is_upper else denominators
                for i in range(len(increases)):
                    rates = compute_rates_at(points, i, population)
                    tpr = build_flagged_rate(rates.tpr, rates.fnr, rates.unit_weights_pos, tail)
                    tp_rates[RATE_VALUE, i] = tpr.value
                    tp_rates[RATE_COMPLEMENT, i] = tpr.complement
                    tp_rates[RATE_SIZE, i] = tpr.size
                    # Precision falls as fpr rises, so fpr takes the opposite tail.
                    fpr = build_flagged_rate(rates.fpr, rates.tnr, rates.unit_weights_neg, -tail)
                    fp_rates[RATE_VALUE, i] = fpr.value
                    fp_rates[RATE_COMPLEMENT, i] = fpr.complement
                    fp_rates[RATE_SIZE, i] = fpr.size

                write_koopman_lower_bounds(
                    numerators, denominators, len(increases), population.z, ratios
                )
                total = 0.0
                for i in range(len(increases)):
                    ratio = ratios[i]
                    likelihood_pos = 1.0 if is_upper else ratio
                    likelihood_neg = ratio if is_upper else 1.0
                    total += (
                        increases[i]
                        * prior
                        * likelihood_pos
                        / (prior * likelihood_pos + (1.0 - prior) * likelihood_neg)
                    )
                out[subarray, column] += total / population.n_pos


def compute_average_precision_bounds(points: CurvePoints, populations: Array) -> Array:
    """Return the lower and the upper bound of each subarray, with shape [subarray, 2].

    Either all priors in `populations` are given, or none is. The bounds of shards are additive.
    """
    indices = np.empty(len(points.tp), np.int64)
    tp_increases = np.empty(len(points.tp))
    offsets = np.empty_like(points.offsets)
    _find_tp_increases(points.tp, points.offsets, indices, tp_increases, offsets)
    columns = points.take(indices[: offsets.item(-1)], offsets).get_kernel_columns()

    bounds = np.zeros((len(offsets) - 1, _COLUMN_COUNT))
    if populations[FIELD_INDEX.prior_source, 0] == PRIOR_GIVEN:
        numerators = np.empty((RATE_FIELD_COUNT, _VECTOR_SIZE))
        denominators = np.empty((RATE_FIELD_COUNT, _VECTOR_SIZE))
        ratios = np.empty(_VECTOR_SIZE)
        _sum_bounds_at_given_prior(
            *columns, tp_increases, populations, numerators, denominators, ratios, bounds
        )
    else:
        _sum_bounds_at_estimated_prior(*columns, tp_increases, populations, bounds)
    return bounds
