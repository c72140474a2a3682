"""The AUC of small, clean arrays, straight from the kernels.

In a training loop, planning and validating a whole job would take longer than the sweep itself.
"""

import numpy as np

from isoroc.kernels import sizes
from isoroc.kernels.batch import CLASSES, NEGATIVE, POSITIVE, as_readonly
from isoroc.kernels.confusion import UNIFORM_FIELD_COUNT
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.partition.partitioner import partition_by_class
from isoroc.kernels.sweep.auc import AucStatistics, compute_auc_sums
from isoroc.kernels.sweep.merge import count_at_corners

FAST_PATH_SCORE_DTYPES = frozenset(map(np.dtype, ("float32", "float64")))
FAST_PATH_LABEL_DTYPES = FAST_PATH_SCORE_DTYPES.union(
    map(np.dtype, ("bool", "int8", "uint8", "int32", "int64"))
)

_NO_ROWS_ABOVE = np.zeros((1, len(CLASSES)))
_PLACEHOLDER_POPULATION = np.ones((UNIFORM_FIELD_COUNT, 1))  # The AUC does not depend on it.


def _as_contiguous(values: Array) -> Array:
    return as_readonly(values if values.flags.carray else values.copy())


def compute_fast_auc(labels: object, scores: object, sign: float) -> float | None:
    """Return the AUC of NumPy arrays that fit one shard, with labels of 0 and 1.

    Returns None for any other input, including invalid input, which needs the whole job.
    """
    if type(labels) is not np.ndarray or type(scores) is not np.ndarray:
        return None
    if labels.dtype not in FAST_PATH_LABEL_DTYPES or scores.dtype not in FAST_PATH_SCORE_DTYPES:
        return None
    if scores.ndim != 1 or labels.shape != scores.shape or scores.size > sizes.SHARD_ROWS:
        return None
    rows = partition_by_class(_as_contiguous(scores), _as_contiguous(labels), sign)
    if rows is None:
        return None
    negatives = (rows.classes[NEGATIVE].keys, rows.offsets[NEGATIVE : NEGATIVE + 1])
    positives = (rows.classes[POSITIVE].keys, rows.offsets[POSITIVE])
    points = count_at_corners(negatives, positives, _NO_ROWS_ABOVE)
    (sums,) = compute_auc_sums(points, _PLACEHOLDER_POPULATION).tolist()
    statistics = AucStatistics(*sums)
    has_both_classes = statistics.concordant or statistics.discordant
    return float(statistics.auc) if has_both_classes else None
