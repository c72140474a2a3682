"""The mapping from each input row to its point on a model's curve."""

from functools import partial
from typing import NamedTuple

import numpy as np

from isoroc.kernels.batch import AMOUNT, ROW_INDEX, WEIGHT, WEIGHT_SQUARES
from isoroc.kernels.jit.compiler import Array
from isoroc.kernels.metrics import METRICS
from isoroc.kernels.sort.search import get_point_indices
from isoroc.kernels.sweep.merge import sweep_all_points, sweep_corner_points
from isoroc.kernels.sweep.payload_sums import locate_row_points
from isoroc.kernels.sweep.points import Shard
from isoroc.policy.objective import Objective
from isoroc.stats.curve import Curve

# The payloads to collect, each with its value for the rows of a class that does not carry it.
_PAYLOAD_DEFAULTS = {WEIGHT: 1.0, WEIGHT_SQUARES: 1.0, AMOUNT: 0.0}
_NON_MONOTONE_METRICS = frozenset({"mcc", "kappa"})  # These can improve with more false positives.


class RowMapping(NamedTuple):
    """The position of each row on one model's curve. Arrays are indexed by input row."""

    slots: Array  # 2 * point_index + label, for the first point that flags the row.
    point_count: int
    is_flagged: Array  # Whether the operating threshold flags the row.
    payloads: dict[str, Array]

    @property
    def labels(self) -> Array:
        """The label of each row, 0 or 1."""
        return self.slots & 1


class _ShardMapping(NamedTuple):
    """The position of each row within one shard."""

    shard: Shard
    point_indices: list[Array]  # For each class, the first point that flags each row.
    point_count: int  # Excludes the first point, which belongs to the previous shard.


def _is_optimum_at_corner(objective: Objective) -> bool:
    """Test whether more false positives at the same tp can never improve `objective`."""
    if not _NON_MONOTONE_METRICS.isdisjoint(objective.metrics):
        return False
    return all(
        constraint.sense == METRICS[constraint.metric].sense for constraint in objective.constraints
    )


def _map_shard_rows(corners_only: bool, _shard_index: int, shard: Shard) -> _ShardMapping:
    sweep = sweep_corner_points if corners_only else sweep_all_points
    points = sweep(shard, with_sums=False)
    point_indices = [
        get_point_indices(positions) for positions in locate_row_points(points, shard.rows)
    ]
    return _ShardMapping(shard, point_indices, len(points.keys) - 1)


def build_row_mapping(
    curve: Curve, objective: Objective, threshold: float, row_count: int
) -> RowMapping:
    """Locate each row among the points of `curve` that can be optimal for `objective`.

    The rows must carry the ROW_INDEX payload. `threshold` is the operating threshold.
    """
    threshold_key = curve.evaluator.score_order.encode_threshold(threshold)
    slots = np.empty(row_count, np.uint32)
    is_flagged = np.empty(row_count, bool)
    payloads: dict[str, Array] = {}
    point_offset = 0
    for mapping in curve.shards.map(partial(_map_shard_rows, _is_optimum_at_corner(objective))):
        for label, columns in enumerate(mapping.shard.rows.classes):
            row_indices = columns.payloads[ROW_INDEX].astype(np.intp)
            slots[row_indices] = 2 * (point_offset + mapping.point_indices[label]) + label
            is_flagged[row_indices] = columns.keys <= threshold_key
            for name in columns.payloads.keys() & _PAYLOAD_DEFAULTS.keys():
                if name not in payloads:
                    payloads[name] = np.full(row_count, _PAYLOAD_DEFAULTS[name])
                payloads[name][row_indices] = columns.payloads[name]
        point_offset += mapping.point_count
    return RowMapping(slots, point_offset + 1, is_flagged, payloads)
