"""A finding is one `[preflight]` line, with its changes and its fix."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from entrypoint.core.certainty import Known
from entrypoint.core.code_traits import Code
from entrypoint.core.edits import Change, Fix

Level = Literal["info", "change", "warning", "error"]
Number = int | float | None
# A finding is about a flag or a variable, or about several, with the most telling one first.
Subject = str | Iterable[str | None] | None


@dataclass(frozen=True)
class Finding:
    code: Code
    level: Level
    message: str
    fix: Fix | None = None
    changes: tuple[Change, ...] = ()
    numbers: Mapping[str, Number] = field(default_factory=dict)  # Sizes are in bytes.
    rests_on: Known | None = None  # A refusal or an overwrite is right only if this holds.
    cause: str | None = None  # This is a repair's message without what was done about it.
    withheld: tuple[Change, ...] = ()  # These were not made, because the repair was not certain.
    is_needed: bool = False  # The engine cannot start without these changes.
    fields: Mapping[str, str | list[str] | None] = field(default_factory=dict)  # JSON shows these.
    about: tuple[str, ...] = ()  # `check` points at the first of these flags or variables.
    conflict: str | None = None  # This name skips one conflict, where the code skips them all.


def info(
    code: Code,
    message: str,
    fix: str | Fix | None = None,
    *,
    about: Subject = (),
    **numbers: Number,
) -> Finding:
    """State a fact that asks nothing of the user."""
    return Finding(code, "info", message, _as_fix(fix), numbers=numbers, about=_names(about))


def change(
    code: Code,
    message: str,
    *changes: Change,
    fix: str | Fix | None = None,
    about: Subject = (),
    **numbers: Number,
) -> Finding:
    """Add a setting that the user left unset."""
    return Finding(code, "change", message, _as_fix(fix), changes, numbers, about=_names(about))


def repair(
    code: Code,
    cause: str,
    outcome: str,
    *changes: Change,
    rests_on: Known,
    fix: str | Fix | None = None,
    about: Subject = (),
    is_needed: bool = True,
) -> Finding:
    """Overwrite what the user set. A repair is not needed if the engine may start without it."""
    return Finding(
        code,
        "change",
        f"{cause}, so {outcome}",
        _as_fix(fix),
        changes,
        rests_on=rests_on,
        cause=cause,
        is_needed=is_needed,
        about=_names(about),
    )


def warning(
    code: Code, message: str, fix: str | Fix, *, about: Subject = (), **numbers: Number
) -> Finding:
    """Report a problem, and let the start go ahead."""
    return Finding(code, "warning", message, _as_fix(fix), numbers=numbers, about=_names(about))


def error(
    code: Code,
    message: str,
    fix: str | Fix,
    *,
    rests_on: Known,
    about: Subject = (),
    **numbers: Number,
) -> Finding:
    """Refuse the start."""
    return Finding(code, "error", message, _as_fix(fix), (), numbers, rests_on, about=_names(about))


def _as_fix(fix: str | Fix | None) -> Fix | None:
    return Fix(fix) if isinstance(fix, str) else fix


def _names(about: Subject) -> tuple[str, ...]:
    return (about,) if isinstance(about, str) else tuple(filter(None, about or ()))


class Refusal(Exception):
    """A reader raises this when it can go no further."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return self.finding.message
