"""The probes report the platform, the real limits and absent devices."""

import os

import pytest

from entrypoint.machine.probes import Probes, read_platform
from lab.llama import llama_prefix
from lab.pod import MIB, Pod, limited
from lab.server import LAUNCHER
from support.planning import machine_of, run
from support.trees import tree


@pytest.mark.skipif(any(map(os.path.exists, ("/dev/kfd", "/dev/dxg"))), reason="a GPU may be here")
@pytest.mark.parametrize("is_rocm_build", [True, False])
def test_only_a_rocm_build_is_told_how_to_get_the_devices(is_rocm_build):
    probes = Probes({})
    probes.read_amd_gpus(are_needed=is_rocm_build)
    assert probes.machine.gpus == ()
    assert any("--device /dev/kfd" in str(found.fix) for found in probes.findings) == is_rocm_build


def test_a_snapshot_shows_real_limits(pods):
    with limited(Pod(700 * MIB, cpus=1.5, shm=32 * MIB)) as cgroups:
        program, *args = cgroups.command(["taskset", "-c", "0", LAUNCHER, "snapshot"])
        env = {"PATH": f"{llama_prefix()}/bin:/usr/bin:/bin"}
        machine = machine_of(run(*args, launcher=program, env=env).stdout)
    assert (machine.memory.limit, machine.memory.shm) == (700 * MIB, 32 * MIB)
    assert (machine.cpu.limit, machine.cpu.visible, machine.cpu.affinity) == (1.5, 1, "0")
    assert machine.memory.used < 16 * MIB
    assert machine.installs["llama_server"].device == "cpu"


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
