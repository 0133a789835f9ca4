"""A place in a manifest. Whatever is absent reads as empty, and remembers the nearest line."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from entrypoint.documents import DocumentError, Table
from entrypoint.units import parse_boolean, parse_whole

T = TypeVar("T")


@dataclass(frozen=True)
class Node:
    value: Any
    file: str
    line: int = 1
    key: str = "the document"

    def __bool__(self) -> bool:
        return self.value not in (None, "", [], {})

    def __getitem__(self, path: str) -> "Node":
        """`spec.template` goes down two levels."""
        node = self
        for key in path.split("."):
            node = node.child(key)
        return node

    def child(self, key: str) -> "Node":
        table = self.value if isinstance(self.value, Table) else Table()
        return Node(table.get(key), self.file, table.lines.get(key, self.line), key)

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def text(self) -> str | None:
        return str(self.value) if isinstance(self.value, str) else None

    @property
    def is_true(self) -> bool:
        return bool(parse_boolean(self.text or ""))

    def children(self) -> list["Node"]:
        return [self.child(key) for key in self.value] if isinstance(self.value, Table) else []

    def items(self) -> list["Node"]:
        if self and not isinstance(self.value, list):
            raise DocumentError(f"{self.where}: `{self.key}` must be a list")
        return [
            Node(item, self.file, getattr(item, "line", self.line), self.key)
            for item in self.value or []
        ]

    def words(self) -> tuple[str, ...]:
        for item in self.items():
            if isinstance(item.value, Table | list):
                raise DocumentError(f"{item.where}: put this item of `{self.key}` in single quotes")
        return tuple(item.text or "" for item in self.items())

    def read(self, convert: Callable[[str], T | None], wanted: str) -> T | None:
        value = None if self.text is None else convert(self.text)
        if self and value is None:
            raise DocumentError(f"{self.where}: `{self.key}` must be {wanted}")
        return value

    def integer(self, default: int) -> int:
        value = self.read(parse_whole, "a whole number")
        return default if value is None else value

    def under(self, upper: "Node", *, joined: str | None = None) -> "Node":
        """As Kubernetes patches it: tables by key, and named items by name. The list at the
        key `joined` is appended to; any other is replaced."""
        if not upper or not self:
            return upper or self
        merged: Any = upper.value
        if isinstance(self.value, Table) and isinstance(upper.value, Table):
            merged = Table(upper.line)
            for key in self.value | upper.value:
                child = self.child(key).under(upper.child(key), joined=joined)
                merged[key], merged.lines[key] = child.value, child.line
        elif isinstance(self.value, list) and isinstance(upper.value, list):
            merged = (
                self.value + upper.value if self.key == joined else self._by_name(upper, joined)
            )
        return Node(merged, self.file, upper.line, upper.key)

    def _by_name(self, upper: "Node", joined: str | None) -> Any:
        named: dict[str, Node] = {}
        for item in self.items() + upper.items():
            name = item["mountPath"].text or item["name"].text
            if name is None:
                return upper.value
            named[name] = named[name].under(item, joined=joined) if name in named else item
        return [item.value for item in named.values()]
