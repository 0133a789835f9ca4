"""Edit a command that is written as one text: a script, or Compose's string form."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from entrypoint.check.edits import patch
from entrypoint.check.edits.patch import Edit
from entrypoint.check.start import Start
from entrypoint.request.manifests.node import Node

_GAP = r"(?:\s|\\\n)+"
_BEGINS, _ENDS = r"""(?<![^\s;&|("'])""", r"""(?![^\s;&|<>)"'\\])"""
_VARIABLE = r"\$\$?(?:\{[^{}]*\}|\(\w+\)|\w+)"


def _value(word: str) -> str:
    either = f"(?:{re.escape(word)}|{_VARIABLE})"
    return f"""(?:"{either}"|'{either}'|{either})"""


def _pattern(words: Sequence[str]) -> str:
    name, equals, inline = words[0].partition("=")
    first = re.escape(name) + (f"={_value(inline)}" if equals else "")
    if not name.startswith("-"):
        first = rf"""(?:(?<=serve )|^){_value(words[0])}"""
    return _BEGINS + _GAP.join([first, *map(_value, words[1:])]) + _ENDS


class CommandText:
    """Words are edited only where they stand exactly once, after the engine's name."""

    def __init__(self, node: Node, start: Start) -> None:
        assert start.invocation is not None
        self._node, self._program = node, start.invocation.program
        self._old = self._text = str(node.as_written)
        self._is_compose = start.container.platform == "compose"
        # Inside a second layer of quotes, we cannot tell how to quote.
        self._is_nested = start.in_script and (node.index is None or "eval" in self._text)
        self._needs_program = start.in_script

    @property
    def is_changed(self) -> bool:
        return self._text != self._old

    def _only(self, pattern: str, start: int = 0) -> re.Match[str] | None:
        found = [
            match
            for match in re.compile(pattern).finditer(self._text, start)
            if not re.search(r"(^|\s)(#|echo )", self._line_before(match.start()))
        ]
        return found[0] if len(found) == 1 else None

    def _line_before(self, at: int) -> str:
        start = max(self._text.rfind(sign, 0, at) for sign in "\n;&")
        return self._text[start + 1 : at]

    def _program_match(self) -> re.Match[str] | None:
        words = _GAP.join(map(re.escape, self._program))
        return self._only(_BEGINS + words + _ENDS) if words else None

    def _match(self, words: Sequence[str]) -> re.Match[str] | None:
        program = self._program_match()
        if not words or (program is None and self._needs_program):
            return program
        return self._only(_pattern(words), program.end() if program else 0)

    def _spelt(self, words: Sequence[str]) -> str | None:
        text = shlex.join(words)
        if self._is_nested and text != " ".join(words):
            return None
        return text.replace("$", "$$") if self._is_compose else text

    def _splice(self, start: int, end: int, text: str) -> bool:
        self._text = self._text[:start] + text + self._text[end:]
        return True

    def place_of(self, words: Sequence[str]) -> Node | None:
        match = self._match(words)
        return self._at(match.start()) if match else None

    def prefix(self, launcher: str) -> bool:
        match = self._program_match()
        if match is None or self._text[match.end() : match.end() + 1] in ("'", '"'):
            return False  # the quotes may be around the program alone
        return self._splice(match.start(), match.start(), f"{launcher} ")

    def add(self, after: Sequence[str], words: Sequence[str]) -> bool:
        match, text = self._match(after), self._spelt(words)
        if match is None or text is None or self._is_quoted_alone(match):
            return False
        return self._splice(match.end(), match.end(), f" {text}")

    def replace(self, old: Sequence[str], new: Sequence[str]) -> bool:
        match, text = self._match(old), self._spelt(new)
        if match is None or text is None or self._is_quoted_alone(match):
            return False
        if tuple(old[1:]) == tuple(new[1:]) and len(old) > 1:  # its value may be a variable
            return self._splice(match.start(), match.start() + len(old[0]), new[0])
        before = self._text[: match.start()]
        start = len(before if new else before.rstrip(" \t").removesuffix("\\\n").rstrip(" "))
        return self._splice(start, match.end(), text)

    def _is_quoted_alone(self, match: re.Match[str]) -> bool:
        around = (
            self._text[max(0, match.start() - 1) : match.start()] + self._text[match.end() :][:1]
        )
        return around in ('""', "''")

    def _at(self, offset: int) -> Node:
        """A block's text starts on the line after its `|`."""
        is_block = "\n" in self._old.rstrip("\n")
        below = 1 + self._old.count("\n", 0, offset) if is_block else 0
        return replace(self._node, line=getattr(self._node.as_written, "line", 1) + below)

    def edit(self) -> Edit:
        old, new, key = self._old.split("\n"), self._text.split("\n"), self._node.key
        operations = [patch.put(self._node, self._text)]
        if "\n" not in self._old.rstrip("\n"):
            lead = f"{key}:" if self._node.index is None else "-"
            yaml = f"{lead} {patch.scalar(self._text.rstrip())}"
            return Edit(self._at(0), f"in {key}, replace it with", yaml, operations)
        first = _common_lines(old, new)
        last = min(_common_lines(old[::-1], new[::-1]), len(old) - first, len(new) - first)
        node = self._at(len("\n".join([*old[:first], ""])))
        count, lines = len(old) - last - first, new[first : len(new) - last]
        which = "this line" if count == 1 else f"{count} lines from here"
        action = f"in {key}, replace {which} with" if lines else f"in {key}, remove {which}"
        return Edit(node, action, "\n".join(lines) or None, operations)


def _common_lines(old: Sequence[str], new: Sequence[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((at for at, (one, other) in pairs if one != other), min(len(old), len(new)))
