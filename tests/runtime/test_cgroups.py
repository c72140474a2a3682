"""The CPU and memory limits of a container."""

import pytest

from isoroc.runtime import cgroups
from isoroc.runtime.resources import count_usable_cores, get_available_memory

V1_FILES = {
    "membership": "4:cpu,cpuacct:/outside\n3:memory:/outside",
    "cpu,cpuacct/cpu.cfs_quota_us": "100000",
    "cpu,cpuacct/cpu.cfs_period_us": "100000",
    "memory/memory.limit_in_bytes": "2000000000",
    "memory/memory.usage_in_bytes": "1900000000",
    "memory/memory.stat": "inactive_file 5\ntotal_inactive_file 300000000",
}
V2_FILES = {
    "membership": "0::/job/task",
    "job/task/cpu.max": "max 100000",
    "job/cpu.max": "50000 100000",
    "memory.max": "2000000000",
    "memory.current": "1900000000",
    "memory.stat": "anon 5\ninactive_file 300000000",
}


@pytest.fixture
def cgroup_root(tmp_path, monkeypatch):
    monkeypatch.setattr(cgroups, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP_FILE", tmp_path / "membership")
    return tmp_path


@pytest.mark.parametrize("files", [V1_FILES, V2_FILES], ids=["v1", "v2"])
def test_cgroup_limits_bound_cores_and_memory(cgroup_root, files):
    for name, content in files.items():
        path = cgroup_root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content + "\n")
    assert count_usable_cores.__wrapped__() == 1
    assert get_available_memory(None) == 4e8
    assert get_available_memory(10**10) == 4e8


@pytest.mark.usefixtures("cgroup_root")
def test_system_without_cgroups_has_no_limits():
    assert cgroups.read_core_limits() == []
    assert cgroups.read_available_bytes() == []
