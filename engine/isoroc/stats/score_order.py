"""Conversion between user-facing thresholds and the int64 sort keys of the kernels."""

import math
from typing import NamedTuple

import numpy as np

from isoroc.config.scalars import validate_number
from isoroc.config.types import DEFAULT_DIRECTION, Direction
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.keys import MIN_KEY, decode_key, encode_score

SCORE_DTYPES = ("float16", "float32", "float64")


class ScoreOrder(NamedTuple):
    """The direction and the precision of a score column.

    In every method, a threshold of None or NaN stands for the empty selection, which flags no row.
    """

    direction: Direction = DEFAULT_DIRECTION
    dtype: str = "float64"

    @property
    def sign(self) -> float:
        """The factor that makes the scores ascend from the most positive row to the least."""
        return -1.0 if self.direction == "higher" else 1.0

    def round_threshold(self, threshold: float | None) -> float:
        """Round `threshold` to the precision of the scores."""
        if threshold is None:
            return math.nan
        threshold = validate_number("threshold", threshold)
        with np.errstate(over="ignore"):
            rounded = np.dtype(self.dtype).type(threshold)
        return float(rounded) + 0.0  # Adding zero turns -0.0 into 0.0.

    def widen_threshold(self, threshold: float | None) -> float:
        """Return the most inclusive float64 that rounds to `threshold` at the scores' precision.

        The result flags the same rows if the scores are stored in a wider type. For example, 0.3
        in float32 is 0.30000001..., but is 0.3 when read back from CSV and must still be flagged.
        """
        signed_threshold = self.sign * self.round_threshold(threshold)
        widened = self.widen_thresholds(np.array([signed_threshold])).item()
        return self.sign * float(widened) + 0.0

    def widen_thresholds(self, signed_thresholds: Array) -> Array:
        """Apply `widen_threshold` to rounded thresholds. Input and output are times `sign`."""
        if self.dtype == "float64":
            return signed_thresholds
        infinity = np.dtype(self.dtype).type(np.inf)
        with np.errstate(all="ignore"):
            successors = np.nextafter(signed_thresholds.astype(self.dtype), infinity)
            midpoints = (signed_thresholds + successors) / 2
            # A midpoint rounds to its even neighbor, which may be the successor.
            rounds_down = midpoints.astype(self.dtype) == signed_thresholds
            widened = np.where(rounds_down, midpoints, np.nextafter(midpoints, signed_thresholds))
        is_in_range = np.abs(signed_thresholds) < np.finfo(self.dtype).max
        return np.where(is_in_range, widened, signed_thresholds)

    def encode_threshold(self, threshold: float | None) -> int:
        """Round `threshold` and return its sort key, or `MIN_KEY` for the empty selection."""
        rounded = self.round_threshold(threshold)
        return MIN_KEY if math.isnan(rounded) else int(encode_score(rounded, self.sign))

    def decode_threshold(self, sort_key: int) -> float:
        """Return the threshold of `sort_key`, or NaN for `MIN_KEY`."""
        return float(decode_key(sort_key, self.sign))
