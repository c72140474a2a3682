"""Find the positions of query keys among sorted keys, in about the time it takes to read them.

A grid over the sorted keys has several cells per key, so most cells are empty. A query in an empty
cell is answered by one table lookup. The other queries are deferred, and answered by comparisons.

The position of a query is twice the index of the first sorted key that is not less than it, plus 1
if the two are equal. Even positions are thus gaps, odd positions are ties, and `position >> 1` is
the index.
"""

from typing import NamedTuple

import numpy as np

from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.jit.intrinsics import KEY_LANES, copy_array, fill_sequence, prefetch, select
from isoroc.kernels.keys import MAX_KEY, MIN_KEY

type Subarrays = tuple[Array, Array]  # Keys, and the offsets that delimit their subarrays.

_ONE = unsigned(1)  # With a signed 1, numba would convert an unsigned sum to a signed one.
_VECTOR_SIZE = 512  # Queries whose cells are computed in a separate loop, so that it vectorizes.
_IN_CACHE_KEYS = 1 << 15
_SENTINEL_COUNT = 2  # `_search_range` reads up to this many keys past the last.

# Up to either of these sizes, a binary search is faster than building a grid.
_MAX_KEYS_WITHOUT_GRID = 2
_MAX_QUERIES_WITHOUT_GRID = 32

# A binade is the range of floats between two consecutive powers of two. Keys that span more than
# `_MAX_LINEAR_SPAN` are assumed to come close to zero, where most binades are empty.
_KEYS_PER_BINADE = 1 << 52
_MAX_LINEAR_SPAN = 100 * _KEYS_PER_BINADE
_MAX_BIAS = 1e300


class _Grid(NamedTuple):
    """A monotonic mapping from keys to cells."""

    min_key: int
    max_key: int
    bias: float  # The argument of `_compress_key`.
    shift: int  # The base-2 logarithm of a cell's width in compressed keys.


def get_point_indices(positions: Array) -> Array:
    """Return the index of the first sorted key that is not less than each query."""
    return positions >> 1


@inline
def _compress_key(key: int, bias: float) -> int:
    """Map `key` monotonically, so that scores of magnitude below `bias` share about one binade."""
    sign_mask = key >> 63
    magnitude = np.int64(key ^ sign_mask).view(np.float64)
    biased_bits = np.float64(magnitude + bias).view(np.int64)
    return int((biased_bits - np.float64(bias).view(np.int64)) ^ sign_mask)


@inline
def _compute_cell(key: int, grid: _Grid) -> int:
    clamped_key = min(max(key, grid.min_key), grid.max_key)
    distance = _compress_key(clamped_key, grid.bias) - _compress_key(grid.min_key, grid.bias)
    return unsigned(distance) >> unsigned(grid.shift)


@inline
def _compute_max_cell_count(key_count: int, query_count: int) -> int:
    """Return the size limit of a grid. More queries amortize the cost of building a finer one."""
    cache_limit = 8 * key_count + min(query_count // 4, _IN_CACHE_KEYS)
    build_cost_limit = 2 * key_count + query_count
    sparsity_limit = 256 * key_count
    return min(cache_limit, build_cost_limit, sparsity_limit)


@inline
def _build_grid(sorted_keys: Array, max_cell_count: int) -> _Grid:
    min_key = sorted_keys[0]
    max_key = sorted_keys[-1]
    bias = 0.0
    if unsigned(max_key - min_key) > unsigned(_MAX_LINEAR_SPAN):
        lower_quartile = sorted_keys[len(sorted_keys) // 4]
        upper_quartile = sorted_keys[3 * len(sorted_keys) // 4]
        lower_magnitude = lower_quartile ^ (lower_quartile >> 63)
        upper_magnitude = upper_quartile ^ (upper_quartile >> 63)
        typical_magnitude = np.int64(max(lower_magnitude, upper_magnitude)).view(np.float64)
        bias = min(typical_magnitude / 4.0, _MAX_BIAS)
    span = unsigned(_compress_key(max_key, bias) - _compress_key(min_key, bias))
    shift = 0
    while span >> unsigned(shift) >= unsigned(max_cell_count):
        shift += 1
    return _Grid(min_key, max_key, bias, shift)


@inline
def _fill_cell_table(sorted_keys: Array, grid: _Grid, cells: Array, cell_table: Array) -> None:
    """Set each cell's entry to twice the number of keys before it, plus 1 if it contains a key.

    `cells` is scratch. Empty cells are written `KEY_LANES` at a time, and later writes correct the
    entries that this overshoots.
    """
    for i in range(len(sorted_keys)):
        cells[i] = _compute_cell(sorted_keys[i], grid)
    next_cell = unsigned(0)
    first_in_cell = 0
    for i in range(len(sorted_keys)):
        cell = unsigned(cells[i])
        first_in_cell = select(cell >= next_cell, i, first_in_cell)
        while True:
            fill_sequence(cell_table, next_cell, 2 * i, 0)
            next_cell += unsigned(KEY_LANES)
            if next_cell >= cell:
                break
        cell_table[cell] = 2 * first_in_cell + 1
        next_cell = cell + _ONE
    cell_table[next_cell] = 2 * len(sorted_keys)


@inline
def _search_range(query: int, start: int, stop: int, padded_keys: Array) -> int:
    """Return the position of `query`, whose index is known to be from `start` to `stop`.

    Two branch-free comparisons nearly always suffice. Otherwise a binary search follows.
    """
    step = unsigned(padded_keys[start] < query) + unsigned(padded_keys[start + _ONE] < query)
    index = start + step
    if padded_keys[index] < query:
        remaining = stop - index
        while remaining > _ONE:
            half = remaining >> _ONE
            index += unsigned(select(padded_keys[index + half] < query, half, 0))
            remaining -= half
        index += _ONE
    return index + index + unsigned(padded_keys[index] == query)


@inline
def _record_position(
    position: int, row: int, base_position: int, positions: Array | None, counts: Array | None
) -> None:
    """Record a `position` relative to `base_position`. `counts` starts at `base_position`."""
    if counts is not None:
        counts[position] += 1
    if positions is not None:
        positions[row] = position + base_position


@inline
def _search_vector(
    queries: Array,
    padded_keys: Array,
    cell_table: Array,
    cells: Array,
    base_position: int,
    positions: Array | None,
    counts: Array | None,
) -> None:
    """Record the positions of up to `_VECTOR_SIZE` queries.

    `cells` starts with the cell of each query. Its next two vectors are scratch.
    """
    entries = cells[_VECTOR_SIZE:]
    deferred_rows = cells[2 * _VECTOR_SIZE :]
    deferred_count = unsigned(0)
    for i in range(len(queries)):
        entries[i] = cell_table[cells[i]]
        prefetch(queries, _VECTOR_SIZE + i)

    # To avoid a branch, record every entry as a position. The odd ones are corrected below.
    for i in range(len(queries)):
        position = unsigned(entries[i])
        deferred_rows[deferred_count] = i
        deferred_count += position & _ONE
        _record_position(position, unsigned(i), base_position, positions, counts)

    if positions is not None and len(padded_keys) > _IN_CACHE_KEYS:
        for i in range(deferred_count):
            prefetch(padded_keys, entries[deferred_rows[i]] >> 1)
    for i in range(deferred_count):
        row = unsigned(deferred_rows[i])
        entry = unsigned(entries[row])
        next_entry = unsigned(cell_table[cells[row] + _ONE])
        if counts is not None:
            counts[entry] -= 1
        position = _search_range(queries[row], entry >> _ONE, next_entry >> _ONE, padded_keys)
        _record_position(position, row, base_position, positions, counts)


@inline
def _slice_optional(values: Array | None, start: int) -> Array | None:
    if values is None:
        return None
    return values[start:]


@kernel
def _search_subarrays(
    keys: Array,
    key_offsets: Array,
    queries: Array,
    query_offsets: Array,
    padded_keys: Array,
    cell_table: Array,
    cells: Array,
    positions: Array | None,
    counts: Array | None,
    extremes: Array,
) -> None:
    """Fill `extremes`, and either `positions` or `counts`. numba removes the code for the other.

    `padded_keys`, `cell_table` and `cells` are scratch.
    """
    for subarray in range(len(key_offsets) - 1):
        sorted_keys = keys[key_offsets[subarray] + 1 : key_offsets[subarray + 1]]
        key_count = len(sorted_keys)
        base_position = 2 * key_offsets[subarray] + 2
        subarray_counts = _slice_optional(counts, base_position)
        copy_array(sorted_keys, padded_keys)
        padded_keys[key_count] = MAX_KEY
        padded_keys[key_count + 1] = MAX_KEY
        query_count = 0
        for block in range(len(query_offsets)):
            query_count += query_offsets[block, subarray + 1] - query_offsets[block, subarray]

        min_query = MAX_KEY
        max_query = MIN_KEY
        if key_count <= _MAX_KEYS_WITHOUT_GRID or query_count <= _MAX_QUERIES_WITHOUT_GRID:
            for block in range(len(query_offsets)):
                stop = query_offsets[block, subarray + 1]
                for row in range(query_offsets[block, subarray], stop):
                    query = queries[unsigned(row)]
                    position = _search_range(query, unsigned(0), unsigned(key_count), padded_keys)
                    min_query = min(min_query, query)
                    max_query = max(max_query, query)
                    _record_position(
                        position, unsigned(row), unsigned(base_position), positions, subarray_counts
                    )
        else:
            grid = _build_grid(sorted_keys, _compute_max_cell_count(key_count, query_count))
            _fill_cell_table(sorted_keys, grid, cells, cell_table)
            for block in range(len(query_offsets)):
                stop = query_offsets[block, subarray + 1]
                for start in range(query_offsets[block, subarray], stop, _VECTOR_SIZE):
                    vector = queries[start : min(start + _VECTOR_SIZE, stop)]
                    for i in range(len(vector)):
                        cells[i] = _compute_cell(vector[i], grid)
                        min_query = min(min_query, vector[i])
                        max_query = max(max_query, vector[i])
                    _search_vector(
                        vector,
                        padded_keys,
                        cell_table,
                        cells,
                        unsigned(base_position),
                        _slice_optional(positions, start),
                        subarray_counts,
                    )
        extremes[subarray, 0] = min_query
        extremes[subarray, 1] = max_query


def _run_search(
    sorted_subarrays: Subarrays,
    query_subarrays: Subarrays,
    positions: Array | None,
    counts: Array | None,
) -> Array:
    """Allocate scratch, fill `positions` or `counts`, and return the extremes of the queries."""
    keys, key_offsets = sorted_subarrays
    queries, query_offsets = query_subarrays
    max_cell_count = _compute_max_cell_count(len(keys), len(queries))
    extremes = np.empty((len(key_offsets) - 1, 2), np.int64)
    cell_table = np.empty(max_cell_count + KEY_LANES + 1, np.uint32)
    padded_keys = np.empty(len(keys) + _SENTINEL_COUNT, np.int64)
    cells = np.empty(max(3 * _VECTOR_SIZE, len(keys)), np.uint32)
    _search_subarrays(
        keys,
        key_offsets,
        queries,
        query_offsets,
        padded_keys,
        cell_table,
        cells,
        positions,
        counts,
        extremes,
    )
    return extremes


def search_sorted(sorted_subarrays: Subarrays, query_subarrays: Subarrays) -> Array:
    """Search each subarray of queries in the corresponding subarray of sorted keys.

    Args:
        sorted_subarrays: Keys and one-dimensional offsets. The first element of each subarray is
            a sentinel and is skipped. The others ascend.
        query_subarrays: Keys and offsets of shape [block, subarray + 1]. A subarray has one
            fragment in each block.

    Returns:
        The uint32 position of each query, relative to the entire array of sorted keys.
    """
    queries, _ = query_subarrays
    positions = np.empty(len(queries), np.uint32)
    _run_search(sorted_subarrays, query_subarrays, positions, counts=None)
    return positions


def count_search_positions(
    sorted_subarrays: Subarrays, query_subarrays: Subarrays
) -> tuple[Array, Array]:
    """Count the queries at each position that `search_sorted` would return.

    Returns:
        The uint32 counts, indexed by position, and the minimum and maximum query of each subarray,
        with shape [subarray, 2]. A subarray without queries has `MAX_KEY` and `MIN_KEY`.
    """
    keys, _ = sorted_subarrays
    counts = np.zeros(2 * len(keys) + 1, np.uint32)
    extremes = _run_search(sorted_subarrays, query_subarrays, positions=None, counts=counts)
    return counts, extremes
