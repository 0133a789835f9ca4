"""Find the values that are already known to be secret, wherever a text repeats them."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from entrypoint.util.masking.matching import compiled

MASK = "***"
# Searching for a shorter secret, such as TOKEN=1, would mask ordinary words and numbers.
SHORTEST_SOUGHT = 5
# A word up to the length of `huggingface` may occur by chance in a message or in a usual path.
LONGEST_PLAIN = 11
# A secret's head is this many of its first characters. The head alone is masked too, because a
# message may quote a shortened value. The launcher's messages quote at least 60 characters.
HEAD = 48
# Only this many secrets with the same head are compared, which bounds the work at each position.
# Any others are masked up to the next whitespace.
MOST_WITH_ONE_HEAD = 8


class Reference(NamedTuple):
    """A reference to a variable, `shown`, is printed in place of the variable's `value`."""

    value: str
    shown: str


Secret = str | Reference
Secrets = frozenset[Secret]


def is_plain(value: str) -> bool:
    """Return whether the value is a word or a number that a text may contain by chance."""
    is_word = value.isalpha() and len(value) <= LONGEST_PLAIN
    return is_word or value.isdigit() or len(value) < SHORTEST_SOUGHT


class Index:
    """An index finds known secrets in a time that depends on the text, and not on their number."""

    def __init__(self, secrets: Secrets) -> None:
        self.shown: dict[str, str] = {}  # This maps each form of a secret to its replacement.
        self._by_head: dict[str, list[str]] = {}
        plain = [Reference(secret, MASK) for secret in secrets if isinstance(secret, str)]
        references = sorted(secret for secret in secrets if isinstance(secret, Reference))
        for value, shown in (*plain, *references):
            for form in _written_forms(value):
                if self.shown.get(form, MASK) == MASK:
                    self.shown[form] = shown
        sought = {value for value, _ in references if value}
        sought.update(value for value in self.shown if len(value) >= SHORTEST_SOUGHT)
        # This maps the first two characters of the heads to their lengths, with the longest first.
        self._lengths: dict[str, list[int]] = {}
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
        """Return the end of the secret that begins at `start`, or `start` if none begins there."""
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


def _written_forms(value: str) -> set[str]:
    """Return the value as it is, in either case, and escaped for JSON, Python or a shell."""
    if is_plain(value):
        return {value}
    quoted = (json.dumps(value)[1:-1], repr(value)[1:-1], value.replace("'", "'\"'\"'"))
    return {value, value.lower(), value.upper(), *quoted}


def _is_part_of_a_word(text: str, start: int, end: int) -> bool:
    """Return whether a match is only a part of a longer word or number.

    The key `llama` must not match in `llama-server`, nor `--seed 1` in `--seed 1.5`.
    """
    value = text[start:end]
    if not is_plain(value) and not value.startswith("-") and "=" not in value:
        return False
    goes_on = compiled(r"\w|[.-]\w|(?<=\d),\d").match(text, end)
    return bool(goes_on or compiled(r"(?<=[\w-])|(?<=\w\.)|(?<=\d,)\d").match(text, start))
