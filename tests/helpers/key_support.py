"""Generate sort keys that are difficult to sort, search and partition."""

import numpy as np
from hypothesis import strategies as st

from isoroc.kernels.keys import TOP_SCORE_KEY, encode_score

seeds = st.integers(0, 2**32)


def generate_clustered_keys(random, key_count):
    """Return keys that cluster at every scale around one score. Some may encode infinities."""
    offsets = random.integers(-(2**61), 2**61, key_count)
    min_shift = random.integers(62)
    offsets >>= random.integers(min_shift, 62, key_count)
    center = encode_score(random.choice([0.0, 0.5, -700.0]), 1.0)
    is_infinite = random.random(key_count) < random.choice([0, 0.02])
    infinite_keys = random.choice([TOP_SCORE_KEY, ~TOP_SCORE_KEY], key_count)
    return np.where(is_infinite, infinite_keys, center + offsets)
