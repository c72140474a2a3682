"""The Brier score, log loss and observed/expected ratio of a model's corrected probabilities.

Each is a mean over the population, so the positives together have the weight `prior`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isoroc.config.types import ModelScale
from isoroc.kernels.batch import CLASSES, NEGATIVE, POSITIVE, WEIGHT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.keys import write_scores
from isoroc.kernels.partition.runs import ClassColumns, GatheredRows
from isoroc.stats.evaluator import Columns
from isoroc.stats.score_order import ScoreOrder

LOSS_METRICS = ("brier", "log_loss", "observed_expected")

# The terms of a row, in the order of the last axis of the loss sums.
SQUARED_ERROR = "squared_error"
LOG_LOSS = "log_loss"
PROBABILITY = "probability"
LOSS_TERMS = (SQUARED_ERROR, LOG_LOSS, PROBABILITY, WEIGHT)
PROBABILITY_INDEX = LOSS_TERMS.index(PROBABILITY)
WEIGHT_INDEX = LOSS_TERMS.index(WEIGHT)

_SCORE_SIGN = ScoreOrder("higher").sign  # Scores with a scale always have this direction.


class ProbabilityCorrection(NamedTuple):
    """The map from a model's scores to probabilities in the population."""

    scale: ModelScale
    odds_factor: float  # The population's odds divided by the odds in the training data.

    def compute_logits(self, sort_keys: Array) -> Array:
        """Compute the corrected log-odds of the scores that `sort_keys` encode."""
        logits = self._decode_scores(sort_keys)
        if self.scale == "probability":
            with np.errstate(divide="ignore"):
                logits = np.log(logits / (1.0 - logits))
        return np.asarray(logits + math.log(self.odds_factor))

    def compute_errors(self, sort_keys: Array, label: int) -> tuple[Array, Array]:
        """Compute the probability of the wrong class, and the log loss, for rows with `label`."""
        if self.scale == "logit":
            sign = 1.0 if label == POSITIVE else -1.0
            return compute_logistic_errors(self.compute_logits(sort_keys) * sign)
        scores = self._decode_scores(sort_keys)
        unnormalized = {NEGATIVE: 1.0 - scores, POSITIVE: scores * self.odds_factor}
        total = unnormalized[NEGATIVE] + unnormalized[POSITIVE]
        with np.errstate(divide="ignore"):
            return unnormalized[1 - label] / total, np.log(total / unnormalized[label])

    def _decode_scores(self, sort_keys: Array) -> Array:
        scores = np.empty(len(sort_keys))
        write_scores(sort_keys, _SCORE_SIGN, scores)
        if self.scale == "probability":
            np.minimum(scores, 1.0, out=scores)  # A probability may exceed 1 by rounding.
        return scores


def compute_logistic_errors(margins: Array) -> tuple[Array, Array]:
    """Compute the probability of the wrong class, and the log loss, without overflow.

    `margins` holds the log-odds of each row's true class.
    """
    min_odds = np.exp(-np.abs(margins))
    errors = np.where(margins > 0, min_odds, 1.0) / (1.0 + min_odds)
    log_losses = np.log1p(min_odds) - np.minimum(margins, 0.0)
    return errors, log_losses


def compute_loss_terms(rows: GatheredRows, correction: ProbabilityCorrection) -> list[Columns]:
    """Compute the weighted `LOSS_TERMS` of each row, by class. Unweighted rows omit `WEIGHT`."""
    return [_compute_class_terms(rows.classes[label], label, correction) for label in CLASSES]


def sum_loss_terms(rows: GatheredRows, terms: Sequence[Columns]) -> Array:
    """Sum the output of `compute_loss_terms` into an array [subarray, class, term]."""
    classes = tuple(ClassColumns(rows.classes[label].keys, terms[label]) for label in CLASSES)
    term_rows = GatheredRows(classes, rows.offsets)
    return np.stack([term_rows.sum_payload(name) for name in LOSS_TERMS], axis=2)


def compute_loss_sums(rows: GatheredRows, correction: ProbabilityCorrection) -> Array:
    """Compute the sums of the `LOSS_TERMS` of `rows`, as an array [subarray, class, term]."""
    return sum_loss_terms(rows, compute_loss_terms(rows, correction))


def compute_losses(loss_sums: Array, prior: Array) -> Columns:
    """Compute the `LOSS_METRICS` of each subarray from its `loss_sums` and its `prior`."""
    with np.errstate(all="ignore"):
        class_means = loss_sums[:, :, :WEIGHT_INDEX] / loss_sums[:, :, WEIGHT_INDEX, None]
        neg_means, pos_means = class_means.transpose(1, 2, 0)  # Each is [term, subarray].
        # The means of an absent class are NaN, and must contribute nothing.
        neg_terms = np.where(1 - prior > 0, (1 - prior) * neg_means, 0.0)
        pos_terms = np.where(prior > 0, prior * pos_means, 0.0)
        brier, log_loss, mean_probability = neg_terms + pos_terms
        return {"brier": brier, "log_loss": log_loss, "observed_expected": prior / mean_probability}


def _compute_class_terms(
    columns: ClassColumns, label: int, correction: ProbabilityCorrection
) -> Columns:
    errors, log_losses = correction.compute_errors(columns.keys, label)
    terms = {
        SQUARED_ERROR: errors * errors,
        LOG_LOSS: log_losses,
        PROBABILITY: 1.0 - errors if label == POSITIVE else errors,
    }
    weights = columns.payloads.get(WEIGHT)
    if weights is None:
        return terms
    return {name: values * weights for name, values in terms.items()} | {WEIGHT: weights}
