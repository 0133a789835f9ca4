"""A pod's tmpfs may hold memory that its cgroup does not show, and a mount may hang."""

import shlex
import subprocess

import pytest
import yaml

from entrypoint.machine import mounts
from entrypoint.machine.facts import Memory
from entrypoint.machine.mounts import Tmpfs, with_leftovers
from entrypoint.util.units import GIB, MIB
from lab.models import sparse_gguf
from lab.pod import Pod, limited
from lab.server import LAUNCHER, SYSTEM_PATH
from support.planning import llama_pod, plan

TOKEN = "/run/secrets/kubernetes.io/serviceaccount"
LEFT = Tmpfs("/dev/shm", GIB, 250 * MIB)


@pytest.mark.parametrize(
    ("volumes", "charged_to_us", "leftover"),
    [
        ([LEFT, Tmpfs(TOKEN, GIB, 0)], 0, 250 * MIB),
        ([LEFT], 200 * MIB, 50 * MIB),
        # The files are this container's own, or the pod's cgroup is visible.
        ([LEFT], 250 * MIB, None),
        # A sidecar's limit adds to the pod's.
        ([LEFT, Tmpfs(TOKEN, GIB + 100 * MIB, 0)], 0, 150 * MIB),
        # A sidecar has no limit, so the pod has none.
        ([LEFT, Tmpfs(TOKEN, 60 * GIB, 0)], 0, None),
        ([Tmpfs("/dev/shm", 32 * GIB, 31.5 * GIB)], 0, None),  # The pod has hostIPC.
        ([LEFT, Tmpfs("/run", 6 * GIB, GIB)], 0, 250 * MIB),  # /run is a hostPath.
        ([Tmpfs("/etc/tls", GIB, MIB)], 0, None),
    ],
)
def test_what_is_left_in_a_tmpfs_counts_as_used(volumes, charged_to_us, leftover):
    memory = with_leftovers(Memory(GIB, used=MIB, total=64 * GIB), volumes, charged_to_us)
    assert (memory.leftover, memory.used) == (leftover, MIB + (leftover or 0))


def planned_with(memory, **env):
    return plan(llama_pod() | {"memory": memory}, "-m", sparse_gguf("qwen3-0.6b"), **env)


def test_the_plan_leaves_room_for_it_and_says_so():
    planned = planned_with({"limit": "1536Mi", "used": "250Mi", "leftover": "250Mi"})
    assert planned.memory.total <= (1536 - 250) * MIB
    assert "WARNING memory.leftover: 250 MiB" in planned.said("memory.leftover")


def test_what_may_be_the_model_does_not_warn():
    planned = planned_with({"limit": "8Gi", "used": "1Gi", "leftover": "1Gi"})
    assert "memory.leftover" in planned.codes("info")


def test_a_pod_with_no_limit_is_told_of_the_cap():
    node = {"total": "64Gi", "available": "60Gi"}
    assert "PREFLIGHT_MEMORY" in planned_with(node).said("memory.no-limit")
    assert "memory.no-limit" not in planned_with(node, PREFLIGHT_MEMORY="4Gi").codes()
    assert "memory.no-limit" not in planned_with(node | {"limit": "4Gi"}).codes()


def test_a_real_tmpfs_that_was_filled_from_another_cgroup(pods, tmp_path):
    volume, env = shlex.quote(str(tmp_path)), {"PATH": SYSTEM_PATH, "KUBERNETES_SERVICE_HOST": "x"}
    fill = f'mount -t tmpfs -o size=512m none {volume}; fallocate -l 100M {volume}/left; exec "$@"'
    with limited(Pod(512 * MIB)) as cgroups:
        inside = cgroups.command([LAUNCHER, "snapshot"])
        command = ["unshare", "--mount", "sh", "-ec", fill, "sh", *inside]
        snapshot = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert 96 * MIB <= yaml.safe_load(snapshot.stdout)["memory"]["leftover"] <= 104 * MIB


def test_only_a_mount_that_a_server_answers_for_costs_a_child():
    kinds = {"/": "overlay", "/models": "fuse.gcsfuse", "/data": "xfs"}
    table = [mounts.MountPoint("0:1", "/", point, kind, ()) for point, kind in kinds.items()]
    paths = ("/models/a", "/models-2/a", "/data/a")
    assert [mounts.may_hang(path, table) for path in paths] == [True, False, False]
