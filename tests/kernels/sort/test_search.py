"""The grid search, against NumPy's binary search."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from isoroc.kernels.keys import MAX_KEY, MIN_KEY
from isoroc.kernels.sort.search import count_search_positions, search_sorted
from key_support import generate_clustered_keys, seeds


def compute_positions(sorted_keys, queries, start):
    """Return the positions of `queries`, if `sorted_keys` begins at index `start`."""
    return 2 * (start + np.searchsorted(sorted_keys, queries)) + np.isin(queries, sorted_keys)


@given(seeds, st.integers(0, 400), st.integers(0, 3000))
def test_search_sorted_matches_numpy(seed, sorted_count, extra_query_count):
    query_count = sorted_count + extra_query_count
    queries = generate_clustered_keys(np.random.default_rng(seed), query_count)
    first_keys = np.sort(queries[:sorted_count])
    second_keys = first_keys[::2]
    sentinel = [0]
    keys = np.concatenate([sentinel, first_keys, sentinel, second_keys])
    boundary = query_count // 2
    first_queries, second_queries = np.split(queries, [boundary])
    sorted_subarrays = (keys, np.array([0, sorted_count + 1, len(keys)]))
    query_subarrays = (queries, np.array([[0, boundary, query_count]]))
    expected = np.concatenate(
        [
            compute_positions(first_keys, first_queries, start=1),
            compute_positions(second_keys, second_queries, start=sorted_count + 2),
        ]
    )

    assert search_sorted(sorted_subarrays, query_subarrays).tolist() == expected.tolist()

    counts, extremes = count_search_positions(sorted_subarrays, query_subarrays)
    assert counts.tolist() == np.bincount(expected, minlength=2 * len(keys) + 1).tolist()
    assert extremes.tolist() == [
        [subarray.min(initial=MAX_KEY), subarray.max(initial=MIN_KEY)]
        for subarray in (first_queries, second_queries)
    ]
