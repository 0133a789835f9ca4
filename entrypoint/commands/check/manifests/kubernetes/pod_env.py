"""A Kubernetes container's variables, as the kubelet works them out."""

import math
import re
from collections.abc import Mapping

from entrypoint.commands.check.manifests.container import HIDDEN, LONGEST_VALUE
from entrypoint.commands.check.manifests.kubernetes.objects import Objects
from entrypoint.commands.check.manifests.node import Node
from entrypoint.util.units import parse_cpus, parse_size

_REFERENCE = re.compile(r"\$\$|\$\(([\w.-]+)\)")
# By the kubelet, for each Service, and by the controller of an indexed Job.
_INJECTED = re.compile(r"\w+_SERVICE_(HOST|PORT\w*)|JOB_COMPLETION_INDEX")
_POD_FIELD = re.compile(r"metadata\.(labels|annotations)\['(.+)'\]")


def config_map(reference: Node, user: Node, objects: Objects) -> dict[str, str] | None:
    """None where it is not in the input."""
    found = objects.named(user, reference["name"].text, "ConfigMap") if reference else None
    return {item.key: item.text or "" for item in found["data"].children()} if found else None


class Environment:
    def __init__(self, container: Node, pod: Node, owner: Node, objects: Objects) -> None:
        self._container, self._pod, self._owner, self._objects = container, pod, owner, objects
        self._is_open = False
        self.values: dict[str, str] = {}
        self.unseen: list[str] = []

    def read(self, injected: Mapping[str, str], is_open: bool) -> None:
        """With `is_open`, a controller may inject others."""
        container, self._is_open = self._container, is_open
        self.values |= injected
        for source in container["envFrom"].items():
            self._add_all(source)
        for item in container["env"].items():
            source, value = item["valueFrom"], item["value"].text or ""
            self.values[item["name"].text or ""] = (
                self._value_from(source) if source else self.expanded(value)
            )

    def expanded(self, text: str) -> str:
        """Kubernetes leaves a name that it does not know as it is."""
        uses = text.count("$(")

        def value(match: re.Match[str]) -> str:
            if not match[1]:
                return "$"
            may_be_set = self._is_open or _INJECTED.fullmatch(match[1])
            known = self.values.get(match[1], HIDDEN if may_be_set else match[0])
            return known if len(known) * uses <= LONGEST_VALUE else HIDDEN

        return _REFERENCE.sub(value, text)

    def _add_all(self, source: Node) -> None:
        data = config_map(source["configMapRef"], self._owner, self._objects)
        if data is None:
            kind = "ConfigMap" if source["configMapRef"] else "Secret"
            name = (source["configMapRef"] or source["secretRef"])["name"].text
            self.unseen.append(f"the variables of {kind} {name}")
            self._is_open = True
        prefix = source["prefix"].text or ""
        self.values |= {prefix + key: value for key, value in (data or {}).items()}

    def _value_from(self, source: Node) -> str:
        if reference := source["configMapKeyRef"]:
            data = config_map(reference, self._owner, self._objects) or {}
            return data.get(reference["key"].text or "", HIDDEN)
        if reference := source["resourceFieldRef"]:
            return self._resource(reference)
        path = source["fieldRef.fieldPath"].text or ""
        if path == "metadata.namespace":
            return self._owner[path].text or HIDDEN
        if (field := _POD_FIELD.fullmatch(path)) and self._pod.parent is not None:
            return self._pod.parent["metadata"][field[1]].child(field[2]).text or HIDDEN
        return HIDDEN

    def _resource(self, reference: Node) -> str:
        """In units of the divisor, rounded up. With no limit it is the node's, so unknown."""
        container = self._container
        if name := reference["containerName"].text:
            named = (item for item in self._pod["containers"].items() if item["name"].text == name)
            container = next(named, container)
        bound, _, resource = (reference["resource"].text or "").partition(".")
        limit = container["resources.limits"].child(resource)
        if bound == "requests":  # a request defaults to the limit
            amount = (container["resources.requests"].child(resource) or limit).text or "0"
        else:
            amount = (limit or self._pod["resources.limits"].child(resource)).text or ""
        parse = parse_cpus if resource == "cpu" else parse_size
        size, divisor = parse(amount), parse(reference["divisor"].text or "1")
        if size is None or divisor is None:
            return HIDDEN
        return str(math.ceil(round(size / (divisor or 1), 9)))
