"""The label join, run by Spark. Ids match as they do on one machine."""

from functools import partial

import polars as pl
import pyarrow as pa
from pyspark.sql import DataFrame, functions

from isoroc.io.coerce.columns import to_series
from isoroc.io.coerce.keys import get_join_keys
from isoroc.io.join import build_duplicate_key_error
from isoroc.io.scan import RawBatch, ScanRequest
from isoroc.io.source import split_join_request
from isoroc.spark.scan import (
    decode_column_names,
    encode_column_names,
    iter_raw_batches,
    select_columns,
)
from isoroc.spark.transport import RecordBatches

# Neither can collide with an encoded name.
_ID = "id"
_LABEL = "label"


def join_labels(rows: DataFrame, labels: DataFrame, request: ScanRequest) -> DataFrame:
    """Return the columns of `rows` that `request` needs, and their labels as text."""
    rows_request, labels_request = split_join_request(request)
    id_column, label_column = labels_request.columns

    labels = select_columns(encode_column_names(labels), labels_request)
    labels = _append_text_columns(labels, labels_request, [_ID, _LABEL]).select(_ID, _LABEL)
    labels = labels.where(functions.col(_ID).isNotNull())
    duplicates = labels.groupBy(_ID).count().where(functions.col("count") > 1).head(1)
    if duplicates:
        raise build_duplicate_key_error(id_column, duplicates[0])

    rows = select_columns(encode_column_names(rows), rows_request)
    rows_with_ids = _append_text_columns(rows, rows_request._replace(columns=(id_column,)), [_ID])
    joined = rows_with_ids.join(labels, _ID, "left").select(*rows.columns, _LABEL)
    return joined.toDF(*decode_column_names(rows.columns), label_column)


def _append_text_columns(frame: DataFrame, request: ScanRequest, names: list[str]) -> DataFrame:
    """Append each column of `request` again, as canonical text, under these `names`."""
    schema = frame.withColumns(dict.fromkeys(names, functions.lit(None).cast("string"))).schema
    return frame.mapInArrow(partial(_iter_with_text_columns, request, names), schema)


def _iter_with_text_columns(
    request: ScanRequest, names: list[str], batches: RecordBatches
) -> RecordBatches:
    for batch in filter(len, batches):
        raw_batches = list(iter_raw_batches(iter([batch]), request))
        for column, name in zip(request.columns, names, strict=True):
            text = pl.concat(_convert_to_text(raw, column, request) for raw in raw_batches)
            batch = batch.append_column(name, text.to_arrow().cast(pa.string()))
        yield batch


def _convert_to_text(batch: RawBatch, column: str, request: ScanRequest) -> pl.Series:
    if column == request.id_column:
        return get_join_keys(batch, column).cast(pl.String)
    return to_series(batch.columns[column]).cast(pl.String)
