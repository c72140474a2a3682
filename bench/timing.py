"""Timing of jobs. The isolated environments import this too, so it needs only Python 3.12."""

import statistics
import time
import timeit
from typing import NamedTuple

_MIN_ROUND_SECONDS = 0.02
# The number of rounds for a job whose first call took less than these seconds.
_ROUND_COUNTS = {0.6: 9, 2: 5, 10: 3}


class Measurement(NamedTuple):
    """The time of one call, and what the call returned."""

    seconds: float
    answer: object = None


class JobTimer:
    """Times a job in rounds. Creating it runs the job, which warms it up and gives its answer."""

    def __init__(self, job, warmup_count=1):
        self._timer = timeit.Timer(job)
        for _ in range(warmup_count):
            start = time.perf_counter()
            self.answer = job()
            self.warmup_seconds = time.perf_counter() - start
        self._calls_per_round = 1
        if self.warmup_seconds < _MIN_ROUND_SECONDS:
            call_count, _ = self._timer.autorange()
            self._calls_per_round = max(call_count // 10, 1)
        self.samples = []

    @property
    def default_round_count(self):
        """Fewer for a slower job. At 0, the warm-up call is the only sample."""
        counts = (count for limit, count in _ROUND_COUNTS.items() if self.warmup_seconds < limit)
        return next(counts, 0)

    @property
    def measurement(self):
        """The median of the rounds so far."""
        return Measurement(statistics.median(self.samples or [self.warmup_seconds]), self.answer)

    def run_round(self):
        """Add one sample of the seconds per call."""
        self.samples.append(self._timer.timeit(self._calls_per_round) / self._calls_per_round)


def run_interleaved(round_counts):
    """Give each timer its number of rounds, alternating so that a slow minute affects them all."""
    timers = list(round_counts)
    for round_index in range(max(round_counts.values(), default=0)):
        for timer in timers:
            if round_index < round_counts[timer]:
                timer.run_round()
        timers.reverse()  # No job always follows the same one, or inherits its freed memory.


def measure_jobs(*jobs):
    """Return a Measurement of each job, from interleaved rounds."""
    timers = [JobTimer(job) for job in jobs]
    run_interleaved({timer: timer.default_round_count for timer in timers})
    return [timer.measurement for timer in timers]
