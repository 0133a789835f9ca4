"""Typed edits: those that the launcher makes to a start, and those that a fix asks of the user."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class SetFlag:
    """Pass this flag, in place of any spelling of it. No value makes it a switch."""

    name: str
    value: str | int | float | tuple[str, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        values = self.value if isinstance(self.value, tuple) else (str(self.value),)
        return (self.name, *values)

    def __str__(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True)
class DropFlag:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Reword:
    """Replace the option that was typed as `old`. With no `old`, put `new` first."""

    old: tuple[str, ...]
    new: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join(self.new or self.old)


@dataclass(frozen=True)
class SetEnv:
    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


@dataclass(frozen=True)
class UnsetEnv:
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class MakeFolder:
    path: str


class LaunchTask(NamedTuple):
    """Work that only a launch does. It is given the engine's program and environment."""

    purpose: str  # completes "could not ..."
    work: Callable[[str, dict[str, str]], None]
    variables: tuple[str, ...] = ()  # of ours, which are taken back if it fails


@dataclass(frozen=True)
class SetField:
    """A key of the container in its manifest, and the value as YAML."""

    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name}: {self.value}"


@dataclass(frozen=True)
class MountEmptyDir:
    path: str
    value: str = "{}"  # the volume's settings, as YAML

    def __str__(self) -> str:
        return f"emptyDir: {self.value}"


StartEdit = SetFlag | DropFlag | Reword | SetEnv | UnsetEnv
Change = StartEdit | MakeFolder | LaunchTask
Action = StartEdit | SetField | MountEmptyDir


class Fix:
    """Advice, made of prose and actions. Actions in one tuple are taken together."""

    def __init__(self, *parts: "str | Action | tuple[Action, ...] | Fix") -> None:
        self.parts: list[str | tuple[Action, ...]] = []
        for part in parts:
            if isinstance(part, Fix):
                self.parts += part.parts
            else:
                self.parts.append(part if isinstance(part, str | tuple) else (part,))

    @property
    def actions(self) -> tuple[Action, ...]:
        """Of the first way out that can be typed."""
        return next((part for part in self.parts if isinstance(part, tuple)), ())

    def __str__(self) -> str:
        return "".join(
            part if isinstance(part, str) else f"`{' '.join(map(str, part))}`"
            for part in self.parts
        )

    def __repr__(self) -> str:
        return f"Fix({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fix) and self.parts == other.parts

    def __hash__(self) -> int:
        return hash(tuple(self.parts))
