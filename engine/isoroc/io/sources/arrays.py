"""Conversion of arrays, lists, tensors and Series to batches.

NumPy arrays are read without Polars, so that forked worker processes can evaluate them.
"""

import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
lazy import polars as pl
lazy import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.scan import Column, RawBatch
from isoroc.io.validation_report import MAX_EXACT_INTEGER
from isoroc.kernels import sizes
from isoroc.kernels.jit.compiler import Array
lazy from isoroc.io.coerce.columns import convert_arrow_column

_MISSING_VALUE_STRINGS = ("nan", "<NA>", "NaT")


def is_instance_of(value: object, module_name: str, class_name: str) -> bool:
    """Return whether `value` is a `module_name.class_name`, without importing the module."""
    # The class is absent until its module has finished importing, perhaps on another thread.
    return isinstance(value, getattr(sys.modules.get(module_name), class_name, ()))


def is_in_memory(data: object) -> bool:
    """Return whether `data` is a materialized Polars, pandas or Arrow table."""
    return (
        is_instance_of(data, "polars", "DataFrame")
        or is_instance_of(data, "pandas", "DataFrame")
        or is_instance_of(data, "pyarrow", "Table")
    )


def split_arrays(arrays: Mapping[str, object]) -> list[RawBatch]:
    """Split `arrays`, which maps column names to array-likes, into batches. No batch is empty."""
    columns = convert_columns(arrays)
    row_count = len(next(iter(columns.values())))
    if 0 < row_count <= sizes.BATCH_ROWS:
        return [RawBatch(columns)]

    batches = []
    for start in range(0, row_count, sizes.BATCH_ROWS):
        stop = start + sizes.BATCH_ROWS
        column_slices = {name: column[start:stop] for name, column in columns.items()}
        batches.append(RawBatch(column_slices, row_offset=start))
    return batches


def convert_columns(arrays: Mapping[str, object]) -> dict[str, Column]:
    """Convert each of the `arrays` to a column, and validate that their rows correspond."""
    columns = {name: _convert_column(name, values) for name, values in arrays.items()}
    if len(set(map(len, columns.values()))) > 1:
        lengths = ", ".join(f"{name} has {len(column):,}" for name, column in columns.items())
        raise InputError(f"The inputs must have the same number of rows, but {lengths}.")
    _validate_pandas_indexes(arrays)
    return columns


def _validate_pandas_indexes(arrays: Mapping[str, Any]) -> None:
    """Raise InputError if two pandas objects among the `arrays` have different indexes."""
    pandas_names = [name for name, values in arrays.items() if hasattr(values, "iloc")]
    for name in pandas_names[1:]:
        first_name = pandas_names[0]
        if not arrays[name].index.equals(arrays[first_name].index):
            raise InputError(
                f"{first_name} and {name} are pandas objects and their indexes differ. Align "
                "their rows with .reindex, or pass .to_numpy() to pair them by position."
            )


def _convert_column(name: str, values: Any) -> Column:
    """Convert the array-like `values` to a one-dimensional NumPy array or a Polars Series."""
    if type(values) is not np.ndarray:
        if is_instance_of(values, "polars", "Series"):
            return values  # type: ignore[no-any-return]
        if isinstance(values, str):
            raise InputError(
                f"{name}={values!r} looks like a column name. Pass its table or file as data=."
            )
        if _is_arrow_array(values) or _has_pandas_extension_type(values):
            return _convert_with_arrow(values)
        if is_instance_of(values, "torch", "Tensor"):
            values = _detach_tensor(values)
        values = _convert_to_array(name, values)

    if values.dtype.kind == "V" and values.dtype.name == "bfloat16":
        values = values.astype(np.float32)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise _build_shape_error(name, values.shape)
    if values.dtype.kind == "O" or hasattr(values, "mask"):
        return _convert_with_arrow(values)
    return np.asarray(values)


def _is_arrow_array(values: object) -> bool:
    if is_instance_of(values, "pyarrow", "Array"):
        return True
    return is_instance_of(values, "pyarrow", "ChunkedArray")


def _has_pandas_extension_type(values: Any) -> bool:
    if is_instance_of(values, "pandas", "Series") or is_instance_of(values, "pandas", "Index"):
        return not isinstance(values.dtype, np.dtype)
    return False


def _detach_tensor(tensor: Any) -> object:
    """Return a tensor that NumPy accepts: outside the autograd graph, on the CPU, not bfloat16."""
    tensor = tensor.detach().cpu()
    return tensor.float() if "bfloat16" in str(tensor.dtype) else tensor


def _convert_to_array(name: str, values: object) -> Array:
    try:
        array: Array = np.asanyarray(values)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{name} must hold one value for each row: {error}") from None
    # In a list that also contains a float, NumPy rounds a large int before validation can see it.
    is_float_list = isinstance(values, list | tuple) and array.dtype.kind == "f"
    if is_float_list and (abs(array) >= MAX_EXACT_INTEGER).any():
        return np.array(values, object)
    return array


def _convert_with_arrow(values: object) -> pl.Series:
    """Convert `values` to a Series of the type that Arrow infers.

    Values without a native Arrow type become strings, which preserves every digit of a number.
    """
    if isinstance(values, pa.ChunkedArray):
        return convert_arrow_column(values)
    if isinstance(values, pa.Array):
        return convert_arrow_column(pa.chunked_array([values]))
    with suppress(pa.ArrowException, TypeError, OverflowError):
        arrow_array = pa.array(values, from_pandas=True)
        # The periods and intervals of pandas have extension types.
        if "extension" not in str(arrow_array.type):
            return _convert_with_arrow(arrow_array)

    strings = (None if value is None else str(value) for value in np.asarray(values, object))
    nullable_strings = [None if text in _MISSING_VALUE_STRINGS else text for text in strings]
    return pl.Series(nullable_strings, dtype=pl.String)


def _build_shape_error(name: str, shape: tuple[int, ...]) -> InputError:
    message = f"{name} must hold one value for each row, but its shape is {shape}."
    if len(shape) == 2:
        message += " From predict_proba's matrix, pass the positive class's column, usually [:, 1]."
    return InputError(message)
