"""Cluster ids for rows that are not independent, such as the payments of one card."""

from collections.abc import Iterable, Iterator

import numpy as np

from isoroc.errors import InputError, format_count
from isoroc.io.coerce.keys import GroupKeyEncoder
from isoroc.io.validate import ValidatedBatch
from isoroc.kernels.jit.compiler import Array
from isoroc.runtime.threads import validate_polars_process

_NO_CLUSTER = 0
_MIN_CLUSTERS_PER_CLASS = 5


def iter_with_cluster_ids(
    batches: Iterable[ValidatedBatch], column: str, thread_count: int
) -> Iterator[tuple[ValidatedBatch, Array]]:
    """Yield each batch with its rows' cluster ids. They start at 1, and a null key gets 0."""
    validate_polars_process()
    encoder = GroupKeyEncoder([column])
    for batch, key_ids in encoder.iter_encoded_batches(batches, thread_count):
        cluster_ids = np.where(key_ids == encoder.null_group_id, _NO_CLUSTER, key_ids + 1)
        yield batch, cluster_ids.astype(np.uint32)


def compact_cluster_ids(cluster_ids: Array) -> Array:
    """Renumber the clusters from 0 without gaps. A row with id 0 becomes a cluster of its own.

    Overwrites the zeros of `cluster_ids`.
    """
    unclustered_rows = np.flatnonzero(cluster_ids == _NO_CLUSTER)
    cluster_ids[unclustered_rows] = cluster_ids.max() + 1 + np.arange(len(unclustered_rows))
    new_ids: Array = np.cumsum(np.bincount(cluster_ids) > 0) - 1
    return new_ids.take(cluster_ids)


def validate_cluster_count(column: str, labels: Array, cluster_ids: Array) -> int:
    """Return the number of clusters of the class that occurs in fewer, if that is enough."""
    ids_by_class = {"negatives": cluster_ids[~labels], "positives": cluster_ids[labels]}
    cluster_count, class_name = min(
        (int(np.count_nonzero(np.bincount(ids))), name) for name, ids in ids_by_class.items()
    )
    if cluster_count < _MIN_CLUSTERS_PER_CLASS:
        raise InputError(
            f"The {class_name} lie in only {format_count(cluster_count, 'cluster')} of {column!r}, "
            f"too few to estimate the variance between clusters. "
            f"At least {_MIN_CLUSTERS_PER_CLASS} are needed."
        )
    return cluster_count
