"""An engine's arguments: the words as typed, and what the engine will read in them."""

import json
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import and_
from typing import Any, Literal, Protocol

from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.core.edits import Change, DropFlag, Reword, SetEnv, SetFlag, StartEdit, UnsetEnv
from entrypoint.util.units import parse_boolean

POSITIONAL = "positional"
AS_TYPED = fact("the arguments as they were typed")
COMMAND_LINE = "the command line"

Arity = int | Literal["?", "+", "*"]  # the last also where it is not known
Unit = Literal["tokens", "count", "cpus", "bytes", "MiB", "GiB", "fraction"]


@dataclass(frozen=True)
class Flag:
    name: str  # the long form that we use for it
    basis: Known  # whether this engine has it in this form
    arity: Arity = 1
    negated: bool = False
    unit: Unit | None = None
    free_text: bool = False  # any value is valid, so none is ever repaired
    words: tuple[str, ...] = ()  # that it takes in place of a number
    unset_by: tuple[str, ...] = ()  # The engine reads these values as if the flag were absent.
    takes_json: bool = False


@dataclass(frozen=True)
class Option:
    name: str  # a known flag's name, an unknown one's spelling, or POSITIONAL
    values: tuple[str, ...] = ()
    flag: Flag | None = None
    words: tuple[str, ...] = ()  # empty where the engine reads it from elsewhere
    origin: str = COMMAND_LINE
    variable: str | None = None
    key: str | None = None  # the path of a dotted JSON option

    @property
    def value(self) -> str | None:
        return self.values[0] if self.values else None

    def __str__(self) -> str:
        if self.variable:
            return f"{self.variable}={self.value}"
        return " ".join(self.words) or f"{' '.join((self.name, *self.values))} ({self.origin})"

    @property
    def basis(self) -> Known:
        """Whether the engine reads this option as we do."""
        if self.flag is not None:
            return self.flag.basis
        if self.name == POSITIONAL:
            return AS_TYPED
        return unknown(f"{self.name} is not a flag that we know")

    @property
    def is_unset(self) -> bool:
        return self.flag is not None and not self.key and self.value in self.flag.unset_by

    @property
    def in_file(self) -> bool:
        """The engine will read it from its config file, whatever we pass."""
        return not self.words and not self.variable

    def with_value(self, value: str) -> StartEdit:
        if self.variable:
            return SetEnv(self.variable, value)
        if self.in_file:
            return SetFlag(self.name, value)
        if self.name == POSITIONAL:
            return Reword(self.words, (value,))
        spelling = self.words[0].partition("=")[0]
        return Reword(self.words, (spelling, value, *self.values[1:]))

    def dropped(self) -> StartEdit:
        return UnsetEnv(self.variable) if self.variable else Reword(self.words, ())


class Grammar(Protocol):
    @property
    def spellings(self) -> Collection[str]:
        """Of every flag that the engine may have."""

    def flag(self, spelling: str) -> Flag | None:
        """The flag that the engine reads in this spelling."""

    def options(self, words: Sequence[str]) -> Iterator[Option]:
        """Every word belongs to exactly one option, in order."""

    def integer(self, flag: Flag, value: str) -> int | None:
        """Return the number that the engine reads in a value."""

    def reads_whole(self, flag: Flag, value: str) -> bool:
        """Whether the engine reads all of the value as a whole number."""

    def standard_json(self, value: str) -> str:
        """Return a JSON value with the engine's own extensions written out."""

    def rejects_number(self, option: Option) -> Known:
        """Whether a value that is not read whole stops the engine."""


@dataclass(frozen=True)
class Arguments:
    grammar: Grammar
    words: tuple[str, ...]
    background: tuple[Option, ...] = ()  # from variables or a config file; a flag beats them

    @cached_property
    def typed(self) -> tuple[Option, ...]:
        return tuple(self.grammar.options(self.words))

    @cached_property
    def options(self) -> tuple[Option, ...]:
        return self.background + self.typed

    @cached_property
    def _last(self) -> dict[str, Option]:
        last = {option.name: option for option in self.options}
        return {name: option for name, option in last.items() if not option.is_unset}

    @cached_property
    def understood(self) -> Known:
        """Whether the engine reads every option as we do."""
        return reduce(and_, (option.basis for option in self.options), AS_TYPED)

    def find(self, *names: str) -> Option | None:
        """The option in force for the first of `names` that is set."""
        for name in names:
            if name in self._last:
                return self._last[name]
        return None

    def has(self, *names: str) -> bool:
        return self.find(*names) is not None

    def in_use(self, *names: str) -> str | None:
        """The first of `names` that is set, and not as its `--no-` twin."""
        for name in names:
            if (option := self.find(name)) and not (option.flag and option.flag.negated):
                return name
        return None

    def text(self, *names: str) -> str | None:
        option = self.find(*names)
        return option.value if option else None

    def integer(self, name: str) -> int | None:
        option = self.find(name)
        if option is None or option.flag is None or option.value is None:
            return None
        return self.grammar.integer(option.flag, option.value)

    def number(self, name: str) -> float | None:
        try:
            number = float(self.text(name) or "")
        except ValueError:
            return None
        return number if math.isfinite(number) and abs(number) < 2**63 else None

    def switch(self, name: str) -> bool | None:
        option = self.find(name)
        if option is None or option.flag is None:
            return None
        if option.value is not None:
            on = option.value == "enabled" or bool(parse_boolean(option.value))
            return on != option.flag.negated
        return not option.flag.negated

    def mapping(self, name: str) -> dict[str, Any]:
        """A JSON option. Dotted keys are merged, and replace a whole value."""
        given = [option for option in self.options if option.name == name]
        merged: dict[str, Any] = {}
        for option in given:
            if option.key:
                *parents, last = option.key.split(".")
                target = merged
                for parent in parents:
                    if not isinstance(target.get(parent), dict):
                        target[parent] = {}
                    target = target[parent]
                target[last] = self._json(option)
        whole = self._json(given[-1]) if given and not merged else merged
        return whole if isinstance(whole, dict) else {}

    def _json(self, option: Option) -> Any:
        return json_or_text(self.grammar.standard_json(option.value or ""))

    def changed(self, change: Change) -> "Arguments":
        match change:
            case SetFlag(name):
                return replace(self, words=self._without(name) + change.words)
            case DropFlag(name):
                return replace(self, words=self._without(name))
            case Reword((), new):
                return replace(self, words=new + self.words)
            case Reword(old, new):
                parts = (new if option.words == old else option.words for option in self.typed)
                return replace(self, words=tuple(word for part in parts for word in part))
            case UnsetEnv(name):
                kept = (option for option in self.background if option.variable != name)
                return replace(self, background=tuple(kept))
            case SetEnv(name, value):
                updated = (
                    replace(option, values=(value,)) if option.variable == name else option
                    for option in self.background
                )
                return replace(self, background=tuple(updated))
        return self

    def _without(self, name: str) -> tuple[str, ...]:
        return tuple(word for option in self.typed if option.name != name for word in option.words)


def json_or_text(text: str | None) -> Any:
    try:
        return json.loads(text or "")
    except (ValueError, RecursionError):
        return text
