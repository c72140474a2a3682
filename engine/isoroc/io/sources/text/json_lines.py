"""The reader for JSON Lines. It materializes only the requested keys."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain

import numpy as np
import polars as pl

from isoroc.errors import UnknownNameError
from isoroc.io.coerce.columns import SPARK_VECTOR_TYPE, get_element
from isoroc.io.scan import ColumnPath, RawBatch, ScanRequest, SourceRows, TextRecords
from isoroc.io.sources.projection import Projection
from isoroc.io.sources.text.json_records import JsonBlock, iter_json_blocks, iter_keys
from isoroc.io.sources.text.json_tables import build_table, infer_schema
from isoroc.io.sources.text.lines import (
    LINE_END,
    LINE_START,
    build_decoding_error,
    compute_line_offsets,
    has_undecodable_bytes,
)
from isoroc.io.validation_report import MAX_EXACT_INTEGER

_KEYS_PER_RESOLUTION_ATTEMPT = 1000
_PATH_STEP_START = re.compile(r"[.\[]")
_SPARK_VECTOR_PATTERN = r'^\{\s*"(type|size|indices|values)"'
_NO_BRACE = -1


def read_json_lines(
    open_blocks: Callable[[], Iterator[bytes]], projection: Projection
) -> Iterator[RawBatch]:
    """Yield an empty batch, and then the projected columns of a JSON Lines file.

    Args:
        open_blocks: Reads the file from its start, as UTF-8 blocks of complete lines. It is called
            once for each pass over the file.
        projection: The columns to read.
    """
    request = projection.request
    source_name = projection.source_name
    known_keys = _discover_keys(iter_json_blocks(open_blocks(), source_name), projection)
    paths = projection.find_paths(known_keys)
    keys_by_column = {name: known_keys[path.column_index] for name, path in paths.items()}
    # At least one key is parsed, for the row count.
    parsed_keys = list(dict.fromkeys(keys_by_column.values())) or known_keys[:1]
    float_keys = _select_float_keys(keys_by_column, paths, request)

    copy_schema = None
    if request.copy_mode == "table":
        copy_schema = infer_schema(iter_json_blocks(open_blocks(), source_name))

    empty_block = JsonBlock(text=b"", preceding_line_count=0, source_name=source_name)
    for block in chain([empty_block], iter_json_blocks(open_blocks(), source_name)):
        frame = _parse_block(block, parsed_keys, float_keys)
        columns = {
            name: _extract_nested_values(frame[key], paths[name], name)
            for name, key in keys_by_column.items()
        }
        source_rows: SourceRows = frame
        if request.copy_mode == "lines":
            source_rows = _build_text_records(block, request.added_columns)
        elif request.copy_mode == "table":
            source_rows = build_table(block, copy_schema)
        yield projection.build_batch(columns, frame.height, source_rows, is_text_file=True)


def _discover_keys(blocks: Iterable[JsonBlock], projection: Projection) -> list[str]:
    """Collect distinct keys from `blocks` until they resolve all requested columns.

    A record may omit a key whose value is null, so a key may first occur anywhere in the file.
    """
    names = projection.required_columns
    top_level_names = [_PATH_STEP_START.split(name)[0] for name in names]
    keys: dict[str, None] = {}
    for key_count, key in enumerate(iter_keys(blocks, names + top_level_names), start=1):
        keys[key] = None
        if key_count % _KEYS_PER_RESOLUTION_ATTEMPT == 0:
            with suppress(UnknownNameError):
                projection.find_paths(list(keys))
                break
    return list(keys)


def _select_float_keys(
    keys_by_column: Mapping[str, str], paths: Mapping[str, ColumnPath], request: ScanRequest
) -> set[str]:
    """Return the keys that are requested only as top-level numeric columns."""
    string_keys = {
        key
        for name, key in keys_by_column.items()
        if paths[name].steps or name not in request.numeric_columns
    }
    return set(keys_by_column.values()) - string_keys


def _parse_block(block: JsonBlock, keys: list[str], float_keys: set[str]) -> pl.DataFrame:
    """Parse `keys` as strings to validate, except `float_keys` if their conversion is lossless.

    An object or an array becomes its JSON text.
    """
    if block.text.strip():
        if float_keys:
            with suppress(pl.exceptions.ComputeError):
                schema = {key: pl.Float64 if key in float_keys else pl.String for key in keys}
                frame = pl.read_ndjson(block.text, schema=schema)
                if not any((frame[key].abs() >= MAX_EXACT_INTEGER).any() for key in float_keys):
                    return frame
        with suppress(pl.exceptions.ComputeError):
            return pl.read_ndjson(block.text, schema=dict.fromkeys(keys, pl.String))
    return _parse_with_python(block, keys)


def _parse_with_python(block: JsonBlock, keys: list[str]) -> pl.DataFrame:
    """Parse `keys` as strings, in a `block` that Polars rejects."""
    rows = []
    for line_number, record in block.iter_numbered_records():
        row = []
        for key in keys:
            value = record.get(key)
            text = value if isinstance(value, str | None) else json.dumps(value)
            if text and has_undecodable_bytes(text):
                raise build_decoding_error(line_number, block.source_name, key)
            row.append(text)
        rows.append(row)
    return pl.DataFrame(rows, dict.fromkeys(keys, pl.String), orient="row")


def _extract_nested_values(values: pl.Series, path: ColumnPath, column_name: str) -> pl.Series:
    """Follow the steps of `path` into `values`, which contains JSON text if there are any."""
    for step in path.steps:
        if isinstance(step, int) and values.str.contains(_SPARK_VECTOR_PATTERN).any():
            vectors = values.str.json_decode(SPARK_VECTOR_TYPE)
            values = get_element(vectors, step, column_name).cast(pl.String)
        else:
            values = values.str.json_path_match(f"$[{step!r}]")
    return values


def _build_text_records(block: JsonBlock, added_columns: tuple[str, ...]) -> TextRecords:
    """Locate the records of `block`. New fields are inserted before each line's last brace."""
    # With no preceding lines, `iter_keys` samples the first records of this block too.
    keys = iter_keys([block._replace(preceding_line_count=0)], added_columns)
    colliding_names = set(keys).intersection(added_columns)

    line_offsets, _ = compute_line_offsets(block.text)
    line_starts = line_offsets[:, LINE_START]
    line_ends = line_offsets[:, LINE_END]
    is_brace = np.frombuffer(block.text, np.uint8) == ord("}")
    brace_offsets = np.append(_NO_BRACE, np.flatnonzero(is_brace))
    last_brace_offsets = brace_offsets[np.searchsorted(brace_offsets, line_ends) - 1]
    is_record = last_brace_offsets >= line_starts  # A line without a brace is blank.
    return TextRecords(
        text=block.text,
        line_offsets=np.column_stack([line_starts, last_brace_offsets, line_ends])[is_record],
        separator="",
        header=b"",
        names=tuple(colliding_names),
        encoding="utf-8",
    )
