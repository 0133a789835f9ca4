"""Mask secrets in all that the launcher prints, and escape text that could forge a log line.

A secret is recognised by its name (names.py, named_values.py), by its position in a login
(logins.py), by its format (token_formats.py), or because it was recognised in one of those ways
before (known_values.py). Callers mask each value before they serialise it, so that keys and syntax
stay intact.

Input can be megabytes long, so no pattern may rescan a long run from each of its characters. Every
start imports this package, so each pattern is compiled only when a text may need it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from entrypoint.util.masking import known_values, logins, named_values, names, token_formats
from entrypoint.util.masking.known_values import MASK, Reference, Secret, Secrets, is_plain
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
    """Return the secrets in these arguments and variables, to be masked wherever they appear."""
    found = {value for name, value in env.items() if names.is_secret_variable(name, value)}
    found.update(part for name, value in env.items() for part in names.header_values(name, value))
    positions = zip(words, names.secret_positions(words), strict=True)
    found.update(word for word, is_secret in positions if is_secret)
    for text in {*words, *env.values()}:
        found.update(text[start:end] for start, end in named_values.spans(text, is_foreign=True))
        found.update(text[start:end] for start, end in token_formats.spans(text))
        for start, end in logins.spans(text):
            found.update([text[start:end], text[start:end].partition(":")[2]])
    # A value may be a list of keys, or have lines that an error quotes one at a time.
    found.update([part for value in found for part in value.replace("\n", ",").split(",")])
    parts = [part for value in found for part in value.replace("\\n", " ").split()]
    found.update(part for part in parts if not is_plain(part))
    unquoted = (value.strip().strip("'\"") for value in found)
    return frozenset(value for value in unquoted if not names.is_placeholder(value))


def mask(text: str, secrets: Iterable[Secret], *, is_foreign: bool = False) -> str:
    """Return the text with the known secrets masked, and also whatever else looks like a secret.

    Foreign text is text that the launcher did not write, such as an argument or a line of a log. It
    is masked more strictly than the launcher's messages, which may say `per token: 128 KiB` or
    `pass --hf-token TOKEN`.
    """
    index = known_values.index_of(frozenset(secrets))
    found = [*index.spans(text), *_recognised(text, index, is_foreign)]
    pieces: list[str] = []
    shown_from = 0
    # If spans start at the same place, the longest wins, and then a reference wins over the mask.
    for start, end, shown in sorted(found, key=lambda span: (span[0], -span[1], span[2] == MASK)):
        if start >= shown_from:
            pieces += [text[shown_from:start], shown]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])


def _recognised(
    text: str, index: known_values.Index, is_foreign: bool
) -> Iterator[tuple[int, int, str]]:
    """Yield the start, end and replacement of each secret found by its context or its format."""
    spans = [*logins.spans(text), *token_formats.spans(text), *named_values.spans(text, is_foreign)]
    if not is_foreign and index.shown:
        # A secret that is too short to search for is still masked where it follows its name.
        named = named_values.spans(text, is_foreign=True)
        spans += [(start, end) for start, end in named if text[start:end] in index.shown]
    return ((start, end, index.shown.get(text[start:end], MASK)) for start, end in spans)


def mask_argv(argv: Sequence[str], secrets: Iterable[Secret]) -> list[str]:
    """Return the arguments with their secrets masked, including the value after a secret flag."""
    all_secrets = frozenset(secrets)
    shown = known_values.index_of(all_secrets).shown
    masked = []
    for flag, word, is_secret in zip(["", *argv], argv, names.secret_positions(argv), strict=False):
        if pair := shown.get(f"{flag} {word}"):
            masked.append(pair.removeprefix(f"{flag} ") if pair.startswith(flag) else MASK)
        else:
            masked.append(
                shown.get(word, MASK) if is_secret else mask(word, all_secrets, is_foreign=True)
            )
    return masked


def mask_env(env: Mapping[str, str], secrets: Iterable[Secret]) -> dict[str, str]:
    all_secrets = frozenset(secrets)
    return {name: mask(value, all_secrets, is_foreign=True) for name, value in env.items()}


def printable(text: str) -> str:
    """Return the text with unprintable characters escaped, so that it cannot forge a log line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
