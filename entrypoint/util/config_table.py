"""Read typed values from a model file or a machine file, whatever the style of its keys."""

import json
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeVar

from entrypoint.util.documents import DocumentError, LinedMapping, parse, read_text, to_json
from entrypoint.util.units import parse_boolean, parse_cpus, parse_size, parse_whole
from entrypoint.util.words import suggestion

T = TypeVar("T")


def plain_key(key: str) -> str:
    """Return the key in lower case with underscores, so `Num-GPUs` becomes `num_gpus`."""
    return re.sub(r"[-\s]+", "_", key.strip()).lower()


def _comparable(key: str) -> str:
    """Return a form in which `Num-GPUs`, `numGpus` and `num gpus` all equal `num_gpus`."""
    return plain_key(key).replace("_", "")


def as_text(value: Any) -> str:
    """Return a value as text for a flag. A list or a section becomes JSON."""
    return json.dumps(to_json(value)) if isinstance(value, dict | list) else str(value).strip()


class Section:
    """A section is one mapping in a file. A wrong value raises DocumentError with its line.

    A key that is missing, null or empty reads as None, and a missing section reads as an empty one.
    """

    def __init__(self, table: Any, file: str, line: int = 1, title: str = "the file") -> None:
        if table is None or table == "" or table == []:
            table = LinedMapping(line)
        if not isinstance(table, LinedMapping):
            raise DocumentError(f"{file}:{line}: {title} must hold `key: value` lines")
        self.file, self.table = file, table
        self.keys: dict[str, str] = {}
        repeated = list(table.repeated)
        for key in table:
            first = self.keys.setdefault(_comparable(key), key)
            if table[first] != table[key]:
                repeated.append((key, table.lines[key]))
        if repeated:
            key, repeated_line = repeated[0]
            raise DocumentError(
                f"{file}:{repeated_line}: `{key}` is given twice with different values; keep one"
            )

    def __contains__(self, key: str) -> bool:
        return _comparable(key) in self.keys

    def __iter__(self) -> Iterator[str]:
        return (plain_key(key) for key in self.keys.values())

    def line(self, key: str) -> int:
        return self.table.lines.get(self.keys.get(_comparable(key), ""), self.table.line)

    def where(self, key: str) -> str:
        """Return `file:line` for the key, or for the section if the key is missing."""
        return f"{self.file}:{self.line(key)}"

    def raw(self, key: str) -> Any:
        """Return the key's value as it was parsed, without checking its type."""
        value = self.table.get(self.keys.get(_comparable(key), ""))
        return None if isinstance(value, str) and not value.strip() else value

    def unknown(self, known: Collection[str]) -> list[str]:
        """Return the section's keys that are not among the `known` ones."""
        known_keys = {_comparable(key) for key in known}
        return [key for key in self if _comparable(key) not in known_keys]

    def allow_only(self, known: Collection[str]) -> "Section":
        """Return this section, or raise DocumentError if it has an unknown key."""
        for key in self.unknown(known):
            raise DocumentError(f"{self.where(key)}: unknown key `{key}`; {suggestion(key, known)}")
        return self

    def section(self, key: str) -> "Section":
        return Section(self.raw(key), self.file, self.line(key), f"`{key}`")

    def items(self, key: str) -> list[Any] | None:
        """Return the key's value as a list. A single value counts as a list of one."""
        value = self.raw(key)
        if value is None:
            return None
        return [item for item in value if item is not None] if isinstance(value, list) else [value]

    def sections(self, key: str) -> list["Section"]:
        title = f"each item of `{key}`"
        return [Section(item, self.file, self.line(key), title) for item in self.items(key) or []]

    def texts(self, key: str) -> tuple[str, ...] | None:
        items = self.items(key)
        if items is not None and not all(isinstance(item, str) for item in items):
            raise DocumentError(f"{self.where(key)}: `{key}` must be a list of plain values")
        return None if items is None else tuple(str(item).strip() for item in items)

    def words(self, key: str) -> tuple[str, ...] | None:
        """Return the words in a list, or in one line such as the flags in /proc/cpuinfo."""
        items = self.texts(key)
        return None if items is None else tuple(" ".join(items).replace(",", " ").split())

    def value(self, key: str, convert: Callable[[str], T | None], wanted: str) -> T | None:
        """Return the converted value. If `convert` fails, the error says what is `wanted`."""
        value = self.raw(key)
        if value is None:
            return None
        converted = convert(value.strip()) if isinstance(value, str) else None
        if converted is None:
            found = repr(value[:60]) if isinstance(value, str) else "a list or a section"
            raise DocumentError(f"{self.where(key)}: `{key}` must be {wanted}, not {found}")
        return converted

    def text(self, key: str) -> str | None:
        return self.value(key, str, "one value")

    def boolean(self, key: str) -> bool | None:
        return self.value(key, parse_boolean, "true or false")

    def integer(self, key: str) -> int | None:
        return self.value(key, parse_whole, "a whole number")

    def count(self, key: str) -> int | None:
        """Return an integer that is not negative."""
        return self.value(
            key, lambda text: None if "-" in text else parse_whole(text), "a whole number"
        )

    def cpus(self, key: str) -> float | None:
        return self.value(key, parse_cpus, "a number such as 2 or 0.5")

    def size(self, key: str) -> int | None:
        return self.value(key, parse_size, "bytes or a quantity such as 16Gi")

    def choice(self, key: str, choices: Collection[str]) -> str | None:
        known = {_comparable(choice): choice for choice in choices}
        wanted = f"one of {', '.join(choices)}"
        return self.value(key, lambda text: known.get(_comparable(text)), wanted)


def read_document(path: str) -> Any:
    """Return the only YAML document in a file, or None if the file is empty."""
    documents = [document for document in parse(read_text(path), path) if document is not None]
    if len(documents) > 1:
        raise DocumentError(f"{path} holds {len(documents)} YAML documents; keep one")
    return documents[0] if documents else None
