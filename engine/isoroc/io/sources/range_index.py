"""A named pandas RangeIndex, which Arrow and Parquet files store only in their metadata."""

import json
from typing import NamedTuple, Self

import numpy as np
lazy import pyarrow as pa


class RangeIndex(NamedTuple):
    """An index whose value in row `i` is `start + step * i`."""

    name: str
    start: int
    step: int

    @classmethod
    def from_schema(cls, schema: pa.Schema) -> Self | None:
        """Return the index in the metadata of `schema`, unless it is unnamed or is a column."""
        match (schema.pandas_metadata or {}).get("index_columns"):
            case [{"name": str(name), "start": start, "step": step}] if name not in schema.names:
                return cls(name, start, step)
        return None

    def append_to_table(self, table: pa.Table, row_offset: int) -> pa.Table:
        """Append the index as a column to `table`, which starts at `row_offset` in its file.

        Unlike the metadata, a column stays correct in a copy that omits rows.
        """
        values = self.start + self.step * np.arange(row_offset, row_offset + len(table))
        table = table.append_column(self.name, pa.array(values))
        pandas_metadata = table.schema.pandas_metadata
        if not pandas_metadata:
            return table

        column_metadata = {
            "name": self.name,
            "field_name": self.name,
            "pandas_type": "int64",
            "numpy_type": "int64",
            "metadata": None,
        }
        pandas_metadata["columns"].append(column_metadata)
        pandas_metadata["index_columns"] = [self.name]
        metadata = table.schema.metadata | {b"pandas": json.dumps(pandas_metadata)}
        return table.replace_schema_metadata(metadata)
