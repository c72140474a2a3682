"""Conversion of NumPy and Arrow columns to Polars, and extraction of nested values."""

import json
from types import SimpleNamespace

import numpy as np
import polars as pl
lazy import pandas as pd
lazy import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.scan import Column, ColumnPath, find_column

# The storage type of Spark ML's vectors. Only a sparse vector has `size` and `indices`.
SPARK_VECTOR_TYPE = pl.Struct(
    {"type": pl.Int8, "size": pl.Int32, "indices": pl.List(pl.Int32), "values": pl.List(pl.Float64)}
)
_DENSE_VECTOR = 1  # A value of the field `type`.

_POLARS_TIME_UNITS = ("D", "ms", "us", "ns")
_MAX_POLARS_DECIMAL_PRECISION = 38
_EXTENSION_METADATA_KEY = b"ARROW:extension:metadata"


def to_series(column: Column) -> pl.Series:
    """Return `column` as a Series, converting byte orders and time units that Polars lacks."""
    if isinstance(column, pl.Series):
        return column
    if column.dtype.kind == "M":
        unit, _ = np.datetime_data(column.dtype)
        if unit not in _POLARS_TIME_UNITS:
            column = column.astype("datetime64[us]")
    return pl.Series(column.astype(column.dtype.newbyteorder("="), copy=False))


def _get_supported_type(dtype: pa.DataType) -> pa.DataType:
    """Return an Arrow type that holds the values of `dtype` and that Polars can import."""
    if pa.types.is_timestamp(dtype) and dtype.tz and dtype.tz.startswith(("+", "-")):
        return pa.timestamp(dtype.unit, "UTC")
    if pa.types.is_decimal(dtype):
        if 0 <= dtype.scale <= dtype.precision <= _MAX_POLARS_DECIMAL_PRECISION:
            return pa.decimal128(dtype.precision, dtype.scale)
        return pa.large_string()
    if pa.types.is_dictionary(dtype) and "string" not in str(dtype.value_type):
        return _get_supported_type(dtype.value_type)
    if pa.types.is_struct(dtype):
        return pa.struct([field.with_type(_get_supported_type(field.type)) for field in dtype])
    if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
        element_type = _get_supported_type(dtype.value_type)
        return dtype if element_type == dtype.value_type else pa.large_list(element_type)
    return dtype


def _format_periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Return the text of the pandas periods that `ordinals` encode, such as "2026Q1"."""
    try:
        from_ordinals = pd.PeriodIndex.from_ordinals  # This resolves the lazy import.
    except ModuleNotFoundError:
        raise InputError("The data holds pandas periods. Install pandas to read them.") from None
    distinct = ordinals.drop_nulls().unique()
    periods = from_ordinals(distinct.to_numpy(), freq=frequency).astype(str)
    return ordinals.replace_strict(distinct, list(periods), default=None, return_dtype=pl.String)


def convert_to_polars(values: pa.ChunkedArray) -> pl.Series:
    """Import `values`, whose type Polars must support, through Arrow's C stream interface."""
    # If Polars recognized a pyarrow object, it would import all of pyarrow.compute.
    return pl.Series(SimpleNamespace(__arrow_c_stream__=values.__arrow_c_stream__))


def convert_arrow_column(values: pa.ChunkedArray, field: pa.Field | None = None) -> pl.Series:
    """Convert `values` of any Arrow type. The metadata of `field` identifies pandas periods."""
    field_metadata = (field and field.metadata) or {}
    extension_metadata = field_metadata.get(_EXTENSION_METADATA_KEY, b"")
    dtype = values.type
    if isinstance(dtype, pa.BaseExtensionType):
        # pyarrow removes the metadata of a registered extension type from the field.
        if dtype.extension_name == "pandas.period":
            extension_metadata = dtype.__arrow_ext_serialize__()
        values = pa.chunked_array([chunk.storage for chunk in values.chunks], dtype.storage_type)

    supported_type = _get_supported_type(values.type)
    if supported_type != values.type:
        values = values.cast(supported_type)
    series = convert_to_polars(values)
    if extension_metadata.startswith(b'{"freq"'):
        return _format_periods(series, json.loads(extension_metadata)["freq"])
    return series


def _is_spark_vector(dtype: pl.DataType) -> bool:
    if not isinstance(dtype, pl.Struct):
        return False
    return dtype.to_schema().keys() == SPARK_VECTOR_TYPE.to_schema().keys()


def get_element(values: pl.Series, index: int, name: str) -> pl.Series:
    """Return element `index` of each list or Spark ML vector, or null if it is out of range.

    `index` counts from 0. `name` identifies the column in error messages.
    """
    if isinstance(values.dtype, pl.Array):
        values = values.arr.to_list()
    if isinstance(values.dtype, pl.List):
        return values.list.get(index, null_on_oob=True)
    if not _is_spark_vector(values.dtype):
        raise InputError(f"Cannot read {name!r}: the column's type is {values.dtype}, not a list.")

    stored_values = pl.col("values").list
    index_matches = pl.col("indices").list.eval(pl.element() == index).list
    element = (
        pl.when(pl.col("type") == _DENSE_VECTOR)
        .then(stored_values.get(index, null_on_oob=True))
        .when(index_matches.any())
        .then(stored_values.get(index_matches.arg_max(), null_on_oob=True))
        .when(pl.col("size") > index)
        .then(0.0)
    )
    return values.struct.unnest().select(element).to_series()


def extract_column(table: pa.Table | pl.DataFrame, path: ColumnPath, name: str) -> pl.Series:
    """Return the column, struct field or list element at `path`, which the user calls `name`."""
    index = path.column_index
    if isinstance(table, pl.DataFrame):
        values = table.to_series(index)
    else:
        values = convert_arrow_column(table.column(index), table.field(index))
    for step in path.steps:
        if isinstance(step, int):
            values = get_element(values, step, name)
        elif isinstance(values.dtype, pl.Struct):
            values = values.struct[find_column(step, values.struct.fields, repr(name))]
        else:
            raise InputError(
                f"Cannot read {name!r}: the column's type is {values.dtype}, not a struct."
            )
    return values


def build_type_error(name: str, expected: str, dtype: pl.DataType) -> InputError:
    """Build the error for column `name`, whose `dtype` cannot hold `expected`, as "numbers"."""
    hint = ""
    if _is_spark_vector(dtype) or isinstance(dtype, pl.List | pl.Array):
        hint = f" Name one element, counting from 0, as in '{name}[1]'."
    elif isinstance(dtype, pl.Struct) and dtype.fields:
        hint = f" Name one field, as in '{name}.{dtype.fields[-1].name}'."
    type_name = "a Spark ML vector" if _is_spark_vector(dtype) else dtype
    return InputError(f"Column {name!r} must hold {expected}, but its type is {type_name}.{hint}")
