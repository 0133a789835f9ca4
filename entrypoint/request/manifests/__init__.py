"""The containers of a Kubernetes or Compose manifest."""

import re
import sys

from entrypoint import documents
from entrypoint.documents import DocumentError, Table
from entrypoint.request.manifests import compose, kubernetes
from entrypoint.request.manifests.container import Container
from entrypoint.request.manifests.node import Node

STANDARD_INPUT = "<stdin>"
# KServe's own {{.Name}} and chat templates have double braces too, so look for Helm's objects.
_HELM = re.compile(r'(?m)^[^#\n]*\{\{[^}\n]*(\.(Values|Release|Chart)\b|(include|template) ")')


def read_containers(path: str) -> list[Container]:
    name = STANDARD_INPUT if path == "-" else path
    if path == "-":
        text = documents.decode(sys.stdin.buffer.read(documents.MAX_BYTES + 1), name)
    else:
        text = documents.read_text(path)
    nodes = [Node(document, name) for document in _rendered(text, name)]
    objects = [item for node in nodes for item in kubernetes.objects_in(node)]
    stacks = [node for node in nodes if isinstance(node["services"].value, Table)]
    if any(item["kind"].text in ("Kustomization", "Component") for item in objects):
        fix = "pipe `kubectl kustomize FOLDER` into `check -`"
        raise DocumentError(f"{name} is an unrendered kustomization; {fix}")
    if not objects and not stacks:
        raise DocumentError(f"{name} is not a Kubernetes or Compose manifest")
    services = [service for stack in stacks for service in compose.containers(stack)]
    containers = [*kubernetes.containers(objects), *services]
    if any("{{" in (container.image or "") for container in containers):
        raise _unrendered(name)
    return containers


def _rendered(text: str, name: str) -> list[object]:
    if _HELM.search(text):
        raise _unrendered(name)
    try:
        return documents.parse(text, name)
    except DocumentError:
        if re.search(r"(?m)(^|: |- ) *\{[{%]", text):
            raise _unrendered(name) from None
        raise


def _unrendered(name: str) -> DocumentError:
    return DocumentError(f"{name} is an unrendered template; pipe `helm template` into `check -`")
