"""Keep secrets out of what we print, and keep text from forging a line."""

import re
from collections.abc import Iterable, Mapping, Sequence

MASK = "***"
# The flags that take a secret, with the prefixes and misspellings that reach an engine.
_FLAG = r"(?:[-\u2013\u2014]{1,2}(?:api[-_]?k(?:ey?)?s?|api[-_]?|hf[-_]t(?:o(?:k(?:en?)?)?)?)|-hft)"
_SECRET_FLAG = re.compile(rf"""[\s'"]*{_FLAG}[\s'"]*""", re.I)
_QUOTED_OR_BARE = r"""("[^"]*"|'[^']*'|[^\s'"]+)"""
_INLINE_FLAG = re.compile(rf"""(?:^|[\s'"]){_FLAG}[=\s]+(.+?)(?=\s+--?[a-z]|$)""", re.I | re.S)
_SECRET_NAME = re.compile(r"(?:^|[-_.])(?:api_?key|key|token|secret|password|passwd)s?$", re.I)
_JSON_SECRET = re.compile(
    r"""["'][\w-]*(?:api[-_]?key|access_key|(?:hf|auth|access)_token|secret|password)["']"""
    rf"\s*:\s*{_QUOTED_OR_BARE}",
    re.I,
)
_URL_SECRET = re.compile(
    r"://[^/\s:@]*:([^/\s@]+)@|[?&][\w-]*(?:token|signature|sig|key|credential)=([^&\s]+)", re.I
)
_DOTTED_SECRET = re.compile(r"-[\w.-]+\.\w*(?:api_?key|secret|password|access_key)(?:=(.*))?", re.I)
# Shorter values, such as TOKEN=1, would blank ordinary words and numbers.
_SHORTEST_BLANKED = 5


def find_secrets(words: Sequence[str], env: Mapping[str, str]) -> frozenset[str]:
    found = {value for name, value in env.items() if _SECRET_NAME.search(name)}
    found = {value for value in found if not value.startswith("/") and not value.isdigit()}
    found.update(
        word for word, secret in zip(words, _secret_positions(words), strict=True) if secret
    )
    for text in [*words, *env.values()]:
        for inline in _INLINE_FLAG.findall(text):
            found.update([inline, *inline.split()])
        found.update(_JSON_SECRET.findall(text))
        found.update(part for parts in _URL_SECRET.findall(text) for part in parts)
        if dotted := _DOTTED_SECRET.fullmatch(text):
            found.add(dotted[1] or "")
    found.update([key for value in found for key in value.split(",")])
    return frozenset(value.strip().strip("'\"") for value in found) - {""}


def _secret_positions(words: Sequence[str]) -> list[bool]:
    positions, remaining = [], 0
    for previous, word in zip(["", *words], words, strict=False):
        if _SECRET_FLAG.fullmatch(previous) or (
            "=" not in previous and _DOTTED_SECRET.fullmatch(previous)
        ):
            # vLLM's --api-key takes several values; its --hf-token may take none.
            remaining = len(words) if "api" in previous else 1
            is_secret = not word.startswith("--")
        else:
            is_secret = remaining > 0 and not word.startswith("-")
        remaining = remaining - 1 if is_secret else 0
        positions.append(is_secret)
    return positions


def mask(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_BLANKED:
            text = text.replace(secret, MASK)
        else:
            text = re.sub(rf"({_FLAG}[=\s]+){re.escape(secret)}(?!\w)", rf"\1{MASK}", text)
    return text


def mask_argv(argv: Sequence[str], secrets: Iterable[str]) -> list[str]:
    pairs = zip(argv, _secret_positions(argv), strict=True)
    return [MASK if is_secret else mask(word, secrets) for word, is_secret in pairs]


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
