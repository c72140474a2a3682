"""Assign each row to a bucket, by its class and by its group or sort key.

The bucket id of a row is `label * bucket_count + bucket`, so the negatives come first. Each kernel
writes `bucket_ids`, and adds the number of rows with each id to `counts`.
"""

from typing import NamedTuple

import numpy as np

from isoroc.kernels.batch import Batch
from isoroc.kernels.jit.compiler import Array, kernel, unsigned
from isoroc.kernels.jit.intrinsics import KEY_LANES, count_leading_at_most, prefetch
from isoroc.kernels.keys import MAX_KEY, encode_score
from isoroc.kernels.partition.splitters import GRID_BITS, compute_sorted_union

_VECTOR_SIZE = 256  # Rows whose cells are computed in a separate loop, so that it vectorizes.
_MAX_TIE_SPLITTERS = 12  # Each costs a pass over the rows, so with more the tree is faster.
_MAX_GRID_CELLS = 2 << GRID_BITS
_MAX_GRID_BUCKETS = 1 << 15  # The bucket ids of both classes must fit in uint16.
_MAX_SHIFT = 62


class _Grid(NamedTuple):
    """A lookup table over cells of keys with a common prefix. No splitter lies inside a cell.

    Attributes:
        shift: The prefix of a key is `key >> shift`.
        min_prefix: The prefix of the first cell. Smaller prefixes are clamped to it.
        max_prefix: The prefix of the last cell. Larger prefixes are clamped to it.
        tie_splitters: The bounds of single-key buckets. Each divides a cell in two.
        table: The bucket id for each `2 * cell + label`.
    """

    shift: int
    min_prefix: int
    max_prefix: int
    tie_splitters: Array
    table: Array


class BucketAssigner:
    """Assigns rows to buckets by `splitters`, or by group if `splitters` is empty.

    It uses a grid, which is fastest, if the splitters allow one, and a search tree otherwise.
    """

    def __init__(self, splitters: Array, sign: float) -> None:
        self._sign = sign
        self._grid: _Grid | None = None
        self._tree: Array | None = None
        if len(splitters):
            self._grid = _build_grid(splitters)
            if self._grid is None:
                self._tree = _build_tree(splitters)

    def assign_rows(self, batch: Batch, counts: Array) -> Array:
        """Return the uint32 bucket id of each row, and increment `counts` at those ids."""
        bucket_ids = np.empty(batch.row_count, np.uint32)
        if self._grid is not None:
            _assign_by_grid(batch.score, batch.label, self._sign, self._grid, bucket_ids, counts)
        elif self._tree is not None:
            scratch = np.empty(_VECTOR_SIZE, np.int64)
            _assign_by_tree(
                batch.score, batch.label, self._sign, self._tree, scratch, bucket_ids, counts
            )
        else:
            _assign_by_group(batch.group, batch.label, bucket_ids, counts)
        return bucket_ids


def _build_grid(splitters: Array) -> _Grid | None:
    """Return the coarsest grid for `splitters`, or None if it would be too large or too slow."""
    tie_indices = np.flatnonzero(splitters[1:] == splitters[:-1] + 1)
    tie_splitters = compute_sorted_union(splitters[tie_indices], splitters[tie_indices + 1])
    range_splitters = np.delete(splitters, [tie_indices, tie_indices + 1])

    # The shift is the number of trailing zero bits that all the range splitters share.
    used_bits = int(np.bitwise_or.reduce(range_splitters)) | 1 << _MAX_SHIFT
    shift = (used_bits & -used_bits).bit_length() - 1
    min_prefix = 0
    max_prefix = 0
    if len(range_splitters):
        min_prefix = (int(range_splitters[0]) >> shift) - 1
        max_prefix = int(range_splitters[-1]) >> shift
    bucket_count = len(splitters) + 1
    if (
        max_prefix - min_prefix > _MAX_GRID_CELLS
        or bucket_count > _MAX_GRID_BUCKETS
        or len(tie_splitters) > _MAX_TIE_SPLITTERS
    ):
        return None

    splitter_cells = (splitters >> shift).clip(min_prefix, max_prefix) - min_prefix
    splitter_cells += np.searchsorted(tie_splitters, splitters, side="right")
    cell_count = max_prefix - min_prefix + len(tie_splitters) + 1
    cells_per_bucket = np.diff(splitter_cells, prepend=0, append=cell_count)
    negative_ids = np.arange(bucket_count, dtype=np.uint16)
    id_pairs = np.column_stack([negative_ids, negative_ids + bucket_count])
    table = id_pairs.repeat(cells_per_bucket, axis=0).ravel()
    return _Grid(shift, min_prefix, max_prefix, tie_splitters, table)


@kernel
def _assign_by_grid(
    scores: Array, labels: Array, sign: float, grid: _Grid, bucket_ids: Array, counts: Array
) -> None:
    for start in range(0, len(scores), _VECTOR_SIZE):
        vector = scores[start : start + _VECTOR_SIZE]
        vector_labels = labels[start:]
        out = bucket_ids[start:]  # Each element holds a table index until the id replaces it.
        for i in range(len(vector)):
            prefix = encode_score(vector[i], sign) >> grid.shift
            cell = min(max(prefix, grid.min_prefix), grid.max_prefix) - grid.min_prefix
            out[i] = 2 * cell + vector_labels[i]
        for splitter in grid.tie_splitters:
            for i in range(len(vector)):
                out[i] += 2 * (encode_score(vector[i], sign) >= splitter)

        min_index = out[0]
        max_index = out[0]
        for i in range(len(vector)):
            min_index = min(min_index, out[i])
            max_index = max(max_index, out[i])
        if grid.table[min_index | 1] == grid.table[max_index | 1]:
            # The entire vector is in one bucket, which is typical of sorted input.
            negative_id = grid.table[min_index & ~1]
            positive_id = grid.table[min_index | 1]
            positive_count = 0
            for i in range(len(vector)):
                is_positive = vector_labels[i]
                out[i] = positive_id if is_positive else negative_id
                positive_count += is_positive
            counts[negative_id] += len(vector) - positive_count
            counts[positive_id] += positive_count
            continue

        for i in range(len(vector)):
            bucket_id = grid.table[out[i]]
            out[i] = bucket_id
            counts[bucket_id] += 1
            prefetch(scores, start + 2 * _VECTOR_SIZE + i)


def _build_tree(splitters: Array) -> Array:
    """Return a static search tree with one row per level, root first, padded with `MAX_KEY`.

    The last level is `splitters`. Every other level has each `KEY_LANES`-th key of the next.
    """
    levels = [splitters]
    while len(levels[0]) >= KEY_LANES:
        levels.insert(0, levels[0][KEY_LANES - 1 :: KEY_LANES])
    tree = np.full((len(levels), len(splitters) + KEY_LANES), MAX_KEY)
    for row, level in zip(tree, levels, strict=True):
        row[: len(level)] = level
    return tree


@kernel
def _assign_by_tree(
    scores: Array,
    labels: Array,
    sign: float,
    tree: Array,
    keys: Array,
    bucket_ids: Array,
    counts: Array,
) -> None:
    """Descend `tree` level by level for a vector of rows at a time. `keys` is scratch."""
    bucket_count = len(counts) // 2
    for start in range(0, len(scores), _VECTOR_SIZE):
        vector = scores[start : start + _VECTOR_SIZE]
        vector_labels = labels[start:]
        out = bucket_ids[start:]  # Each element holds a node index until the id replaces it.
        for i in range(len(vector)):
            keys[i] = encode_score(vector[i], sign)
            out[i] = 0
        for level in tree:
            for i in range(len(vector)):
                node_start = unsigned(out[i]) * unsigned(KEY_LANES)
                out[i] = node_start + count_leading_at_most(level, node_start, keys[i])
        for i in range(len(vector)):
            out[i] += vector_labels[i] * bucket_count
        for i in range(len(vector)):
            counts[out[i]] += 1
            prefetch(scores, start + 2 * _VECTOR_SIZE + i)


@kernel
def _assign_by_group(groups: Array, labels: Array, bucket_ids: Array, counts: Array) -> None:
    """Use each row's group as its bucket. If `groups` is empty, each class has one bucket."""
    bucket_count = len(counts) // 2
    for i in range(len(labels)):
        group = groups[i] if len(groups) else 0
        bucket_ids[i] = group + labels[i] * bucket_count
    for i in range(len(labels)):
        counts[bucket_ids[i]] += 1
