"""Python functions as Spark tasks, which exchange pickled values through Arrow.

A task's output is a DataFrame of messages: an integer tag, and a pickled value.
"""

import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from isoroc.errors import InputError

type Messages = Iterable[tuple[int, Any]]
type RecordBatches = Iterator[pa.RecordBatch]

MESSAGE_SCHEMA = "tag long, value binary"
DRIVER_TAG = -1  # The tag of a message for the driver.


@dataclass(frozen=True)
class MessageEncoder:
    """Encodes messages in the Arrow type that a Spark session expects of binary values."""

    binary_type: pa.DataType
    # This makes each query plan unique. Spark would answer an equal plan from an older cache.
    plan_id: uuid.UUID = field(default_factory=uuid.uuid4)

    @classmethod
    def from_frame(cls, frame: DataFrame) -> Self:
        """Return an encoder for the session of `frame`."""
        setting = frame.sparkSession.conf.get("spark.sql.execution.arrow.useLargeVarTypes", "false")
        return cls(pa.large_binary() if str(setting).lower() == "true" else pa.binary())

    def encode(self, tag: int, value: object) -> pa.RecordBatch:
        """Return a batch of one message."""
        tags = pa.array([tag], pa.int64())
        values = pa.array([pickle.dumps(value, protocol=5)], self.binary_type)
        return pa.record_batch([tags, values], ["tag", "value"])


def decode_messages(batches: Iterable[pa.RecordBatch]) -> Messages:
    """Yield the tag and the value of each message in `batches`."""
    for batch in batches:
        for tag, value in zip(batch["tag"], batch["value"], strict=True):
            yield tag.as_py(), pickle.loads(value.as_buffer())


def map_partitions(frame: DataFrame, task: Callable[[RecordBatches], Messages]) -> DataFrame:
    """Return the messages of `task` for each partition. An InputError becomes a message too."""
    encoder = MessageEncoder.from_frame(frame)

    def run_task(batches: RecordBatches) -> RecordBatches:
        try:
            for tag, value in task(batches):
                yield encoder.encode(tag, value)
        except InputError as error:
            yield encoder.encode(DRIVER_TAG, error)

    return frame.mapInArrow(run_task, MESSAGE_SCHEMA)


def fetch_messages(messages: DataFrame) -> list[tuple[int, Any]]:
    """Run the job, and return its messages on the driver, including its errors."""
    return list(decode_messages(messages.toArrow().to_batches()))


def raise_task_error(messages: Messages) -> None:
    """Raise the first InputError among `messages`, if there is one."""
    for _, value in messages:
        if isinstance(value, InputError):
            raise value


def collect_messages(messages: DataFrame) -> list[tuple[int, Any]]:
    """Run the job and return its messages, or raise the first InputError of a task."""
    fetched = fetch_messages(messages)
    raise_task_error(fetched)
    return fetched


def try_persist(frame: DataFrame) -> DataFrame:
    """Cache `frame` if the platform allows that. Otherwise it is recomputed for each job."""
    with suppress(PySparkException):
        return frame.persist()
    return frame


def try_unpersist(frame: DataFrame) -> None:
    """Release the cache of `frame`, unless it has none or its session has ended."""
    with suppress(Exception):
        frame.unpersist()
