"""Read this machine, one fact at a time. A probe that fails costs one warning."""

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

NVML_SECONDS = 5  # eight GPUs without persistence mode take about 3
FILES_SECONDS = 10  # a dead network mount never answers
PLUGIN_MOUNT = "/usr/local/nvidia"

# Only OpenShift mounts a service CA beside the token.
SERVICE_CA = "var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt"
FIRST_OPENSHIFT_UID = 1_000_000_000  # where its per-namespace ranges begin


class Probes:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.machine = Machine()
        self.findings: list[Finding] = []
        self._has_host = False
        # Before any child of ours holds memory under them.
        self._limits = self.attempt("cgroups", cgroups.read_limits, cgroups.Limits())

    def attempt(self, what: str, probe: Callable[[], T], unknown: T) -> T:
        try:
            return probe()
        except Exception as failure:  # our own failure never stops a service
            message = f"could not read {what}: {failure}; checks that need it are skipped"
            fix = "if the start fails, report it with the output of `llm-entrypoint snapshot`"
            self.findings.append(warning(codes.PROBE_FAILED, message, fix))
            return unknown

    def read_host(self) -> None:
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
        """What an engine that writes caches and compiles code depends on."""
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
        from entrypoint.machine.gpu.nvml import NvmlReadings, read_gpus

        gpus = self.attempt("the GPUs", lambda: within(NVML_SECONDS, read_gpus), NvmlReadings(None))
        libraries = programs.read_cuda_libraries(self.env, gpus.driver_cuda)
        if len(gpus.gpus or ()) > 1:
            libraries = replace(libraries, plugin_mounted=os.path.ismount(PLUGIN_MOUNT))
        self.machine = replace(self.machine, gpus=gpus.gpus, driver=gpus.driver, cuda=libraries)

    def read_amd_gpus(self, *, are_needed: bool) -> None:
        from entrypoint.machine.gpu.amdgpu import AmdReadings, read_gpus

        found = self.attempt("the GPUs", lambda: within(NVML_SECONDS, read_gpus), AmdReadings(None))
        self.machine = replace(self.machine, gpus=found.gpus)
        if found.gpus != () or not are_needed:
            return
        if found.is_denied:
            message = "this user may not open /dev/kfd or the GPUs' devices in /dev/dri"
            fix = "add their groups, with `--group-add` or a pod's `supplementalGroups`"
        else:
            message = "this is a ROCm build, and the container has no AMD GPU"
            fix = "run it with `--device /dev/kfd --device /dev/dri`, or request `amd.com/gpu`"
        self.findings.append(warning(codes.GPU_NONE, message, fix))


def read_platform(env: Mapping[str, str], root: Path = Path("/")) -> str:
    cgroups = text_of(root / "proc/self/cgroup")
    if "KUBERNETES_SERVICE_HOST" in env or "kubepods" in cgroups:
        if os.path.exists(root / SERVICE_CA) or os.geteuid() >= FIRST_OPENSHIFT_UID:
            return "openshift"
        return "kserve" if "INFERENCE_SERVICE_NAME" in env else "kubernetes"
    if os.path.exists(root / "run/.containerenv") or env.get("container") == "podman":
        return "podman"
    if os.path.exists(root / ".dockerenv") or "/docker/" in cgroups or "/docker-" in cgroups:
        return "docker"
    # containerd leaves no marker of its own, so our images set this.
    return "docker" if env.get("container") in ("docker", "oci") else "none"
