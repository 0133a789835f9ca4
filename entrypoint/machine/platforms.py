"""Which platform this is. Rules use the name only to word a fix."""

import os
from collections.abc import Mapping
from pathlib import Path

from entrypoint.machine.kernel_files import text_of

# Only OpenShift mounts a service CA beside the token.
SERVICE_CA = "var/run/secrets/kubernetes.io/serviceaccount/service-ca.crt"
FIRST_OPENSHIFT_UID = 1_000_000_000  # where its per-namespace ranges begin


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
