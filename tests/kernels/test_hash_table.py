"""Factorization and probe sequences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isoroc.kernels import hash_table
from isoroc.kernels.hash_table import Factorizer, compute_first_slot, compute_next_slot
from key_support import seeds

SEQUENCE = np.arange(300)


@given(seeds, st.sampled_from([0, 20, 50]))
def test_factorizer_keeps_codes_across_batches_and_table_growth(seed, shift):
    factorizer = Factorizer()
    codes_by_value = {}
    for values in np.random.default_rng(seed).integers(-1500, 1500, (4, 600)) << shift:
        known_count = len(codes_by_value)
        expected = [
            codes_by_value.setdefault(value, len(codes_by_value)) for value in values.tolist()
        ]
        codes, first_rows = factorizer(values)
        assert codes.tolist() == expected
        assert values[first_rows].tolist() == list(codes_by_value)[known_count:]


def test_get_code_returns_minus_one_for_unknown_value():
    factorizer = Factorizer()
    factorizer(np.array([7, 3, 7]))
    assert [factorizer.get_code(value) for value in (7, 3, 5)] == [0, 1, -1]


@pytest.mark.parametrize("values", [SEQUENCE, SEQUENCE << 41 | SEQUENCE << 12, SEQUENCE << 50])
def test_patterned_values_have_distinct_probe_sequences(values, monkeypatch):
    # The intrinsic has no Python implementation. This one is valid for powers of two.
    monkeypatch.setattr(hash_table, "count_trailing_zeros", lambda bits: bits.bit_length() - 1)
    slot_count = 4096
    probe_sequences = set()
    with np.errstate(over="ignore"):
        for value in values:
            first_slot = compute_first_slot(value, slot_count)
            probe_sequences.add((first_slot, compute_next_slot(first_slot, value, slot_count)))
    assert len(probe_sequences) > 290
