"""The size and direction of the scores' drift from a reference, over the reference's deciles."""

from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtri

from isoroc.kernels.batch import CLASSES
from isoroc.kernels.jit.compiler import Array
from isoroc.stats.deciles import BIN_COUNT, Histogram
from isoroc.stats.evaluator import Columns

DRIFT_METRICS = ("psi", "shift")
_BIN_PSEUDOCOUNT = 0.5
_SHIFT_DECIMALS = 14  # Equal histograms must give exactly 0, despite rounding errors.


def is_counted_by_class(counts: Array) -> bool:
    """Return whether `counts`, as in `build_histogram`, has separate counts for each class."""
    return bool(counts.shape[1] == len(CLASSES))


def build_histogram(counts: Array, priors: Array) -> Histogram:
    """Build each group's histogram.

    Args:
        counts: [group, class, bin, (weight, squares)], from `HistogramSpec.allocate_counts`.
            Unweighted rows have no squares, since those equal the weights.
        priors: [group]. They are ignored unless the rows were counted by class.
    """
    if is_counted_by_class(counts):
        class_priors = np.column_stack([1.0 - priors, priors])
    else:
        class_priors = np.ones((len(counts), 1))
    weights = counts[..., 0]
    weight_squares = counts[..., -1]
    totals = weights.sum(axis=2, keepdims=True)
    with np.errstate(all="ignore"):
        fractions = weights / totals
        squares = weight_squares / totals / totals
        return Histogram.from_classes(fractions, squares, class_priors)


class Drift(NamedTuple):
    """Two histograms of each group over the same bins.

    Attributes:
        current: The histogram of the monitored rows.
        reference: The histogram of the reference.
        bin_edges: [group, edge]. There is no bin between equal edges.
        sign: The sign of the `ScoreOrder`.
    """

    current: Histogram
    reference: Histogram
    bin_edges: Array
    sign: float

    def compute_metrics(self, z: float, tail_probability: float) -> Columns:
        """Compute `psi` and `shift` with their confidence bounds.

        Args:
            z: The normal quantile for the bounds of `shift`.
            tail_probability: The upper tail of chi-squared that the bounds of `psi` exclude.
        """
        bin_mask = np.ones(self.current.fractions.shape, bool)
        bin_mask[:, 1:-1] = self.bin_edges[:, 1:] != self.bin_edges[:, :-1]
        with np.errstate(all="ignore"):
            current = _smooth_histogram(self.current, bin_mask)
            reference = _smooth_histogram(self.reference, bin_mask)
            psi_columns = _compute_psi(current, reference, bin_mask, tail_probability)
            return psi_columns | self._compute_shift(current, reference, z)

    def _compute_shift(
        self, smoothed_current: Histogram, smoothed_reference: Histogram, z: float
    ) -> Columns:
        """Compute Somers' D with its confidence bounds.

        It is the probability that a current row lies in a bin of higher scores than a reference
        row, minus the probability of the opposite order.
        """
        dominance = _compute_dominance(self.reference.fractions)
        shift = -self.sign * (self.current.fractions * dominance).sum(axis=1)
        shift = shift.round(_SHIFT_DECIMALS) + 0.0  # The addition turns -0.0 into 0.0.
        current_variance = _compute_shift_variance(smoothed_current, smoothed_reference, z)
        reference_variance = _compute_shift_variance(smoothed_reference, smoothed_current, z)
        half_width = z * np.sqrt(current_variance + reference_variance)
        return {
            "shift": shift,
            "shift_low": (shift - half_width).clip(-1.0, 1.0),
            "shift_high": (shift + half_width).clip(-1.0, 1.0),
        }


def _smooth_histogram(histogram: Histogram, bin_mask: Array) -> Histogram:
    """Add a pseudocount to each bin that exists according to `bin_mask`."""
    counts = histogram.fractions * histogram.effective_sizes[:, None]
    counts = (counts + _BIN_PSEUDOCOUNT) * bin_mask
    return histogram._replace(fractions=counts / counts.sum(axis=1, keepdims=True))


def _compute_psi(
    current: Histogram, reference: Histogram, bin_mask: Array, tail_probability: float
) -> Columns:
    """Compute the population stability index of two smoothed histograms, with its bounds.

    The bounds follow Yurdakul (2018), "Statistical properties of population stability index".
    """
    log_ratios = np.log(current.fractions / reference.fractions)
    terms = (current.fractions - reference.fractions) * log_ratios
    psi = np.where(bin_mask, terms, 0.0).sum(axis=1)

    degrees_of_freedom = bin_mask.sum(axis=1) - 1
    quantiles = chdtri(np.arange(BIN_COUNT), tail_probability)[degrees_of_freedom]
    reciprocal_size = 1.0 / current.effective_sizes + 1.0 / reference.effective_sizes
    half_width = np.sqrt(quantiles * reciprocal_size)
    return {
        "psi": psi,
        "psi_low": np.maximum(np.sqrt(psi) - half_width, 0.0) ** 2,
        "psi_high": (np.sqrt(psi) + half_width) ** 2,
    }


def _compute_dominance(fractions: Array) -> Array:
    """Compute, as [group, bin], the fraction in later bins minus the fraction in earlier bins."""
    return np.asarray(1.0 + fractions - 2.0 * np.cumsum(fractions, axis=1))


def _compute_shift_variance(sample: Histogram, other_sample: Histogram, z: float) -> Array:
    """Compute the term of DeLong's variance that comes from `sample`.

    The term in `z` allows for a few extreme rows that a small sample may lack.
    """
    dominance = _compute_dominance(other_sample.fractions)
    mean = (sample.fractions * dominance).sum(axis=1)
    mean_square = (sample.fractions * dominance**2).sum(axis=1)
    size = sample.effective_sizes
    return np.asarray((mean_square - mean**2 + z * z / 2 / size) / size)
