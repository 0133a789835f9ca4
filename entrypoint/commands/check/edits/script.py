"""Edit a command that is written as one string: a script, or Compose's string form."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from entrypoint.commands.check.edits import patch
from entrypoint.commands.check.edits.patch import Edit
from entrypoint.commands.check.manifests.node import Node
from entrypoint.commands.check.start import Start

_GAP = r"(?:\s|\\\n)+"
_BEGINS, _ENDS = r"""(?<![^\s;&|("'])""", r"""(?![^\s;&|<>)"'\\])"""
_VARIABLE = r"\$\$?(?:\{[^{}]*\}|\(\w+\)|\w+)"
# A string does nothing but start the engine if only this preamble comes before the engine's
# command, and no other command follows.
_PREAMBLE = re.compile(
    r"""(?:[\s;&'"]|exec|eval|(?:/bin/)?(?:ba)?sh|set|-\w+\b|pipefail|cd [\w/.]+)*"""
)
_ANOTHER_COMMAND = re.compile(r"[;&|#`]|\$\(\w*[^\w)]|(?<!\\)\n")


def _value_pattern(word: str) -> str:
    """Return a pattern for a value or a variable that may hold it, with or without quotes."""
    either = f"(?:{re.escape(word)}|{_VARIABLE})"
    return f"""(?:"{either}"|'{either}'|{either})"""


def _option_pattern(words: Sequence[str]) -> str:
    """Return a pattern for an option as a script may write it."""
    name, equals, inline = words[0].partition("=")
    first = re.escape(name) + (f"={_value_pattern(inline)}" if equals else "")
    if not name.startswith("-"):
        first = rf"""(?:(?<=serve )|^){_value_pattern(words[0])}"""
    return _BEGINS + _GAP.join([first, *map(_value_pattern, words[1:])]) + _ENDS


class CommandText:
    """This edits the arguments in one string, and collects the results in `edits`.

    An argument is edited only if it occurs exactly once after the engine's name. The methods
    `prefix`, `add` and `replace` return whether they could make their edit.

    An edit shows only the arguments that change, but its patch must repeat the whole string. A
    script's other commands may hold a secret that cannot be recognised, so there is a patch only if
    the string does nothing but start the engine.
    """

    def __init__(self, node: Node, start: Start) -> None:
        assert start.invocation is not None
        self._node, self._start, self._program = node, start, start.invocation.program
        self.edits: list[Edit] = []
        self._old = self._text = str(node.as_written)
        self._is_compose = start.container.platform == "compose"
        # Inside a second layer of quotes, the right way to quote a value is unknown.
        self._is_nested = start.in_script and (node.index is None or "eval" in self._text)
        self._needs_program = start.in_script

    def _only_match(self, pattern: str, start: int = 0) -> re.Match[str] | None:
        """Return the one match outside comments and `echo`, or None if there is not exactly one."""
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
        return self._only_match(_BEGINS + words + _ENDS) if words else None

    def _match(self, words: Sequence[str]) -> re.Match[str] | None:
        """Return the arguments' match after the program, or the program's if there are none."""
        program = self._program_match()
        if not words or (program is None and self._needs_program):
            return program
        return self._only_match(_option_pattern(words), program.end() if program else 0)

    def _quoted(self, words: Sequence[str]) -> str | None:
        """Return the arguments quoted for this string, or None if that cannot be done safely."""
        text = shlex.join(words)
        if self._is_nested and text != " ".join(words):
            return None
        return text.replace("$", "$$") if self._is_compose else text

    def _splice(self, start: int, end: int, text: str, action: str, near: Sequence[str]) -> bool:
        """Replace a span of the string, and record the edit at the original line of `near`."""
        original = CommandText(self._node, self._start)
        self._text = self._text[:start] + text + self._text[end:]
        operations = [patch.put(self._node, self._text)] if original._is_lone_start() else None
        place = original.place_of(near) or self._node_at(0)
        action = f"in {self._node.key}, {action}"
        self.edits.append(Edit(place, action, text.strip() or None, operations))
        return True

    def _is_lone_start(self) -> bool:
        """Say whether the string does nothing but start the engine."""
        program = self._program_match()
        before = self._text[: program.start()] if program else ""
        preamble = _PREAMBLE.match(before)
        if preamble is None or preamble.end() < len(before):
            return False
        return not _ANOTHER_COMMAND.search(self._text.rstrip(), len(before))

    def place_of(self, words: Sequence[str]) -> Node | None:
        match = self._match(words)
        return self._node_at(match.start()) if match else None

    def prefix(self, launcher: str) -> bool:
        match = self._program_match()
        if match is None or self._text[match.end() : match.end() + 1] in ("'", '"'):
            return False  # The quotes may enclose only the program's name.
        action = f"before `{' '.join(self._program)}`, add"
        return self._splice(match.start(), match.start(), f"{launcher} ", action, ())

    def add(self, after: Sequence[str], words: Sequence[str]) -> bool:
        match, text = self._match(after), self._quoted(words)
        if match is None or text is None or self._is_quoted_alone(match):
            return False
        return self._splice(match.end(), match.end(), f" {text}", "add to the arguments", after)

    def replace(self, old: Sequence[str], new: Sequence[str]) -> bool:
        names = patch.renamed(old, new)
        match, text = self._match(old), self._quoted(names[1:] if names else new)
        if match is None or text is None or self._is_quoted_alone(match):
            return False
        if names:  # Only the name is replaced, because the value may be a key or a variable.
            end = match.start() + len(names[0])
            return self._splice(match.start(), end, text, f"replace {names[0]} with", old)
        has_value = old[0].startswith("-") and (len(old) > 1 or "=" in old[0])
        option = patch.name_of(old) + (" and its value" if has_value else "")
        action = f"replace {option} with" if new else f"remove {option}"
        before = self._text[: match.start()]
        start = len(before if new else before.rstrip(" \t").removesuffix("\\\n").rstrip(" "))
        return self._splice(start, match.end(), text, action, old)

    def _is_quoted_alone(self, match: re.Match[str]) -> bool:
        around = (
            self._text[max(0, match.start() - 1) : match.start()] + self._text[match.end() :][:1]
        )
        return around in ('""', "''")

    def _node_at(self, offset: int) -> Node:
        """Return the node with this offset's line. A YAML block starts on the line after `|`."""
        is_block = "\n" in self._old.rstrip("\n")
        below = 1 + self._old.count("\n", 0, offset) if is_block else 0
        return replace(self._node, line=getattr(self._node.as_written, "line", 1) + below)
