"""The calibration of a model's corrected probabilities against the labels, in the population."""

import math
from collections.abc import Iterable
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
lazy import polars as pl

from isoroc.config.scalars import PROBABILITY_LIMIT, validate_logit_range
from isoroc.config.types import ModelScale
from isoroc.errors import InputError
from isoroc.kernels.batch import CLASSES
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.sweep.points import Shard
from isoroc.stats.bands import compute_bands_at_keys, encode_cuts, find_population_quantiles
from isoroc.stats.calibration_line import UNDEFINED_LINE, CalibrationLine, fit_calibration_line
from isoroc.stats.curve import Curve
from isoroc.stats.evaluator import Columns, build_frame
from isoroc.stats.lookup import find_point_at
from isoroc.stats.losses import (
    LOSS_METRICS,
    PROBABILITY,
    PROBABILITY_INDEX,
    WEIGHT_INDEX,
    ProbabilityCorrection,
    compute_loss_terms,
    compute_losses,
    sum_loss_terms,
)

_CALIBRATION_METRICS = (*LOSS_METRICS, "slope", "intercept", "miscalibration")
_TABLE_COLUMNS = (
    *("band", "cut", "n_pos", "n_neg", "share"),
    *("expected", "risk", "risk_low", "risk_high"),
)
# The deciles are lowered slightly, so that rounding cannot move a cut past a score that is on one.
_DECILES = np.arange(1, 11) / 10 * (1 - 1e-12)


class Calibration:
    """A comparison of the corrected probabilities with the labels, in the population."""

    brier: float
    """The mean squared difference between the probability and the label."""
    log_loss: float
    """The mean of -ln of the true class's probability. It is infinite if any of those is 0."""
    observed_expected: float
    """The prior divided by the mean probability. Above 1, the model underestimates the risk."""
    miscalibration: float
    """The reduction in `brier` that isotonic regression would achieve."""
    table_columns: Columns
    """The columns of `table` as NumPy arrays."""

    def __init__(
        self, curve: Curve, correction: ProbabilityCorrection, cuts: Iterable[float] | None
    ) -> None:
        """Measure `curve` in the bands that `cuts` delimit, or in deciles if `cuts` is None."""
        self._curve = curve
        self._correction = correction
        if cuts is None:
            cut_keys = _find_decile_keys(curve)
        else:
            cut_keys = encode_cuts(curve.evaluator.score_order, cuts)
        sums = _compute_sums(curve, correction, cut_keys)

        prior = curve.evaluator.population.prior
        losses = compute_losses(sums.loss_sums, np.array(prior))
        self.brier = losses["brier"].item()
        self.log_loss = losses["log_loss"].item()
        self.observed_expected = losses["observed_expected"].item()
        self.miscalibration = max(self.brier - _compute_isotonic_brier(curve), 0.0)

        # The fraction of the population that one unit of weight represents in each class.
        self._class_scales = np.array([1 - prior, prior]) / sums.loss_sums[0, :, WEIGHT_INDEX]
        expected_positives = sums.band_probabilities @ self._class_scales
        self.table_columns = _compute_table_columns(curve, cut_keys, expected_positives)

    @property
    def table(self) -> pl.DataFrame:
        """A frame of the `expected` and the observed `risk` of each band, highest risk first."""
        return build_frame(self.table_columns)

    @property
    def slope(self) -> float:
        """The slope of the logistic regression of the label on the log-odds.

        Below 1, the model is overconfident. NaN if the regression has no finite optimum.
        """
        return self._line.slope

    @property
    def intercept(self) -> float:
        """The intercept of the regression that gives `slope`. NaN if it has no finite optimum."""
        return self._line.intercept

    def to_dict(self) -> dict[str, float]:
        """Return every scalar metric by name."""
        return {name: getattr(self, name) for name in _CALIBRATION_METRICS}

    def __repr__(self) -> str:
        fields = [f"{name}={value:.4g}" for name, value in self.to_dict().items()]
        return f"Calibration({', '.join(fields)})"

    @cached_property
    def _line(self) -> CalibrationLine:
        """The regression line. It is fitted on first use, because that takes several passes."""
        auc_statistics = self._curve.auc_statistics
        is_separable = not (auc_statistics.concordant and auc_statistics.discordant)
        if is_separable or math.isinf(self.log_loss):
            return UNDEFINED_LINE
        return fit_calibration_line(self._curve.shards, self._correction, self._class_scales)


def validate_scale(curve: Curve, scale: ModelScale) -> None:
    """Raise `InputError` if the direction or the range of the scores contradicts `scale`."""
    direction = curve.evaluator.score_order.direction
    if direction != "higher":
        raise InputError(
            f"With scale={scale!r}, the scores must rise with the positive class, "
            f"but direction={direction!r}."
        )
    upper_point = find_point_at(curve, PROBABILITY_LIMIT)
    lower_point = find_point_at(curve, 0.0)
    has_scores_above_1 = bool(upper_point.tp + upper_point.fp)
    has_scores_below_0 = bool(lower_point.fn + lower_point.tn)
    is_outside_unit_range = has_scores_above_1 or has_scores_below_0
    if scale == "probability" and is_outside_unit_range:
        raise InputError(
            "scale='probability', but some scores are outside 0 to 1. "
            "If they are log-odds, give scale='logit'."
        )
    if scale == "logit":
        population = curve.evaluator.population
        effective_size = population.effective_size_pos + population.effective_size_neg
        validate_logit_range(is_outside_unit_range, effective_size)


class _CalibrationSums(NamedTuple):
    """Weighted sums over the rows of one shard, or of all shards."""

    loss_sums: Array  # The shape is [1, class, term], as for `compute_loss_sums`.
    band_probabilities: Array  # The sum of the corrected probabilities, as [band, class].


def _find_decile_keys(curve: Curve) -> Array:
    """Find the distinct sort keys that end the population's deciles. The last covers all scores."""
    keys = find_population_quantiles(curve, _DECILES).keys[:-1]
    last_score_key = curve.hull.keys[-1]
    inner_keys = np.unique(keys[keys < last_score_key])
    return np.append(inner_keys, curve.evaluator.score_order.encode_threshold(-math.inf))


def _compute_sums(
    curve: Curve, correction: ProbabilityCorrection, cut_keys: Array
) -> _CalibrationSums:
    shard_sums = curve.shards.map(partial(_compute_shard_sums, correction, cut_keys))
    return _CalibrationSums(
        loss_sums=np.sum([sums.loss_sums for sums in shard_sums], axis=0),
        band_probabilities=np.sum([sums.band_probabilities for sums in shard_sums], axis=0),
    )


def _compute_shard_sums(
    correction: ProbabilityCorrection, cut_keys: Array, shard_index: int, shard: Shard
) -> _CalibrationSums:
    terms = compute_loss_terms(shard.rows, correction)
    loss_sums = sum_loss_terms(shard.rows, terms)
    band_probabilities = np.zeros((len(cut_keys), len(CLASSES)))
    for label in CLASSES:
        sort_keys = shard.rows.classes[label].keys
        if len(sort_keys) == 0:
            continue
        first_band, last_band = np.searchsorted(cut_keys, [sort_keys.min(), sort_keys.max()])
        if first_band == last_band:  # Most shards lie within one band, and need no search.
            band_probabilities[first_band, label] = loss_sums[0, label, PROBABILITY_INDEX]
        else:
            band_indices = first_band + np.searchsorted(cut_keys[first_band:last_band], sort_keys)
            probabilities = terms[label][PROBABILITY]
            band_probabilities[:, label] = np.bincount(band_indices, probabilities, len(cut_keys))
    return _CalibrationSums(loss_sums, band_probabilities)


def _compute_isotonic_brier(curve: Curve) -> float:
    """Compute the Brier score after isotonic regression, whose blocks are the hull's edges.

    See Dimitriadis, Gneiting and Jordan (2021), "Stable reliability diagrams for probabilistic
    classifiers".
    """
    population = curve.evaluator.population
    pos_fractions = population.prior * np.diff(curve.hull.tp) / population.n_pos
    neg_fractions = (1 - population.prior) * np.diff(curve.hull.fp) / population.n_neg
    return float((pos_fractions * neg_fractions / (pos_fractions + neg_fractions)).sum())


def _compute_table_columns(curve: Curve, cut_keys: Array, expected_positives: Array) -> Columns:
    """Compute the calibration table. The `expected` risk of an empty band is NaN.

    `expected_positives` holds each band's predicted positives as a fraction of the population.
    """
    columns = compute_bands_at_keys(curve, cut_keys)
    band_fractions = columns["share"]
    with np.errstate(all="ignore"):
        columns["expected"] = np.where(band_fractions, expected_positives, 0) / band_fractions
    return {name: columns[name] for name in _TABLE_COLUMNS}
