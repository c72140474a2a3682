"""The merge of both classes, on subarrays that are longer than a SIMD vector."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from isoroc.kernels.batch import CLASSES
from isoroc.kernels.keys import TOP_SCORE_KEY
from isoroc.kernels.partition.runs import ClassColumns, GatheredRows
from isoroc.kernels.sweep.merge import count_at_scores
from key_support import seeds

SUBARRAY_COUNT = 4


def build_gathered_rows(subarrays):
    """Split a list of (keys, labels) pairs by class."""
    classes = []
    offsets = []
    for label in CLASSES:
        class_keys = [keys[labels == label] for keys, labels in subarrays]
        classes.append(ClassColumns(np.concatenate(class_keys), {}))
        offsets.append(np.cumsum([0, *map(len, class_keys)]))
    return GatheredRows(tuple(classes), np.array(offsets))


@given(seeds, st.sampled_from([0, 0.01, 0.3, 0.9, 1]), st.sampled_from([3, 100, 10**9]))
def test_count_at_scores_matches_direct_count(seed, positive_fraction, distinct_count):
    random = np.random.default_rng(seed)
    row_counts = random.integers(0, 200, SUBARRAY_COUNT)
    start_counts = random.integers(0, 9, (SUBARRAY_COUNT, len(CLASSES))).astype(float)
    subarrays = []
    for row_count in row_counts:
        keys = random.integers(distinct_count, size=row_count)
        labels = random.random(row_count) < positive_fraction
        subarrays.append((keys, labels))
    expected = []
    for (keys, labels), (start_fp, start_tp) in zip(subarrays, start_counts, strict=True):
        for key in [TOP_SCORE_KEY, *np.unique(keys)]:
            flagged_labels = labels[keys <= key]
            tp = start_tp + np.count_nonzero(flagged_labels)
            fp = start_fp + np.count_nonzero(~flagged_labels)
            expected.append((key, tp, fp))

    points = count_at_scores(build_gathered_rows(subarrays), start_counts)

    assert list(zip(points.keys, points.tp, points.fp, strict=True)) == expected
