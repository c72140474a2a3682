"""Pre-aggregate rows with equal scores in a hash table, if there are few distinct scores.

The result is a batch with one row per score and class, whose payloads are the sums over the ties.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from isoroc.kernels import sizes
from isoroc.kernels.batch import CLASSES, NO_GROUP, NO_VALUES, WEIGHT, Batch, as_readonly
from isoroc.kernels.hash_table import compute_first_slot, compute_next_slot
from isoroc.kernels.jit.compiler import Array, kernel, unsigned
from isoroc.kernels.jit.intrinsics import prefetch
from isoroc.kernels.keys import decode_key, encode_score
from isoroc.runtime.threads import parallel_map

_MAX_DISTINCT_SCORES = 1 << 18  # With more, the table does not fit in the CPU cache.
_MIN_ROWS_PER_SCORE = 8
_MIN_ROWS_PER_SLOT = 8  # A task needs this many rows to amortize the cost of its table.
_VECTOR_SIZE = 256  # Rows that are hashed in a separate loop, so that it vectorizes.

# A sparse table has few collisions, so a table that fits in the cache gets more slots per score.
_MIN_SLOTS_PER_SCORE = 4
_IN_CACHE_SLOTS_PER_SCORE = 32
_IN_CACHE_SLOT_COUNT = 1 << 15
_MIN_SLOT_COUNT = 1 << 10
_MAX_MERGE_SLOT_COUNT = _MIN_SLOTS_PER_SCORE * _MAX_DISTINCT_SCORES

# The table stores keys with the sign bit flipped, so that no score is stored as `_EMPTY_SLOT`.
_EMPTY_SLOT = 0
_SIGN_BIT = np.iinfo(np.int64).min
_ROUNDING_BIAS = 1.5 * 2.0**52  # Adding it to a float leaves the nearest integer in the low bits.
_TABLE_FULL = -1


class Quantizer(NamedTuple):
    """Maps a score to its number of steps from `center`, which is an integer for rounded scores."""

    center: float
    steps_per_unit: float

    @classmethod
    def from_scores(cls, scores: Array) -> Quantizer:
        """Center on the median of the finite `scores`, and use their minimum gap as the step."""
        scores = np.sort(scores[np.isfinite(scores)])
        with np.errstate(over="ignore"):
            differences = np.diff(scores)
            steps_per_unit = 1.0 / differences.min(where=differences > 0, initial=np.inf)
        center = float(scores[len(scores) // 2]) if len(scores) else 0.0
        return cls(center, float(steps_per_unit))


def try_aggregate_batches(
    batches: list[Batch], sorted_sample: Array, sign: float, thread_count: int
) -> Batch | None:
    """Pre-aggregate `batches`, or return None if they have too many distinct scores.

    `sorted_sample` is a sample of their sort keys, encoded with `sign`.
    """
    distinct_count = _estimate_distinct_count(sorted_sample)
    row_count = sum(batch.row_count for batch in batches)
    if distinct_count > min(_MAX_DISTINCT_SCORES, row_count // _MIN_ROWS_PER_SCORE):
        return None

    in_cache_slot_count = min(_IN_CACHE_SLOTS_PER_SCORE * distinct_count, _IN_CACHE_SLOT_COUNT)
    slot_count = _round_slot_count(max(_MIN_SLOTS_PER_SCORE * distinct_count, in_cache_slot_count))
    quantizer = Quantizer.from_scores(decode_key(sorted_sample, sign))
    tasks = _split_into_tasks(batches, row_count, slot_count)
    results = parallel_map(partial(aggregate_ties, slot_count, quantizer), tasks, thread_count)
    aggregates = [result for result in results if result is not None]
    if len(aggregates) < len(results):
        return None
    if len(aggregates) == 1:
        return aggregates[0]
    return aggregate_ties(slot_count, quantizer, aggregates)


def merge_aggregates(first: Batch, second: Batch) -> Batch | None:
    """Merge two pre-aggregated batches, or return None if they have too many distinct scores."""
    slot_count = _round_slot_count(2 * (first.row_count + second.row_count))
    slot_count = min(slot_count, _MAX_MERGE_SLOT_COUNT)
    return aggregate_ties(slot_count, Quantizer.from_scores(first.score), [first, second])


def aggregate_ties(slot_count: int, quantizer: Quantizer, batches: list[Batch]) -> Batch | None:
    """Return one row per score and class, with summed payloads that always include `WEIGHT`.

    `slot_count` is a power of two and at least 1,024. The result is None if the distinct scores
    fill more than half of the slots.
    """
    first_batch = batches[0]
    table_keys = np.zeros(slot_count, np.int64)
    free_capacity = slot_count // 2
    payload_names = (WEIGHT, *first_batch.payloads, *first_batch.square_sources)
    sums = {name: np.zeros(len(CLASSES) * slot_count) for name in payload_names}
    # If only one class has weights, the row counts of the other class become its weights.
    class_specific = dict(first_batch.class_specific)
    weighted_label = class_specific.pop(WEIGHT, None)
    scratch = np.empty((2, _VECTOR_SIZE), np.int64)

    for batch in map(Batch.materialize_squares, batches):
        for name, payload_sums in sums.items():
            values = batch.payloads.get(name, NO_VALUES)
            if name == WEIGHT and weighted_label is not None:
                values = as_readonly(np.where(batch.label == weighted_label, values, 1.0))
            free_capacity = _sum_by_score(
                batch.score,
                batch.label,
                values,
                quantizer,
                table_keys,
                free_capacity,
                scratch,
                payload_sums,
            )
            if free_capacity == _TABLE_FULL:
                return None

    sum_indices = np.flatnonzero(sums[WEIGHT] > 0)
    scores = decode_key(table_keys[sum_indices >> 1] ^ _SIGN_BIT, 1.0)
    labels = (sum_indices & 1) == 1
    payloads = {name: as_readonly(values[sum_indices]) for name, values in sums.items()}
    return Batch(as_readonly(scores), as_readonly(labels), NO_GROUP, payloads, class_specific)


def _estimate_distinct_count(sorted_sample: Array) -> int:
    """Estimate the number of distinct values in the population, including those not sampled.

    This is the bias-corrected form of the estimator in Chao (1984), "Nonparametric estimation of
    the number of classes in a population".
    """
    last_indices = np.flatnonzero(sorted_sample[1:] != sorted_sample[:-1])
    frequencies = np.diff(last_indices, prepend=-1, append=len(sorted_sample) - 1)
    singleton_count = int(np.count_nonzero(frequencies == 1))
    doubleton_count = int(np.count_nonzero(frequencies == 2))
    unseen_count = singleton_count * (singleton_count - 1) // (2 * (doubleton_count + 1))
    return len(frequencies) + unseen_count


def _round_slot_count(slot_count: int) -> int:
    """Return the smallest power of two above `slot_count`, and at least `_MIN_SLOT_COUNT`."""
    return max(1 << slot_count.bit_length(), _MIN_SLOT_COUNT)


def _split_into_tasks(batches: list[Batch], row_count: int, slot_count: int) -> list[list[Batch]]:
    """Split `batches` into consecutive lists that are large enough for a separate table each."""
    min_task_rows = max(2 * sizes.BATCH_ROWS, _MIN_ROWS_PER_SLOT * slot_count)
    max_task_count = max(row_count // min_task_rows, 1)
    task_count = 1 << (max_task_count.bit_length() - 1)  # Round down to a power of two.
    boundaries = {index * len(batches) // task_count for index in range(task_count + 1)}
    return [batches[start:stop] for start, stop in pairwise(sorted(boundaries))]


@kernel
def _sum_by_score(
    scores: Array,
    labels: Array,
    values: Array,
    quantizer: Quantizer,
    table_keys: Array,
    free_capacity: int,
    scratch: Array,
    sums: Array,
) -> int:
    """Insert `scores` into `table_keys`, and add each row's value to `sums[2 * slot + label]`.

    If `values` is empty, each row adds 1. The first slot of a score derives from its quantized
    value. Rounded scores thus get nearby slots without collisions, and for other scores it is as
    good as any hash.

    Returns `free_capacity` minus the number of new scores, or `_TABLE_FULL` as soon as that is
    negative.
    """
    keys = scratch[0]
    sum_indices = scratch[1]
    slot_count = len(table_keys)
    bias = _ROUNDING_BIAS + slot_count // 2
    for start in range(0, len(scores), _VECTOR_SIZE):
        vector = scores[start : start + _VECTOR_SIZE]
        vector_labels = labels[start:]
        vector_values = values[start:]
        for i in range(len(vector)):
            steps = np.float64((vector[i] - quantizer.center) * quantizer.steps_per_unit + bias)
            keys[i] = encode_score(vector[i], 1.0) ^ _SIGN_BIT
            first_slot = compute_first_slot(int(steps.view(np.int64)), slot_count)
            sum_indices[i] = 2 * np.int64(first_slot) + vector_labels[i]
        if slot_count > _IN_CACHE_SLOT_COUNT:
            for i in range(len(vector)):
                prefetch(table_keys, sum_indices[i] >> 1)
                prefetch(sums, sum_indices[i])
        for i in range(len(vector)):
            slot = unsigned(sum_indices[i] >> 1)
            if table_keys[slot] != keys[i]:
                while table_keys[slot] != keys[i] and table_keys[slot] != _EMPTY_SLOT:
                    slot = compute_next_slot(slot, keys[i], slot_count)
                free_capacity -= table_keys[slot] == _EMPTY_SLOT
                table_keys[slot] = keys[i]
                sum_indices[i] = slot + slot + unsigned(vector_labels[i])
            prefetch(scores, start + 2 * _VECTOR_SIZE + i)
        for i in range(len(vector)):
            sums[unsigned(sum_indices[i])] += vector_values[i] if len(vector_values) else 1.0
        if free_capacity < 0:
            return _TABLE_FULL
    return free_capacity
