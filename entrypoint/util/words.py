"""The name that a misspelt one probably meant."""

import json
import re
from collections.abc import Collection, Iterable

LIKENESS = 0.7  # a choice, a little stricter than difflib's own

_PIECE = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|(.)""", re.S)


def closest(word: str, names: Iterable[str], likeness: float = LIKENESS) -> str | None:
    """Whatever its case and its separators."""
    import difflib  # only a start with a mistake needs it

    def plain(name: str) -> str:
        return name.lower().replace("-", "_")

    spelt = {plain(name): name for name in names}
    close = difflib.get_close_matches(plain(word), spelt, n=1, cutoff=likeness)
    return spelt[close[0]] if close else None


def suggestion(word: str, known: Collection[str], otherwise: str = "") -> str:
    if meant := closest(word, known):
        return f"did you mean `{meant}`?"
    return otherwise or f"use one of {', '.join(sorted(known))}"


def split_words(text: str) -> list[str]:
    """As a shell would, except that unquoted JSON stays whole, byte for byte."""
    words: list[str] = []
    word: str | None = None
    at = 0
    while at < len(text):
        if text[at].isspace() or text.startswith("\\\n", at):
            words += [] if word is None else [word]
            word, at = None, at + 1
            continue
        starts_value = word is None or word.endswith("=")
        end = _end_of_json(text, at) if starts_value and text[at] in "{[" else None
        if end is not None:
            piece = text[at:end]
        else:
            piece, end = _piece(text, at)
        word, at = (word or "") + piece, end
    return words if word is None else [*words, word]


def _end_of_json(text: str, at: int) -> int | None:
    try:
        return json.JSONDecoder().raw_decode(text, at)[1]
    except (ValueError, RecursionError):
        return None


def _piece(text: str, at: int) -> tuple[str, int]:
    match = _PIECE.match(text, at)
    assert match is not None
    assert match.lastindex is not None
    piece = match[match.lastindex]
    return re.sub(r'\\(["\\])', r"\1", piece) if match.lastindex == 2 else piece, match.end()


def unquote(text: str) -> str:
    """Without the spaces and the quotes around it, which only a shell would have removed."""
    text = text.strip()
    while len(text) >= 2 and text[0] + text[-1] in ("''", '""', "\u201c\u201d", "\u2018\u2019"):
        text = text[1:-1].strip()
    return text
