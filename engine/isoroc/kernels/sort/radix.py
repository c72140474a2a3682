"""A most-significant-digit radix sort for subarrays of int64 keys that fit in the CPU cache.

A pass distributes the keys by their leading bits over about as many digits as there are keys. A
digit with too many keys is oversized, and its keys are distributed again. Every key is then out of
order only with its nearest neighbors, and a final pass counts those to compute its rank.
"""

import numpy as np

from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.jit.intrinsics import KEY_LANES, PREFETCH_DISTANCE, copy_array, prefetch
from isoroc.kernels.keys import MAX_KEY, MIN_KEY

_RADIUS = 7  # The final pass compares a key with this many neighbors on each side.
_MAX_KEYS_PER_DIGIT = _RADIUS + 1  # A digit with more keys is oversized.
_VECTOR_SIZE = 256  # Keys whose ranks are computed in a separate loop, so that it vectorizes.
_IN_CACHE_KEYS = 1 << 13  # Up to this many keys get an extra digit each.
_OUT_OF_CACHE_KEYS = 1 << 18  # More keys than this are first distributed over `_SMALL_RADIX`.
_SMALL_RADIX = 1 << 8
_FULLY_SORTED = -1


@inline
def _compute_max_radix(key_count: int) -> int:
    if key_count > _OUT_OF_CACHE_KEYS:
        return _SMALL_RADIX
    return 2 * key_count // 3 + min(key_count, _IN_CACHE_KEYS)


@inline
def _distribute_keys(keys: Array, out: Array, counts: Array, stack: Array) -> int:
    """Write `keys` to `out` in the order of their leading digit. `counts` is scratch.

    The start and stop in `out` of each oversized digit are written to `stack`. Returns the number
    of values written there, or `_FULLY_SORTED` if `keys` is monotonic and `out` is thus sorted.
    """
    min_key = keys[0]
    max_key = keys[0]
    ascent_count = 0
    descent_count = 0
    for i in range(len(keys) - 1):
        min_key = min(min_key, keys[i + 1])
        max_key = max(max_key, keys[i + 1])
        ascent_count += keys[i] < keys[i + 1]
        descent_count += keys[i] > keys[i + 1]
    if not (ascent_count and descent_count):
        if descent_count:
            for i in range(len(keys)):
                out[i] = keys[unsigned(len(keys) - 1 - i)]
        else:
            copy_array(keys, out)
        return _FULLY_SORTED

    key_span = unsigned(max_key - min_key)
    shift = unsigned(0)
    while key_span >> shift >= unsigned(_compute_max_radix(len(keys))):
        shift += unsigned(1)
    radix = np.int64(key_span >> shift) + 1

    for digit in range(radix):
        counts[digit] = 0
    for i in range(len(keys)):
        counts[unsigned(keys[i] - min_key) >> shift] += 1

    # Replace each count with the offset of its digit in `out`.
    offset = 0
    pushed_count = 0
    for digit in range(radix):
        count = counts[digit]
        counts[digit] = offset
        if count > _MAX_KEYS_PER_DIGIT:
            stack[unsigned(pushed_count)] = offset
            stack[unsigned(pushed_count + 1)] = offset + count
            pushed_count += 2
        offset += count

    for i in range(len(keys)):
        key = keys[i]
        key_ahead = keys[unsigned(min(i + PREFETCH_DISTANCE, len(keys) - 1))]
        prefetch(out, counts[unsigned(key_ahead - min_key) >> shift])
        key_digit = unsigned(key - min_key) >> shift
        out_index = counts[key_digit]
        counts[key_digit] = out_index + 1
        out[out_index] = key
    return pushed_count


@inline
def _sort_by_local_rank(padded_keys: Array, ranks: Array, out: Array) -> None:
    """Sort keys that are out of order only with neighbors within `_RADIUS`, into `out`.

    The keys start at index `_RADIUS` of `padded_keys`. `ranks` is scratch for one vector.
    """
    for i in range(_RADIUS):
        padded_keys[i] = MIN_KEY
        padded_keys[_RADIUS + len(out) + i] = MAX_KEY
    for start in range(0, len(out), _VECTOR_SIZE):
        window = padded_keys[start:]
        count = min(_VECTOR_SIZE, len(out) - start)
        for i in range(count):
            key = window[i + _RADIUS]
            rank = start + i
            for j in range(_RADIUS):
                rank += window[i + _RADIUS + 1 + j] < key
                rank -= window[i + j] > key
            ranks[i] = rank
        for i in range(count):
            out[unsigned(ranks[i])] = window[i + _RADIUS]


@kernel
def _sort_subarrays(
    keys: Array, offsets: Array, scratch: Array, counts: Array, out: Array, out_offsets: Array
) -> None:
    """Fill `out` and `out_offsets` as `radix_sort` describes.

    `scratch` holds the distributed keys with `_RADIUS` elements of padding on each side, and then
    a stack with the start and stop of each oversized digit.
    """
    for subarray in range(len(offsets)):
        out_offsets[subarray] = offsets[subarray] + subarray
    distributed = scratch[_RADIUS:]
    stack = scratch[len(keys) + 2 * _RADIUS :]

    for subarray in range(len(offsets) - 1):
        source = keys[offsets[subarray] : offsets[subarray + 1]]
        out_start = out_offsets[subarray] + 1
        out[out_start - 1] = MAX_KEY
        destination = out[out_start : out_start + len(source)]
        start = 0
        stack_size = 0
        is_sorted = len(source) < 2
        while len(source) > _MAX_KEYS_PER_DIGIT:
            pushed_count = _distribute_keys(source, distributed[start:], counts, stack[stack_size:])
            is_sorted = pushed_count == _FULLY_SORTED and len(source) == len(destination)
            for i in range(stack_size, stack_size + pushed_count):
                stack[i] += start
            stack_size += max(pushed_count, 0)
            if not stack_size:
                break
            # Pop an oversized digit. `destination` is still unused, so it buffers the keys.
            stack_size -= 2
            start = stack[stack_size]
            source = destination[: stack[stack_size + 1] - start]
            copy_array(distributed[start : start + len(source)], source)
        else:  # The subarray is too short to need a pass.
            copy_array(source, distributed)

        if is_sorted:
            copy_array(distributed[: len(destination)], destination)
        else:
            _sort_by_local_rank(scratch, stack, destination)  # The empty stack holds the ranks.

    for i in range(KEY_LANES):
        out[len(out) - KEY_LANES + i] = MAX_KEY


def radix_sort(keys: Array, offsets: Array) -> tuple[Array, Array]:
    """Sort each subarray `keys[offsets[i] : offsets[i + 1]]` into a new array.

    Args:
        keys: Fewer than 2**31 int64 keys.
        offsets: The boundaries of the subarrays, from 0 to `len(keys)`.

    Returns:
        The sorted keys and the offsets of their subarrays. Each subarray starts with the sentinel
        `MAX_KEY`, which also terminates the previous one. `KEY_LANES` sentinels follow the last.
    """
    key_count = len(keys)
    subarray_count = len(offsets) - 1
    sorted_keys = np.empty(key_count + subarray_count + KEY_LANES, np.int64)
    sorted_offsets = np.empty(len(offsets), np.int64)
    max_radix = min(key_count, _OUT_OF_CACHE_KEYS) + min(key_count, _IN_CACHE_KEYS)
    counts = np.empty(max_radix, np.uint32)
    stack_capacity = 2 * key_count // _MAX_KEYS_PER_DIGIT + _VECTOR_SIZE
    scratch = np.empty(key_count + 2 * _RADIUS + stack_capacity, np.int64)
    _sort_subarrays(keys, offsets, scratch, counts, sorted_keys, sorted_offsets)
    return sorted_keys, sorted_offsets
