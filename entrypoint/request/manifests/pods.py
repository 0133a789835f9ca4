"""The containers of a Kubernetes pod spec."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from entrypoint.request.manifests.container import DEFAULT_SHM, HIDDEN, Container, Probe
from entrypoint.request.manifests.node import Node
from entrypoint.units import parse_cpus, parse_size

ACCELERATORS = {
    "amd.com": "rocm",
    "gpu.intel.com": "xpu",
    "habana.ai": "gaudi",
    "google.com": "tpu",
}
READ_ONLY_VOLUMES = ("configMap", "secret", "projected", "downwardAPI", "image")
MOST_GPUS = 1024
LONGEST_VALUE = 2**17  # Linux takes no longer argument or variable


@dataclass(frozen=True)
class Pod:
    spec: Node
    title: str
    config_maps: Mapping[str, Node]
    injected: Mapping[str, str] = field(default_factory=dict)  # by the controller
    platform: str = "kubernetes"

    def containers(self) -> Iterator[Container]:
        return map(self._container, self.spec["containers"].items())

    def _container(self, node: Node) -> Container:
        env, limits = self._env(node), node["resources.limits"]
        security = self.spec["securityContext"].under(node["securityContext"])
        memory = limits["memory"].read(parse_size, "a quantity such as 4Gi") or None
        mounts = self._mounts(node)
        writable = (
            path
            for path, (mount, volume) in mounts.items()
            if not mount["readOnly"].is_true and not any(volume[key] for key in READ_ONLY_VOLUMES)
        )
        makers = (limit.key.partition("/")[0] for limit in limits.children())
        ports = [(p["name"].text, p["containerPort"].integer(0)) for p in node["ports"].items()]
        return Container(
            title=f"{self.title}, container {node['name'].text or 'unnamed'}",
            platform=self.platform,
            node=node,
            image=node["image"].text,
            command=tuple(_expanded(word, env) for word in node["command"].words()),
            args=tuple(_expanded(word, env) for word in node["args"].words()),
            env=env,
            memory=memory,
            cpus=limits["cpu"].read(parse_cpus, "a number such as 2 or 500m") or None,
            shm=self._shm(mounts, memory),
            gpus=self._gpus(node, env),
            accelerator=next((ACCELERATORS[m] for m in makers if m in ACCELERATORS), None),
            uid=security["runAsUser"].integer(0) if security["runAsUser"] else None,
            writable=(*writable, "/dev/shm")
            if security["readOnlyRootFilesystem"].is_true
            else None,
            ports=tuple(number for _, number in ports),
            probes=tuple(_probes(node, dict(ports))),
            files=dict(self._files(mounts)),
        )

    def _data(self, reference: Node) -> dict[str, str]:
        config_map = self.config_maps.get(reference["name"].text or "")
        return {item.key: item.text or "" for item in config_map.children()} if config_map else {}

    def _env(self, node: Node) -> dict[str, str]:
        env = dict(self.injected)
        for source in node["envFrom"].items():
            prefix = source["prefix"].text or ""
            env |= {
                prefix + key: value for key, value in self._data(source["configMapRef"]).items()
            }
        for item in node["env"].items():
            source, value = item["valueFrom"], _expanded(item["value"].text or "", env)
            if reference := source["configMapKeyRef"]:
                value = self._data(reference).get(reference["key"].text or "", HIDDEN)
            elif (resource := source["resourceFieldRef.resource"].text) is not None:
                value = node["resources"][resource].text or HIDDEN
            elif source:
                value = HIDDEN
            env[item["name"].text or ""] = value
        return env

    def _mounts(self, node: Node) -> dict[str, tuple[Node, Node]]:
        volumes = {volume["name"].text: volume for volume in self.spec["volumes"].items()}
        return {
            posixpath.normpath(mount["mountPath"].text or "/"): (
                mount,
                volumes.get(mount["name"].text, mount["volume"]),
            )
            for mount in node["volumeMounts"].items()
        }

    def _files(self, mounts: Mapping[str, tuple[Node, Node]]) -> Iterator[tuple[str, str]]:
        for path, (mount, volume) in mounts.items():
            for key, text in self._data(volume["configMap"]).items():
                if mount["subPath"].text in (None, key):
                    yield path if mount["subPath"] else posixpath.join(path, key), text

    def _shm(self, mounts: Mapping[str, tuple[Node, Node]], memory: int | None) -> int | None:
        if "/dev/shm" not in mounts:
            return None if self.spec["hostIPC"].is_true else DEFAULT_SHM
        folder = mounts["/dev/shm"][1]["emptyDir"]
        size = folder["sizeLimit"].read(parse_size, "a quantity such as 1Gi")
        is_tmpfs = folder["medium"].text == "Memory"
        return min(filter(None, (size, memory)), default=None) if is_tmpfs else None

    def _gpus(self, node: Node, env: Mapping[str, str]) -> int | None:
        asked = node["resources.requests"].under(node["resources.limits"]).children()
        counts = [
            item.integer(0) for item in asked if re.match(r"nvidia\.com/(?!gpu[mc])", item.key)
        ]
        if any(counts):
            return min(sum(counts), MOST_GPUS)
        # A claim, a runtime class or another scheduler can supply GPUs that no limit counts.
        other_ways = (node["resources.claims"], self.spec["runtimeClassName"])
        shared = any("gpu" in item.key and item.text != "0" for item in asked)
        return None if any(other_ways) or shared or "NVIDIA_VISIBLE_DEVICES" in env else 0


def _expanded(text: str, env: Mapping[str, str]) -> str:
    """Kubernetes leaves a name that it does not know as it is."""

    def value(match: re.Match[str]) -> str:
        known = env.get(match[1], match[0]) if match[1] else "$"
        return known if len(known) * text.count("$(") <= LONGEST_VALUE else HIDDEN

    return re.sub(r"\$\$|\$\(([\w.-]+)\)", value, text)


def _probes(container: Node, ports: Mapping[str | None, int]) -> Iterator[Probe]:
    # A startup probe holds the liveness probe off.
    first_to_kill = "startupProbe" if container["startupProbe"] else "livenessProbe"
    for key in ("startupProbe", "livenessProbe", "readinessProbe"):
        if not (probe := container[key]):
            continue
        port = (probe["httpGet.port"] or probe["tcpSocket.port"]).text
        # The defaults are Kubernetes' own.
        tries = probe["periodSeconds"].integer(10) * probe["failureThreshold"].integer(3)
        yield Probe(
            probe,
            int(port[:9]) if port and port.isdecimal() else port and ports.get(port, port),
            probe["initialDelaySeconds"].integer(0) + tries if key == first_to_kill else None,
            connects_only=bool(probe["tcpSocket"]),
        )
