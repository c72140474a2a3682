"""Pre-aggregation of tied scores."""

import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import isoroc
from isoroc.kernels.batch import CLASSES, WEIGHT, Batch, as_readonly
from isoroc.kernels.partition.aggregation import Quantizer, aggregate_ties
from key_support import seeds
from support import generate_binormal, override_sizes


@given(seeds, st.sampled_from([1, 500, 8192]), st.sampled_from([0.0, 1.0, 1e4, 1e300, np.inf]))
def test_aggregate_ties_separates_colliding_scores(seed, distinct_count, steps_per_unit):
    random = np.random.default_rng(seed)
    scores = random.choice(random.normal(size=distinct_count), 20_000)
    labels = random.random(20_000) < 0.5
    batch = Batch(as_readonly(scores), as_readonly(labels))

    aggregate = aggregate_ties(16384, Quantizer(0.5, steps_per_unit), [batch])

    for label in CLASSES:
        rows = aggregate.take(aggregate.label == label)
        rows = rows.take(np.argsort(rows.score))
        expected_scores, expected_counts = np.unique(scores[labels == label], return_counts=True)
        np.testing.assert_array_equal(rows.score, expected_scores)
        np.testing.assert_array_equal(rows.payloads[WEIGHT], expected_counts)


def test_aggregate_ties_returns_none_above_half_load():
    scores = as_readonly(np.arange(513.0))
    batch = Batch(scores, as_readonly(scores > 0))
    quantizer = Quantizer.from_scores(scores)
    assert aggregate_ties(1024, quantizer, [batch.take(slice(512))]).row_count == 512
    split_batches = [batch.take(slice(9)), batch.take(slice(9, None))]
    assert aggregate_ties(1024, quantizer, split_batches) is None


def test_stream_stores_one_row_per_score_and_class():
    labels, scores = generate_binormal(40_000)
    scores = scores.round(1)
    overrides = {
        "BATCH_ROWS": 2000,
        "FIRST_RUN_ROWS": 4000,
        "RUN_ROWS": 4000,
        "SHARD_ROWS": 1000,
        "SAMPLES_PER_BUCKET": 8,
    }
    with override_sizes(overrides):
        evaluation = isoroc.evaluate("y", "s", data=pl.LazyFrame({"y": labels, "s": scores}))
    assert evaluation._curve.shards.row_count == len(set(zip(labels, scores, strict=True)))


@pytest.mark.slow
@pytest.mark.parametrize("weight", [None, "w"])
def test_result_size_depends_on_distinct_scores(weight):
    labels, scores = generate_binormal(3_000_000)
    data = pl.LazyFrame({"y": labels, "s": scores.round(2), "w": 2.0})
    with override_sizes({"RUN_ROWS": 1 << 20}):
        evaluation = isoroc.evaluate("y", "s", data=data, weight=weight)
        assert len(pickle.dumps(evaluation)) < 200_000
