"""Find the pods in a Kubernetes object, of a kind that we know or not."""

import re
from collections.abc import Iterator
from dataclasses import replace

from entrypoint.commands.check.manifests.container import DEFAULT_SHM, HIDDEN, Container
from entrypoint.commands.check.manifests.discovery import ENGINE_SIGN
from entrypoint.commands.check.manifests.kubernetes import kserve
from entrypoint.commands.check.manifests.kubernetes.objects import Objects
from entrypoint.commands.check.manifests.kubernetes.pods import Pod
from entrypoint.commands.check.manifests.node import Node
from entrypoint.commands.check.manifests.templates import filled
from entrypoint.util.documents import DocumentError
from entrypoint.util.words import closest

# Their controllers run the template as it is.
PLAIN_KINDS = (
    "Pod",
    "PodTemplate",
    "Deployment",
    "DeploymentConfig",
    "Rollout",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "JobSet",
    "Service",  # Knative's
)
BUILT_IN_APIS = ("v1", "apps/v1", "batch/v1")
WITHOUT_PODS = ("CustomResourceDefinition", "ConfigMap", "Secret")
# These route to a model, or measure one.
BESIDE_A_MODEL = re.compile(r"Route|Gateway|Monitor|Rule|Policy|Pool|Objective|Scale|Dashboard")
_MODEL_KEY = re.compile(r"model|engine|image|repository|chart|preset|ur[il]$|serveConfig", re.I)
_MODEL_VALUE = re.compile(r"\b(hf|huggingface)://|\.gguf\b|ray[.-](serve\.)?llm|\bmodel_id\b")
_HUB_ID = re.compile(r"[\w.-]+/[\w.-]+")
_NOT_A_ROLE = ("spec", "template", "podSpec", "podTemplate")


def containers(item: Node, objects: Objects) -> Iterator[Container]:
    kind = item["kind"].text
    pod = Pod(item["spec"], title_of(item), item, objects)
    if kserve.owns(item):
        yield from kserve.containers(pod)
    elif kind == "LeaderWorkerSet":
        yield from _group(pod)
    elif kind in PLAIN_KINDS:
        for spec in _pod_specs(item):
            yield from replace(pod, spec=spec).containers()
    elif kind not in WITHOUT_PODS:
        _reject_misspelt_kind(item)
        yield from _foreign(pod)


def _reject_misspelt_kind(item: Node) -> None:
    """No operator can add a kind to these groups."""
    kind, api = item["kind"], item["apiVersion"].text
    if api not in BUILT_IN_APIS or not any(_pod_specs(item)):
        return
    if meant := closest(kind.text or "", PLAIN_KINDS):
        raise DocumentError(f"{kind.where}: {api} has no kind {kind.text}; did you mean `{meant}`?")


def title_of(item: Node) -> str:
    return f"{item['kind'].text} {item['metadata.name'].text or 'unnamed'}"


def _group(pod: Pod) -> Iterator[Container]:
    group = pod.spec["leaderWorkerTemplate"]
    for role in ("leader", "worker"):
        injected = {
            "LWS_GROUP_SIZE": str(group["size"].integer(1)),
            "LWS_WORKER_INDEX": "1" if role == "worker" and group["leaderTemplate"] else "0",
            "LWS_LEADER_ADDRESS": "leader",
        }
        spec, title = group[f"{role}Template.spec"], f"{pod.title}, {role}"
        yield from replace(pod, spec=spec, title=title, injected=injected).containers()


def _pod_specs(node: Node) -> Iterator[Node]:
    if node["containers"]:
        yield node
        return
    for part in node.parts():
        if part.key not in ("metadata", "status") and part.text is None:
            yield from _pod_specs(part)


def _foreign(pod: Pod) -> Iterator[Container]:
    """An operator may add variables, and the command, GPUs and /dev/shm that its object lacks."""
    pod = replace(pod, is_foreign=True)
    if (pod.owner["kind"].text or "").startswith("Ray"):
        pod = replace(pod, injected={"RAY_NODE_COUNT": "1"})  # enough to show a cluster
    for spec, node in _foreign_containers(pod.spec):
        roles = [str(step) for step in spec.path if step not in _NOT_A_ROLE]
        title = f"{pod.title}, {'.'.join(roles)}" if roles else pod.title
        container = replace(pod, spec=spec, title=title).container(node).open_to_gpus()
        if container.shm == DEFAULT_SHM:
            container = replace(container, shm=None)
        if not container.command and not container.args:  # KubeRay's, for one, is `ray start`
            container = replace(container, command=(HIDDEN,))
        yield filled(container, lambda _: HIDDEN)


def _foreign_containers(node: Node) -> Iterator[tuple[Node, Node]]:
    """Each with its pod. Some kinds hold one outside any list, such as OME's `runner`."""
    for part in node.parts():
        if part.key == "containers" and part.is_list:
            yield from ((node, item) for item in part.items() if item.is_table)
        elif _is_container(part):
            yield node, part
        elif part.text is None and part.key != "initContainers":
            yield from _foreign_containers(part)


def _is_container(node: Node) -> bool:
    words = [node[key] for key in ("command", "args") if node[key]]
    is_named = node.key in ("runner", "container", "mainContainer")
    has_image = bool(node["image"].text)
    if not all(each.is_list for each in words) or node["env"].is_table:
        return False
    return (is_named and bool(has_image or words)) or (has_image and bool(node["command"]))


def model_held_by(item: Node) -> Node | None:
    """What names a model or an engine, in an object that has no engine's container."""
    kind = item["kind"].text or ""
    if kind in (*PLAIN_KINDS, *WITHOUT_PODS, "LeaderWorkerSet") or BESIDE_A_MODEL.search(kind):
        return None
    return kserve.model_held_by(item) if kserve.owns(item) else model_named_in(item)


def model_named_in(item: Node) -> Node | None:
    kind = item["kind"].text or ""
    for node in item.scalars():
        text, is_label = node.text or "", "metadata" in node.path
        if kind.startswith("Ray") and node.key == "nvidia.com/gpu" and text != "0":
            return node
        names_model = any("model" in str(step).lower() for step in (kind, *node.path[-2:]))
        if is_label or not (names_model or _MODEL_KEY.search(node.key)):
            continue
        is_hub_id = names_model and node.key != "apiVersion" and _HUB_ID.fullmatch(text)
        if is_hub_id or ENGINE_SIGN.search(text) or _MODEL_VALUE.search(text):
            return node
    return None
