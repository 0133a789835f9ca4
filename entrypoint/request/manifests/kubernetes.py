"""Find the pods in Kubernetes objects."""

from collections.abc import Iterator, Mapping, Sequence

from entrypoint.request.manifests import kserve
from entrypoint.request.manifests.container import Container
from entrypoint.request.manifests.node import Node
from entrypoint.request.manifests.pods import Pod


def objects_in(document: Node) -> Iterator[Node]:
    kind = document["kind"].text
    if isinstance(document.value, list):
        for item in document.items():
            yield from objects_in(item)
    elif kind and kind.endswith("List"):
        yield from objects_in(document["items"])
    elif kind:
        yield document


def containers(objects: Sequence[Node]) -> Iterator[Container]:
    config_maps = {
        item["metadata.name"].text or "": item["data"]
        for item in objects
        if item["kind"].text == "ConfigMap"
    }
    for item in objects:
        kind = item["kind"].text
        title = f"{kind} {item['metadata.name'].text or 'unnamed'}"
        if kind in kserve.KINDS:
            yield from kserve.containers(item, objects, Pod(item["spec"], title, config_maps))
        elif kind == "LeaderWorkerSet":
            yield from _group(item["spec.leaderWorkerTemplate"], title, config_maps)
        else:
            spec = item["spec"] if kind == "Pod" else item["spec.template.spec"]
            yield from Pod(spec, title, config_maps).containers()


def _group(group: Node, title: str, config_maps: Mapping[str, Node]) -> Iterator[Container]:
    for role in ("leader", "worker"):
        injected = {
            "LWS_GROUP_SIZE": str(group["size"].integer(1)),
            "LWS_WORKER_INDEX": "1" if role == "worker" and group["leaderTemplate"] else "0",
            "LWS_LEADER_ADDRESS": "leader",
        }
        spec = group[f"{role}Template.spec"]
        yield from Pod(spec, f"{title}, {role}", config_maps, injected).containers()
