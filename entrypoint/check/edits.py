"""Turn a finding's fix into the YAML to paste, and the line where it goes."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from entrypoint.changes import (
    Action,
    Change,
    DropFlag,
    MountEmptyDir,
    Reword,
    SetEnv,
    SetField,
    SetFlag,
    UnsetEnv,
)
from entrypoint.plan import Finding
from entrypoint.request.manifests.container import Container
from entrypoint.request.manifests.node import Node

_FLAG_OR_VARIABLE = re.compile(r"(?<![\w-])--[a-z][\w-]+|\b[A-Z]+(?:_[A-Z0-9]+)+\b")


@dataclass(frozen=True)
class Edit:
    line: int
    action: str
    yaml: str | None = None

    def __str__(self) -> str:
        return f"{self.action} `{self.yaml}`" if self.yaml else self.action


def edits_for(finding: Finding, container: Container) -> list[Edit]:
    """The repair that the launcher would make itself, else the fix's first way out."""
    place = _Place(container)
    if finding.changes and finding.level == "change":
        edits = list(place.edits(finding.changes))
        # What is only added follows from the pod's facts, and is better chosen at each start.
        return [] if all(edit.action.endswith("add") for edit in edits) else edits
    if finding.fix is None:
        return []
    named = (place.find(name) for name in _FLAG_OR_VARIABLE.findall(finding.message))
    line = next((node.line for node in named if node), container.node.line)
    return list(place.edits(finding.fix.actions)) or [Edit(line, "")]


class _Place:
    def __init__(self, container: Container) -> None:
        self.node, self.is_compose = container.node, container.platform == "compose"
        keys = ("command", "entrypoint") if self.is_compose else ("args", "command")
        self.args = self.node[keys[0]] or self.node[keys[1]] or self.node[keys[0]]
        self.env = self.node["environment" if self.is_compose else "env"]

    def find(self, name: str) -> Node | None:
        """The last item that sets a flag or a variable."""
        parent = self.args if name.startswith("-") else self.env
        items = parent.items() if isinstance(parent.value, list) else parent.children() or [parent]
        sets = re.compile(rf"(^|\s){re.escape(name)}(=|\s|$)")
        for item in reversed(items):
            if sets.search(item["name"].text or f"{item.key} {item.text}"):
                return item
        return None

    def edits(self, actions: Iterable[Action | Change]) -> Iterator[Edit]:
        for action in actions:
            match action:
                case SetFlag():
                    yield self._flags(action.words)
                case SetEnv(name, value):
                    yield self._variable(name, value)
                case Reword(old, new) if new:
                    yield self._flags(new, *old[:1])
                case DropFlag(name) | UnsetEnv(name) | Reword((name, *_), _):
                    if found := self.find(name.partition("=")[0]):
                        yield Edit(found.line, f"remove {name.partition('=')[0]}")
                case MountEmptyDir(path):
                    name, line = path.rpartition("/")[2], self.node["volumeMounts"].line
                    mount = f"- {{name: {name}, mountPath: {path}}}"
                    yield Edit(line, "to volumeMounts, add", mount)
                    yield Edit(line, "to the pod's volumes, add", f"- {{name: {name}, {action}}}")
                case SetField(key):
                    nearest = (
                        self.node[key] or self.node["livenessProbe" if "Probe" in key else key]
                    )
                    yield Edit(
                        nearest.line, "merge in" if key == "resources" else "set", str(action)
                    )

    def _flags(self, words: Sequence[str], old: str | None = None) -> Edit:
        found = self.find((old or words[0]).partition("=")[0])
        line, action = (found.line, "replace it with") if found else (self.args.line, "add")
        if isinstance(self.args.value, str):
            return Edit(line, f"in {self.args.key}, {action}", " ".join(words))
        items = "\n".join(f"- {_scalar(word)}" for word in words)
        return Edit(line, f"in {self.args.key}, {action}", items)

    def _variable(self, name: str, value: str) -> Edit:
        found = self.find(name)
        line, action = (found.line, "replace it with") if found else (self.env.line, "add")
        if not self.is_compose:
            text = f"- {{name: {name}, value: {json.dumps(value)}}}"
        elif isinstance(self.env.value, list):
            text = f"- {_scalar(f'{name}={value}')}"
        else:
            text = f"{name}: {json.dumps(value)}"
        return Edit(line, f"in {self.env.key}, {action}", text)


def _scalar(text: str) -> str:
    """Numbers and words such as `on` must stay text."""
    return text if re.fullmatch(r"--[\w=./-]+|[A-Z_]+=[\w./-]*", text) else json.dumps(text)
