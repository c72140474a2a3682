"""Seeded inputs of many shapes."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

ROW_COUNT = 10_000_000
PRIOR = 0.35


class Sample(NamedTuple):
    """What a shape computes its scores from."""

    labels: np.ndarray
    signal: np.ndarray  # Unit normal, and 1.5 higher for positives.
    random: np.random.Generator

    @property
    def probabilities(self):
        return expit(self.signal - 2)

    def select_rows(self, fraction):
        """Return a random mask that is true for about this `fraction` of the rows."""
        return self.random.random(len(self.labels)) < fraction


class Shape(NamedTuple):
    """A distribution of scores, and the order of its rows."""

    compute_scores: Callable = lambda sample: sample.probabilities
    positive_fraction: float = 0.1
    compute_sort_key: Callable | None = None


def _compute_changing_scores(sample):
    is_first_half = np.arange(len(sample.labels)) < len(sample.labels) // 2
    return np.where(is_first_half, sample.probabilities, 300 + 100 * expit(sample.signal))


SHAPES = {
    "probabilities": Shape(),
    "float32": Shape(lambda sample: sample.probabilities.astype("float32")),
    "0.1% positives": Shape(positive_fraction=0.001),
    "50% positives": Shape(positive_fraction=0.5),
    "concentrated near 0": Shape(lambda sample: expit(4 * sample.signal - 14)),
    "heavy-tailed logits": Shape(
        lambda sample: sample.random.standard_t(1.5, len(sample.labels)) + sample.labels
    ),
    "60% on one value": Shape(
        lambda sample: np.where(sample.select_rows(0.6), 0, expit(sample.signal))
    ),
    "sorted by score": Shape(compute_sort_key=lambda sample: -sample.signal),
    "grouped by label": Shape(compute_sort_key=lambda sample: sample.labels),
    "500 distinct scores": Shape(lambda sample: (sample.probabilities * 500).round() / 500),
    "5 decimals": Shape(lambda sample: expit(sample.signal - 1).round(5), 0.05),
    "bimodal, near 0 and 1": Shape(
        lambda sample: expit(np.sign(sample.signal - 1) * 9 + sample.signal), 0.3
    ),
}
UNTUNED_SHAPES = {
    "a narrow range, and -999 for unknown": Shape(
        lambda sample: np.where(sample.select_rows(0.01), -999, 700 + 20 * sample.signal), 0.02
    ),
    "90% positives, rising order": Shape(
        lambda sample: sample.signal, 0.9, compute_sort_key=lambda sample: sample.signal
    ),
    "a distribution that changes halfway": Shape(_compute_changing_scores),
}


def generate_arrays(shape_name="probabilities", row_count=ROW_COUNT, seed=0):
    """Return Boolean labels and their scores."""
    shape = (SHAPES | UNTUNED_SHAPES)[shape_name]
    random = np.random.default_rng(seed)
    labels = random.random(row_count) < shape.positive_fraction
    sample = Sample(labels, random.normal(size=row_count) + 1.5 * labels, random)
    scores = shape.compute_scores(sample)
    if shape.compute_sort_key is None:
        return labels, scores
    order = np.argsort(shape.compute_sort_key(sample), kind="stable")
    return labels[order], scores[order]


_generate_cached_arrays = lru_cache(maxsize=1)(generate_arrays)


def get_arrays(shape_name="probabilities", row_count=ROW_COUNT):
    """Like `generate_arrays`, but reuse the arrays of the previous call if they are the same."""
    return _generate_cached_arrays(shape_name, row_count)


def build_frame(shape_name="probabilities", **other_columns):
    labels, scores = get_arrays(shape_name)
    return pl.DataFrame({"label": labels, "score": scores, **other_columns})


def write_parquet(path, row_count):
    """Write a multiple of ROW_COUNT rows, in batches, so that the file may exceed the memory."""

    def iter_batches(*_):
        for seed in range(row_count // ROW_COUNT):
            labels, scores = generate_arrays(seed=seed)
            yield pl.DataFrame({"label": labels.astype("int8"), "score": scores})

    schema = {"label": pl.Int8, "score": pl.Float64}
    pl.io.plugins.register_io_source(iter_batches, schema=schema).sink_parquet(path)
