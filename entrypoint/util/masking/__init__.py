"""The one masker. It keeps secrets out of what we print, and keeps text from forging a line.

A secret is known by its name (names.py, places.py), by its place in a login (logins.py), by its
shape (shapes.py), or because it was seen in one of those ways before (known.py). Callers mask each
value before they serialise it, so that keys and syntax stay whole.

Input can be megabytes, so no pattern may retry a long run from each of its characters. Every start
imports this package, so each pattern is compiled only when a text may need it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from entrypoint.util.masking import known, logins, names, places, shapes
from entrypoint.util.masking.known import MASK, Reference, Secret, Secrets, is_plain
from entrypoint.util.masking.names import declares_secret

__all__ = [
    "MASK",
    "Reference",
    "Secret",
    "Secrets",
    "declares_secret",
    "find_secrets",
    "is_plain",
    "mask",
    "mask_argv",
    "mask_env",
    "printable",
]


def find_secrets(words: Sequence[str], env: Mapping[str, str]) -> frozenset[str]:
    """Return the values to mask wherever they turn up, even with nothing to mark them."""
    found = {value for name, value in env.items() if names.is_secret_variable(name, value)}
    positions = zip(words, names.secret_positions(words), strict=True)
    found.update(word for word, is_secret in positions if is_secret)
    for text in {*words, *env.values()}:
        found.update(text[start:end] for start, end in places.spans(text, is_foreign=True))
        found.update(text[start:end] for start, end in shapes.spans(text))
        for start, end in logins.spans(text):
            found.update([text[start:end], text[start:end].partition(":")[2]])
    # A value may be a list of keys, or have lines that an error quotes one at a time.
    found.update([part for value in found for part in value.replace("\n", ",").split(",")])
    parts = [part for value in found for part in value.replace("\\n", " ").split()]
    found.update(part for part in parts if not is_plain(part))
    bare = (value.strip().strip("'\"") for value in found)
    return frozenset(value for value in bare if not names.is_placeholder(value))


def mask(text: str, secrets: Iterable[Secret], *, is_foreign: bool = False) -> str:
    """Replace the known secrets, and whatever has the place or the shape of one.

    Foreign text, such as an argument or a line of a log, is judged more strictly than our own
    sentences, which say `per token: 128 KiB` and `pass --hf-token TOKEN`.
    """
    index = known.index_of(frozenset(secrets))
    found = [*index.spans(text), *_recognised(text, index, is_foreign)]
    pieces: list[str] = []
    shown_from = 0
    # Of the spans that start together, the longest wins, and then a reference wins over the mask.
    for start, end, shown in sorted(found, key=lambda span: (span[0], -span[1], span[2] == MASK)):
        if start >= shown_from:
            pieces += [text[shown_from:start], shown]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])


def _recognised(text: str, index: known.Index, is_foreign: bool) -> Iterator[tuple[int, int, str]]:
    spans = [*logins.spans(text), *shapes.spans(text), *places.spans(text, is_foreign)]
    if not is_foreign and index.shown:
        # A secret that is too short to look for is still known where it follows its name.
        named = places.spans(text, is_foreign=True)
        spans += [(start, end) for start, end in named if text[start:end] in index.shown]
    return ((start, end, index.shown.get(text[start:end], MASK)) for start, end in spans)


def mask_argv(argv: Sequence[str], secrets: Iterable[Secret]) -> list[str]:
    every = frozenset(secrets)
    shown = known.index_of(every).shown
    masked = []
    for flag, word, is_secret in zip(["", *argv], argv, names.secret_positions(argv), strict=False):
        if pair := shown.get(f"{flag} {word}"):
            masked.append(pair.removeprefix(f"{flag} ") if pair.startswith(flag) else MASK)
        else:
            masked.append(
                shown.get(word, MASK) if is_secret else mask(word, every, is_foreign=True)
            )
    return masked


def mask_env(env: Mapping[str, str], secrets: Iterable[Secret]) -> dict[str, str]:
    every = frozenset(secrets)
    return {name: mask(value, every, is_foreign=True) for name, value in env.items()}


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
