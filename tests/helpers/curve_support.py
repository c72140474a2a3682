"""Helpers for the tests that compare one curve with `reference.Curve`.

A case is the tuple `(labels, scores, options)` that `support.cases` draws.
"""

from fractions import Fraction

import numpy as np
import polars as pl
from hypothesis import settings
from hypothesis import strategies as st

import isoroc
import reference
from support import force_spill, is_same_threshold

REFERENCE_METRICS = sorted(
    reference.compute_metrics(Fraction(1, 2), Fraction(1, 3), Fraction(1, 4))
)
SAMPLE_FIELDS = ["tp", "fp", "fn", "tn", "apparent_success"]
WEIGHT_KINDS = [None, "sampling", "frequency"]
THREAD_COUNT = 3
SIGNAL = 1.2

input_modes = st.sampled_from(["arrays", "stream", "spill"])
many_examples = settings(max_examples=max(300, settings.default.max_examples))


def evaluate_case(case, input_mode="arrays"):
    """Evaluate `case` from arrays, from a lazy frame, or from a lazy frame that is spilled."""
    labels, scores, options = case
    if input_mode == "arrays":
        return isoroc.evaluate(labels, scores, threads=THREAD_COUNT, **options)
    data = pl.LazyFrame({"label": labels, "score": scores, "weight": options["weight"]})
    if options["weight"] is not None:
        options = options | {"weight": "weight"}
    with force_spill(input_mode == "spill"):
        return isoroc.evaluate("label", "score", data=data, threads=THREAD_COUNT, **options)


def build_reference_curve(case, **option_overrides):
    labels, scores, options = case
    return reference.Curve(labels, scores, **options | option_overrides)


def assert_same_point(actual, expected):
    """Compare the threshold and the counts of a `Point` with those of a reference point."""
    assert is_same_threshold(actual.threshold, expected["threshold"]), (actual, expected)
    assert (actual.tp, actual.fp) == (expected["tp"], expected["fp"]), (actual, expected)


def evaluate_binormal_sample(weight_kind, seed):
    """Evaluate 400 rows at a prior of 0.1, with rounded normal scores that differ by `SIGNAL`."""
    random = np.random.default_rng(seed)
    labels = np.repeat([True, False], [150, 250])
    scores = (random.normal(size=len(labels)) + SIGNAL * labels).round(1)
    if weight_kind == "frequency":
        rows, counts = np.unique(np.column_stack([labels, scores]), axis=0, return_counts=True)
        return isoroc.evaluate(*rows.T, weight=counts, weight_kind=weight_kind, prior=0.1)
    weights = 50 * random.lognormal(0, 0.7, len(labels)) if weight_kind else None
    return isoroc.evaluate(labels, scores, weight=weights, prior=0.1)
