"""Read the facts of this machine one at a time, so that a failed probe costs only a warning."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from entrypoint.core import codes
from entrypoint.core.finding import Finding, warning
from entrypoint.machine import cgroups, mounts, programs
from entrypoint.machine.facts import KUBERNETES, Cpu, Identity, Machine, Memory
from entrypoint.machine.kernel_files import text_of
from entrypoint.util.deadline import within

T = TypeVar("T")

NVML_SECONDS = 5  # Eight GPUs without persistence mode take about 3 seconds.
FILES_SECONDS = 10  # A deadline is needed because a dead network mount never answers.
PLUGIN_MOUNT = "/usr/local/nvidia"  # GKE's device plugin mounts the driver here.

# Only OpenShift mounts a service CA beside the token.
SERVICE_CA = "var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt"
FIRST_OPENSHIFT_UID = 1_000_000_000  # OpenShift's UID ranges for namespaces begin here.


class Probes:
    """Each `read_` method adds facts to `machine`, and any warnings to `findings`."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.machine = Machine()
        self.findings: list[Finding] = []
        self._has_host = False
        # The cgroups are read first, before a child process of the launcher adds to their use.
        self._limits = self.attempt("cgroups", cgroups.read_limits, cgroups.Limits())

    def attempt(self, what: str, probe: Callable[[], T], unknown: T) -> T:
        """Return the probe's result. If the probe raises, add a warning and return `unknown`."""
        try:
            return probe()
        except Exception as failure:  # A failure of the launcher must never stop a service.
            message = f"could not read {what}: {failure}; checks that need it are skipped"
            fix = "if the start fails, report it with the output of `llm-entrypoint snapshot`"
            self.findings.append(warning(codes.PROBE_FAILED, message, fix))
            return unknown

    def read_host(self) -> None:
        """Read the platform, the CPUs and the memory, unless they have been read already."""
        from entrypoint.machine import host

        if self._has_host:
            return
        limits, self._has_host = self._limits, True
        self.machine = replace(
            self.machine,
            platform=self.attempt("the platform", lambda: read_platform(self.env), None),
            cpu=self.attempt("the CPUs", lambda: host.read_cpu(limits), Cpu()),
            memory=self.attempt("memory", lambda: host.read_memory(limits), Memory(limits.memory)),
        )
        if self.machine.platform in KUBERNETES and limits.memory:
            self.attempt("the pod's tmpfs volumes", self._count_leftovers, None)

    def _count_leftovers(self) -> None:
        memory = mounts.with_leftovers(self.machine.memory, mounts.tmpfs_use(), self._limits.shared)
        self.machine = replace(self.machine, memory=memory)

    def read_surroundings(self) -> None:
        """Read what an engine needs to write caches and compile code, and look for tcmalloc."""
        from entrypoint.machine.identity import read_identity

        def identity() -> Identity:
            found = within(FILES_SECONDS, lambda: read_identity(self.env))
            return replace(found, pid_one=os.getpid() == 1)

        self.machine = replace(
            self.machine,
            identity=self.attempt("which folders are writable", identity, Identity()),
            tcmalloc=programs.find_tcmalloc(self.env),
            compilers=programs.read_compilers(self.env),
        )

    def read_gpus(self) -> None:
        """Read NVIDIA's GPUs, their driver and the CUDA libraries."""
        from entrypoint.machine.gpu.nvml import NvmlReadings, read_gpus

        gpus = self.attempt("the GPUs", lambda: within(NVML_SECONDS, read_gpus), NvmlReadings(None))
        libraries = programs.read_cuda_libraries(self.env, gpus.driver_cuda)
        if len(gpus.gpus or ()) > 1:
            libraries = replace(libraries, plugin_mounted=os.path.ismount(PLUGIN_MOUNT))
        self.machine = replace(self.machine, gpus=gpus.gpus, driver=gpus.driver, cuda=libraries)

    def read_amd_gpus(self, *, are_needed: bool) -> None:
        """Read AMD's GPUs. If they are needed and none can be used, add a warning."""
        from entrypoint.machine.gpu.amdgpu import AmdReadings, read_gpus

        found = self.attempt("the GPUs", lambda: within(NVML_SECONDS, read_gpus), AmdReadings(None))
        self.machine = replace(self.machine, gpus=found.gpus)
        if found.gpus != () or not are_needed:
            return
        if found.is_denied:
            message = "this user may not open /dev/kfd or the GPUs' devices in /dev/dri"
            fix = "add the devices' groups with `--group-add`, or with a pod's `supplementalGroups`"
        else:
            message = "this is a ROCm build, but the container has no AMD GPU"
            fix = "run it with `--device /dev/kfd --device /dev/dri`, or request `amd.com/gpu`"
        self.findings.append(warning(codes.GPU_NONE, message, fix))


def read_platform(env: Mapping[str, str], root: Path = Path("/")) -> str:
    """Return the name of the container platform, or `none` outside a container."""
    cgroups = text_of(root / "proc/self/cgroup")
    if "KUBERNETES_SERVICE_HOST" in env or "kubepods" in cgroups:
        if os.path.exists(root / SERVICE_CA) or os.geteuid() >= FIRST_OPENSHIFT_UID:
            return "openshift"
        return "kserve" if "INFERENCE_SERVICE_NAME" in env else "kubernetes"
    if os.path.exists(root / "run/.containerenv") or env.get("container") == "podman":
        return "podman"
    if os.path.exists(root / ".dockerenv") or "/docker/" in cgroups or "/docker-" in cgroups:
        return "docker"
    # containerd leaves no marker of its own, so the launcher's images set this variable.
    return "docker" if env.get("container") in ("docker", "oci") else "none"
