"""A benchmark of isoroc against its baselines and its last release, and the tables of results."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import pytest

import isoroc
import released
from timing import JobTimer, Measurement, run_interleaved

MAX_SLOWDOWN = 1.25  # Against the release. A benchmark that is slower than this fails.
_MIN_ROUND_COUNT = 3
_RATIO_HEADER = (
    "Work",
    "isoroc",
    "Baseline",
    "Its time",
    "Ratio",
    "Target",
    f"Against {released.VERSION}",
)
_QUANTITY_HEADER = ("Work", "Measured", "Target")


class Target(NamedTuple):
    """The fastest of `baselines` should take at least `ratio` times as long as isoroc."""

    ratio: float | None
    baselines: dict  # By name, a job or a Measurement that another process has made.


def format_seconds(seconds):
    if seconds >= 1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"


class ResultTables:
    """The rows of a whole run, by section."""

    def __init__(self):
        self._rows = defaultdict(list)  # By (section, header).
        self.met_count = 0
        self.missed_count = 0

    def add_row(self, section, header, cells):
        self._rows[section, header].append(cells)

    def record_target(self, text, is_met):
        """Count a target, and return its table cell."""
        if is_met:
            self.met_count += 1
            return f"{text}: met"
        self.missed_count += 1
        return f"**{text}: missed**"

    def format_markdown(self):
        lines = []
        for (section, header), rows in self._rows.items():
            if f"## {section}" not in lines:
                lines += ["", f"## {section}"]
            table = [header, ["---"] * len(header), *rows]
            lines += ["", *(f"| {' | '.join(row)} |" for row in table)]
        return "\n".join(lines)


class Benchmark:
    """Measures the work of one test, and adds its rows to a section of the tables."""

    def __init__(self, tables, section, interleaves_baselines):
        self._tables = tables
        self._section = section
        self._interleaves_baselines = interleaves_baselines

    def run(self, work, job, *targets, includes_release=True):
        """Time `job(library)` with this version and the released one, beside the baselines.

        Fails if a float answer differs, or if this version is over MAX_SLOWDOWN times as slow.
        """
        timers = {}
        round_counts = {}
        for target in targets:
            target_timers = {
                name: JobTimer(baseline)
                for name, baseline in target.baselines.items()
                if not isinstance(baseline, Measurement)
            }
            timers |= target_timers
            round_counts |= _choose_baseline_rounds(target_timers.values())
        if not self._interleaves_baselines:
            for timer in list(round_counts):
                run_interleaved({timer: round_counts.pop(timer)})

        current, release = self._time_versions(job, includes_release, round_counts)
        measurement = current.measurement
        for target_index, target in enumerate(targets):
            measurements = {
                name: timers[name].measurement if name in timers else baseline
                for name, baseline in target.baselines.items()
            }
            for name, baseline in measurements.items():
                _assert_same_answer(measurement, baseline, name)
            if target_index:
                self.add_ratio("", measurement.seconds, target.ratio, measurements)
            else:
                release_seconds = release.measurement.seconds if release else None
                self.add_ratio(
                    work, measurement.seconds, target.ratio, measurements, release_seconds
                )
        if release:
            _assert_same_answer(measurement, release.measurement, released.VERSION)
            assert not _is_regression(current, release), f"{work} is slower than {released.VERSION}"

    def _time_versions(self, job, includes_release, baseline_rounds):
        """Return the timers of this version and, if it is included, of the release."""
        libraries = [isoroc, released.get_library()] if includes_release else [isoroc]
        # The first call may compile.
        timers = [JobTimer(partial(job, library), warmup_count=2) for library in libraries]
        round_count = max(timers[0].default_round_count, _MIN_ROUND_COUNT)
        version_rounds = dict.fromkeys(timers, round_count)
        run_interleaved(version_rounds | baseline_rounds)
        if not includes_release:
            return timers[0], None
        if _is_regression(*timers):  # The host's load varies, so confirm it with more samples.
            run_interleaved(version_rounds)
        return timers

    def add_ratio(self, work, seconds, target_ratio, baselines, release_seconds=None):
        """Add a row for the fastest of `baselines`. An empty `work` continues the previous row."""
        name = min(baselines, key=lambda name: baselines[name].seconds)
        ratio = baselines[name].seconds / seconds
        target_cell = ""
        if target_ratio:
            target_cell = self._tables.record_target(f"{target_ratio:.3g}", ratio >= target_ratio)
        cells = [
            work,
            format_seconds(seconds) if work else "",
            name,
            format_seconds(baselines[name].seconds),
            f"{ratio:.3g}" if ratio < 1000 else f"{ratio:,.0f}",
            target_cell,
            f"{release_seconds / seconds:.2f}" if release_seconds else "",
        ]
        self._tables.add_row(self._section, _RATIO_HEADER, cells)

    def add_quantity(self, work, value, unit, maximum=None):
        """Add a row for a measured `value`, whose target is `maximum` or less."""
        target_cell = ""
        if maximum:
            target_cell = self._tables.record_target(
                f"at most {maximum:,g} {unit}", value <= maximum
            )
        number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
        self._tables.add_row(
            self._section, _QUANTITY_HEADER, [work, f"{number} {unit}", target_cell]
        )


def _choose_baseline_rounds(timers):
    """Return the rounds of each timer. Those that cannot be the fastest get none."""
    fastest_seconds = min((timer.warmup_seconds for timer in timers), default=0)
    return {
        timer: timer.default_round_count
        for timer in timers
        if timer.warmup_seconds < 1.5 * fastest_seconds + 0.2
    }


def _assert_same_answer(actual, expected, name):
    if isinstance(actual.answer, float) and isinstance(expected.answer, float):
        assert actual.answer == pytest.approx(expected.answer, rel=1e-6), f"{name} disagrees"


def _is_regression(current, release):
    """Tell whether both the median and the best time exceed the release's by MAX_SLOWDOWN."""
    median_slowdown = current.measurement.seconds / release.measurement.seconds
    best_slowdown = min(current.samples) / min(release.samples)
    return min(median_slowdown, best_slowdown) > MAX_SLOWDOWN
