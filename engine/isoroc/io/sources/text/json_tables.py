"""Lossless conversion of JSON records to Arrow tables, for a copy in another format."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import pyarrow as pa

from isoroc.errors import InputError
from isoroc.io.sources.text.json_records import JsonBlock

MAX_KEY_COUNT = 10_000  # Each key becomes a column or a struct field.


def infer_schema(blocks: Iterable[JsonBlock]) -> pa.Schema:
    """Infer the schema that represents the records of all `blocks`."""
    schema = pa.schema([])
    key_paths: set[str] = set()
    for block in blocks:
        records = block.parse_records()
        key_paths.update(_iter_key_paths(records))
        if len(key_paths) > MAX_KEY_COUNT:
            reason = f"they have more than {MAX_KEY_COUNT:,} different keys"
            raise _build_conversion_error("the records", block.source_name, reason)

        for key in dict.fromkeys(key for record in records for key in record):
            with _translate_conversion_errors(key, block.source_name):
                column = pa.array([record.get(key) for record in records])
                key_schema = pa.schema({key: column.type})
                schema = pa.unify_schemas([schema, key_schema], promote_options="permissive")
    return schema


def build_table(block: JsonBlock, schema: pa.Schema) -> pa.Table:
    """Convert `block` to a table with `schema`. Raise InputError if a value would change."""
    records = block.parse_records()
    columns = []
    for field in schema:
        values = [record.get(field.name) for record in records]
        with _translate_conversion_errors(field.name, block.source_name):
            column = pa.array(values, field.type)
            if not _is_preserved(values, column.to_pylist()):
                raise ValueError(f"conversion to {field.type} would change some values")
        columns.append(column)
    return pa.Table.from_arrays(columns, schema=schema)


def _iter_key_paths(value: object, parent_path: str = "") -> Iterator[str]:
    """Yield the dotted path of every key that is nested in `value`."""
    if isinstance(value, dict):
        for key, item in value.items():
            path = f"{parent_path}.{key}"
            yield path
            yield from _iter_key_paths(item, path)
    elif isinstance(value, list):
        for item in value:
            yield from _iter_key_paths(item, parent_path)


def _is_preserved(original: object, converted: object) -> bool:
    """Return whether `converted` represents the JSON value `original`.

    An absent key equals null, 3.0 equals 3 and NaN equals NaN, but true does not equal 1.
    """
    if isinstance(original, dict) and isinstance(converted, dict):
        return all(_is_preserved(item, converted[key]) for key, item in original.items())
    if isinstance(original, list) and isinstance(converted, list):
        if len(original) != len(converted):
            return False
        return all(map(_is_preserved, original, converted, strict=True))
    if isinstance(original, bool) != isinstance(converted, bool):
        return False
    # Only NaN differs from itself.
    return original == converted or (original != original and converted != converted)


@contextmanager
def _translate_conversion_errors(key: str, source_name: str) -> Iterator[None]:
    """Turn a failure to convert the values of `key` into an InputError."""
    try:
        yield
    except (ValueError, TypeError, OverflowError, NotImplementedError) as error:
        raise _build_conversion_error(repr(key), source_name, str(error)) from None


def _build_conversion_error(subject: str, source_name: str, reason: str) -> InputError:
    return InputError(
        f"No single type represents all values of {subject} in {source_name} ({reason}). "
        "Write .jsonl, which preserves each record."
    )
