"""Five-fold cross-validation of the cost that a tuned threshold saves.

The fold of an observation is a hash of its score, its class and its index among its ties. So it
depends neither on the order of the rows, nor on whether the ties were pre-aggregated.
"""

import numpy as np

from isoroc.kernels.batch import POSITIVE
from isoroc.kernels.confusion import (
    AMOUNT_NEG,
    AMOUNT_POS,
    SQUARES_NEG,
    SQUARES_POS,
    MomentColumns,
    Population,
    get_moments_at,
    get_population_at,
)
from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.sweep.points import CurvePoints

FOLD_COUNT = 5

# A larger tie is not assigned by observation, but split with the variance of a multinomial.
_MAX_HASHED_OBSERVATIONS = 32
# This odd constant is 2**64 divided by the golden ratio.
_HASH_MULTIPLIER = unsigned(0x9E3779B97F4A7C15)
_RANDOM_BITS = 24
_INVERSE_UNIFORM_VARIANCE = 12.0
# A later threshold must save more by this fraction of one positive's cost, so that rounding errors
# do not break ties.
_MIN_IMPROVEMENT = 1e-9
_RELATIVE_TIE_TOLERANCE = 1e-12

# These are the statistics of a fold. See `compute_fold_savings`.
_HELD_OUT_TOTAL = 0
_TRAINING_BEST = 1
_HELD_OUT_AT_BEST = 2
_STATISTIC_COUNT = 3


@inline
def _hash_to_uniform(key: int, counter: int) -> float:
    """Return a pseudorandom number in [0, 1) that depends only on `key` and `counter`."""
    state = (unsigned(key) + unsigned(counter + 1) * _HASH_MULTIPLIER) * _HASH_MULTIPLIER
    state = (state ^ (state >> unsigned(32))) * _HASH_MULTIPLIER
    state = (state ^ (state >> unsigned(29))) * _HASH_MULTIPLIER
    return float(state >> unsigned(64 - _RANDOM_BITS)) / 2.0**_RANDOM_BITS


@inline
def _distribute_saving(
    saving: float, observation_count: float, key: int, label: int, fold_totals: Array
) -> None:
    """Add the `saving` of the tied observations with this `key` and `label` to `fold_totals`."""
    if observation_count <= _MAX_HASHED_OBSERVATIONS:
        draw_count = max(int(observation_count + 0.5), 1)
        for draw in range(draw_count):
            fold = int(FOLD_COUNT * _hash_to_uniform(key, 2 * draw + label))
            fold_totals[fold] += saving / draw_count
        return

    # Centering the noise makes the fractions of the folds sum to 1.
    noise_scale = np.sqrt(_INVERSE_UNIFORM_VARIANCE / FOLD_COUNT / observation_count)
    noise_mean = 0.0
    for fold in range(FOLD_COUNT):
        noise_mean += _hash_to_uniform(key, 2 * fold + label) / FOLD_COUNT
    for fold in range(FOLD_COUNT):
        noise = _hash_to_uniform(key, 2 * fold + label) - noise_mean
        fold_totals[fold] += saving * (1.0 / FOLD_COUNT + noise_scale * noise)


@inline
def _measure_tie(
    count: float,
    label: int,
    index: int,
    weight_moments: MomentColumns,
    cost_sums: MomentColumns,
    population: Population,
) -> tuple[float, float]:
    """Return the cost saved by flagging a tie, and its effective number of observations.

    The tie consists of the rows of class `label` that the point `index` adds to the previous
    point. `count` is their contribution to `tp` or `fp`.
    """
    is_positive = label == POSITIVE
    fraction = count / (population.n_pos if is_positive else population.n_neg)
    class_weight = population.weight_pos if is_positive else population.weight_neg
    max_weight = population.max_weight_pos if is_positive else population.max_weight_neg
    class_amount = population.amount_pos if is_positive else population.amount_neg

    observation_count = count
    if max_weight:
        moment = SQUARES_POS if is_positive else SQUARES_NEG
        squares = get_moments_at(weight_moments, index)[moment]
        squares -= get_moments_at(weight_moments, index - 1)[moment]
        weight = fraction * class_weight
        observation_count = weight * weight / squares if squares > 0.0 else 1.0

    amount = fraction * (population.cost_fn if is_positive else population.cost_fp)
    if class_amount >= 0.0:
        moment = AMOUNT_POS if is_positive else AMOUNT_NEG
        amount = get_moments_at(cost_sums, index)[moment]
        amount -= get_moments_at(cost_sums, index - 1)[moment]
        amount /= class_weight

    flag_cost = fraction * population.cost_flag
    if is_positive:
        return population.prior * (amount - flag_cost), observation_count
    return (population.prior - 1.0) * (amount + flag_cost), observation_count


@kernel
def _tune_folds(
    keys: Array,
    tp: Array,
    fp: Array,
    offsets: Array,
    weight_moments: MomentColumns,
    cost_sums: MomentColumns,
    populations: Array,
    out: Array,
) -> None:
    """Accumulate the result of `compute_fold_savings` in `out`, which must start as zeros."""
    for subarray in range(len(out)):
        population = get_population_at(populations, subarray)
        min_improvement = (
            _MIN_IMPROVEMENT * population.prior * population.cost_fn / population.effective_size_pos
        )
        held_out = out[subarray, _HELD_OUT_TOTAL]
        training_best = out[subarray, _TRAINING_BEST]
        held_out_at_best = out[subarray, _HELD_OUT_AT_BEST]
        total_saving = 0.0
        for i in range(offsets[subarray] + 1, offsets[subarray + 1]):
            for label in range(2):
                count = tp[i] - tp[i - 1] if label == POSITIVE else fp[i] - fp[i - 1]
                if count <= 0.0:
                    continue
                saving, observation_count = _measure_tie(
                    count, label, i, weight_moments, cost_sums, population
                )
                _distribute_saving(saving, observation_count, keys[i], label, held_out)
                total_saving += saving

            # A point that adds only negatives cannot be a new optimum.
            if tp[i] > tp[i - 1]:
                for fold in range(FOLD_COUNT):
                    training_saving = total_saving - held_out[fold]
                    if training_saving > training_best[fold] + min_improvement:
                        training_best[fold] = training_saving
                        held_out_at_best[fold] = held_out[fold]


def compute_fold_savings(points: CurvePoints, populations: Array) -> Array:
    """Return the saved costs with shape [subarray, statistic, fold], given all points of a sweep.

    The three statistics of a fold are:

    - the saving on its rows if all of them are flagged;
    - the saving on the rows of the other folds, at their best threshold;
    - the saving on its rows at that threshold.
    """
    fold_savings = np.zeros((populations.shape[1], _STATISTIC_COUNT, FOLD_COUNT))
    _tune_folds(*points.get_kernel_columns(with_cost_sums=True), populations, fold_savings)
    return fold_savings


def sum_held_out_savings(fold_savings: Array) -> Array:
    """Return the cross-validated saving of each subarray, where each is a complete curve."""
    return np.asarray(fold_savings[:, _HELD_OUT_AT_BEST].sum(axis=1))


def merge_held_out_savings(fold_savings: Array) -> float:
    """Return the cross-validated saving of one curve, whose shards are the subarrays."""
    held_out = fold_savings[:, _HELD_OUT_TOTAL]
    held_out_before = np.cumsum(held_out, axis=0) - held_out
    training_before = held_out_before.sum(axis=1, keepdims=True) - held_out_before
    training_best = training_before + fold_savings[:, _TRAINING_BEST]
    is_optimal = training_best >= training_best.max(axis=0) * (1 - _RELATIVE_TIE_TOLERANCE)
    first_optimal_shards = is_optimal.argmax(axis=0)
    held_out_at_best = held_out_before + fold_savings[:, _HELD_OUT_AT_BEST]
    return float(held_out_at_best[first_optimal_shards, range(FOLD_COUNT)].sum())
