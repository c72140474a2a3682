"""`Source`: one interface for arrays, tables, files and the join of labels to any of them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from isoroc.io.scan import RawBatch, ScanRequest, normalize_name
from isoroc.io.sources.arrays import is_in_memory, split_arrays
from isoroc.io.sources.locations import get_locations
from isoroc.kernels.jit.compiler import load_numba
from isoroc.runtime.resources import ResourceManager
lazy from isoroc.io.join import LabelJoin
lazy from isoroc.io.sources.files import read_files
lazy from isoroc.io.sources.frames import read_frame


class Source(Protocol):
    """Rows that have not been read yet."""

    @property
    def is_in_memory(self) -> bool:
        """Whether the rows are in memory already, so that streaming them would save none."""

    def scan(self, request: ScanRequest, resources: ResourceManager, /) -> Iterable[RawBatch]:
        """Return the columns that `request` names, in unvalidated batches."""


@dataclass(frozen=True)
class ArraySource:
    """One array, list or Series for each column."""

    arrays: Mapping[str, object]
    is_in_memory = True

    def scan(self, request: ScanRequest, _: ResourceManager, /) -> Iterable[RawBatch]:
        """Return views of the arrays that `request` names."""
        return split_arrays({name: self.arrays[name] for name in request.columns})


@dataclass(frozen=True)
class TableSource:
    """What a user passes as `data`: paths or URIs, a table, or a stream of batches."""

    data: object

    @property
    def is_in_memory(self) -> bool:
        """Whether `data` is a materialized table."""
        return is_in_memory(self.data)

    def scan(self, request: ScanRequest, _: ResourceManager, /) -> Iterable[RawBatch]:
        """Read the columns that `request` names."""
        locations = get_locations(self.data)
        if locations:
            return read_files(locations, request)
        return read_frame(self.data, request)


@dataclass(frozen=True)
class JoinedSource:
    """A left join that adds the label column of `labels` to `rows`, by `request.id_column`."""

    rows: TableSource
    labels: TableSource

    @property
    def is_in_memory(self) -> bool:
        """Whether `rows` is a materialized table."""
        return self.rows.is_in_memory

    def scan(self, request: ScanRequest, resources: ResourceManager, /) -> Iterable[RawBatch]:
        """Read both sources, and return the rows in their order with their labels."""
        load_numba()  # Its memory must be counted before the join measures what is left.
        rows_request, labels_request = split_join_request(request)
        # `where` may name the label in another letter case, and then needs it under that name too.
        label_names = [name for name in request.columns if name not in rows_request.columns]
        id_column, _ = labels_request.columns
        join = LabelJoin(label_names, id_column, resources.create_child())
        row_batches = self.rows.scan(rows_request, resources)
        label_batches = self.labels.scan(labels_request, resources)
        return join.iter_joined_batches(row_batches, label_batches, self.is_in_memory)


def split_join_request(request: ScanRequest) -> tuple[ScanRequest, ScanRequest]:
    """Return the request for the rows, and the request for the labels: their id and label."""
    label = request.label_column
    row_columns = [
        name for name in request.columns if normalize_name(name) != normalize_name(label)
    ]
    labels_request = ScanRequest(
        columns=(request.id_column or "", label),
        numeric_columns=(),
        options=replace(request.options, where=None, sheet=None),
        thread_count=request.thread_count,
        label_column=label,
        id_column=request.id_column,
    )
    return request._replace(columns=tuple(row_columns)), labels_request
