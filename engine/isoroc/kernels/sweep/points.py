"""The input of the sweep, `Shard`, and its output, `CurvePoints`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, cast

import numpy as np

from isoroc.kernels.batch import AMOUNT, AMOUNT_CROSS, AMOUNT_SQUARES, CLASSES, WEIGHT_SQUARES
from isoroc.kernels.confusion import MomentColumns, PointColumns
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.partition.gather import combine_runs, gather_keys
from isoroc.kernels.partition.runs import GatheredRows, PartitionedRun
from isoroc.kernels.sort.search import Subarrays
from isoroc.kernels.sweep.weight_bounds import MAX_WEIGHT_ABOVE, MAX_WEIGHT_BELOW

# This maps the name of a payload to an array with one column per class.
type PayloadSums = Mapping[str, Array]


class Shard:
    """Subarrays of rows that can be swept without access to any other rows.

    Attributes:
        sums_before: For each payload, [subarray, class]: the sum over the rows of the same curve
            that rank above the subarray.
        sums_after: The same, including the rows of the subarray.
    """

    def __init__(
        self, rows: GatheredRows | PartitionedRun, sums_before: PayloadSums, sums_after: PayloadSums
    ) -> None:
        self._rows = rows
        self.sums_before = sums_before
        self.sums_after = sums_after

    @property
    def rows(self) -> GatheredRows:
        """The rows, which are gathered from their fragments on the first access."""
        if isinstance(self._rows, PartitionedRun):
            self._rows = combine_runs([self._rows])
        return self._rows

    @property
    def has_payloads(self) -> bool:
        """Whether either class has a payload."""
        return any(columns.payloads for columns in self._rows.classes)

    def get_key_fragments(self, label: int) -> Subarrays:
        """Return the keys of the class `label` without a copy, and one row of offsets per block."""
        return self._rows.classes[label].keys, np.atleast_2d(self._rows.offsets[label])

    def gather_class_keys(self, label: int) -> Subarrays:
        """Return the keys of the class `label` as contiguous subarrays, and their offsets."""
        keys, block_offsets = self.get_key_fragments(label)
        if isinstance(self._rows, PartitionedRun):
            return gather_keys(keys, block_offsets)
        return keys, block_offsets[0]


class CurvePoints(NamedTuple):
    """The points of one or more ROC curves.

    In the output of the sweep, each subarray starts with the point before its first score.

    Attributes:
        keys: The sort key of each point's threshold.
        tp: The count or weight of the positives whose keys are at most that key.
        fp: The same for the negatives.
        offsets: Subarray `i` consists of the points `offsets[i] : offsets[i + 1]`.
        sums: The running sums of the other payloads, each of shape [point, class]. With nonuniform
            weights, it also holds `MAX_WEIGHT_ABOVE` and `MAX_WEIGHT_BELOW`.
    """

    keys: Array
    tp: Array
    fp: Array
    offsets: Array
    sums: PayloadSums = {}

    @classmethod
    def from_arrays(
        cls, keys: Array, tp: Array, fp: Array, sums: PayloadSums | None = None
    ) -> CurvePoints:
        """Return the points as a single subarray."""
        return cls(keys, tp, fp, np.array([0, len(keys)]), sums or {})

    @classmethod
    def concatenate(cls, curves: Sequence[CurvePoints]) -> CurvePoints:
        """Return the points of all `curves` as a single subarray."""
        keys = np.concatenate([curve.keys for curve in curves])
        tp = np.concatenate([curve.tp for curve in curves])
        fp = np.concatenate([curve.fp for curve in curves])
        sums = {
            name: np.concatenate([curve.sums[name] for curve in curves]) for name in curves[0].sums
        }
        return cls.from_arrays(keys, tp, fp, sums)

    def _build_moment_columns(self, *names: str) -> MomentColumns:
        """Return the three sums in `names` for the negatives, and then for the positives."""
        columns = (self.sums[name][:, label] for label in CLASSES for name in names)
        return cast(MomentColumns, tuple(map(np.ascontiguousarray, columns)))

    def get_kernel_columns(
        self, with_weight_moments: bool = True, with_cost_sums: bool = False
    ) -> PointColumns:
        """Return the columns for a metric kernel, with None for those absent or not requested.

        Args:
            with_weight_moments: Whether to include `weight_moments`, for confidence bounds.
            with_cost_sums: Whether to include `cost_sums`, for metrics that use costs.
        """
        weight_moments = None
        if with_weight_moments and WEIGHT_SQUARES in self.sums:
            weight_moments = self._build_moment_columns(
                WEIGHT_SQUARES, MAX_WEIGHT_ABOVE, MAX_WEIGHT_BELOW
            )
        cost_sums = None
        if with_cost_sums and AMOUNT in self.sums:
            # The cross term is not stored if every weight is 1, because it equals the amount.
            cross_name = AMOUNT_CROSS if AMOUNT_CROSS in self.sums else AMOUNT
            cost_sums = self._build_moment_columns(AMOUNT, AMOUNT_SQUARES, cross_name)
        return PointColumns(self.keys, self.tp, self.fp, self.offsets, weight_moments, cost_sums)

    def take(self, indices: Array | slice, offsets: Array | None = None) -> CurvePoints:
        """Return the points at `indices`. Without `offsets`, they form a single subarray."""
        keys = self.keys[indices]
        sums = {name: values[indices] for name, values in self.sums.items()}
        if offsets is None:
            offsets = np.array([0, len(keys)])
        return CurvePoints(keys, self.tp[indices], self.fp[indices], offsets, sums)

    def take_as_subarrays(self, indices: Array | slice) -> CurvePoints:
        """Return the points at `indices`, each as a separate subarray."""
        points = self.take(indices)
        return points._replace(offsets=np.arange(len(points.keys) + 1))

    def drop_shared_start(self, shard_index: int) -> CurvePoints:
        """Drop the first point if it repeats the last point of a previous shard."""
        return self.take(slice(1, None)) if shard_index else self

    def find_at_key(self, key: int) -> CurvePoints:
        """Return each subarray's point for the rule that flags all keys up to `key`, inclusive."""
        starts = self.offsets[:-1]
        counts_up_to_key = np.add.reduceat(self.keys <= key, starts, dtype=np.int64)
        points = self.take_as_subarrays(starts + np.maximum(counts_up_to_key - 1, 0))
        return points._replace(keys=np.full(len(starts), key))
