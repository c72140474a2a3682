"""The public functions of `isoroc.spark`, and their result."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import polars as pl
from pyspark.sql import DataFrame

from isoroc.api.evaluate import build_evaluate_config
from isoroc.api.evaluate import evaluate as evaluate_locally
from isoroc.api.evaluation import Evaluation
from isoroc.api.summarize import build_summarize_config
from isoroc.api.summarize import summarize as summarize_locally
from isoroc.config.types import TableRows
from isoroc.execution.evaluate import run_evaluation
from isoroc.execution.monitor import MonitorJob
from isoroc.spark.executor import SparkExecutor
from isoroc.spark.shards import SparkShardSet
from isoroc.spark.transport import RecordBatches
from isoroc.stats.evaluator import build_frame
from isoroc.stats.point import COUNT_NAMES
from isoroc.stats.table import TableRequest


class SparkEvaluation(Evaluation):
    """An `Evaluation` whose rows stay cached on the executors until it is garbage-collected."""

    def table(  # type: ignore[override]
        self, columns: Iterable[str] | None = None, *, rows: TableRows = "all"
    ) -> DataFrame:
        """Return the table as a Spark DataFrame, partitioned and ordered by threshold."""
        request = TableRequest.from_options(self._curve, columns, rows)
        shards = self._curve.shards
        assert isinstance(shards, SparkShardSet)
        shard_index = shards.index

        def compute_rows(batches: RecordBatches) -> RecordBatches:
            for index, shard in shard_index.iter_shards(batches):
                frame = build_frame(request.compute_columns(index, shard))
                yield from frame.to_arrow().to_batches()

        integer_columns = () if self._curve.evaluator.is_weighted else COUNT_NAMES
        fields = (
            f"{name} {'long' if name in integer_columns else 'double'}"
            for name in request.column_names
        )
        return shards.frame.mapInArrow(compute_rows, ", ".join(fields))


def _copy_signature[**P, R](
    template: Callable[P, object],
) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Give the decorated function the parameters of `template`, for type checkers and `help`."""

    def decorate(function: Callable[..., R]) -> Callable[P, R]:
        return wraps(template, assigned=())(function)

    return decorate


@_copy_signature(evaluate_locally)
def evaluate(*args: Any, **kwargs: Any) -> SparkEvaluation:
    """Do what `isoroc.evaluate` does, with a Spark DataFrame as `data`. It is just as exact."""
    config = build_evaluate_config(*args, **kwargs)
    return SparkEvaluation(*run_evaluation(config, SparkExecutor()))


@_copy_signature(summarize_locally)
def summarize(*args: Any, **kwargs: Any) -> pl.DataFrame:
    """Do what `isoroc.summarize` does, with a Spark DataFrame as `data`.

    Only the result is collected on the driver.
    """
    config = build_summarize_config(*args, **kwargs)
    return MonitorJob.from_config(config).run(SparkExecutor()).frame
