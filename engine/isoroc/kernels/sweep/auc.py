"""Sums along ROC curves: the AUC and its variance, average precision, and the KS statistic.

The variance is that of DeLong, DeLong and Clarke-Pearson (1988). It is based on placements: the
placement of a positive is the weight of the negatives that rank above it, and vice versa.
"""

from typing import NamedTuple

import numpy as np

from isoroc.kernels.batch import NEGATIVE, POSITIVE, WEIGHT_SQUARES
from isoroc.kernels.confusion import NO_MOMENTS, Population, compute_rates, get_population_at
from isoroc.kernels.intervals import LOWER_TAIL, UPPER_TAIL, Rate, compute_wilson_bound
from isoroc.kernels.jit.compiler import Array, FloatOrArray, summing_kernel
from isoroc.kernels.metric_formulas import precision, youden
from isoroc.kernels.sweep.points import CurvePoints

# The effective size of one weighted row can exceed 1 by a rounding error.
_MAX_SINGLE_ROW_SIZE = 1.0 + 1e-9


class AucStatistics(NamedTuple):
    """The sums of one curve as numbers, or of many curves as arrays.

    The last four fields are present only if the weights are nonuniform.

    Attributes:
        concordant: The weight of the pairs whose positive ranks above their negative. A tied pair
            counts half here, and half in `discordant`.
        discordant: The weight of the pairs in the opposite order.
        precision_sum: The sum of the precision over the positives.
        ks: The maximum of `abs(tpr - fpr)`.
        scatter_pos: The sum of the squared deviations of the positives' placements.
        scatter_neg: The same for the negatives.
        first_moment_pos: The sum of each positive's placement times its squared weight, or None.
        second_moment_pos: The same sum of the squared placements.
        first_moment_neg: The same as `first_moment_pos`, for the negatives.
        second_moment_neg: The same as `second_moment_pos`, for the negatives.
    """

    concordant: FloatOrArray
    discordant: FloatOrArray
    precision_sum: FloatOrArray
    ks: FloatOrArray
    scatter_pos: FloatOrArray
    scatter_neg: FloatOrArray
    first_moment_pos: FloatOrArray | None = None
    second_moment_pos: FloatOrArray = 0.0
    first_moment_neg: FloatOrArray = 0.0
    second_moment_neg: FloatOrArray = 0.0

    @property
    def auc(self) -> FloatOrArray:
        """The area under the ROC curve."""
        return self.concordant / (self.concordant + self.discordant)

    @property
    def gini(self) -> FloatOrArray:
        """The Gini coefficient, `2 * auc - 1`."""
        return (self.concordant - self.discordant) / (self.concordant + self.discordant)

    def compute_average_precision(self, population: Population) -> FloatOrArray:
        """Return the average precision. `population` must have the prior of the sweep."""
        return np.minimum(self.precision_sum / population.n_pos, 1.0)

    def _compute_variances(self, population: Population) -> tuple[FloatOrArray, FloatOrArray]:
        """Return the variance of the AUC due to the positives, and that due to the negatives.

        It is NaN for a class of one row.
        """
        n_pos = population.n_pos
        n_neg = population.n_neg
        variance_pos = self.scatter_pos / (n_pos * n_neg * n_neg)
        variance_neg = self.scatter_neg / (n_neg * n_pos * n_pos)
        if self.first_moment_pos is not None:
            linearized_pos = _compute_linearized_variance(
                first_moment=self.first_moment_pos / n_neg,
                second_moment=self.second_moment_pos / (n_neg * n_neg),
                mean=self.discordant / (n_pos * n_neg),
                total_weight=population.weight_pos,
                effective_size=population.effective_size_pos,
            )
            linearized_neg = _compute_linearized_variance(
                first_moment=self.first_moment_neg / n_pos,
                second_moment=self.second_moment_neg / (n_pos * n_pos),
                mean=self.concordant / (n_pos * n_neg),
                total_weight=population.weight_neg,
                effective_size=population.effective_size_neg,
            )
            # A class with uniform weights has a `max_weight` of 0.
            variance_pos = np.where(population.max_weight_pos == 0, variance_pos, linearized_pos)
            variance_neg = np.where(population.max_weight_neg == 0, variance_neg, linearized_neg)
        return (
            compute_sampling_variance(variance_pos, population.effective_size_pos),
            compute_sampling_variance(variance_neg, population.effective_size_neg),
        )

    def compute_delong_interval(self, population: Population) -> tuple[FloatOrArray, FloatOrArray]:
        """Return DeLong's confidence interval of the AUC, clipped to [0, 1]."""
        variance_pos, variance_neg = self._compute_variances(population)
        half_width = population.z * np.sqrt(variance_pos + variance_neg)
        return np.maximum(self.auc - half_width, 0.0), np.minimum(self.auc + half_width, 1.0)

    def compute_auc_interval(self, population: Population) -> tuple[FloatOrArray, FloatOrArray]:
        """Return the union of DeLong's interval and a Wilson interval at the AUC's effective size.

        Unlike DeLong's interval alone, it has a positive width even if the AUC is 1.
        """
        auc = self.auc
        complement = self.discordant / (self.concordant + self.discordant)
        variance_pos, variance_neg = self._compute_variances(population)
        # Unlike `maximum`, `fmax` also replaces NaN.
        variance_pos = np.fmax(variance_pos, 0.0)
        variance_neg = np.fmax(variance_neg, 0.0)

        unit_pos: FloatOrArray = 1 / population.effective_size_pos
        unit_neg: FloatOrArray = 1 / population.effective_size_neg
        if self.first_moment_pos is not None:
            unit_pos = np.maximum(population.max_weight_pos / population.weight_pos, unit_pos)
            unit_neg = np.maximum(population.max_weight_neg / population.weight_neg, unit_neg)
        inverse_size_pos = (variance_pos + unit_pos * unit_pos / 2) / (auc * complement + unit_pos)
        inverse_size_neg = (variance_neg + unit_neg * unit_neg / 2) / (auc * complement + unit_neg)
        rate = Rate._make((auc, complement, 1 / (inverse_size_pos + inverse_size_neg)))

        half_width = population.z * np.sqrt(variance_pos + variance_neg)
        low = np.minimum(compute_wilson_bound(rate, population.z, LOWER_TAIL), auc - half_width)
        high = np.maximum(compute_wilson_bound(rate, population.z, UPPER_TAIL), auc + half_width)
        return np.maximum(low, 0.0), np.minimum(high, 1.0)


# The sums of many curves are stored as an array of shape [subarray, field].
_CONCORDANT = AucStatistics._fields.index("concordant")
_DISCORDANT = AucStatistics._fields.index("discordant")
_PRECISION_SUM = AucStatistics._fields.index("precision_sum")
_KS = AucStatistics._fields.index("ks")
_SCATTER_POS = AucStatistics._fields.index("scatter_pos")
_SCATTER_NEG = AucStatistics._fields.index("scatter_neg")
_UNIFORM_FIELD_COUNT = len(AucStatistics._fields) - len(AucStatistics._field_defaults)


def _compute_linearized_variance(
    *,
    first_moment: FloatOrArray,
    second_moment: FloatOrArray,
    mean: FloatOrArray,
    total_weight: FloatOrArray,
    effective_size: FloatOrArray,
) -> FloatOrArray:
    """Return the mean squared deviation of placements from `mean`, weighted by squared weights."""
    deviation_terms = second_moment - 2 * mean * first_moment
    variance = deviation_terms / total_weight * (effective_size / total_weight) + mean * mean
    return np.maximum(variance, 0.0)


def compute_sampling_variance(variance: FloatOrArray, size: FloatOrArray) -> FloatOrArray:
    """Return the variance of the mean of `size` rows, or NaN for a single row.

    `variance` is the mean squared deviation of the rows.
    """
    return variance / np.where(size > _MAX_SINGLE_ROW_SIZE, size - 1.0, np.nan)


@summing_kernel
def _sum_up_curves(
    all_tp: Array, all_fp: Array, offsets: Array, populations: Array, out: Array
) -> None:
    """Write the required fields of `AucStatistics` to `out` [subarray, field].

    The loops work with twice the placements, which are the sums of two consecutive counts.
    """
    for subarray in range(len(out)):
        population = get_population_at(populations, subarray)
        start = offsets[subarray]
        stop = offsets[subarray + 1]
        tp = all_tp[start:stop]
        fp = all_fp[start:stop]

        concordant = 0.0
        discordant = 0.0
        precision_sum = 0.0
        # The bits of non-negative floats sort like the floats, and an integer maximum vectorizes.
        ks_bits = np.int64(0)
        for i in range(len(tp) - 1):
            tp_increase = tp[i + 1] - tp[i]
            rates = compute_rates(tp[i + 1], fp[i + 1], population, False, NO_MOMENTS, NO_MOMENTS)
            concordant += (fp[i + 1] - fp[i]) * (tp[i + 1] + tp[i])
            discordant += tp_increase * (fp[i + 1] + fp[i])
            precision_term = tp_increase * precision(rates)
            precision_sum += precision_term if tp_increase > 0.0 else 0.0
            ks_bits = max(ks_bits, np.float64(abs(youden(rates))).view(np.int64))

        mean_placement_pos = discordant / (tp[-1] - tp[0]) if tp[-1] > tp[0] else 0.0
        mean_placement_neg = concordant / (fp[-1] - fp[0]) if fp[-1] > fp[0] else 0.0
        scatter_pos = 0.0
        scatter_neg = 0.0
        for i in range(len(tp) - 1):
            deviation_pos = fp[i + 1] + fp[i] - mean_placement_pos
            deviation_neg = tp[i + 1] + tp[i] - mean_placement_neg
            scatter_pos += (tp[i + 1] - tp[i]) * deviation_pos * deviation_pos
            scatter_neg += (fp[i + 1] - fp[i]) * deviation_neg * deviation_neg

        sums = out[subarray]
        sums[_CONCORDANT] = concordant / 2.0
        sums[_DISCORDANT] = discordant / 2.0
        sums[_PRECISION_SUM] = precision_sum
        sums[_KS] = np.int64(ks_bits).view(np.float64)
        sums[_SCATTER_POS] = scatter_pos / 4.0
        sums[_SCATTER_NEG] = scatter_neg / 4.0


def _compute_uniform_sums(tp: Array, fp: Array, offsets: Array, populations: Array) -> Array:
    sums = np.empty((populations.shape[1], _UNIFORM_FIELD_COUNT))
    _sum_up_curves(tp, fp, offsets, populations, sums)
    return sums


def _compute_second_moment(
    first_moment: Array, scatter: Array, running_squares: Array, offsets: Array
) -> Array:
    """Convert each subarray's `scatter` around its mean into a sum of squares around 0."""
    total_squares = running_squares[offsets[1:] - 1] - running_squares[offsets[:-1]]
    mean = first_moment / np.where(total_squares > 0, total_squares, 1.0)
    return np.asarray(scatter + first_moment * mean)


def compute_auc_sums(points: CurvePoints, populations: Array) -> Array:
    """Return the fields of `AucStatistics` as an array of shape [subarray, field].

    The optional fields are included only if `points` has sums of squared weights.
    """
    offsets = points.offsets
    sums = _compute_uniform_sums(points.tp, points.fp, offsets, populations)
    if WEIGHT_SQUARES not in points.sums:
        return sums

    # The same kernel gives the moments of a class, if its weights are replaced by their squares.
    squares_neg, squares_pos = np.ascontiguousarray(points.sums[WEIGHT_SQUARES].T)
    sums_pos = _compute_uniform_sums(squares_pos, points.fp, offsets, populations)
    sums_neg = _compute_uniform_sums(points.tp, squares_neg, offsets, populations)
    first_moment_pos = sums_pos[:, _DISCORDANT]
    first_moment_neg = sums_neg[:, _CONCORDANT]
    second_moment_pos = _compute_second_moment(
        first_moment_pos, sums_pos[:, _SCATTER_POS], squares_pos, offsets
    )
    second_moment_neg = _compute_second_moment(
        first_moment_neg, sums_neg[:, _SCATTER_NEG], squares_neg, offsets
    )
    return np.column_stack(
        [sums, first_moment_pos, second_moment_pos, first_moment_neg, second_moment_neg]
    )


def _pool_scatter(scatters: Array, placement_sums: Array, weights: Array) -> float:
    """Return the scatter of one class: that within the shards, plus that between their means."""
    has_rows = weights > 0
    shard_means = placement_sums[has_rows] / weights[has_rows]
    deviations = shard_means - placement_sums.sum() / weights.sum()
    return float(scatters.sum() + (weights[has_rows] * deviations**2).sum())


def merge_auc_sums(shard_sums: Array, shard_weights: Array) -> AucStatistics:
    """Combine the `compute_auc_sums` rows of the shards of one curve.

    `shard_weights` has shape [shard, class], and holds the total weight of each class.
    """
    concordant = shard_sums[:, _CONCORDANT]
    discordant = shard_sums[:, _DISCORDANT]
    moments = shard_sums[:, _UNIFORM_FIELD_COUNT:].sum(axis=0).tolist()
    return AucStatistics(
        float(concordant.sum()),
        float(discordant.sum()),
        float(shard_sums[:, _PRECISION_SUM].sum()),
        float(shard_sums[:, _KS].max()),
        _pool_scatter(shard_sums[:, _SCATTER_POS], discordant, shard_weights[:, POSITIVE]),
        _pool_scatter(shard_sums[:, _SCATTER_NEG], concordant, shard_weights[:, NEGATIVE]),
        *moments,
    )
