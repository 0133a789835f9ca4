"""Find the values that are already known to be secret, wherever a text repeats them."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from entrypoint.util.masking.patterns import compiled

MASK = "***"
# A shorter secret, such as TOKEN=1, would blank ordinary words and numbers.
SHORTEST_SOUGHT = 5
# The words of our messages and of usual paths are no longer than `huggingface`.
LONGEST_PLAIN = 11
# A text that has this many of a secret's first characters holds it, even if a reader cut it short.
# Our readers quote 60 characters of a value or more.
HEAD = 48
MOST_WITH_ONE_HEAD = 8  # bounds the work at each place; the others are masked to the word's end


class Reference(NamedTuple):
    """A value that is not printed, and the variable's reference that is printed in its place."""

    value: str
    shown: str


Secret = str | Reference
Secrets = frozenset[Secret]


def is_plain(value: str) -> bool:
    """Say whether the value is a word or a number that a text may hold by chance."""
    is_word = value.isalpha() and len(value) <= LONGEST_PLAIN
    return is_word or value.isdigit() or len(value) < SHORTEST_SOUGHT


class Index:
    """The cost of a search grows with the text, and not with the number of secrets."""

    def __init__(self, secrets: Secrets) -> None:
        self.shown: dict[str, str] = {}
        self._by_head: dict[str, list[str]] = {}
        plain = [Reference(secret, MASK) for secret in secrets if isinstance(secret, str)]
        references = sorted(secret for secret in secrets if isinstance(secret, Reference))
        for value, shown in (*plain, *references):
            for spelling in _spellings(value):
                if self.shown.get(spelling, MASK) == MASK:
                    self.shown[spelling] = shown
        sought = {value for value, _ in references if value}
        sought.update(value for value in self.shown if len(value) >= SHORTEST_SOUGHT)
        self._lengths: dict[str, list[int]] = {}  # by the first two characters, longest first
        for value in sorted(sought, key=len, reverse=True):
            head = value[:HEAD]
            self._by_head.setdefault(head, []).append(value)
            if len(head) not in (lengths := self._lengths.setdefault(head[:2], [])):
                lengths.append(len(head))

    def spans(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Yield where each secret starts and ends, and what to show there."""
        end = 0
        for start in range(len(text) if self._lengths else 0):
            if start >= end and text[start : start + 2] in self._lengths:
                end = self._end_of_secret(text, start)
                if end > start:
                    yield start, end, self.shown.get(text[start:end], MASK)

    def _end_of_secret(self, text: str, start: int) -> int:
        """Return `start` where no secret starts there."""
        for length in self._lengths[text[start : start + 2]]:
            head = text[start : start + length]
            for value in self._by_head.get(head, [])[:MOST_WITH_ONE_HEAD]:
                end = start + len(value)
                if text.startswith(value, start) and not _is_part_of_a_word(text, start, end):
                    return end
            if len(head) == HEAD and head in self._by_head:
                space = compiled(r"\s").search(text, start + HEAD)
                return space.start() if space else len(text)
        return start


@lru_cache(maxsize=8)
def index_of(secrets: Secrets) -> Index:
    return Index(secrets)


def _spellings(value: str) -> set[str]:
    """Return the value as it is, and as JSON, Python, a shell and a forgiving reader write it."""
    if is_plain(value):
        return {value}
    quoted = (json.dumps(value)[1:-1], repr(value)[1:-1], value.replace("'", "'\"'\"'"))
    return {value, value.lower(), value.upper(), *quoted}


def _is_part_of_a_word(text: str, start: int, end: int) -> bool:
    """The key `llama` is not in `llama-server`, and `--seed 1` is not in `--seed 1.5`."""
    value = text[start:end]
    if not is_plain(value) and not value.startswith("-") and "=" not in value:
        return False
    goes_on = compiled(r"\w|[.-]\w|(?<=\d),\d").match(text, end)
    return bool(goes_on or compiled(r"(?<=[\w-])|(?<=\w\.)|(?<=\d,)\d").match(text, start))
