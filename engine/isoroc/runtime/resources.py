"""The cores and memory that a job may use. A container's limits override the host's capacity."""

import logging
import os
from functools import cache, cached_property

lazy import psutil

from isoroc.errors import InputError
from isoroc.runtime import cgroups
from isoroc.runtime.spill import Spilled, SpillFile

logger = logging.getLogger("isoroc")

_MIB = 1 << 20
_THREAD_BYTES = 56 * _MIB  # Each thread needs the reader's buffers and a shard's scratch arrays.
_UNCHECKED_BYTES = 32 * _MIB  # This much is allowed without querying the operating system.
_UNCHECKED_DATA_BYTES = _UNCHECKED_BYTES // 4  # The same for rows, which are copied when processed.
_MAX_RUN_BYTES = 1 << 30  # The peak memory of partitioning a stream's next run.

# Thread workspaces may take 1/3 of the available memory. Of the remainder, the data budget,
# retained runs may always take 1/4. Pending rows may take 1/6, because partitioning them, perhaps
# twice, needs several times their size.
_THREAD_BUDGET_DIVISOR = 3
_RETAINED_BUDGET_DIVISOR = 4
_PENDING_BUDGET_DIVISOR = 6


@cache
def count_usable_cores() -> int:
    """Count the cores that the process's CPU affinity and cgroup quotas allow."""
    return min([os.process_cpu_count() or 1, *cgroups.read_core_limits()])


def get_available_memory(memory_limit: int | None) -> int:
    """Return the bytes that the process can still allocate. The result may be negative.

    `memory_limit` bounds the resident size of the process. If it is None, the available memory of
    the host does. Cgroup limits apply in both cases.
    """
    if memory_limit is None:
        available_bytes = psutil.virtual_memory().available
    else:
        available_bytes = memory_limit - psutil.Process().memory_info().rss
    return min([available_bytes, *cgroups.read_available_bytes()])


class ResourceManager:
    """The thread count and memory accounting of one job, shared by all its run stores.

    Available memory is measured once, when it is first needed, so a small job never measures it.
    The measurement lowers `thread_count` if the threads' workspaces do not fit. The keyword-only
    constructor arguments are the accounting state that `create_child` passes on.

    Attributes:
        thread_count: The number of threads that the job may use.
        memory_limit: The maximum resident size of the process in bytes, or None.
    """

    def __init__(
        self,
        thread_count: int,
        memory_limit: int | None,
        *,
        store_count: int = 0,
        retained_bytes: int = 0,
        data_budget: int | None = None,
    ) -> None:
        self.thread_count = thread_count
        self.memory_limit = memory_limit
        self._store_count = store_count
        self._retained_bytes = retained_bytes
        self._data_budget = data_budget

    def __reduce__(self) -> tuple[type, tuple[int, int | None]]:
        # The accounting state and the spill file are valid only in this process.
        return ResourceManager, (self.thread_count, self.memory_limit)

    @cached_property
    def spill_file(self) -> SpillFile:
        """The temporary file for spilled values, created on first use."""
        return SpillFile()

    def create_child(self) -> ResourceManager:
        """Create a manager for temporary work, with a copy of the accounting state.

        The child has a separate spill file, so its memory and disk space are released with it.
        """
        return ResourceManager(
            self.thread_count,
            self.memory_limit,
            store_count=self._store_count,
            retained_bytes=self._retained_bytes,
            data_budget=self._data_budget,
        )

    def register_store(self) -> None:
        """Record that one more run store shares the data budget."""
        self._store_count += 1

    def fit_thread_count(self) -> int:
        """Return how many threads fit under `memory_limit`, for a job that retains no rows."""
        if self.memory_limit is not None and self._data_budget is None:
            self._data_budget = self._divide_available_memory()
        return self.thread_count

    def can_buffer(self, byte_count: int) -> bool:
        """Return whether every store can buffer `byte_count` bytes of unpartitioned rows."""
        total_bytes = byte_count * self._store_count
        if total_bytes < _UNCHECKED_DATA_BYTES:
            return True
        return _PENDING_BUDGET_DIVISOR * total_bytes < self._get_data_budget()

    def retain[T](self, value: T, byte_count: int) -> T | Spilled[T]:
        """Return `value` if its `byte_count` bytes fit in memory, or else spill it to disk."""
        self._retained_bytes += byte_count
        if self._is_within_budget():
            return value
        logger.info("Spilling to disk")
        return self.spill_file.store(value)

    def replace[T](self, retained: T | Spilled[T], value: T) -> T | Spilled[T]:
        """Store `value` where `retained`, which has about the same size, was stored.

        `retained` must not be used afterwards.
        """
        if isinstance(retained, Spilled):
            return self.spill_file.store(value, overwrite=retained)
        return value

    def has_memory_for(self, byte_count: int) -> bool:
        """Return whether `byte_count` more bytes can be allocated now."""
        if byte_count <= _UNCHECKED_BYTES:
            return True
        return byte_count <= get_available_memory(self.memory_limit)

    def require_memory(self, operation: str, byte_count: int, hint: str) -> None:
        """Raise InputError unless `byte_count` more bytes can be allocated now.

        Call this before an operation that cannot spill, so that the operating system does not
        kill the process. The message starts with `operation` and ends with `hint`.
        """
        if not self.has_memory_for(byte_count):
            available_bytes = get_available_memory(self.memory_limit)
            raise self._build_memory_error(operation, byte_count, available_bytes, hint)

    def _get_data_budget(self) -> int:
        if self._data_budget is None:
            self._data_budget = self._divide_available_memory()
        return self._data_budget

    def _divide_available_memory(self) -> int:
        """Lower `thread_count` to fit the available memory, and return the bytes left for data."""
        available_bytes = get_available_memory(self.memory_limit)
        min_bytes = _THREAD_BYTES + _UNCHECKED_BYTES
        if available_bytes < min_bytes:
            hint = "Allow more memory."
            raise self._build_memory_error("This job", min_bytes, available_bytes, hint)
        max_thread_count = available_bytes // (_THREAD_BUDGET_DIVISOR * _THREAD_BYTES)
        self.thread_count = max(min(self.thread_count, max_thread_count), 1)
        return available_bytes - self.thread_count * _THREAD_BYTES

    def _is_within_budget(self) -> bool:
        """Return whether the retained bytes leave enough memory to partition the next run."""
        if self._retained_bytes < _UNCHECKED_DATA_BYTES:
            return True
        data_budget = self._get_data_budget()
        if _RETAINED_BUDGET_DIVISOR * self._retained_bytes < data_budget:
            return True
        return self._retained_bytes + _MAX_RUN_BYTES * self._store_count < data_budget

    def _build_memory_error(
        self, operation: str, required_bytes: int, available_bytes: int, hint: str
    ) -> InputError:
        if self.memory_limit is None:
            scope = "on this machine"
        else:
            scope = f"under memory={self.memory_limit / 1e6:,.0f}MB"
        return InputError(
            f"{operation} needs {required_bytes / 1e6:,.0f} MB more, "
            f"and {max(available_bytes, 0) / 1e6:,.0f} MB are available {scope}. {hint}"
        )
