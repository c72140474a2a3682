"""Bucket assignment and scattering."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoroc.kernels.batch import Batch, as_readonly
from isoroc.kernels.keys import decode_key, encode_score
from isoroc.kernels.partition.partitioner import Partitioner, partition_by_class
from key_support import generate_clustered_keys, seeds


@given(seeds, st.integers(1, 300), st.integers(0, 8), st.booleans(), st.booleans())
def test_partition_by_splitters_matches_numpy(
    seed, splitter_count, tie_count, is_rounded, is_sorted
):
    random = np.random.default_rng(seed)
    keys = generate_clustered_keys(random, 2000)
    labels = random.random(2000) < 0.3
    if is_sorted:
        keys.sort()
    splitters = random.choice(keys, splitter_count)
    if is_rounded:
        splitters = splitters >> 50 << 50
    tied_keys = random.choice(keys, tie_count)
    splitters = np.union1d(splitters, [tied_keys, tied_keys + 1])
    bucket_count = len(splitters) + 1
    batch = Batch(as_readonly(decode_key(keys, 1.0)), as_readonly(labels))
    keys = encode_score(batch.score, 1.0)
    bucket_ids = np.searchsorted(splitters, keys, side="right") + labels * bucket_count
    expected = [keys[bucket_ids == bucket_id].tolist() for bucket_id in range(2 * bucket_count)]

    run = Partitioner(1.0, splitters).partition([batch], thread_count=1)

    actual = [
        columns.keys[start:stop].tolist()
        for columns, offsets in zip(run.classes, run.offsets[:, 0], strict=True)
        for start, stop in pairwise(offsets)
    ]
    assert actual == expected


def test_partition_by_more_groups_than_fit_in_cache():
    row_count = 99_999
    group_count = 50_000
    random = np.random.default_rng(0)
    groups = random.integers(group_count, size=row_count).astype("uint32")
    labels = random.random(row_count) < 0.3
    batch = Batch(as_readonly(random.random(row_count)), as_readonly(labels), as_readonly(groups))

    run = Partitioner(1.0, group_count=group_count).partition([batch], thread_count=1)

    actual_keys = np.concatenate([columns.keys for columns in run.classes])
    expected_keys = encode_score(batch.score, 1.0)[np.lexsort([groups, labels])]
    np.testing.assert_array_equal(actual_keys, expected_keys)
    expected_counts = np.bincount(groups, minlength=group_count)
    np.testing.assert_array_equal(run.count_bucket_rows(), expected_counts)


@pytest.mark.parametrize(("scores", "labels"), [([0.5, np.nan], [0, 1]), ([0.5, 0.7], [0, 2])])
def test_partition_by_class_returns_none_for_invalid_rows(scores, labels):
    scores = as_readonly(np.array(scores))
    labels = as_readonly(np.array(labels))
    assert partition_by_class(scores, labels, 1.0) is None
