"""The columns that `apply` adds, each a function of the rows' scores."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from isoroc.config.options import ApplyOptions, CorrectionOptions
from isoroc.config.types import MODEL_SCALES
from isoroc.errors import InputError, validate_choice
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.keys import encode_score
from isoroc.policy.rule import Rule
from isoroc.stats.bands import encode_cuts
from isoroc.stats.correction import compute_sigmoid, correct_logit, correct_probability
from isoroc.stats.score_order import ScoreOrder


class AddedColumn(NamedTuple):
    """A column of the output."""

    name: str
    compute: Callable[[Array], Array]
    uses_model_score: bool = False  # Otherwise it takes the value that rows are ranked by.


def build_added_columns(
    rule: Rule, score_dtype: str, options: ApplyOptions, correction: CorrectionOptions
) -> list[AddedColumn]:
    """Return the columns that `options` request, for scores of this type. The flag comes first."""
    order = ScoreOrder(rule.direction, score_dtype)
    threshold = np.float64(order.round_threshold(rule.cut))
    is_flagged = np.greater_equal if rule.direction == "higher" else np.less_equal
    columns = [AddedColumn(f"{options.prefix}flag", lambda scores: is_flagged(scores, threshold))]

    if options.probability:
        correct = _build_probability_function(rule, correction)
        columns.append(AddedColumn(f"{options.prefix}probability", correct, uses_model_score=True))
    else:
        for name, value in sorted(asdict(correction).items()):
            if value is not None:
                raise InputError(f"{name} serves only the corrected probability (--probability).")

    cuts = options.cuts
    if cuts is None and options.band:
        if rule.cuts is None:
            raise InputError("band requires cuts, or a rule that was saved with --bands.")
        saved_order = ScoreOrder(rule.direction, rule.score_precision)
        cuts = [saved_order.widen_threshold(cut) for cut in rule.cuts]
    if cuts is not None:
        cut_keys = encode_cuts(order, cuts)

        def compute_band(scores: Array) -> Array:
            return np.asarray(1 + np.searchsorted(cut_keys, encode_score(scores, order.sign)))

        columns.append(AddedColumn(f"{options.prefix}band", compute_band))
    return columns


def _complete_correction(rule: Rule, correction: CorrectionOptions) -> CorrectionOptions:
    """Take the options that were not given from `rule`."""
    correction = replace(correction, scale=correction.scale or rule.scale)
    if correction.negative_rate is not None:
        return correction
    has_prior = correction.prior is not None or correction.train_prior is not None
    if rule.scale and not rule.train_prior and not has_prior:
        return replace(correction, negative_rate=rule.train_negative_rate or 1.0)
    return replace(
        correction,
        prior=rule.prior if correction.prior is None else correction.prior,
        train_prior=rule.train_prior if correction.train_prior is None else correction.train_prior,
    )


def _build_probability_function(
    rule: Rule, correction: CorrectionOptions
) -> Callable[[Array], Array]:
    """Return the function from model scores to the population's probabilities."""
    correction = _complete_correction(rule, correction)
    validate_choice("For a corrected probability, scale", correction.scale, MODEL_SCALES)
    if rule.direction != "higher":
        raise InputError("A corrected probability needs scores that rise with the positive class.")
    is_logit = correction.scale == "logit"
    correct = correct_logit if is_logit else correct_probability

    def compute_probability(scores: Array) -> Array:
        corrected = correct(
            scores,
            train_prior=correction.train_prior,
            prior=correction.prior,
            negative_rate=correction.negative_rate,
        )
        return compute_sigmoid(corrected) if is_logit else corrected

    compute_probability(np.empty(0))  # This refuses invalid priors before any row is read.
    return compute_probability
