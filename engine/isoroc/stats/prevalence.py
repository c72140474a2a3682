"""Estimation of the prior from unlabelled scores.

The unlabelled scores are modelled as a mixture of the two classes' score distributions in the
labelled rows. All distributions are histograms over the same score bands.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
lazy from scipy.special import chdtrc

from isoroc.errors import InputError
from isoroc.kernels.confusion import Population
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.keys import encode_score
from isoroc.stats.bands import compute_increments
from isoroc.stats.curve import Curve
from isoroc.stats.lookup import find_crossings, find_points_at_keys
from isoroc.stats.score_order import ScoreOrder

# The number of uniform bands is the square root of the smaller class size over this divisor.
_BAND_COUNT_DIVISOR = 8
_MAX_BAND_COUNT = 32
_MIN_ESTIMATION_BAND_COUNT = 2
_MIN_FIT_TEST_BAND_COUNT = 6
_TAIL_FPR_RATIO = 4  # The ratio between the false positive rates at consecutive tail cuts.
_MIN_TAIL_NEGATIVE_COUNT = 20  # The minimum number of negatives above the highest tail cut.
_FIT_TEST_SIGNIFICANCE = 0.001  # The probability of rejecting scores that are a true mixture.
_BISECTION_STEP_COUNT = 60


class PriorEstimate(NamedTuple):
    """The fraction of positives among unlabelled rows, its confidence bounds, and the row count."""

    prior: float
    low: float
    high: float
    rows: int


class _Mixture(NamedTuple):
    """The fraction of the labelled positives and of the labelled negatives in each band."""

    pos_fractions: Array
    neg_fractions: Array

    @classmethod
    def from_curve(cls, curve: Curve, cut_keys: Array) -> _Mixture:
        """Count the rows of `curve` in the bands that end at the sort keys `cut_keys`."""
        population = curve.evaluator.population
        counts = compute_increments(find_points_at_keys(curve, cut_keys))
        return cls(counts.tp / population.n_pos, counts.fp / population.n_neg)

    def compute_fractions(self, prior: float) -> Array:
        """Compute the expected fraction of the rows in each band at `prior`."""
        return prior * self.pos_fractions + (1 - prior) * self.neg_fractions

    def compute_gradients(self, prior: float) -> Array:
        """Compute the derivative in `prior` of the log-likelihood of one row in each band."""
        return np.asarray((self.pos_fractions - self.neg_fractions) / self.compute_fractions(prior))


def estimate_prior(curve: Curve, score_batches: Iterable[Array]) -> PriorEstimate:
    """Estimate the prior of the unlabelled `score_batches` by maximum likelihood.

    The interval includes the sampling error of both the labelled and the unlabelled rows. Raise
    `InputError` if the scores are not a mixture of the two classes of `curve`.
    """
    cut_keys = _choose_cut_keys(curve, _MIN_ESTIMATION_BAND_COUNT)
    mixture = _Mixture.from_curve(curve, cut_keys)
    if np.allclose(mixture.pos_fractions, mixture.neg_fractions, rtol=1e-12, atol=0):
        raise InputError(
            "The score does not separate the classes in the labelled rows, "
            "so the prior cannot be estimated from it."
        )

    # The goodness-of-fit test needs more bands than the estimate, so it subdivides them.
    fine_cut_keys = np.union1d(cut_keys, _choose_cut_keys(curve, _MIN_FIT_TEST_BAND_COUNT))
    fine_counts = _count_scores(score_batches, fine_cut_keys, curve.evaluator.score_order)
    counts = np.bincount(np.searchsorted(cut_keys, fine_cut_keys), fine_counts)
    if not counts.any():
        raise InputError("There are no unlabelled scores to estimate the prior from.")

    estimate = _fit_mixture(mixture, counts, curve.evaluator.population)
    _validate_fit(curve, fine_cut_keys, fine_counts, estimate.prior)
    return estimate


def _choose_cut_keys(curve: Curve, min_band_count: int) -> Array:
    """Choose the ascending sort keys that end the bands.

    The cuts are uniform in TPR + FPR, because cuts tuned to the labels would overstate the
    separation of the classes. Further cuts subdivide the tail of the most positive scores, where
    alone a rare class is detectable.
    """
    population = curve.evaluator.population
    min_size = min(population.effective_size_pos, population.effective_size_neg)
    band_count = int(
        np.clip(np.sqrt(min_size) / _BAND_COUNT_DIVISOR, min_band_count, _MAX_BAND_COUNT)
    )
    rate_sums = 2 * np.arange(1, band_count + 1) / band_count
    uniform_cuts, _ = find_crossings(curve, 1 / population.n_pos, 1 / population.n_neg, rate_sums)
    cut_keys = np.unique(uniform_cuts.keys)
    if len(cut_keys) == 1:
        # Most rows are tied at the last score. The hull has a vertex directly above that tie.
        cut_keys = np.unique(curve.hull.keys[1:])

    tail_range = population.effective_size_neg / _MIN_TAIL_NEGATIVE_COUNT
    tail_cut_count = int(np.log(tail_range) / np.log(_TAIL_FPR_RATIO))
    if tail_cut_count <= 0:
        return cut_keys
    tail_fprs = (1 / _TAIL_FPR_RATIO) ** np.arange(tail_cut_count, 0, -1)
    tail_cuts, _ = find_crossings(curve, 0, 1 / population.n_neg, tail_fprs)
    return np.union1d(cut_keys, tail_cuts.keys)


def _count_scores(
    score_batches: Iterable[Array], cut_keys: Array, score_order: ScoreOrder
) -> Array:
    """Count the scores in each band that ends at `cut_keys`. The last band is unbounded."""
    # The unlabelled scores may be stored at a higher precision than the labelled scores.
    thresholds = [
        score_order.widen_threshold(score_order.decode_threshold(key)) for key in cut_keys[:-1]
    ]
    bin_edges = np.array([encode_score(threshold, score_order.sign) for threshold in thresholds])
    counts = np.zeros(len(cut_keys), np.int64)
    for scores in score_batches:
        band_indices = np.searchsorted(bin_edges, encode_score(scores, score_order.sign))
        counts += np.bincount(band_indices, minlength=len(cut_keys))
    return counts


def _fit_mixture(mixture: _Mixture, counts: Array, population: Population) -> PriorEstimate:
    """Estimate the prior and its interval from the unlabelled `counts` in each band."""
    row_count = int(counts.sum())
    fractions = counts / row_count
    interior_prior = _maximize_likelihood(mixture, fractions, row_count)

    # The mean gradient is linear in the prior. Solving for the prior gives the maximum likelihood
    # estimate, which may now be exactly 0 or 1, and a linear statistic with a known variance.
    gradients = mixture.compute_gradients(interior_prior)
    slope = (mixture.pos_fractions - mixture.neg_fractions) @ gradients
    prior = float(np.clip((fractions - mixture.neg_fractions) @ gradients / slope, 0, 1))

    mixed_variance = _compute_variance(gradients, mixture.compute_fractions(interior_prior))
    pos_variance = _compute_variance(gradients, mixture.pos_fractions)
    neg_variance = _compute_variance(gradients, mixture.neg_fractions)
    unlabelled_variance = mixed_variance / row_count
    labelled_variance = (
        interior_prior**2 * pos_variance / population.effective_size_pos
        + (1 - interior_prior) ** 2 * neg_variance / population.effective_size_neg
    )
    half_width = float(population.z * np.sqrt(unlabelled_variance + labelled_variance) / slope)
    return PriorEstimate(
        prior=prior,
        low=max(prior - half_width, 0.0),
        high=min(prior + half_width, 1.0),
        rows=row_count,
    )


def _maximize_likelihood(mixture: _Mixture, fractions: Array, row_count: int) -> float:
    """Find the most likely prior for the observed `fractions`, at least half a row from 0 and 1."""
    low = 0.5 / (row_count + 1)
    high = 1 - low
    # The derivative of the log-likelihood decreases with the prior, so bisection finds its root.
    for _ in range(_BISECTION_STEP_COUNT):
        middle = (low + high) / 2
        if fractions @ mixture.compute_gradients(middle) > 0:
            low = middle
        else:
            high = middle
    return low


def _compute_variance(values: Array, probabilities: Array) -> float:
    """Compute the variance of a discrete distribution."""
    mean = probabilities @ values
    return float(probabilities @ (values - mean) ** 2)


def _validate_fit(curve: Curve, cut_keys: Array, counts: Array, prior: float) -> None:
    """Raise `InputError` if Pearson's test rejects that `counts` follow the mixture at `prior`.

    Each band's variance includes the sampling error of the labelled rows, and a pseudocount of one
    row for each of the three samples.
    """
    population = curve.evaluator.population
    pos_size = population.effective_size_pos
    neg_size = population.effective_size_neg
    row_count = counts.sum()
    mixture = _Mixture.from_curve(curve, cut_keys)
    expected_fractions = mixture.compute_fractions(prior)
    variances = (
        (expected_fractions + 1 / row_count) / row_count
        + prior**2 * (mixture.pos_fractions + 1 / pos_size) / pos_size
        + (1 - prior) ** 2 * (mixture.neg_fractions + 1 / neg_size) / neg_size
    )
    chi_squared = ((counts / row_count - expected_fractions) ** 2 / variances).sum()
    if chdtrc(len(cut_keys) - 1, chi_squared) < _FIT_TEST_SIGNIFICANCE:
        raise InputError(
            "The unlabelled scores fit no mixture of the two classes' scores in the labelled rows, "
            "so the prior cannot be estimated. The score distribution has shifted: label new rows."
        )
