"""The services of a Compose file."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from entrypoint.documents import DocumentError, Scalar, Table, read_text
from entrypoint.request.manifests.container import DEFAULT_SHM, HIDDEN, Container, Probe
from entrypoint.request.manifests.node import Node
from entrypoint.request.manifests.pods import MOST_GPUS
from entrypoint.request.splitting import split_words, substitute, unquote
from entrypoint.units import parse_cpus, parse_size


def containers(stack: Node) -> Iterator[Container]:
    folder = os.path.dirname(stack.file)
    variables = _env_file(os.path.join(folder, ".env"))
    services = replace(stack, value=_interpolated(stack.value, variables))["services"]
    for service in services.children():
        extends = service["extends"]
        if base := not extends["file"] and (extends.text or extends["service"].text):
            service = services.child(base).under(service)
        yield _service(service, folder)


def _interpolated(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, Table):
        value.update({key: _interpolated(item, variables) for key, item in value.items()})
    elif isinstance(value, list):
        return [_interpolated(item, variables) for item in value]
    elif isinstance(value, Scalar):
        filled = Scalar(substitute(value, variables, HIDDEN))
        filled.line = value.line
        return filled
    return value


def _env_file(path: str) -> dict[str, str]:
    with contextlib.suppress(DocumentError):  # it may only exist where the stack runs
        lines = re.findall(r"(?m)^ *(?:export )?(\w+) *=(.*?)(?: #.*)?$", read_text(path))
        return {name: unquote(value) for name, value in lines}
    return {}


def _known(node: Node) -> Node:
    return replace(node, value=None) if HIDDEN in (node.text or "") else node


def _size(node: Node) -> int | None:
    return _known(node).read(lambda text: parse_size(text, binary=True), "a size such as 4g")


def _list(node: Node) -> list[Node]:
    return [node] if node.text else node.items()


def _words(node: Node) -> tuple[str, ...]:
    return tuple(split_words(node.text)) if node.text else node.words()


def _service(service: Node, folder: str) -> Container:
    limits, env = service["deploy.resources.limits"], _env(service, folder)
    user = (service["user"].text or "").partition(":")[0]
    mounts = list(_mounts(service))
    writable = (target for _, target, read_only in mounts if not read_only)
    shares_shm = service["ipc"].text not in (None, "private", "shareable")
    own_shm = not shares_shm and all(target != "/dev/shm" for _, target, _ in mounts)
    check = service["healthcheck"]
    tested = re.search(
        r"//(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d{1,5})", str(check["test"].value)
    )
    targets = ((port["target"] or port).text or "" for port in service["ports"].items())
    ports = (re.search(r"(?:^|:)(\d{1,5})(?:/tcp)?$", target) for target in targets)
    files = {}
    for source, target, _ in mounts:
        if source.startswith(".") and env.get("PREFLIGHT_CONFIG", "").startswith(target):
            with contextlib.suppress(DocumentError):
                below = env["PREFLIGHT_CONFIG"].removeprefix(target)
                files[target + below] = read_text(os.path.join(folder, source + below))
    shm = _size(service["shm_size"]) if own_shm and service["shm_size"] else DEFAULT_SHM
    return Container(
        title=f"service {service.key}",
        platform="compose",
        node=service,
        image=service["image"].text,
        command=_words(service["entrypoint"]),
        args=_words(service["command"]),
        env=env,
        memory=_size(limits["memory"] or service["mem_limit"]) or None,
        cpus=_known(limits["cpus"] or service["cpus"]).read(parse_cpus, "a number") or None,
        shm=shm if own_shm else None,
        gpus=_gpus(service, env),
        uid=int(user[:10]) if user.isdecimal() else None,
        writable=(*writable, "/dev/shm") if service["read_only"].is_true else None,
        ports=tuple(int(port[1]) for port in ports if port),
        probes=(Probe(check, int(tested[1])),) if tested else (),
        files=files,
    )


def _env(service: Node, folder: str) -> dict[str, str]:
    env: dict[str, str] = {}
    for file in _list(service["env_file"]):
        env |= _env_file(os.path.join(folder, (file["path"] or file).text or ""))
    given = service["environment"]
    if isinstance(given.value, Table):
        return env | {i.key: HIDDEN if i.text is None else i.text for i in given.children()}
    pairs = (word.partition("=") for word in given.words())
    return env | {name: value if equals else HIDDEN for name, equals, value in pairs}


def _mounts(service: Node) -> Iterator[tuple[str, str, bool]]:
    """The source, the target, and whether it is read-only."""
    for item in _list(service["tmpfs"]):
        yield "", (item.text or "").partition(":")[0], False
    for item in service["volumes"].items():
        if item.text:
            source, target, modes = [*item.text.split(":"), "", ""][:3]
            yield source, (target or source).rstrip("/"), "ro" in modes.split(",")
        else:
            yield item["source"].text or "", item["target"].text or "", item["read_only"].is_true


def _gpus(service: Node, env: Mapping[str, str]) -> int | None:
    requests = _list(service["gpus"]) + service["deploy.resources.reservations.devices"].items()
    counts = [len(r["device_ids"].items()) or (r["count"] or r).text or "all" for r in requests]
    by_other_means = service["runtime"] or "nvidia" in str(service["devices"].value)
    if by_other_means or "NVIDIA_VISIBLE_DEVICES" in env:
        return None
    if not all(str(count).isdecimal() for count in counts):
        return None
    return min(sum(int(str(count)[:6]) for count in counts), MOST_GPUS)
