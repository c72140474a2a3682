"""Choose splitters from a sample of the sort keys, so that buckets have similar row counts.

A splitter is the minimum key of a bucket. The first bucket has none.
"""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from isoroc.kernels.jit.compiler import Array

# The index width of a lookup table from leading key bits to buckets, the fastest way to partition.
GRID_BITS = 17
_EXTRA_GRID_BITS = 5  # A smaller table, with 2**5 cells per bucket, is faster and is tried first.
_MAX_IMBALANCE = 3  # Rounding splitters to the grid may enlarge a bucket by this factor.


def sample_columns(columns: Sequence[Array], stride: int) -> Array:
    """Concatenate every `stride`-th value of each column.

    The start depends on a hash of the first value, or samples of similar columns would cluster.
    """
    samples = []
    for column in columns:
        start = crc32(column[:1].tobytes()) % stride
        samples.append(column[start::stride])
    return np.concatenate(samples)


def compute_sorted_union(*key_arrays: Array) -> Array:
    """Return the sorted distinct keys. `np.union1d` imports `numpy.ma`, which slows a short job."""
    return np.array(sorted(set(np.concatenate(key_arrays).tolist())), np.int64)


def choose_splitters(sample: Array, samples_per_bucket: int) -> Array:
    """Return sorted splitters that put about `samples_per_bucket` keys of `sample` in each bucket.

    A key that is frequent enough to fill a bucket gets a single-key bucket, which needs no sweep.
    The other splitters are rounded to their leading bits if the buckets stay balanced.
    """
    sample = np.sort(sample)
    quantiles = sample[::samples_per_bucket]
    frequent_keys = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    if len(frequent_keys):
        sample = sample[~np.isin(sample, frequent_keys)]
    range_splitters = _choose_range_splitters(sample, samples_per_bucket)
    return compute_sorted_union(range_splitters, frequent_keys, frequent_keys + 1)


def _choose_range_splitters(sorted_sample: Array, samples_per_bucket: int) -> Array:
    """Return quantiles of `sorted_sample`, rounded to a grid that keeps the buckets balanced."""
    splitters = sorted_sample[samples_per_bucket::samples_per_bucket]
    if not len(splitters):
        return splitters
    span_bits = (int(splitters[-1]) - int(splitters[0])).bit_length()
    small_grid_bits = min(len(splitters).bit_length() + _EXTRA_GRID_BITS, GRID_BITS)
    for grid_bits in (small_grid_bits, GRID_BITS):
        shift = max(span_bits - grid_bits, 0)
        rounded_splitters: Array = splitters >> shift << shift
        offsets = np.searchsorted(sorted_sample, rounded_splitters)
        bucket_sizes = np.diff(offsets, prepend=0, append=len(sorted_sample))
        if bucket_sizes.max() <= _MAX_IMBALANCE * samples_per_bucket:
            return rounded_splitters
    return splitters


def is_single_key_bucket(splitters: Array, bucket: int) -> bool:
    """Return whether the key range of `bucket` contains exactly one key."""
    return 0 < bucket < len(splitters) and splitters.item(bucket) == splitters.item(bucket - 1) + 1
