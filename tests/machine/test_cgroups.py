"""Limits are read from cgroup v1, v2 and hybrid trees."""

import pytest

from entrypoint.machine.cgroups import Limits, read_limits
from support.trees import tree

V2_MOUNT = "1 0 0:1 {root} /cg rw - cgroup2 cgroup2 rw\n"
V1_MOUNTS = (
    "1 0 0:1 {root} /cg/memory rw shared:1 - cgroup cgroup rw,memory\n"
    "2 0 0:2 {root} /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "3 0 0:3 / /cg/unified rw - cgroup2 cgroup2 rw\n"
)


def v2(root, files, ours="/", mounted="/"):
    proc = {
        "proc/self/cgroup": f"0::{ours}\n",
        "proc/self/mountinfo": V2_MOUNT.format(root=mounted),
    }
    return read_limits(tree(root, proc | {f"cg/{name}": text for name, text in files.items()}))


def hybrid(root, files, ours="/docker/abc", mounted="/docker/abc"):
    proc = {
        "proc/self/cgroup": f"4:memory:{ours}\n2:cpu,cpuacct:{ours}\n0::/\n",
        "proc/self/mountinfo": V1_MOUNTS.format(root=mounted),
    }
    return read_limits(tree(root, proc | {f"cg/{name}": text for name, text in files.items()}))


def test_v2(tmp_path):
    files = {
        "memory.max": 1000,
        "memory.high": 900,
        "memory.swap.max": 0,
        "memory.stat": "anon 100\nfile 700\nshmem 50\n",
        "cpu.max": "150000 100000",
        "pids.max": 64,
    }
    limits = Limits(1000, 900, used=150, cached=650, shared=50, swap=0, cpus=1.5, pids=64)
    assert v2(tmp_path, files) == limits


def test_the_tightest_level_decides_each_limit(tmp_path):
    files = {"pod/memory.max": 500, "pod/app/memory.max": 800, "pod/app/cpu.max": "400000 100000"}
    limits = v2(tmp_path, files | {"cpu.max": "50000 100000"}, ours="/pod/app")
    assert (limits.memory, limits.cpus) == (500, 0.5)


def test_a_sibling_under_the_pods_limit_takes_from_our_room(tmp_path):
    files = {"pod/memory.max": 1000, "pod/memory.stat": "anon 600\n", "pod/app/memory.max": 800}
    limits = v2(tmp_path, files, ours="/pod/app")
    assert (limits.memory, limits.memory - limits.used) == (800, 400)


@pytest.mark.parametrize("quota", ["max 100000", "100000 0", "100000", "", "junk junk"])
def test_no_limit_and_nonsense_are_both_unknown(tmp_path, quota):
    assert v2(tmp_path, {"cpu.max": quota, "memory.max": "max"}) == Limits()


@pytest.mark.parametrize("mounted", ["/docker/abc", "/"])
def test_v1_where_our_path_is_the_hosts(tmp_path, mounted):
    files = {
        "memory/memory.limit_in_bytes": 2000,
        "memory/memory.stat": "total_rss 10\ntotal_cache 1500\n",
        "cpu,cpuacct/cpu.cfs_quota_us": 765000,
        "cpu,cpuacct/cpu.cfs_period_us": 100000,
    }
    assert hybrid(tmp_path, files, mounted=mounted) == Limits(2000, None, 10, 1500, cpus=7.65)


def test_v1_shows_a_parent_that_is_out_of_sight(tmp_path):
    files = {"memory/memory.limit_in_bytes": 2**63 - 4096, "cpu,cpuacct/cpu.cfs_quota_us": -1}
    assert hybrid(tmp_path, files) == Limits()
    assert hybrid(tmp_path, {"memory/memory.stat": "hierarchical_memory_limit 77\n"}).memory == 77


def test_no_cgroups_at_all(tmp_path):
    assert read_limits(tmp_path) == Limits()
