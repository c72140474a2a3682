"""Lossless operations on the Arrow tables of a copy: one schema, row selection and new columns."""

import json
from collections.abc import Iterable, Iterator, Sequence

import polars as pl
import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.writers.lines import ExtendedBatch
from isoroc.kernels.jit.compiler import Array

_VIEW_REPLACEMENTS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
_VARIABLE_LIST_SIZE = -1
_SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_SPARK_TYPE_NAMES = {"bool": "boolean", "double": "double", "int64": "long"}


def _build_schema_error(reason: object) -> InputError:
    return InputError(f"The files cannot be joined without loss: {reason}. Apply the rule to each.")


def unify_schemas(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Return a schema with the columns of all `schemas`. A column that some lack is nullable."""
    if all(schema.equals(schemas[0]) for schema in schemas):
        return schemas[0]
    try:
        unified = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise _build_schema_error(error) from None
    common_names = set.intersection(*(set(schema.names) for schema in schemas))
    return pa.schema(
        field if field.name in common_names else field.with_nullable(True) for field in unified
    )


def iter_extended_tables(batches: Iterable[ExtendedBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    """Yield the selected rows of each batch, cast to `schema` and followed by the new columns."""
    for batch in batches:
        assert isinstance(batch.source_rows, pa.Table)
        columns = _cast_columns(batch.source_rows, schema)
        if batch.row_indices is not None:
            columns = [_take_rows(column, batch.row_indices) for column in columns]
        new_table = batch.new_columns.to_arrow(compat_level=pl.CompatLevel.oldest())
        extended_schema = _extend_schema(schema, new_table.schema)
        yield pa.Table.from_arrays([*columns, *new_table.columns], schema=extended_schema)


def _cast_columns(table: pa.Table, schema: pa.Schema) -> list[pa.ChunkedArray]:
    """Return the columns of `schema` from `table`, with nulls for those that it lacks."""
    if table.schema.equals(schema):
        return list(table.columns)
    columns = []
    for field in schema:
        if field.name in table.column_names:
            values = table[field.name]
        else:
            values = pa.chunked_array([pa.nulls(len(table))])
        try:
            columns.append(values.cast(field.type))
        except pa.ArrowException as error:
            raise _build_schema_error(f"in column {field.name!r}, {error}") from None
        # pyarrow rounds a decimal to a float, at any depth of nesting, without an error.
        if str(values.type).count("decimal") > str(field.type).count("decimal"):
            raise _build_schema_error(f"column {field.name!r} is {values.type} and {field.type}")
    return columns


def _extend_schema(schema: pa.Schema, new_fields: pa.Schema) -> pa.Schema:
    """Append `new_fields`, also to Spark's schema in the metadata, which Spark reads instead."""
    metadata = dict(schema.metadata or {})
    if _SPARK_SCHEMA_KEY in metadata:
        spark_schema = json.loads(metadata[_SPARK_SCHEMA_KEY])
        for field in new_fields:
            type_name = _SPARK_TYPE_NAMES.get(str(field.type), "string")
            spark_schema["fields"].append(
                {"name": field.name, "type": type_name, "nullable": True, "metadata": {}}
            )
        metadata[_SPARK_SCHEMA_KEY] = json.dumps(spark_schema).encode()
    return pa.schema([*schema, *new_fields], metadata or None)


def _take_rows(values: pa.ChunkedArray, row_indices: Array) -> pa.ChunkedArray:
    """Return `values` at `row_indices`, also for view types, on which pyarrow's `take` fails."""
    viewless_type = _replace_view_types(pa.field("", values.type)).type
    return values.cast(viewless_type).take(row_indices).cast(values.type)


def _replace_view_types(field: pa.Field) -> pa.Field:
    """Replace the string and binary views, which Polars and Delta write, at any depth."""
    dtype = field.type
    children = [_replace_view_types(dtype.field(index)) for index in range(dtype.num_fields)]
    if pa.types.is_struct(dtype):
        dtype = pa.struct(children)
    elif pa.types.is_map(dtype):
        key_field, item_field = children[0].type
        dtype = pa.map_(key_field, item_field, dtype.keys_sorted)
    elif pa.types.is_large_list(dtype):
        dtype = pa.large_list(children[0])
    elif pa.types.is_list(dtype) or pa.types.is_fixed_size_list(dtype):
        dtype = pa.list_(children[0], getattr(dtype, "list_size", _VARIABLE_LIST_SIZE))
    elif pa.types.is_dictionary(dtype):
        value_type = _VIEW_REPLACEMENTS.get(dtype.value_type, dtype.value_type)
        dtype = pa.dictionary(dtype.index_type, value_type, dtype.ordered)
    elif pa.types.is_string_view(dtype) or pa.types.is_binary_view(dtype):
        dtype = _VIEW_REPLACEMENTS[dtype]
    return field.with_type(dtype)
