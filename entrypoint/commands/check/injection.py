"""A launcher that a pod brings on a volume, as deploy/inject adds it."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from entrypoint.commands.check.engine_command import LAUNCHER, is_launcher, runs_a_program
from entrypoint.commands.check.manifests.container import Container
from entrypoint.commands.check.manifests.kubernetes.pods import mounts_of
from entrypoint.commands.check.manifests.node import Node
from entrypoint.commands.check.start import Start, start_of
from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.finding import Finding, error, warning
from entrypoint.engines.recognition import read_invocation

LABEL, FOLDER = "llm-entrypoint/inject", "/llm-entrypoint"  # as in deploy/inject


def starts_among(containers: Sequence[Container]) -> list[Start]:
    """Of one workload. The launcher makes a container an engine's, unless another one is."""
    pairs = [(each, start_of(_as_it_was(each))) for each in containers if not _only_copies(each)]
    starts = [_with_launcher(container, start) for container, start in pairs if start]
    for container in (each for each, start in pairs if start is None and _is_injected(each)):
        beside = [at for at, start in enumerate(starts) if start.container.pod is container.pod]
        for at in beside:
            starts[at] = replace(starts[at], launcher_went_to=container)
        if not beside and (start := _start_of_unknown_image(container)):
            starts.append(start)
    return starts


def _only_copies(container: Container) -> bool:
    """In Compose, that is a service of its own."""
    words = (*container.command, *container.args)
    return "copy-to" in words[:2]


def _is_injected(container: Container) -> bool:
    if container.pod is None or not is_launcher(container.command):
        return False
    return container.command[0].startswith(f"{FOLDER}/") or _volume_of(container) is not None


def _volume_of(container: Container) -> Node | None:
    """The one that the container's program lies on."""
    assert container.pod is not None
    mounts = mounts_of(container.node, container.pod)
    above = [path for path in mounts if container.command[0].startswith(f"{path}/")]
    return mounts[max(above, key=len)][1] if above else None


def _as_it_was(container: Container) -> Container:
    if not _is_injected(container):
        return container
    command = container.command[1:]
    if command and command[0].startswith("-"):
        return replace(container, command=(), args=(*command, *container.args))
    return replace(container, command=command)


def _with_launcher(container: Container, before: Start) -> Start:
    """It plans an engine that it is given. Any other program finds its links first on PATH."""
    if not _is_injected(container):
        is_pending = container.lacks is not None and _is_labelled(container)
        return replace(before, bypasses=before.bypasses and not is_pending)
    if not _runs_a_program(container):
        return replace(start_of(container) or before, guess=before.guess)
    words = (*container.command[1:], *container.args)
    is_given_engine = read_invocation(words).engine is not None
    return replace(before, container=container, bypasses=before.bypasses and not is_given_engine)


def _runs_a_program(container: Container) -> bool:
    before = _as_it_was(container)
    return bool(before.command) or runs_a_program(before.args)


def _start_of_unknown_image(container: Container) -> Start | None:
    start = start_of(container)
    if start is None:
        return None
    if _runs_a_program(container):
        return Start(container, start.engine, None)
    return replace(start, guess="the image's own entrypoint, which is replaced, may do more")


def _is_labelled(container: Container) -> bool:
    """On its workload, or on the pod's template, where the component does not look."""
    node = container.pod
    while node is not None and not node["metadata.labels"].child(LABEL).is_true:
        node = node.parent
    return node is not None


def offer(container: Container) -> str:
    """For the fix of a bypass, which needs a launcher to be there."""
    if LAUNCHER in (container.image or "") or _is_injected(container):
        return ""
    if container.pod is None:
        return "; if the image has no launcher, mount one into it"
    if container.platform == "kserve":
        return "; if the image has no launcher, add one as deploy/inject-examples/kserve.yaml does"
    return (
        "; if the image has no launcher, add one with the kustomize component deploy/inject and"
        f' the label `{LABEL}: "true"`'
    )


def of_injection(start: Start) -> Iterator[Finding]:
    container = start.container
    if container.lacks:  # which may be the very parts that we look for
        return
    if _is_injected(container):
        yield from _of_copy(container)
    elif start.launcher_went_to:
        yield _misplaced(start.launcher_went_to)
    elif _is_labelled(container):
        yield warning(
            codes.MANIFEST_INJECT,
            f"it is labelled {LABEL}, and the launcher has not been put in this container",
            "render it with the component deploy/inject, which reads the label of a Deployment,"
            " StatefulSet, DaemonSet, Job or Pod itself; add the launcher to other kinds by hand",
        )


def _of_copy(container: Container) -> Iterator[Finding]:
    volume, program = _volume_of(container), container.command[0]
    folder = posixpath.dirname(posixpath.dirname(program))
    fix = (
        f"mount one emptyDir at {folder} here and in an init container, which runs the launcher's"
        f" image with `args: [copy-to, {folder}]`"
    )
    if volume is None:
        message = f"no volume is mounted for {program}, so the image itself must hold it"
        yield warning(codes.MANIFEST_INJECT, message, fix)
    elif _stays_empty(volume, container):
        message = f"{program} lies on an emptyDir that no init container fills"
        yield error(codes.MANIFEST_INJECT, message, fix, rests_on=fact("the pod's volumes"))


def _stays_empty(volume: Node, container: Container) -> bool:
    assert container.pod is not None
    inits = container.pod["initContainers"].items()
    filled = {mount["name"].text for init in inits for mount in init["volumeMounts"].items()}
    is_empty_dir = any(each.key == "emptyDir" for each in volume.children())
    return is_empty_dir and volume["name"].text not in filled


def _misplaced(other: Container) -> Finding:
    message = f"the launcher was put in the container {other.names[0]}, and not in this one"
    fix = "list the engine's container first in the pod, and render it again"
    if _as_it_was(other).command:
        return warning(codes.MANIFEST_INJECT, message, fix)
    message += "; that container has lost its image's entrypoint"
    return error(codes.MANIFEST_INJECT, message, fix, rests_on=fact("the pod's commands"))
