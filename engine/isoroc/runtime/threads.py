"""Map functions over items on threads, with results in input order.

A thread pool lives for one call, so the process can fork safely between calls.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np

from isoroc.errors import InputError

_MMAP_THRESHOLD_BYTES = 8 << 20
_polars_process_id: int | None = None  # The process that first used Polars.

# Freeing a block raises glibc's mmap threshold to its size. Otherwise glibc returns each task's
# scratch arrays to the operating system, and the page faults take longer than the task.
np.empty(_MMAP_THRESHOLD_BYTES, np.uint8)


def parallel_imap[T, R](
    function: Callable[[T], R], items: Iterable[T], thread_count: int, prefetch_count: int = 0
) -> Iterator[R]:
    """Yield `function(item)` for each of `items`, lazily and with bounded memory.

    Nothing runs before the first result is requested. At most `thread_count + 2` items are then
    in progress or waiting for the consumer. Closing the iterator cancels the queued calls and
    waits for the running ones.

    Args:
        function: Called on worker threads. Its exception is raised in place of its result.
        items: Iterated on the consumer's thread, ahead of the results. Its exception is raised
            at once.
        thread_count: The number of worker threads. With 1, the consumer's thread does the work.
        prefetch_count: The number of items to submit at the start regardless of the bound, for a
            consumer that is slow to start.
    """
    if thread_count == 1:
        yield from map(function, items)
        return
    buffer_size = thread_count + 1  # `Executor.map` submits one more before it yields a result.
    item_iterator = iter(items)
    extra_items = islice(item_iterator, max(prefetch_count - buffer_size, 0))
    pool = ThreadPoolExecutor(thread_count)
    try:
        # Both calls submit their first items immediately.
        extra_results = pool.map(function, extra_items)
        buffered_results = pool.map(function, item_iterator, buffersize=buffer_size)
        yield from extra_results
        yield from buffered_results
    finally:
        pool.shutdown(cancel_futures=True)


def parallel_map[T, R](
    function: Callable[[T], R], items: Sequence[T], thread_count: int
) -> list[R]:
    """Return `function(item)` for each of `items`, computed on `thread_count` threads.

    The calling thread is one of them, and all take items from a shared queue. `Executor.map`
    creates a future and wakes the caller for every item, which costs at least 20% more CPU time
    on tasks of up to 0.2 ms.
    """
    if thread_count == 1 or len(items) < 2:
        return [function(item) for item in items]
    queue = deque(enumerate(items))
    results: dict[int, R] = {}

    def drain_queue() -> None:
        try:
            while True:
                try:
                    index, item = queue.popleft()
                except IndexError:
                    return
                results[index] = function(item)
        finally:
            queue.clear()  # An exception or Ctrl-C stops the other threads too.

    worker_count = min(thread_count, len(items)) - 1
    with ThreadPoolExecutor(worker_count) as pool:
        futures = [pool.submit(drain_queue) for _ in range(worker_count)]
        drain_queue()
        for future in futures:
            future.result()
    return [results[index] for index in range(len(items))]


def validate_polars_process() -> None:
    """Raise InputError if this process was forked after its parent had used Polars.

    Call this before every Polars query, because the query would deadlock in such a process.
    """
    global _polars_process_id
    if _polars_process_id not in (None, os.getpid()):
        raise InputError(
            "This process was forked from one that had used Polars, and Polars would hang in it. "
            "Only evaluate NumPy arrays here, or start workers with 'forkserver' or 'spawn'."
        )
    _polars_process_id = os.getpid()
