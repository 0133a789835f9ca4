"""Split a command line as a shell would, and find the name that a typo probably meant."""

import contextlib
import json
import re
from collections.abc import Collection, Iterable, Sequence

LIKENESS = 0.7  # This threshold was chosen to be a little stricter than difflib's default.


def closest(word: str, names: Iterable[str], likeness: float = LIKENESS) -> str | None:
    """Return the name most like `word`, ignoring case and separators, or None if none is close."""
    import difflib  # The import is lazy, because only a start with a mistake needs it.

    def plain(name: str) -> str:
        return name.lower().replace("-", "_")

    by_plain_name = {plain(name): name for name in names}
    close = difflib.get_close_matches(plain(word), by_plain_name, n=1, cutoff=likeness)
    return by_plain_name[close[0]] if close else None


def suggestion(word: str, known: Collection[str], otherwise: str = "") -> str:
    """Return a fix that offers the closest known name, or else `otherwise` or all the names."""
    if meant := closest(word, known):
        return f"did you mean `{meant}`?"
    return otherwise or f"use one of {', '.join(sorted(known))}"


class WordSplitter:
    """This splits a text into words, and removes their quotes and backslashes as a shell does.

    A subclass overrides what its dialect does differently. `shlex` is not enough, because it
    rejects a quote that is never closed, and cannot pass JSON or `$(...)` to its caller intact.
    """

    BLANK = re.compile(r"(?:\s|\\\n)*")  # This matches the space between words.
    PLAIN = re.compile(r"""[^\s'"\\]+""")  # These characters have no special meaning.
    PLAIN_IN_QUOTES = re.compile(r'[^"\\]+')

    def __init__(self, text: str) -> None:
        self.text, self.at = text, 0

    def words(self) -> list[str]:
        """Return the words up to the end, or up to a character that cannot begin a word."""
        words = []
        while self.take(self.BLANK) and (word := self.read_word()) is not None:
            words.append(word)
        return words

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Match the pattern at the current position, and move past it."""
        match = pattern.match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match

    def read_word(self) -> str | None:
        """Return the word at the current position, or None if no word begins there."""
        pieces: list[str] = []
        while self.at < len(self.text) and (piece := self.read_piece(pieces)) is not None:
            if piece or not pieces:  # An empty piece matters only where it begins the word.
                pieces.append(piece)
        return "".join(pieces) if pieces else None

    def read_piece(self, earlier: Sequence[str]) -> str | None:
        """Return the piece of a word that follows the `earlier` ones, or None where it ends."""
        if plain := self.take(self.PLAIN):
            return plain[0]
        match self.text[self.at]:
            case "'":
                return self._read_single_quoted()
            case '"':
                return self._read_double_quoted()
            case "\\":
                return self.read_escape()
        return None

    def read_escape(self) -> str | None:
        """Read a backslash outside quotes. Before a line break, it ends the word."""
        if self.text.startswith("\\\n", self.at):
            return None
        return self.take_escaped() or "\\"

    def take_escaped(self) -> str:
        """Move past a backslash, and return the character after it, if there is one."""
        self.at += 2
        return self.text[self.at - 1 : self.at]

    def read_piece_in_quotes(self) -> str:
        """Return the next piece of a text in double quotes."""
        if plain := self.take(self.PLAIN_IN_QUOTES):
            return plain[0]
        return self.unescape_in_quotes(self.take_escaped())

    def unescape_in_quotes(self, character: str) -> str:
        """Return what a backslash and this character mean in double quotes."""
        return character if character in ('"', "\\") else f"\\{character}"

    def read_unclosed(self, start: int, content: str) -> str:
        """Treat the quote at `start`, which is never closed, as an ordinary character."""
        self.at = start + 1
        return self.text[start]

    def _read_single_quoted(self) -> str:
        start, end = self.at, self.text.find("'", self.at + 1)
        if end < 0:
            return self.read_unclosed(start, self.text[start + 1 :])
        self.at = end + 1
        return self.text[start + 1 : end]

    def _read_double_quoted(self) -> str:
        start, pieces = self.at, []
        self.at += 1
        while self.at < len(self.text) and self.text[self.at] != '"':
            pieces.append(self.read_piece_in_quotes())
        if self.at >= len(self.text):
            return self.read_unclosed(start, "".join(pieces))
        self.at += 1
        return "".join(pieces)


class _ArgumentSplitter(WordSplitter):
    """This splitter keeps unquoted JSON intact at the start of an argument or after `=`."""

    PLAIN = re.compile(r"""[^\s'"\\][^\s'"\\{\[]*""")  # A match ends wherever JSON may begin.

    def read_piece(self, earlier: Sequence[str]) -> str | None:
        begins_value = not earlier or earlier[-1].endswith("=")
        if begins_value and self.text[self.at] in "{[":
            with contextlib.suppress(ValueError, RecursionError):
                start, self.at = self.at, json.JSONDecoder().raw_decode(self.text, self.at)[1]
                return self.text[start : self.at]
        return super().read_piece(earlier)


def split_words(text: str) -> list[str]:
    """Split arguments as a shell would, except that unquoted JSON stays whole, byte for byte."""
    return _ArgumentSplitter(text).words()


def unquote(text: str) -> str:
    """Remove the spaces and quotes around a text, which only a shell would have removed."""
    text = text.strip()
    while len(text) >= 2 and text[0] + text[-1] in ("''", '""', "\u201c\u201d", "\u2018\u2019"):
        text = text[1:-1].strip()
    return text
