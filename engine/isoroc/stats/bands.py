"""Tables over score ranges: risk bands, and gains by equal fractions of the population."""

from collections.abc import Iterable

import numpy as np

from isoroc.config.scalars import validate_integer, validate_numbers
from isoroc.errors import InputError
from isoroc.kernels.batch import WEIGHT_SQUARES
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.keys import decode_key
from isoroc.kernels.sweep.optimum import TIE_TOLERANCE
from isoroc.kernels.sweep.points import CurvePoints
from isoroc.kernels.sweep.weight_bounds import MAX_WEIGHT_BELOW
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import Columns
from isoroc.stats.lookup import find_crossings, find_points_at_keys
from isoroc.stats.score_order import ScoreOrder

# An estimate needs five rows of a class. Effective counts are fractional, and this rounds to five.
MIN_EFFECTIVE_COUNT = 4.5

_MAX_BAND_COUNT = 100
_MAX_BIN_COUNT = 10_000
_MAX_CANDIDATE_COUNT = 1000  # The search for cuts is quadratic in the number of hull vertices.

# A band's metrics are those of a rule that flags only that band, under other column names.
_BAND_COLUMN_BY_METRIC = {
    "threshold": "cut",
    "tp": "n_pos",
    "fp": "n_neg",
    "flagged": "share",
    "lr_pos": "lr",
    "lr_pos_low": "lr_low",
    "lr_pos_high": "lr_high",
    "precision": "risk",
    "precision_low": "risk_low",
    "precision_high": "risk_high",
}
_CUMULATIVE_GAINS_METRICS = ("threshold", "flagged", "tpr", "precision", "lift")
_BIN_GAINS_METRICS = ("tpr", "precision", "lift")


def encode_cuts(score_order: ScoreOrder, cuts: Iterable[float]) -> Array:
    """Return the distinct sort keys of `cuts`, ascending, and a last key that covers all scores."""
    thresholds = [*validate_numbers("cuts", cuts), score_order.sign * np.inf]
    return np.unique([score_order.encode_threshold(threshold) for threshold in thresholds])


def choose_cuts_by_lr(curve: Curve, likelihood_ratios: Iterable[float]) -> Array:
    """Return the thresholds at which the hull's slope falls below each of `likelihood_ratios`.

    The hull's slope is the isotonic regression of the likelihood ratio on the score.
    """
    levels = np.array(validate_numbers("lr", likelihood_ratios))
    if (levels <= 0).any():
        raise InputError(f"Each value of lr must be above 0, not {levels.min():g}.")
    # The slopes descend, and `searchsorted` requires ascending values.
    negated_slopes = -curve.compute_hull_slopes()
    vertex_indices = np.searchsorted(negated_slopes, -levels * (1 - TIE_TOLERANCE), side="right")
    return _get_supported_thresholds(curve, vertex_indices)


def choose_cuts_by_count(curve: Curve, band_count: int) -> Array:
    """Return the thresholds of at most `band_count` bands with the most information on the label.

    The thresholds are hull vertices, so the bands' likelihood ratios descend. Both classes have
    equal weight in the objective, so the result depends on neither the sampling nor the prior.
    """
    band_count = validate_integer("The number of bands", band_count, 1, _MAX_BAND_COUNT)
    population = curve.evaluator.population
    candidates = _select_candidate_vertices(curve)
    tpr = curve.hull.tp[candidates] / population.n_pos
    fpr = curve.hull.fp[candidates] / population.n_neg
    information = _compute_band_information(tpr, fpr)
    band_ends = _find_best_band_ends(information, min(band_count, len(candidates) - 1))
    return _get_supported_thresholds(curve, candidates[band_ends])


def compute_bands(curve: Curve, cuts: Iterable[float]) -> Columns:
    """Compute the table of the risk bands that the thresholds `cuts` delimit."""
    return compute_bands_at_keys(curve, encode_cuts(curve.evaluator.score_order, cuts))


def compute_bands_at_keys(curve: Curve, cut_keys: Array) -> Columns:
    """Compute the table of the risk bands that end at the ascending sort keys `cut_keys`."""
    increments = compute_increments(find_points_at_keys(curve, cut_keys))
    metrics = curve.evaluator.compute_columns(increments, list(_BAND_COLUMN_BY_METRIC))
    columns = {"band": np.arange(1, len(cut_keys) + 1)}
    return columns | {_BAND_COLUMN_BY_METRIC[name]: values for name, values in metrics.items()}


def compute_gains(curve: Curve, bin_count: int) -> Columns:
    """Compute the gains table for `bin_count` equal fractions of the population.

    Tied scores that span a bin edge are split in proportion, as a random order would on average.
    """
    bin_count = validate_integer("The number of bins", bin_count, 1, _MAX_BIN_COUNT)
    bin_numbers = np.arange(1, bin_count + 1)
    bin_edges = find_population_quantiles(curve, bin_numbers / bin_count)
    cumulative_metrics = curve.evaluator.compute_columns(bin_edges, _CUMULATIVE_GAINS_METRICS)
    bin_metrics = curve.evaluator.compute_columns(compute_increments(bin_edges), _BIN_GAINS_METRICS)
    bin_columns = {f"bin_{name}": values for name, values in bin_metrics.items()}
    return {"bin": bin_numbers} | cumulative_metrics | bin_columns


def find_population_quantiles(curve: Curve, fractions: Array) -> CurvePoints:
    """Find the interpolated points that flag each of the ascending `fractions` of the population.

    The key of each point is that of the first score at which the fraction is reached.
    """
    population = curve.evaluator.population
    fraction_per_tp = population.prior / population.n_pos
    fraction_per_fp = (1 - population.prior) / population.n_neg
    _, quantiles = find_crossings(curve, fraction_per_tp, fraction_per_fp, fractions)
    return quantiles


def compute_increments(points: CurvePoints) -> CurvePoints:
    """Convert the cumulative counts of `points` to the counts that each adds to the one before."""
    tp = np.diff(points.tp, prepend=0.0)
    fp = np.diff(points.fp, prepend=0.0)
    sums = dict(points.sums)
    if WEIGHT_SQUARES in sums:
        sums[WEIGHT_SQUARES] = np.diff(sums[WEIGHT_SQUARES], axis=0, prepend=0.0)
        # The rows outside a band lie on both sides of it, so only the maximum weight of the class
        # bounds their weight. Infinity selects that maximum.
        sums[MAX_WEIGHT_BELOW] = np.full_like(sums[MAX_WEIGHT_BELOW], np.inf)
    return CurvePoints.from_arrays(points.keys, tp, fp, sums)


def _find_supported_vertices(curve: Curve) -> Array:
    """Find the indices of the hull vertices with enough negatives above and positives below.

    Otherwise the first or last band has too few rows of its rarer class to estimate its risk.
    """
    fp, fn = curve.evaluator.compute_effective_errors(curve.hull)
    return np.flatnonzero(np.minimum(fp, fn) > MIN_EFFECTIVE_COUNT)


def _get_supported_thresholds(curve: Curve, vertex_indices: Array) -> Array:
    """Return the thresholds of the supported hull vertices among `vertex_indices`."""
    supported_indices = np.intersect1d(vertex_indices, _find_supported_vertices(curve))
    sort_keys = curve.hull.keys[supported_indices]
    return np.asarray(decode_key(sort_keys, curve.evaluator.score_order.sign))


def _select_candidate_vertices(curve: Curve) -> Array:
    """Select the indices of both ends of the hull and of evenly spaced supported vertices."""
    last_index = len(curve.hull.keys) - 1
    vertex_indices = np.array([0, *_find_supported_vertices(curve), last_index])
    candidate_count = min(len(vertex_indices), _MAX_CANDIDATE_COUNT)
    positions = np.linspace(0, len(vertex_indices) - 1, candidate_count)
    return np.asarray(vertex_indices[positions.round().astype(int)])


def _compute_band_information(tpr: Array, fpr: Array) -> Array:
    """Compute the log-likelihood of the labels in the band between each pair of candidates.

    The result has the shape [start, end], and is -inf unless `start < end`.
    """
    pos_fraction = tpr - tpr[:, None]
    neg_fraction = fpr - fpr[:, None]
    total = pos_fraction + neg_fraction
    with np.errstate(all="ignore"):
        pos_term = np.where(pos_fraction > 0, pos_fraction * np.log(pos_fraction / total), 0.0)
        neg_term = np.where(neg_fraction > 0, neg_fraction * np.log(neg_fraction / total), 0.0)
    is_empty = np.tri(len(tpr), dtype=bool)
    return np.where(is_empty, -np.inf, pos_term + neg_term)


def _find_best_band_ends(information: Array, band_count: int) -> list[int]:
    """Find the `band_count` consecutive bands with the largest sum of `information` [start, end].

    This is a dynamic program over the number of bands. It returns the index of the candidate that
    ends each band, last band first.
    """
    best_totals = information[0]  # For each end, the best total of the bands so far.
    best_starts = []
    for _ in range(band_count - 1):
        totals = best_totals[:, None] + information
        best_starts.append(totals.argmax(axis=0))
        best_totals = totals.max(axis=0)

    band_ends = [len(information) - 1]
    for start_by_end in reversed(best_starts):
        band_ends.append(start_by_end[band_ends[-1]])
    return band_ends
