"""Declarations of processor instructions that numba does not expose.

`lowering.py` implements them. They are declared separately so that a module with kernels can be
imported without importing numba. No intrinsic checks array bounds.
"""

from collections.abc import Callable
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

BYTE_LANES = 64  # The vector width of `match_byte` and `copy_vector`.
FLOAT_LANES = 8  # The vector width of `count_at_least`.
KEY_LANES = 16  # The vector width of `count_leading_at_most` and `fill_sequence`.
# How many rows ahead to prefetch a random access. With many more in flight, some are dropped.
PREFETCH_DISTANCE = 32

type Array = NDArray[np.generic]


class Intrinsic:
    """A placeholder that numba replaces with LLVM instructions when it compiles a kernel."""

    def __call__(self, *_: object) -> NoReturn:
        """Raise TypeError, because the call was not compiled."""
        raise TypeError("An intrinsic has no Python implementation. Call it from a kernel.")


prefetch: Callable[[Array, int], None] = Intrinsic()
"""prefetch(array, index): Prefetch `array.flat[index]` for writing. Any `index` is safe."""

select: Callable[[bool, int, int], int] = Intrinsic()
"""select(condition, if_true, if_false): Choose without a branch, which could be mispredicted."""

count_at_least: Callable[[Array, float], int] = Intrinsic()
"""count_at_least(values, bound): Count the elements of `values[:FLOAT_LANES]` that are >= bound."""

count_leading_at_most: Callable[[Array, int, int], int] = Intrinsic()
"""count_leading_at_most(keys, start, bound): Count the keys before the first one above `bound`.

Only `keys[start : start + KEY_LANES]` are compared.
"""

fill_sequence: Callable[[Array, int, float, float], None] = Intrinsic()
"""fill_sequence(out, start, first, step): Set `out[start + i] = first + i * step`.

It writes `KEY_LANES` elements.
"""

match_byte: Callable[[Array, int, int], int] = Intrinsic()
"""match_byte(text, start, byte): Return a mask whose bit i is set if `text[start + i] == byte`.

It reads `BYTE_LANES` bytes, which must all lie within `text`.
"""

copy_vector: Callable[[Array, int, Array, int], None] = Intrinsic()
"""copy_vector(source, source_start, out, out_start): Copy `BYTE_LANES` bytes.

They must lie within both arrays.
"""

copy_array: Callable[[Array, Array], None] = Intrinsic()
"""copy_array(source, out): Set `out[: len(source)] = source`. It compiles faster than a loop.

Both arrays must be contiguous and have the same dtype.
"""

count_trailing_zeros: Callable[[int], int] = Intrinsic()
"""count_trailing_zeros(bits): Count the zero bits below the lowest set bit."""
