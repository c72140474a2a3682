"""`Executor`: the interface that threads and Spark share, and its implementation with threads."""

from typing import NamedTuple, Protocol

from isoroc.config.options import ReadOptions
from isoroc.execution.plan import QueryPlan
from isoroc.execution.scan_result import ScanResult
from isoroc.execution.sink import PooledScore, ScoreSink
from isoroc.io.reader import Reader
from isoroc.io.source import Source
from isoroc.kernels.jit.compiler import load_numba
from isoroc.kernels.partition.store import MAX_RUN_ROWS
from isoroc.runtime.resources import ResourceManager, count_usable_cores
lazy from isoroc.execution.group_sink import GroupSink
lazy from isoroc.monitoring.estimates import GroupStatistics

# Creating a class evaluates its annotations, which would import Polars. An alias defers that.
type GroupChunks = list[GroupStatistics]


class PooledRows(NamedTuple):
    """The rows of a source as one group."""

    scan: ScanResult
    scores: list[PooledScore]


class GroupedRows(NamedTuple):
    """The measured groups of a source. Both lists are empty if it has no rows."""

    scan: ScanResult
    groups: GroupChunks  # Each chunk is of one score. No group is split between two.
    pooled_scores: list[PooledScore]  # For each score, if the plan needs the pooled rows.


class Executor(Protocol):
    """Reads a source as a plan says. Neither method modifies its arguments."""

    def collect_pooled(self, plan: QueryPlan, source: Source) -> PooledRows:
        """Validate the rows of `source`, and partition each score into shards."""

    def collect_grouped(self, plan: QueryPlan, source: Source) -> GroupedRows:
        """Validate the rows of `source`, and compute the statistics of each group."""


def create_resources(options: ReadOptions) -> ResourceManager:
    """Return the threads and the memory that `options` allow one job."""
    if options.memory is not None:
        load_numba()  # Its memory must count against the limit.
    return ResourceManager(options.threads or count_usable_cores(), options.memory)


def choose_max_run_rows(source: Source) -> int:
    """Return the `max_run_rows` of a `ScoreSink`: rows in memory are partitioned in one run."""
    return MAX_RUN_ROWS if source.is_in_memory else 0


class LocalExecutor:
    """Runs a plan on the threads of this process, and spills to disk what does not fit."""

    def collect_pooled(self, plan: QueryPlan, source: Source) -> PooledRows:
        """Validate the rows of `source`, and partition each score into shards."""
        resources = create_resources(plan.scan.options)
        reader = Reader(plan.scan, resources)
        max_run_rows = choose_max_run_rows(source)
        sinks = [
            ScoreSink(plan, score_index, resources, max_run_rows)
            for score_index in range(plan.score_count)
        ]
        for batch in reader.read_source(source):
            for sink in sinks:
                sink.add_batch(batch)
        scan = ScanResult(plan, reader.report, resources)
        return PooledRows(scan, [sink.finalize() for sink in sinks])

    def collect_grouped(self, plan: QueryPlan, source: Source) -> GroupedRows:
        """Validate the rows of `source`, and compute the statistics of each group."""
        resources = create_resources(plan.scan.options)
        reader = Reader(plan.scan, resources)
        sink = GroupSink(plan, resources, choose_max_run_rows(source))
        sink.add_batches(reader.read_source(source))
        scan = ScanResult(plan, reader.report, resources)
        return GroupedRows(scan, sink.measure_groups(scan), sink.finalize_pooled())
