"""The services of Compose files."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from entrypoint.commands.check.manifests.compose.project import Project, Service, read_stacks
from entrypoint.commands.check.manifests.compose.service_container import container_of
from entrypoint.commands.check.manifests.container import Container
from entrypoint.commands.check.manifests.discovery import ENGINE_SIGN, STANDARD_INPUT
from entrypoint.commands.check.manifests.node import Node
from entrypoint.commands.check.manifests.private import of_variables
from entrypoint.util.documents import DocumentError
from entrypoint.util.masking import mask

DEFAULT_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
# `docker compose` merges the first of these that is there into a file of any default name.
OVERRIDES = (
    "compose.override.yml",
    "compose.override.yaml",
    "docker-compose.override.yml",
    "docker-compose.override.yaml",
)
# What a refusal may turn on, and a second `-f` file need not repeat.
INHERITED = (
    "deploy.resources.reservations.devices",
    "gpus",
    "runtime",
    "devices",
    "ipc",
    "shm_size",
)

_SECTION = re.compile(r"version|name|include|services|networks|volumes|configs|secrets|models|x-.*")
_OF_KUBERNETES = ("args", "env", "resources")

Services = Mapping[str, Service | DocumentError]


def is_stack(document: Node) -> bool:
    """GitLab's CI files have an `include` too, and a chart's values may have `services`."""
    services = document["services"]
    if "compose" in os.path.basename(document.file) or document.file == STANDARD_INPUT:
        return services.is_table or document["include"].is_list
    if not services.is_table or not all(map(_SECTION.fullmatch, document.value)):
        return False
    return not any(service[key] for service in services.children() for key in _OF_KUBERNETES)


def stray_service(document: Node) -> Node | None:
    """An engine's, in the first format of Compose files, or in a snippet."""
    services = document.children() if "compose" in os.path.basename(document.file) else []
    return next((each for each in services if ENGINE_SIGN.search(each["image"].text or "")), None)


def services(
    stacks: Mapping[str, Sequence[Node]], env: Mapping[str, str]
) -> Iterator[tuple[str, Iterator[Container]]]:
    """Each service, with its file. A file that another takes in is checked as a part of that."""
    loaded: dict[str, Services] = {}
    taken_in: dict[str, str] = {}
    extended: set[tuple[str, str]] = set()
    for path, documents in stacks.items():
        project = Project()
        overrides = _override_of(path)
        loaders = project.services([*documents, *overrides], env)
        loaded[path] = {name: _attempt(load, project) for name, load in loaders.items()}
        own = os.path.realpath(path)
        parts = {*project.included, *(os.path.realpath(each.file) for each in overrides)}
        if own not in parts:  # else they include each other, and that is to be said
            taken_in |= dict.fromkeys(parts, path)
        extended |= project.extended
    projects = {path: loaded[path] for path in stacks if os.path.realpath(path) not in taken_in}
    fragments = _fragments(projects)
    for path, project_services in projects.items():
        for name, service in project_services.items():
            other = fragments.get((os.path.dirname(path), name)) or _base_of(path, name, projects)
            lacks = None
            if other:
                lacks = f"what `-f {other}` may add"
            elif (os.path.realpath(path), name) in extended:
                lacks = "what the services that extend it add"
            yield path, _containers(service, path, lacks)


def _override_of(path: str) -> list[Node]:
    folder, name = os.path.split(path)
    for override in OVERRIDES if name in DEFAULT_NAMES else ():
        with contextlib.suppress(DocumentError):  # reported where it is in the input
            return read_stacks(os.path.join(folder, override), folder)
    return []


def _attempt(load: Callable[[], Service], project: Project) -> Service | DocumentError:
    try:
        return load()
    except DocumentError as problem:  # it may name a file or a service by a variable's value
        return DocumentError(mask(str(problem), of_variables(project.variables)))


def _base_of(path: str, name: str, projects: Mapping[str, Services]) -> str | None:
    """The default file beside `path`, where that gives the same service something that it lacks."""
    own = projects[path][name]
    for default in DEFAULT_NAMES:
        beside = os.path.join(os.path.dirname(path), default)
        base = projects.get(beside, {}).get(name)
        if not isinstance(base, Service) or not isinstance(own, Service):
            continue
        if any(base.node[key] and not own.node[key] for key in INHERITED):
            return beside
    return None


def _fragments(projects: Mapping[str, Services]) -> dict[tuple[str, str], str]:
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
    container = replace(container_of(service), lacks=service.lacks or lacks)
    is_placed = service.node["deploy.placement"]  # by Swarm, on a host of its own choice
    yield container if is_placed else replace(container, host=host)
