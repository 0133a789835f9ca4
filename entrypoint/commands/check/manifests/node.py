"""A place in a manifest. Whatever is absent reads as empty, and remembers the nearest line."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from entrypoint.util.documents import DocumentError, LinedMapping
from entrypoint.util.units import parse_boolean, parse_whole

T = TypeVar("T")


@dataclass(frozen=True)
class SourceFile:
    file: str
    document: int = 0  # its place in the file
    folder: str = ""  # where its relative paths start
    template: str | None = None  # that Helm rendered it from


class MergedTable(dict[str, "Node"]):
    """Each entry keeps the place where it was written."""


class MergedList(list["Node"]):
    """Each item keeps the place where it was written."""


@dataclass(slots=True, eq=False)
class Node:
    value: Any
    source: SourceFile
    line: int = 1
    key: str = "the document"
    parent: "Node | None" = field(default=None, repr=False)
    index: int | None = None  # of a list's item
    written: Any = None  # what the file holds at this place, where `value` is merged

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, path: str) -> "Node":
        """`spec.template` goes down two levels."""
        key, _, below = path.partition(".")
        return self.child(key)[below] if below else self.child(key)

    def child(self, key: str) -> "Node":
        table = self.value
        if not isinstance(table, dict) or key not in table:
            return Node(None, self.source, self.line, key, self)
        if isinstance(table, LinedMapping):
            return Node(table[key], self.source, table.lines[key], key, self)
        merged: Node = table[key]
        return merged

    @property
    def file(self) -> str:
        return self.source.file

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def root(self) -> "Node":
        return self if self.parent is None else self.parent.root

    @property
    def path(self) -> tuple[str | int, ...]:
        """From the root of its document."""
        if self.parent is None:
            return ()
        return (*self.parent.path, self.key if self.index is None else self.index)

    @property
    def text(self) -> str | None:
        return str(self.value) if isinstance(self.value, str) else None

    @property
    def as_written(self) -> Any:
        """Before merging and interpolation."""
        return self.value if self.written is None else self.written

    @property
    def is_table(self) -> bool:
        return isinstance(self.value, dict)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)

    @property
    def is_true(self) -> bool:
        return bool(parse_boolean(self.text or ""))

    def children(self) -> list["Node"]:
        return [self.child(key) for key in self.value] if self.is_table else []

    def items(self) -> list["Node"]:
        if isinstance(self.value, MergedList):
            return list(self.value)
        if self and not self.is_list:
            raise DocumentError(f"{self.where}: `{self.key}` must be a list")
        return [
            Node(item, self.source, getattr(item, "line", self.line), self.key, self, index)
            for index, item in enumerate(self.value or [])
        ]

    def parts(self) -> list["Node"]:
        """A list's items, or a table's entries."""
        return self.items() if self.is_list else self.children()

    def one_or_more(self) -> list["Node"]:
        return [self] if self.text else self.items()

    def scalars(self) -> Iterator["Node"]:
        """All the text at or below it."""
        if self.text is not None:
            yield self
        for part in self.parts():
            yield from part.scalars()

    def words(self) -> tuple[str, ...]:
        items = self.items()
        for item in items:
            if item.is_table or item.is_list:
                raise DocumentError(f"{item.where}: put this item of `{self.key}` in single quotes")
        return tuple(item.text or "" for item in items)

    def read(self, convert: Callable[[str], T | None], wanted: str) -> T | None:
        """None also where a later step, such as envsubst or a controller, fills it in."""
        text = self.text
        if text is not None and any(sign in text for sign in ("\0", "$", "{{")):
            return None
        value = None if text is None else convert(text)
        if self and value is None:
            raise DocumentError(f"{self.where}: `{self.key}` must be {wanted}")
        return value

    def integer(self, default: int) -> int:
        value = self.read(parse_whole, "a whole number")
        return default if value is None else value

    def holding(self, value: Any) -> "Node":
        """This place, read as another value."""
        return replace(self, value=value, written=self.as_written)

    def under(self, upper: "Node", *, joined: str | None = None) -> "Node":
        """As Kubernetes patches it: tables by key, and named items by name. The list at the
        key `joined` is appended to; any other is replaced."""
        if not self:
            return upper
        if not upper:
            return self
        if self.is_table and upper.is_table:
            keys = dict.fromkeys([*self.value, *upper.value])
            merged = {key: self.child(key).under(upper.child(key), joined=joined) for key in keys}
            return upper.holding(MergedTable(merged))
        if not (self.is_list and upper.is_list):
            return upper
        if self.key == joined:
            return upper.holding(MergedList(self.items() + upper.items()))
        return self._by_name(upper, joined)

    def _by_name(self, upper: "Node", joined: str | None) -> "Node":
        named: dict[str, Node] = {}
        for item in self.items() + upper.items():
            name = item["mountPath"].text or item["name"].text
            if name is None:
                return upper
            named[name] = named[name].under(item, joined=joined) if name in named else item
        return upper.holding(MergedList(named.values()))
