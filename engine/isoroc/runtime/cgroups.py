"""Read the CPU and memory limits of Linux control groups (cgroups), versions 1 and 2.

A limit applies to every descendant of its cgroup, so the ancestors of the process's cgroup are
read too. On a system without cgroups, no limits are found.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

CGROUP_ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP_FILE = Path("/proc/self/cgroup")

_V2_CONTROLLER = ""  # Version 2 has a single hierarchy, whose list of controllers is empty.
_V1_UNLIMITED = 1 << 62  # Version 1 reports "no limit" as a number above this.
_PAGE_CACHE_FIELDS = ("active_file", "inactive_file")


def read_core_limits() -> list[int]:
    """Return the CPU quota of each cgroup that has one, rounded up to a number of cores."""
    quotas = [
        *_iter_limits(_V2_CONTROLLER, "cpu.max"),
        *_iter_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ]
    return [math.ceil(quota / period) for _, (quota, period) in quotas]


def read_available_bytes() -> list[int]:
    """Return the available bytes of each cgroup that has a memory limit.

    The usage of the entire cgroup counts, because a scheduler or a JVM may run in the same
    container. Its page cache counts as available, because the kernel reclaims it on demand.
    """
    limits = [
        *_iter_limits(_V2_CONTROLLER, "memory.max", "memory.current"),
        *_iter_limits("memory", "memory.limit_in_bytes", "memory.usage_in_bytes"),
    ]
    return [
        limit - usage + _read_page_cache_bytes(directory) for directory, (limit, usage) in limits
    ]


def _iter_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield the directories of the process's cgroup for `controller`, and of its ancestors."""
    with suppress(OSError):
        for line in MEMBERSHIP_FILE.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                leaf = PurePosixPath(path.lstrip("/"))
                for cgroup in (leaf, *leaf.parents):
                    yield CGROUP_ROOT / controllers / cgroup


def _iter_limits(controller: str, *file_names: str) -> Iterator[tuple[Path, list[int]]]:
    """Yield the directory and the integers in `file_names` of each cgroup that sets a limit.

    The first integer is the limit.
    """
    for directory in _iter_cgroup_directories(controller):
        # Without a limit, the file is absent or contains "max".
        with suppress(OSError, ValueError):
            text = " ".join((directory / name).read_text() for name in file_names)
            values = [int(token) for token in text.split()]
            if 0 < values[0] < _V1_UNLIMITED:
                yield directory, values


def _read_page_cache_bytes(directory: Path) -> int:
    try:
        lines = (directory / "memory.stat").read_text().splitlines()
    except OSError:
        return 0
    statistics = dict(line.split() for line in lines)
    # In version 1, only the fields with the prefix "total_" include descendant cgroups.
    return sum(
        int(statistics.get(f"total_{field}") or statistics.get(field, "0"))
        for field in _PAGE_CACHE_FIELDS
    )
