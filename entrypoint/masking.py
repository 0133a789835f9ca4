"""Keep secrets out of what we print, and keep text from forging a line.

No pattern here may retry a long run from each of its characters: input can be megabytes.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

Span = tuple[int, int]

MASK = "***"
# Shorter values, such as TOKEN=1, would blank ordinary words and numbers.
_SHORTEST_BLANKED = 5

# The flags that take a secret, with the prefixes and misspellings that reach an engine.
_FLAG = r"(?:[-\u2013\u2014]{1,2}(?:api[-_]?k(?:ey?)?s?|api[-_]?|hf[-_]t(?:o(?:k(?:en?)?)?)?)|-hft)"
_SECRET_FLAG = re.compile(rf"""[\s'"]*{_FLAG}[\s'"]*""", re.I)
_INLINE_FLAG = re.compile(rf"""(?:^|[\s'"]){_FLAG}[=\s]+(.+?)(?=\s--?[a-z]|\Z)""", re.I | re.S)
_FLAG_AND_VALUE = re.compile(rf"""({_FLAG}[=\s]+['"]?)([^\s'"`]+)""", re.I)

# Names are compared in snake case, by their ending.
_SECRET_NAME = re.compile(
    r"(?:token|secrets?|passwords?|passwd|passphrase|credentials?|authorization|signature"
    r"|(?:api|access|secret|private)_?key(?:s|_id)?|(?:api|auth|access)_tokens"
    r"|(?:^|_)(?:keys?|sig|pass|auth|cookie|connection_string))$"
)
# Every such name has one of these, and most text has none.
_PART_OF_SECRET_NAME = re.compile(r"token|secret|pass|credential|auth|sig|key|cookie|connection")
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:[be]os|eo[dtm]|[be]o[iav]|pad|unk|sep|cls|mask|image|video|audio|vision|start|end"
    r"|stop|special|think|per|first|last|next|max|min|implicit)_token$"
    r"|(?:^|_)(?:cache|sort|input|output|text|public|ignore)_keys?$"
    r"|(?:forward|single|first|second)_pass$"
)
_NAME_ENDING = 40  # longer than any ending above
_NOT_A_SECRET = re.compile(r"true|false|null|none|\$[({]\w+[)}]|", re.I)

_NAME = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)(?:(?P<quote>\\*["'])\s*:\s*|(?P<sign>=|:[ \t]*|[ \t]+))"""
)
_OPENING_QUOTE = re.compile(r"""\\*["']""")
_BARE_VALUE = re.compile(r"""(?:(?:bearer|basic|token) +)?([^\s'"`&{}]*)""", re.I)
_BARE_JSON_VALUE = re.compile(r"""(?:(?:bearer|basic|token) +)?([^\s'"`,{}]*)""", re.I)
_LIST = re.compile(r"\[([^\]]*)")
_BEARER = re.compile(r"\bBearer +([\w.~+/=-]{8,})")

_URL = re.compile(r"""://((?:(?!://)[^\s"])+)""")
_AUTHORITY_END = re.compile(r"[/?#]")
_HOST_AND_PORT = re.compile(r"(?:\[[\w:.%]*\]|[^:]*)(?P<port>:\d{1,5})?")
_AT_HOST = re.compile(
    r"@(?:localhost|\[[\w:.%]*\]|[\d.]{7,15}|[\w.-]+\.[a-z]{2,24}|[\w-]+(?=:\d))"
    r"(?::\d{1,5})?(?![^/?#'`,)])",
    re.I,
)
# Before their `@` stands a repository, a container or a login name.
_NAMING_SCHEMES = ("hf", "ssh", "abfs", "abfss", "wasb", "wasbs")


def find_secrets(words: Sequence[str], env: Mapping[str, str]) -> frozenset[str]:
    """The values to blank wherever they turn up, even with nothing around them to mark them."""
    found = {value for name, value in env.items() if _is_secret_name(name)}
    found = {value for value in found if not value.startswith("/") and not value.isdigit()}
    found.update(
        word for word, secret in zip(words, _secret_positions(words), strict=True) if secret
    )
    for text in {*words, *env.values()}:
        for inline in _INLINE_FLAG.findall(text):
            found.update([inline, *inline.split()])
        found.update(text[start:end] for start, end in _named_values(text, in_prose=False))
        found.update(_BEARER.findall(text))
        for start, end in _url_logins(text):
            found.update([text[start:end], text[start:end].partition(":")[2]])
    found.update([key for value in found for key in value.split(",")])
    bare = (value.strip().strip("'\"") for value in found)
    return frozenset(value for value in bare if not _NOT_A_SECRET.fullmatch(value))


def _is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name[-_NAME_ENDING:]).lower()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def _secret_positions(words: Sequence[str]) -> list[bool]:
    positions, remaining = [], 0
    for previous, word in zip(["", *words], words, strict=False):
        if _SECRET_FLAG.fullmatch(previous):
            # vLLM's --api-key takes several values; its --hf-token may take none.
            remaining = len(words) if "api" in previous else 1
            is_secret = not word.startswith("--")
        elif re.fullmatch(r"-[\w.-]+", previous) and _is_secret_name(previous):
            remaining, is_secret = 1, not word.startswith("--")
        else:
            is_secret = remaining > 0 and not word.startswith("-")
        remaining = remaining - 1 if is_secret else 0
        positions.append(is_secret)
    return positions


def _named_values(text: str, in_prose: bool) -> Iterator[Span]:
    """What follows a secret's name in JSON, a query, a header or a flag."""
    if not _PART_OF_SECRET_NAME.search(text.lower()):
        return
    at = 0
    while named := _NAME.search(text, at):
        at = named.end()
        if _introduces_value(named, in_prose) and _is_secret_name(named["name"]):
            start, at = _value_after(named)
            if not _NOT_A_SECRET.fullmatch(text, start, at):
                yield start, at


def _introduces_value(named: re.Match[str], in_prose: bool) -> bool:
    """Our own sentences say `per token: 128 KiB` and `pass --hf-token TOKEN`."""
    if named["quote"]:
        return True
    name, sign = named["name"], named["sign"][0]
    before = named.string[max(0, named.start() - 2) : named.start()]
    if sign == "=":
        return not in_prose or name.startswith("-") or before.endswith(("?", "&"))
    if sign == ":":
        opens_item = before.rstrip(" ")[-1:] in ("", "{", ",", "=", "\n", "'", '"')
        return name.lower().endswith("authorization") or (opens_item and not in_prose)
    has_value = not named.string.startswith("--", named.end())
    return name.startswith("--") and has_value and not in_prose


def _value_after(named: re.Match[str]) -> Span:
    text, at = named.string, named.end()
    if quote := _OPENING_QUOTE.match(text, at):
        return quote.end(), _closing(text, quote[0], quote.end())
    bare = _BARE_VALUE if named["sign"] == "=" else _BARE_JSON_VALUE
    value = _LIST.match(text, at) or bare.match(text, at)
    return value.span(1) if value else (at, at)


def _closing(text: str, quote: str, start: int) -> int:
    """A value whose quote is never closed runs to the end."""
    end = text.find(quote, start)
    while end > start and text[end - 1] == "\\":
        end = text.find(quote, end + 1)
    return len(text) if end < 0 else end


def _url_logins(text: str) -> Iterator[Span]:
    """The whole of `user:password`, as either half may be the token."""
    for url in _URL.finditer(text):
        names_only = text.endswith(_NAMING_SCHEMES, 0, url.start())
        if length := _login_length(url[1], names_only):
            yield url.start(1), url.start(1) + length


def _login_length(address: str, names_only: bool) -> int:
    """People leave `@` and `/` unescaped in passwords, and a path may end in `@revision`."""
    authority: str = _AUTHORITY_END.split(address, maxsplit=1)[0]
    if "@" not in address or (names_only and ":" not in authority):
        return 0
    at_host = _AT_HOST.search(address)
    if "@" in authority and ":" not in authority.rpartition("@")[0]:
        return authority.rindex("@")
    if "@" not in authority and (host := _HOST_AND_PORT.fullmatch(authority)):
        # user:1234/abc@example.com starts as a host and port do.
        is_login = host["port"] and "." not in authority
        return at_host.start() if at_host and is_login else 0
    return at_host.start() if at_host else address.rindex("@")


def mask(text: str, secrets: Iterable[str]) -> str:
    """Blank the known secrets, and whatever stands where a secret does."""
    known = frozenset(secrets)
    for secret in sorted(known, key=len, reverse=True):
        if len(secret) >= _SHORTEST_BLANKED:
            text = text.replace(secret, MASK)
    spans = chain(
        _url_logins(text),
        _named_values(text, in_prose=True),
        (found.span(2) for found in _FLAG_AND_VALUE.finditer(text) if _is_among(found[2], known)),
    )
    pieces, shown_from = [], 0
    for start, end in sorted(spans):
        if start >= shown_from:
            pieces += [text[shown_from:start], MASK]
        shown_from = max(shown_from, end)
    return "".join([*pieces, text[shown_from:]])


def _is_among(value: str, secrets: frozenset[str]) -> bool:
    return value in secrets or value.rstrip(".,:;)") in secrets


def mask_argv(argv: Sequence[str], secrets: Iterable[str]) -> list[str]:
    pairs = zip(argv, _secret_positions(argv), strict=True)
    return [MASK if is_secret else mask(word, secrets) for word, is_secret in pairs]


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
