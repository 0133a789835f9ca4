"""What preflight produces: findings, the changes they carry, and the resulting start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from entrypoint.core.certainty import Known
from entrypoint.core.edits import Change, Fix, LaunchTask
from entrypoint.util.masking import Secrets
from entrypoint.util.units import human

Level = Literal["info", "change", "warning", "error"]
Number = int | float | None
Outcome = Literal["fits", "fails", "unknown"]


@dataclass(frozen=True)
class Finding:
    """One preflight line. Its code is declared in findings/registry.yaml."""

    code: str
    level: Level
    message: str
    fix: Fix | None = None
    changes: tuple[Change, ...] = ()
    numbers: Mapping[str, Number] = field(default_factory=dict)  # sizes are bytes
    rests_on: Known | None = None  # what a refusal or an overwrite needs to be so
    cause: str | None = None  # a repair's message, without what was done about it
    withheld: tuple[Change, ...] = ()  # of a repair that was not certain enough to make
    is_needed: bool = False  # The engine cannot start without these changes.
    fields: Mapping[str, str | list[str] | None] = field(default_factory=dict)  # for its JSON


def _advice(fix: str | Fix | None) -> Fix | None:
    return Fix(fix) if isinstance(fix, str) else fix


def info(code: str, message: str, fix: str | Fix | None = None, **numbers: Number) -> Finding:
    return Finding(code, "info", message, _advice(fix), (), numbers)


def change(
    code: str, message: str, *changes: Change, fix: str | Fix | None = None, **numbers: Number
) -> Finding:
    """Adds what the user left unset."""
    return Finding(code, "change", message, _advice(fix), changes, numbers)


def repair(
    code: str,
    cause: str,
    outcome: str,
    *changes: Change,
    rests_on: Known,
    fix: str | Fix | None = None,
    is_needed: bool = True,
) -> Finding:
    """Overwrites what the user set. It is not needed where the engine may start without it."""
    message = f"{cause}, so {outcome}"
    return Finding(
        code, "change", message, _advice(fix), changes, {}, rests_on, cause, is_needed=is_needed
    )


def warning(code: str, message: str, fix: str | Fix, **numbers: Number) -> Finding:
    return Finding(code, "warning", message, _advice(fix), (), numbers)


def error(
    code: str, message: str, fix: str | Fix, *, rests_on: Known, **numbers: Number
) -> Finding:
    """Refuses the start."""
    return Finding(code, "error", message, _advice(fix), (), numbers, rests_on)


class Refusal(Exception):
    """Raised by a reader that can go no further."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return self.finding.message


class UsageError(Exception):
    """The launcher itself was called wrongly."""


class PrepareError(Exception):
    """The engine could not be asked, or its answers could not be kept."""


class ProgramError(Exception):
    """The program to exec is absent (127) or not executable (126)."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class MemoryUse:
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

    @property
    def finding(self) -> Finding:
        names = ("weights", "kv_cache", "overhead", "context", "limit")
        return info("memory", str(self), **{name: getattr(self, name) for name in names})

    def __str__(self) -> str:
        parts = {"weights": self.weights, "KV cache": self.kv_cache, **self.overheads}
        terms = " + ".join(f"{name} {human(size)}" for name, size in parts.items() if size)
        against = "" if self.limit is None else f" of {human(self.limit)}"
        return f"{self.place}: {terms} = {human(self.total)}{against}"


@dataclass(frozen=True)
class Forecast:
    """Of the start with nothing changed."""

    outcome: Outcome = "unknown"
    cause: Finding | None = None  # why it fails, or may
    memory: MemoryUse | None = None
    memory_lines: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Plan:
    engine: str
    argv: tuple[str, ...]
    findings: tuple[Finding, ...]
    refused: bool = False
    env_set: Mapping[str, str] = field(default_factory=dict)
    env_unset: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    tasks: tuple[LaunchTask, ...] = ()
    memory: MemoryUse | None = None
    secrets: Secrets = frozenset()
    port: int | None = None
    as_asked: Forecast = Forecast()
    planned_memory: MemoryUse | None = None  # in observe mode, `memory` is of the start as asked
    engine_version: str | None = None
