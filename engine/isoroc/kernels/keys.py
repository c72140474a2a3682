"""Scores as int64 sort keys that increase from the most positive score to the least.

Only the first kernel sees scores, so the others do not depend on their dtype or direction.
`sign` is -1 if higher scores indicate the positive class, and +1 if lower scores do.
"""

from typing import Any

import numpy as np

from isoroc.kernels.jit.compiler import Array, FloatOrArray, inline, kernel

# This key sorts after the key of every score.
MAX_KEY = np.iinfo(np.int64).max

_SIGN_BIT = 63


@inline
def _flip_negative_bits(bits: Any) -> Any:
    """Invert the magnitude bits of negative floats, which sort in reverse as integers.

    The function is its own inverse.
    """
    return bits ^ ((bits >> _SIGN_BIT) & MAX_KEY)


@inline
def encode_score(score: FloatOrArray, sign: float) -> Any:
    """Return the sort key of `score`, which is a number or an array."""
    # Adding zero turns -0.0 into 0.0, so that both have the same key.
    signed_score = np.float64(np.float64(score) * sign + 0.0)
    return _flip_negative_bits(signed_score.view(np.int64))


@inline
def decode_key(key: int | Array, sign: float) -> Any:
    """Return the float64 score of `key`, which is an integer or an array."""
    bits = np.int64(_flip_negative_bits(key))
    return bits.view(np.float64) * sign + 0.0


# This is the key of the most positive score, which is infinite.
TOP_SCORE_KEY = int(encode_score(np.inf, -1.0))
# This key sorts before the key of every score, and decodes to NaN.
MIN_KEY = ~int(encode_score(np.nan, 1.0))


@kernel
def write_scores(keys: Array, sign: float, out: Array) -> int:
    """Decode `keys` into `out`, and return the number of NaN scores."""
    nan_count = 0
    for i in range(len(keys)):
        out[i] = decode_key(keys[i], sign)
        nan_count += keys[i] == MIN_KEY
    return nan_count
