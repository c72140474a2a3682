"""Factorize int64 values with an open-addressing hash table that uses double hashing.

The number of slots in a table is a power of two.
"""

import numpy as np

from isoroc.kernels.batch import as_readonly
from isoroc.kernels.jit.compiler import Array, inline, kernel, unsigned
from isoroc.kernels.jit.intrinsics import PREFETCH_DISTANCE, count_trailing_zeros, prefetch

_VECTOR_SIZE = 1024  # Values that are hashed in a separate loop, so that it vectorizes.
_FIBONACCI_MULTIPLIER = unsigned(0x9E3779B97F4A7C15)  # 2**64 divided by the golden ratio.
_FOLD_SHIFT = 29
_INITIAL_SLOT_COUNT = 1 << 10
_GROWTH_FACTOR = 4
_MIN_SLOTS_PER_VALUE = 3
_TABLE_FULL = -1

# The columns of a table, which has one row per slot.
_VALUE_COLUMN = 0
_CODE_COLUMN = 1  # The code plus 1, so that 0 marks an empty slot.
_COLUMN_COUNT = 2


@inline
def _compute_hash(value: int, slot_count: int) -> int:
    """Hash `value` to a slot. The xor-shift lets the high bits of a float affect the result."""
    folded = unsigned(value) ^ (unsigned(value) >> unsigned(_FOLD_SHIFT))
    return (folded * _FIBONACCI_MULTIPLIER) >> unsigned(64 - count_trailing_zeros(slot_count))


@inline
def compute_first_slot(value: int, slot_count: int) -> int:
    """Return the first slot to probe for `value`.

    Only the high bits are hashed, so that nearby values, such as consecutive ids, do not collide.
    """
    high_bits = value & -slot_count
    return (unsigned(value) + _compute_hash(high_bits, slot_count)) & unsigned(slot_count - 1)


@inline
def compute_next_slot(slot: int, value: int, slot_count: int) -> int:
    """Return the slot to probe after `slot`.

    The stride depends on `value`, so that a cluster of occupied slots does not lengthen the search.
    """
    stride = _compute_hash(value, slot_count) | unsigned(1)
    return (unsigned(slot) + stride) & unsigned(slot_count - 1)


@kernel
def _assign_codes(
    values: Array, table: Array, known_count: int, codes: Array, first_rows: Array
) -> int:
    """Write the code of each value to `codes`, and insert new values into `table`.

    New codes start at `known_count`. `first_rows` receives the first index of each new value.
    Returns the number of new values, or `_TABLE_FULL` if they do not fit in `first_rows`.
    """
    new_count = 0
    for start in range(0, len(values), _VECTOR_SIZE):
        vector = values[start : start + _VECTOR_SIZE]
        out = codes[start:]  # Each element holds the first slot until the code replaces it.
        for i in range(len(vector)):
            out[i] = compute_first_slot(vector[i], len(table))
        for i in range(len(vector)):
            ahead = unsigned(min(i + PREFETCH_DISTANCE, len(vector) - 1))
            prefetch(table, _COLUMN_COUNT * int(out[ahead]))
            slot = unsigned(out[i])
            while table[slot, _VALUE_COLUMN] != vector[i] and table[slot, _CODE_COLUMN]:
                slot = compute_next_slot(slot, vector[i], len(table))
            if not table[slot, _CODE_COLUMN]:
                if new_count == len(first_rows):
                    return _TABLE_FULL
                first_rows[new_count] = start + i
                new_count += 1
                table[slot, _VALUE_COLUMN] = vector[i]
                table[slot, _CODE_COLUMN] = known_count + new_count
            out[i] = table[slot, _CODE_COLUMN] - 1
            prefetch(values, start + _VECTOR_SIZE + i)
    return new_count


class Factorizer:
    """Assigns codes 0, 1, 2, ... to distinct int64 values, in order of first appearance."""

    def __init__(self) -> None:
        self._distinct_values = np.empty(0, np.int64)  # Indexed by code.
        self._table = np.zeros((_INITIAL_SLOT_COUNT, _COLUMN_COUNT), np.int64)

    def __call__(self, values: Array) -> tuple[Array, Array]:
        """Return the uint32 code of each of `values`, and the first index of each new value."""
        while (result := self._insert_values(values, len(self._distinct_values))) is None:
            self._grow_table()
        codes, first_rows = result
        if len(first_rows):
            self._distinct_values = np.concatenate([self._distinct_values, values[first_rows]])
        return codes, first_rows

    def get_code(self, value: int) -> int:
        """Return the code of `value`, or -1 if it has not appeared."""
        codes = np.flatnonzero(self._distinct_values == value)
        return int(codes[0]) if len(codes) else -1

    def _grow_table(self) -> None:
        self._table = np.zeros((_GROWTH_FACTOR * len(self._table), _COLUMN_COUNT), np.int64)
        self._insert_values(self._distinct_values, known_count=0)

    def _insert_values(self, values: Array, known_count: int) -> tuple[Array, Array] | None:
        """Return the codes and first indices, or None if the table is full and must be rebuilt."""
        free_capacity = len(self._table) // _MIN_SLOTS_PER_VALUE - known_count
        codes = np.empty(len(values), np.uint32)
        first_rows = np.empty(min(free_capacity, len(values)), np.int64)
        new_count = _assign_codes(as_readonly(values), self._table, known_count, codes, first_rows)
        if new_count == _TABLE_FULL:
            return None
        return codes, first_rows[:new_count]
