"""The reader for Delta tables, which requires the optional `deltalake` package."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec

lazy import deltalake
lazy import polars as pl
lazy import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.scan import RawBatch, ScanRequest
from isoroc.io.sources.input_file import InputFile
from isoroc.io.sources.projection import Projection
from isoroc.io.sources.redaction import redact_error
from isoroc.io.sql_quoting import quote_identifier, quote_string
lazy from isoroc.io.sources.arrow import read_batches


class DeltaTable(InputFile):
    """The latest version of the Delta table whose root directory or URI is `name`."""

    def __init__(self, name: str, storage_options: Mapping[str, object]) -> None:
        super().__init__(name)
        self._storage_options = {key: str(value) for key, value in storage_options.items()}

    def list_ancestors(self) -> list[str]:
        """Return an empty list, because the table's log selects its files."""
        return []

    def format_error(self, error: BaseException) -> str:
        """Return the cause of `error`, without the values of the storage options."""
        return redact_error(error, self._storage_options)

    def read_batches(self, projection: Projection) -> Iterator[RawBatch]:
        """Yield the projected columns of the rows that have not been deleted."""
        if find_spec("deltalake") is None:
            raise InputError(
                f"{self.name} is a Delta table, which requires the extra isoroc[delta]. "
                "In a clone of isoroc, run: pip install '.[delta]'"
            )
        try:
            yield from read_batches(self._execute_query(projection), projection)
        except deltalake.exceptions.DeltaError as error:
            raise OSError(str(error)) from None

    def _execute_query(self, projection: Projection) -> pa.RecordBatchReader:
        table = deltalake.DeltaTable(self.name, storage_options=self._storage_options or None)
        names = [field.name for field in table.schema().fields]
        indices = projection.get_column_indices(names)
        select_list = ", ".join(quote_identifier(names[index]) for index in indices)
        condition = _build_partition_condition(table.partitions(), projection.request)

        query_builder = deltalake.QueryBuilder().register("t", table)
        # With a single DataFusion partition, the row order is deterministic.
        query_builder.execute("SET datafusion.execution.target_partitions = 1").read_all()
        stream = query_builder.execute(f"SELECT {select_list} FROM t WHERE {condition}")
        return pa.RecordBatchReader.from_stream(stream)


def _build_partition_condition(partitions: list[dict[str, str]], request: ScanRequest) -> str:
    """Build a SQL condition that keeps the partition values that can satisfy `where`.

    Each element of `partitions` maps the partition columns to their values in one partition.
    """
    if not (request.chunk_filter and partitions and partitions[0]):
        return "true"
    all_partitions = pl.DataFrame(partitions, schema=dict.fromkeys(partitions[0], pl.String))
    mask = request.chunk_filter({column.name: (column, column) for column in all_partitions})

    terms = []
    for column in all_partitions.filter(mask):
        is_selective = column.n_unique() < all_partitions[column.name].n_unique()
        # IN never matches a null, which Delta also writes as an empty string.
        has_nulls = column.has_nulls() or (column == "").any()
        if is_selective and not has_nulls:
            literals = ", ".join(map(quote_string, column.unique()))
            terms.append(
                f"{quote_identifier(column.name)} IN ({literals})" if literals else "false"
            )
    return " AND ".join(terms) or "true"
