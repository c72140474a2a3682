"""The radix sort, against Python's sort."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from isoroc.kernels.jit.intrinsics import KEY_LANES
from isoroc.kernels.keys import MAX_KEY
from isoroc.kernels.sort.radix import radix_sort
from key_support import generate_clustered_keys, seeds


@given(seeds, st.integers(0, 3000), st.sampled_from(["random", "ascending", "descending"]))
def test_radix_sort_sorts_each_subarray_between_sentinels(seed, key_count, order):
    keys = generate_clustered_keys(np.random.default_rng(seed), key_count)
    if order != "random":
        keys.sort()
    if order == "descending":
        keys = keys[::-1].copy()
    boundary = key_count // 3

    sorted_keys, offsets = radix_sort(keys, np.array([0, boundary, key_count]))

    assert sorted_keys.tolist() == [
        MAX_KEY,
        *sorted(keys[:boundary].tolist()),
        MAX_KEY,
        *sorted(keys[boundary:].tolist()),
        *[MAX_KEY] * KEY_LANES,
    ]
    assert offsets.tolist() == [0, boundary + 1, key_count + 2]
