"""The services of Compose files."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from entrypoint.documents import DocumentError, read_text
from entrypoint.request.manifests.compose_devices import devices_of
from entrypoint.request.manifests.compose_files import Project, Service, read_stacks
from entrypoint.request.manifests.container import DEFAULT_SHM, HIDDEN, Container, Probe
from entrypoint.request.manifests.files import ENGINE_SIGN, STANDARD_INPUT
from entrypoint.request.manifests.interpolation import read_env_file
from entrypoint.request.manifests.node import Node
from entrypoint.units import parse_cpus, parse_size

# `docker compose` merges these into a file of the default name.
OVERRIDES = {
    f"{stem}.{suffix}": (f"{stem}.override.yml", f"{stem}.override.yaml")
    for stem in ("compose", "docker-compose")
    for suffix in ("yaml", "yml")
}
_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|<>\\])+|([;&|<>])""", re.S)
_QUOTING = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.S)
_TESTED_PORT = re.compile(r"//(?:localhost|127\.0\.0\.1|0\.0\.0\.0):(\d{1,5})")

Mount = tuple[str, str, bool]  # a local path or nothing, the target, and whether it is read-only


def is_stack(document: Node) -> bool:
    """GitLab's CI files have an `include` too."""
    is_named = "compose" in os.path.basename(document.file) or document.file == STANDARD_INPUT
    return document["services"].is_table or (is_named and document["include"].is_list)


def stray_service(document: Node) -> Node | None:
    """An engine's, in the first format of Compose files, or in a snippet."""
    services = document.children() if "compose" in os.path.basename(document.file) else []
    return next((each for each in services if ENGINE_SIGN.search(each["image"].text or "")), None)


def services(
    stacks: Mapping[str, Sequence[Node]], env: Mapping[str, str]
) -> Iterator[tuple[str, Iterator[Container]]]:
    """Each service, with its file. A file that another takes in is checked as a part of that."""
    loaded: dict[str, dict[str, Service | DocumentError]] = {}
    taken_in: dict[str, str] = {}
    extended: set[tuple[str, str]] = set()
    for path, documents in stacks.items():
        project = Project()
        overrides = _override_of(path)
        loaders = project.services([*documents, *overrides], env)
        loaded[path] = {name: _attempt(load) for name, load in loaders.items()}
        own = os.path.realpath(path)
        parts = {*project.included, *(os.path.realpath(each.file) for each in overrides)}
        if own not in parts:  # else they include each other, and that is to be said
            taken_in |= dict.fromkeys(parts, path)
        extended |= project.extended
    projects = {path: loaded[path] for path in stacks if os.path.realpath(path) not in taken_in}
    fragments = _fragments(projects)
    for path, project_services in projects.items():
        for name, service in project_services.items():
            lacks = None
            if fragment := fragments.get((os.path.dirname(path), name)):
                lacks = None if fragment == path else f"what `-f {fragment}` may add"
            elif (os.path.realpath(path), name) in extended:
                lacks = "what the services that extend it add"
            yield path, _containers(service, path, lacks)


def _override_of(path: str) -> list[Node]:
    folder, name = os.path.split(path)
    for override in OVERRIDES.get(name, ()):
        with contextlib.suppress(DocumentError):  # reported where it is in the input
            return read_stacks(os.path.join(folder, override), folder)
    return []


def _attempt(load: Callable[[], Service]) -> Service | DocumentError:
    try:
        return load()
    except DocumentError as problem:
        return problem


def _fragments(
    projects: Mapping[str, Mapping[str, Service | DocumentError]],
) -> dict[tuple[str, str], str]:
    """The files that only add to a service, by their folder and its name."""
    return {
        (os.path.dirname(path), name): path
        for path, project_services in projects.items()
        for name, service in project_services.items()
        if isinstance(service, Service) and not _is_whole(service.node)
    }


def _is_whole(service: Node) -> bool:
    return bool(service["image"] or service["build"])


def _containers(
    service: Service | DocumentError, host: str, lacks: str | None
) -> Iterator[Container]:
    if isinstance(service, DocumentError):
        raise service
    if not _is_whole(service.node):
        lacks = "its image"
    yield replace(_container(service), host=host, lacks=service.lacks or lacks)


def _container(service: Service) -> Container:
    node = service.node
    env, variables, unseen_env = _environment(service)
    command, args = _words(node["entrypoint"]), _words(node["command"])
    limits, mounts = node["deploy.resources.limits"], list(_mounts(node))
    memory = limits["memory"] or node["mem_limit"]
    user = (node["user"].text or "").partition(":")[0]
    writable = (target for _, target, read_only in mounts if not read_only)
    check = node["healthcheck"]
    tested = _TESTED_PORT.search(" ".join(part.text or "" for part in check["test"].scalars()))
    targets = ((port["target"] or port).text or "" for port in node["ports"].items())
    ports = (re.search(r"(?:^|:)(\d{1,5})(?:/tcp)?$", target) for target in targets)
    wanted = [env.get("PREFLIGHT_CONFIG", ""), *(w for w in (*command, *args) if w.endswith(".sh"))]
    return Container(
        title=f"service {node.key}",
        platform="compose",
        node=node,
        image=node["image"].text,
        command=command,
        args=args,
        env=env,
        variables=variables,
        names=(node.key,),
        memory=_size(memory) or None,
        reserved=_size(node["deploy.resources.reservations.memory"] or node["mem_reservation"]),
        cpus=(limits["cpus"] or node["cpus"]).read(parse_cpus, "a number") or None,
        shm=_shm(node, mounts),
        devices=devices_of(node, env),
        uid=int(user[:10]) if user.isdecimal() else None,
        writable=(*writable, "/dev/shm") if node["read_only"].is_true else None,
        ports=tuple(int(port[1]) for port in ports if port),
        probes=(Probe(check, int(tested[1])),) if tested else (),
        files=dict(_files(wanted, mounts)),
        replicas=max(0, (node["deploy.replicas"] or node["scale"]).integer(1)),
        unseen_env=unseen_env,
        unseen_fields=("its memory limit",) if HIDDEN in (memory.text or "") else (),
    )


def _size(node: Node) -> int | None:
    return node.read(lambda text: parse_size(text, binary=True), "a size such as 4g")


def _shm(service: Node, mounts: Sequence[Mount]) -> int | None:
    is_shared = service["ipc"].text not in (None, "private", "shareable")
    if is_shared or any(target in ("/dev/shm", "/dev") for _, target, _ in mounts):
        return None
    return _size(service["shm_size"]) if service["shm_size"] else DEFAULT_SHM


def _words(node: Node) -> tuple[str, ...]:
    """Compose splits a string itself, and drops all from the first shell operator on."""
    if node.text is None:
        return node.words()
    words = []
    for word in _WORD.finditer(node.text):
        if word[1]:
            break
        words.append(_QUOTING.sub(_unquoted, word[0]))
    return tuple(words)


def _unquoted(match: re.Match[str]) -> str:
    if match[2] is not None:
        return re.sub(r"(?s)\\(.)", r"\1", match[2])
    return match[3] or match[1]


def _environment(service: Service) -> tuple[dict[str, str], dict[str, Node], tuple[str, ...]]:
    """The values, where each is written, and the files that are not here."""
    env: dict[str, str] = {}
    written, unseen = {}, []
    for file in service.node["env_file"].one_or_more():
        name = (file["path"] or file).text or ""
        values = read_env_file(os.path.join(file.source.folder, name), {**env, **service.variables})
        if values is None:
            unseen.append(f"the variables of {name}")
        env |= values or {}
    for item in service.node["environment"].parts():
        name, value = item.key, item.text
        if item.index is not None:
            name, equals, rest = (item.text or "").partition("=")
            value = rest if equals else None
        env[name] = service.variables.get(name, HIDDEN) if value is None else value
        written[name] = item
    return env, written, tuple(unseen)


def _mounts(service: Node) -> Iterator[Mount]:
    for item in service["tmpfs"].one_or_more():
        yield "", (item.text or "").partition(":")[0], False
    for item in service["volumes"].items():
        if item.text:
            source, target, modes = [*item.text.split(":"), "", ""][:3]
            target, is_read_only = target or source, "ro" in modes.split(",")
        else:
            source, target = item["source"].text or "", item["target"].text or ""
            is_read_only = item["read_only"].is_true
        local = os.path.join(item.source.folder, source) if source.startswith(".") else ""
        yield local, target.rstrip("/"), is_read_only


def _files(paths: Sequence[str], mounts: Sequence[Mount]) -> Iterator[tuple[str, str]]:
    for path in paths:
        for local, target, _ in mounts:
            if local and f"{path}/".startswith(f"{target}/"):
                with contextlib.suppress(DocumentError, ValueError):
                    yield path, read_text(local + path.removeprefix(target), allow_pipe=False)
