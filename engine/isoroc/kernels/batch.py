"""Batches of validated rows, their payloads, and the totals of their weights.

A payload is a named float64 column that stays aligned with the sort keys through partitioning,
spilling and Spark shuffles. The sweep computes its running sum for each class. A row may stand for
several observations, as it does with frequency weights.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from isoroc.kernels.jit.compiler import Array, kernel, summing_kernel

NEGATIVE = 0
POSITIVE = 1
CLASSES = (NEGATIVE, POSITIVE)

# Payload names.
WEIGHT = "weight"  # Positive, and 1 if absent. Its running sums are fp and tp.
WEIGHT_SQUARES = "squares"  # Squared observation weights, for intervals if they are nonuniform.
AMOUNT = "amount"  # The cost of misclassifying the row, times its weight.
AMOUNT_SQUARES = "amount_squares"  # Squared observation amounts, for intervals.
AMOUNT_CROSS = "amount_cross"  # Observation amounts times their weights, if those are nonuniform.
ROW_INDEX = "row"  # Not summable, so rows that carry it are never pre-aggregated.

# The last axis of the weight totals, whose shape is [group, class, WEIGHT_TOTALS_COLUMN_COUNT].
OBSERVATION_COUNT_COLUMN = 0
WEIGHT_SUM_COLUMN = 1
SQUARE_SUM_COLUMN = 2  # The sum of squared observation weights.
ROW_COUNT_COLUMN = 3
MAX_WEIGHT_COLUMN = 4  # The maximum observation weight. It is the only column that is not a sum.
WEIGHT_TOTALS_COLUMN_COUNT = 5


def as_readonly(array: Array) -> Array:
    """Return a read-only view of `array`.

    A kernel then cannot modify the caller's data, and needs one compiled signature instead of two.
    """
    view = array.view()
    view.setflags(write=False)
    return view


# An absent column is an empty array, so that one compiled kernel works with and without it.
NO_VALUES = as_readonly(np.empty(0))
NO_GROUP = as_readonly(np.empty(0, np.uint32))


class Batch(NamedTuple):
    """Contiguous, read-only columns without missing values.

    Attributes:
        score: The float32 or float64 scores.
        label: The boolean labels.
        group: The uint32 group ids, counted from 0, or `NO_GROUP`.
        payloads: The materialized payloads by name.
        class_specific: Maps each payload that only one class carries to the label of that class.
        square_sources: Maps each payload that is not materialized to the payload that it squares.
    """

    score: Array
    label: Array
    group: Array = NO_GROUP
    payloads: Mapping[str, Array] = {}
    class_specific: Mapping[str, int] = {}
    square_sources: Mapping[str, str] = {}

    @property
    def row_count(self) -> int:
        """The number of rows."""
        return len(self.score)

    def has_payload(self, name: str, label: int) -> bool:
        """Return whether class `label` carries the payload `name`, materialized or not."""
        is_present = name in self.payloads or name in self.square_sources
        return is_present and self.class_specific.get(name, label) == label

    def list_materialized_payloads(self, label: int) -> list[str]:
        """Return the names of the materialized payloads that class `label` carries."""
        return [name for name in self.payloads if self.has_payload(name, label)]

    def get_square_sources(self, label: int) -> dict[str, str]:
        """Return the entries of `square_sources` that class `label` carries."""
        return {
            name: base
            for name, base in self.square_sources.items()
            if self.has_payload(name, label)
        }

    def take(self, row_indices: slice | Array) -> Batch:
        """Return the rows that a slice, an index array or a boolean mask selects."""

        def take_column(column: Array) -> Array:
            return as_readonly(column[row_indices]) if len(column) else column

        return Batch(
            take_column(self.score),
            take_column(self.label),
            take_column(self.group),
            {name: as_readonly(values[row_indices]) for name, values in self.payloads.items()},
            self.class_specific,
            self.square_sources,
        )

    def materialize_squares(self) -> Batch:
        """Return a batch in which the payloads of `square_sources` are materialized."""
        payloads = dict(self.payloads)
        for name, base in self.square_sources.items():
            payloads[name] = as_readonly(self.payloads[base] ** 2)
        return self._replace(payloads=payloads, square_sources={})


def accumulate_weight_totals(
    batch: Batch, payload_name: str, observations: Array, totals: Array
) -> None:
    """Add the rows of `batch` to `totals`, using the payload `payload_name` as the weight.

    Args:
        batch: The rows. If it has no groups, they count towards group 0.
        payload_name: The name of a materialized payload.
        observations: The number of observations in each row, or `NO_VALUES` for one each.
        totals: Updated in place. Its shape is [group, class, WEIGHT_TOTALS_COLUMN_COUNT].
    """
    weights = batch.payloads[payload_name]
    if len(batch.group):
        _accumulate_group_totals(batch.label, batch.group, weights, observations, totals)
        return
    for label in CLASSES:
        if payload_name == WEIGHT or batch.has_payload(payload_name, label):
            _accumulate_class_totals(batch.label, label, weights, observations, totals[0, label])


@kernel
def _accumulate_group_totals(
    labels: Array, groups: Array, weights: Array, observations: Array, totals: Array
) -> None:
    for row in range(len(weights)):
        count = observations[row] if len(observations) else 1.0
        entry = totals[groups[row], np.int64(labels[row])]
        entry[OBSERVATION_COUNT_COLUMN] += count
        entry[WEIGHT_SUM_COLUMN] += weights[row]
        entry[SQUARE_SUM_COLUMN] += weights[row] * (weights[row] / count)
        entry[ROW_COUNT_COLUMN] += 1.0
        entry[MAX_WEIGHT_COLUMN] = max(entry[MAX_WEIGHT_COLUMN], weights[row] / count)


@summing_kernel
def _accumulate_class_totals(
    labels: Array, label: int, weights: Array, observations: Array, totals: Array
) -> None:
    """Add the rows of class `label` to the one-dimensional `totals`.

    The sums stay in registers, which is ten times as fast as `_accumulate_group_totals`.
    """
    observation_count = 0.0
    weight_sum = 0.0
    square_sum = 0.0
    row_count = 0.0
    # Non-negative floats order like their bit patterns, and an integer maximum vectorizes.
    max_weight_bits = np.float64(totals[MAX_WEIGHT_COLUMN]).view(np.int64)
    for row in range(len(weights)):
        count = observations[row] if len(observations) else 1.0
        indicator = 1.0 * (labels[row] == label)
        unit_weight = indicator * (weights[row] / count)
        observation_count += indicator * count
        weight_sum += indicator * weights[row]
        row_count += indicator
        square_sum += weights[row] * unit_weight
        max_weight_bits = max(max_weight_bits, np.float64(unit_weight).view(np.int64))
    totals[OBSERVATION_COUNT_COLUMN] += observation_count
    totals[WEIGHT_SUM_COLUMN] += weight_sum
    totals[SQUARE_SUM_COLUMN] += square_sum
    totals[ROW_COUNT_COLUMN] += row_count
    totals[MAX_WEIGHT_COLUMN] = np.int64(max_weight_bits).view(np.float64)
