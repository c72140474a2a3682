"""The choice of splitters from a sample."""

import numpy as np

from isoroc.kernels.keys import encode_score
from isoroc.kernels.partition.splitters import choose_splitters, is_single_key_bucket


def test_choose_splitters_balances_buckets():
    sample = encode_score(np.random.default_rng(0).normal(size=6400), 1.0)
    splitters = choose_splitters(sample, samples_per_bucket=64)
    bucket_sizes = np.bincount(np.searchsorted(splitters, sample, side="right"))
    assert bucket_sizes.max() <= 3 * 64


def test_choose_splitters_isolates_frequent_key():
    sample = np.concatenate([np.arange(1000), np.full(500, 400)])
    splitters = choose_splitters(sample, samples_per_bucket=64)
    bucket = int(np.searchsorted(splitters, 400, side="right"))
    assert is_single_key_bucket(splitters, bucket)
    assert not is_single_key_bucket(splitters, bucket + 1)
