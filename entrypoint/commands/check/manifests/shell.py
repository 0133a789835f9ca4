"""Find the simple commands of a shell script.

Nothing is run, so a value that is known only at run time becomes HIDDEN.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from entrypoint.commands.check.manifests.compose.interpolation import (
    MAX_NESTING,
    closing_brace,
    parameter,
)
from entrypoint.commands.check.manifests.container import HIDDEN, LONGEST_VALUE
from entrypoint.util.words import WordSplitter

OPENERS = ("if", "for", "while", "until", "case", "select", "{")
CLOSERS = ("fi", "done", "esac", "}")
KEYWORDS = (*OPENERS, *CLOSERS, "then", "else", "elif", "do", "!")
DECLARES = ("export", "declare", "local", "readonly")
TESTS = ("[", "[[", "test", "command", "grep")
ANY_PARAMETERS: tuple[str, ...] = (HIDDEN,)

_SPLIT = "\x01"  # This marks where a word breaks into fields.
_OPERATOR = re.compile(r"&&|\|\||[\n;&|()]")
_REDIRECT = re.compile(r"\d?(<<<|<<-?|&?>>?[&|]?|<[&>]?)[ \t]*")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=")
_FUNCTION = re.compile(r"(?:function[ \t]+)?[\w-]+[ \t]*\(\)|function[ \t]+[\w-]+")
_NAME = re.compile(r"\$([A-Za-z_]\w*|[\d@*#?$!-])")
_PARENTHESES = re.compile(r"""\\.|'[^'\n]*'|[()]""", re.S)


@dataclass(frozen=True)
class Command:
    """This is one simple command of a script, after expansion."""

    words: tuple[str, ...]
    env: Mapping[str, str]  # The command is given these variables.
    variables: Mapping[str, str]  # The shell holds these, which `eval` needs.
    parameters: Sequence[str]  # These are the script's `$1`, `$2` and so on.


class Script(WordSplitter):
    """This follows a script's commands and variables, and expands the variables in each command."""

    BLANK = re.compile(r"(?:[ \t]|\\\n|#[^\n]*)*")
    PLAIN = re.compile(r"""[^\s;&|()<>'"\\$`]+""")
    PLAIN_IN_QUOTES = re.compile(r"""[^"\\$`]+""")

    def __init__(self, text: str, caller: Command, is_open: bool, depth: int = 0) -> None:
        """`is_open` says that variables which are not in the input may be set too."""
        super().__init__(text)
        self.is_open, self.depth = is_open, depth
        self.variables, self.exported = dict(caller.variables), set(caller.env)
        self._parameters = tuple(caller.parameters)
        # This counts the blocks around the function that is being read.
        self._function_level: int | None = None
        # A command is guarded if it runs only under a condition, after `||` or after a test and
        # `&&`.
        self._blocks, self._is_guarded = 0, False
        self._here_ends: list[str] = []
        self._expanded_length = 0
        self._splits_fields = True  # The value of an assignment is not split.

    @property
    def parameters(self) -> Sequence[str]:
        """Return `$@`. Inside a function it is unknown, because each call has its own."""
        return self._parameters if self._function_level is None else ANY_PARAMETERS

    def commands(self) -> Iterator[Command]:
        while self.at < len(self.text):
            words, assigned, operator = self._command()
            if words and words[0] not in DECLARES:
                env = {name: self.variables[name] for name in self.exported & set(self.variables)}
                yield Command(tuple(words), env | assigned, self.variables, self.parameters)
                self._note_effects(words)
            else:
                self._assign(assigned, words)
            is_test = bool(words) and words[0] in TESTS
            is_chained = operator == "&&" and (is_test or self._is_guarded)
            self._is_guarded = operator == "||" or is_chained

    def _command(self) -> tuple[list[str], dict[str, str], str]:
        """Read one command, and return its words, its assignments and the operator after it."""
        words: list[str] = []
        assigned: dict[str, str] = {}
        while self.take(self.BLANK) and self.at < len(self.text):
            if redirect := self.take(_REDIRECT):
                target = self._word()
                if redirect[1] in ("<<", "<<-"):
                    self._here_ends.append(target)
            elif operator := self.take(_OPERATOR):
                if operator[0] == "\n":
                    self._skip_here_documents()
                return words, assigned, operator[0]
            elif not words and self._function_level is None and self.take(_FUNCTION):
                self._function_level = self._blocks
            elif (not words or words[0] in DECLARES) and (name := self.take(_ASSIGNMENT)):
                earlier = self.variables.get(name[1], HIDDEN) if name[2] else ""
                assigned[name[1]] = earlier + self._value()
            else:
                self._add_fields(words)
        return words, assigned, ""

    def _add_fields(self, words: list[str]) -> None:
        """Read one shell word. Add the arguments that it expands to, or follow its keyword."""
        start, word = self.at, self._word()
        if self.at == start:  # This is a Unicode space, which the shell does not split at.
            self.at += 1
        elif not words and word in KEYWORDS:
            self._blocks += (word in OPENERS) - (word in CLOSERS)
            if word in CLOSERS and self._blocks == self._function_level:
                self._function_level = None
            elif word == "for":
                words.append(word)
        elif word:
            words += filter(None, word.split(_SPLIT))
        elif self.text[start] in "'\"" and "@" not in self.text[start : self.at]:
            words.append("")

    def _skip_here_documents(self) -> None:
        for end in self._here_ends:
            found = re.compile(rf"(?m)^\t*{re.escape(end)}$").search(self.text, self.at)
            self.at = found.end() if found else len(self.text)
        self._here_ends = []

    def _assign(self, assigned: Mapping[str, str], words: Sequence[str]) -> None:
        """Record the assignments. One that may not run leaves its variable unknown."""
        is_certain = self._blocks <= 0 and not self._is_guarded
        self.variables |= assigned if is_certain else dict.fromkeys(assigned, HIDDEN)
        if words[:1] == ["export"]:
            self.exported |= {*assigned, *words[1:]}

    def _note_effects(self, words: Sequence[str]) -> None:
        """Mark as unknown the variables and parameters that this command may change."""
        if words[0] in ("read", "for", "unset"):
            names = words[1:2] if words[0] == "for" else words[1:]
            self.variables |= dict.fromkeys(names, HIDDEN)
        elif words[0] == "shift" or (words[0] == "set" and "--" in words):
            self._parameters = ANY_PARAMETERS
        elif words[0] in ("source", "."):
            self.is_open = True

    def _value(self) -> str:
        if self.text.startswith("(", self.at):  # The value is an array.
            return self._skip_parentheses()
        return self._word(splits=False)

    def _word(self, splits: bool = True) -> str:
        self._splits_fields = splits
        return self.read_word() or ""

    def read_piece(self, earlier: Sequence[str]) -> str | None:
        if self.text[self.at] not in "$`":
            return super().read_piece(earlier)
        value = self._expansion()
        return re.sub(r"\s+", _SPLIT, value) if self._splits_fields else value

    def read_piece_in_quotes(self) -> str:
        return self._expansion() if self.text[self.at] in "$`" else super().read_piece_in_quotes()

    def read_escape(self) -> str:
        """A backslash before a line break joins the lines, even inside a word."""
        return self.take_escaped().strip("\n")

    def unescape_in_quotes(self, character: str) -> str:
        return character.strip("\n") if character in '"\\$`\n' else f"\\{character}"

    def read_unclosed(self, start: int, content: str) -> str:
        """A quote that is never closed takes the rest of the script."""
        self.at = len(self.text)
        return HIDDEN if self.text[start] == "'" else content

    def _expansion(self) -> str:
        """Read one expansion and return its value, or HIDDEN once the script has grown too long."""
        value = self._substitute(_SPLIT if self._splits_fields else " ")
        self._expanded_length += len(value)
        return value if self._expanded_length <= LONGEST_VALUE else HIDDEN

    def _substitute(self, separator: str) -> str:
        """Return the value of the next variable or substitution. `separator` joins `$@`."""
        if self.text[self.at] == "`":
            end = self.text.find("`", self.at + 1)
            self.at = len(self.text) if end < 0 else end + 1
            return HIDDEN
        if self.text.startswith("$(", self.at):
            self.at += 1
            return self._skip_parentheses()
        if self.text.startswith("${", self.at):
            end = closing_brace(self.text, self.at + 2)
            expression, self.at = self.text[self.at + 2 : end], end + 1
        elif name := self.take(_NAME):
            expression = name[1]
        else:
            self.at += 1
            return "$"
        if expression in ("@", "*"):
            return (separator if expression == "@" else " ").join(self.parameters)
        if not expression[:1].isdigit():
            return parameter(expression, self.variables, self._default, self.is_open)
        numbered = {str(at): value for at, value in enumerate(self.parameters, 1)}
        return parameter(expression, numbered, self._default, HIDDEN in self.parameters)

    def _default(self, word: str) -> str:
        """Return the expanded default of a `${NAME:-default}`."""
        if self.depth > MAX_NESTING:
            return HIDDEN
        caller = Command((), {}, self.variables, self.parameters)
        inner = Script(f": {word}", caller, self.is_open, self.depth + 1)
        return " ".join(next(inner.commands()).words[1:])

    def _skip_parentheses(self) -> str:
        """Move past the matching closing parenthesis, and return HIDDEN for what was inside."""
        depth = 0
        for found in _PARENTHESES.finditer(self.text, self.at):
            depth += (found[0] == "(") - (found[0] == ")")
            if depth == 0:
                self.at = found.end()
                return HIDDEN
        self.at = len(self.text)
        return HIDDEN
