import pytest

from entrypoint.machine.cgroups import Limits, read_limits
from entrypoint.machine.host import cpu_flags, cpu_list, physical_cores
from entrypoint.machine.probes import read_platform
from lab.llama import llama_prefix
from lab.pod import MIB, Pod, limited
from lab.server import LAUNCHER
from support.planning import machine_of, run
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


def test_a_snapshot_shows_real_limits(pods):
    with limited(Pod(700 * MIB, cpus=1.5, shm=32 * MIB)) as cgroups:
        program, *args = cgroups.command(["taskset", "-c", "0", LAUNCHER, "snapshot"])
        env = {"PATH": f"{llama_prefix()}/bin:/usr/bin:/bin"}
        machine = machine_of(run(*args, launcher=program, env=env).stdout)
    assert (machine.memory.limit, machine.memory.shm) == (700 * MIB, 32 * MIB)
    assert (machine.cpu.limit, machine.cpu.visible, machine.cpu.affinity) == (1.5, 1, "0")
    assert machine.memory.used < 16 * MIB
    assert machine.installs["llama_server"].device == "cpu"


@pytest.mark.parametrize("line", ["flags\t\t: fp bf16", "Features\t: fp bf16"])
def test_cpu_features_on_both_architectures(tmp_path, line):
    assert cpu_flags(tree(tmp_path, {"proc/cpuinfo": f"processor: 0\n{line}\n"})) == ("fp", "bf16")


def test_sibling_threads_are_one_core(tmp_path):
    siblings = {
        f"sys/devices/system/cpu/cpu{n}/topology/thread_siblings_list": n % 2 for n in range(4)
    }
    assert physical_cores([0, 1, 2, 3], tree(tmp_path, siblings)) == 2
    assert cpu_list([0, 1, 2, 8]) == "0-2,8"


@pytest.mark.parametrize(
    ("file", "variables", "platform"),
    [
        ("nothing", [], "none"),
        (".dockerenv", [], "docker"),
        ("run/.containerenv", [], "podman"),
        ("nothing", ["KUBERNETES_SERVICE_HOST"], "kubernetes"),
        ("nothing", ["KUBERNETES_SERVICE_HOST", "INFERENCE_SERVICE_NAME"], "kserve"),
        (
            "var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt",
            ["KUBERNETES_SERVICE_HOST"],
            "openshift",
        ),
    ],
)
def test_platform(tmp_path, file, variables, platform):
    assert read_platform(dict.fromkeys(variables, "x"), tree(tmp_path, {file: ""})) == platform
