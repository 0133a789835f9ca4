"""A plan is what preflight produces: the findings, and the start that results from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from entrypoint.core import codes
from entrypoint.core.edits import LaunchTask
from entrypoint.core.finding import Finding, info
from entrypoint.util.masking import Secrets
from entrypoint.util.units import human

Outcome = Literal["fits", "fails", "unknown"]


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
        return info(codes.MEMORY, str(self), **{name: getattr(self, name) for name in names})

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
