"""What preflight produces: findings, the changes they carry, and the resulting start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from entrypoint.units import human

Level = Literal["info", "change", "warning", "error"]


@dataclass(frozen=True)
class SetFlag:
    """Pass this flag, in place of any spelling of it. No value makes it a switch."""

    name: str
    value: str | int | float | tuple[str, ...] = ()

    @property
    def words(self) -> tuple[str, ...]:
        return (self.name, *(self.value if isinstance(self.value, tuple) else [str(self.value)]))

    def __str__(self) -> str:
        return " ".join(self.words)


@dataclass(frozen=True)
class DropFlag:
    name: str


@dataclass(frozen=True)
class Reword:
    """Replace the option that was typed as `old`. With no `old`, put `new` first."""

    old: tuple[str, ...]
    new: tuple[str, ...]


@dataclass(frozen=True)
class SetEnv:
    name: str
    value: str

    def __str__(self) -> str:
        return f"{self.name}={self.value}"


@dataclass(frozen=True)
class UnsetEnv:
    name: str


@dataclass(frozen=True)
class MakeFolder:
    path: str


Change = SetFlag | DropFlag | Reword | SetEnv | UnsetEnv | MakeFolder


@dataclass(frozen=True)
class Finding:
    """One preflight line. In `fix`, what the user should type stands in backticks."""

    code: str
    level: Level
    message: str
    fix: str | None = None
    changes: tuple[Change, ...] = ()


def info(code: str, message: str, fix: str | None = None) -> Finding:
    return Finding(code, "info", message, fix)


def change(code: str, message: str, *changes: Change, fix: str | None = None) -> Finding:
    return Finding(code, "change", message, fix, changes)


def warning(code: str, message: str, fix: str, *changes: Change) -> Finding:
    return Finding(code, "warning", message, fix, changes)


def error(code: str, message: str, fix: str, *, certain: bool = True) -> Finding:
    """A refusal. What is only likely to fail is a warning."""
    return Finding(code, "error" if certain else "warning", message, fix)


class Refusal(Exception):
    """Raised by a reader whose input would certainly stop the engine."""

    def __init__(self, code: str, message: str, fix: str) -> None:
        super().__init__(code, message, fix)
        self.finding = error(code, message, fix)


class UsageError(Exception):
    """The launcher itself was called wrongly."""


class ProgramError(Exception):
    """The program to exec is absent (127) or not executable (126)."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Budget:
    """Bytes on the fullest GPU, or on the host where there is none."""

    place: str
    weights: int
    kv_cache: int
    overheads: Mapping[str, int]
    context: int
    limit: int | None
    host: int | None = None  # what the host holds besides, where the place is a GPU

    @property
    def overhead(self) -> int:
        return sum(self.overheads.values())

    @property
    def total(self) -> int:
        return self.weights + self.kv_cache + self.overhead

    def __str__(self) -> str:
        parts = {"weights": self.weights, "KV cache": self.kv_cache, **self.overheads}
        terms = " + ".join(f"{name} {human(size)}" for name, size in parts.items() if size)
        against = "" if self.limit is None else f" of {human(self.limit)}"
        return f"{self.place}: {terms} = {human(self.total)}{against}"


@dataclass(frozen=True)
class Plan:
    engine: str
    argv: tuple[str, ...]
    findings: tuple[Finding, ...]
    refused: bool = False
    env_set: Mapping[str, str] = field(default_factory=dict)
    env_unset: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    memory: Budget | None = None
    secrets: frozenset[str] = frozenset()
    port: int | None = None
