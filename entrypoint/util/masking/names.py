"""Decide from its name whether a flag, a variable or a key holds a secret."""

from collections.abc import Sequence
from functools import lru_cache

from entrypoint.util.masking.matching import compiled

# Every secret's name contains one of these and most text contains none, so they are a fast filter.
_PARTS = (
    *("token", "secret", "pass", "pw", "cred", "auth", "sig", "key", "cookie", "connection"),
    *("jwt", "bearer", "session", "psk", "_pat", "hmac", "pin", "-api", "-hf"),
)
# This matches the engines' secret flags, including abbreviations and typos of them.
_FLAG = r"(?i)[-\u2013\u2014]{1,2}(?:api[-_]?[key]{0,4}s?|hf[-_]?[token]{1,6})|-hft"

# Names are compared in snake case, by their ending.
_SECRET = (
    r"(?:token|secrets?|passwords?|passwd|passphrase|passcode|credentials?|authorization|signature"
    r"|(?:api|access|account|app|auth|client|license|master|private|secret)_?key(?:s|_id)?"
    r"|(?:api|auth|access)_tokens|_pat|(?:^|_)(?:keys?|sig|pass|pwd?|auth|creds|cookies?|jwt"
    r"|bearer|pin|psk|hmac|session_?id|connection_string))"
    r"(?:_?\d+|_(?:value|base|b64|base64|hash|prod|dev|staging|old|new))?$"
)
_HARMLESS = (
    r"(?:^|_)(?:[be]os|eo[dtm]|[be]o[iav]|pad|unk|sep|cls|mask|image|video|audio|vision|start|end"
    r"|stop|special|think|per|first|last|next|max|min|implicit)_token(?:_?\d+)?$"
    r"|(?:^|_)(?:cache|sort|input|output|text|public|ignore|missing|unexpected)_keys?$"
    r"|(?:forward|single|first|second)_pass$"
)
_ENDING = 48  # Only this many final characters of a name are read. Every ending above is shorter.
# Logs use these names as ordinary words, as in `unknown key: rope_type`.
EVERYDAY = ("key", "keys", "token", "pass", "auth", "sig", "signature", "bearer", "credentials")
# These values are not secret. A number of up to five digits is a count or a port, and a path only
# says where a secret is kept.
_SETTING = r"\d{1,5}|/[a-z0-9_./-]*|/.*\.[a-z]{2,4}"


def mentions_secret(text: str) -> bool:
    """Return whether the text could contain the name of a secret. This is only a quick test."""
    lowered = text.lower()
    return any(part in lowered for part in _PARTS)


def declares_secret(line: str) -> bool:
    """Return whether a log line should be searched for secrets that later lines may repeat.

    Most lines of a busy server mention tokens, so that word alone does not count.
    """
    return bool(compiled(r"api[-_]?key|hf[-_]token|password|secret").search(line.lower()))


def is_secret_name(name: str) -> bool:
    return _is_secret_ending(name[-_ENDING:])


@lru_cache(maxsize=1024)
def _is_secret_ending(name: str) -> bool:
    if not mentions_secret(name):
        return False
    words = compiled(r"(?<=[a-z])(?=[A-Z])|[-.]").sub("_", name).lower()
    is_named = compiled(_SECRET).search(words) and not compiled(_HARMLESS).search(words)
    return bool(is_named or compiled(_FLAG).fullmatch(name))


def is_secret_variable(name: str, value: str) -> bool:
    """Return whether the variable holds a secret. PWD is the working folder, not a password."""
    return name != "PWD" and is_secret_name(name) and not compiled(_SETTING).fullmatch(value)


def header_values(name: str, value: str) -> list[str]:
    """Return the values in a variable that lists HTTP headers, as OpenTelemetry's exporters take.

    Each vendor has its own name for the header that carries its key, so every value counts.
    """
    if not name.upper().endswith("_HEADERS"):
        return []
    return [header.partition("=")[2] for header in value.split(",")]


def is_placeholder(value: str) -> bool:
    """Return whether the value is empty, a boolean, a null, a mask or an unexpanded variable."""
    if value.lower() in ("", "true", "false", "null", "none", "***"):
        return True
    return value[0] == "$" and bool(compiled(r"\$\$?[({]\w+[)}]").fullmatch(value))


def takes_several(flag: str) -> bool:
    """Return whether the flag takes several secret values, as vLLM's --api-key does."""
    return "api" in flag.lower() and bool(compiled(_FLAG).fullmatch(flag))


def secret_positions(words: Sequence[str]) -> list[bool]:
    """Return, for each argument, whether it is the value of a flag that takes a secret."""
    positions, remaining = [], 0
    for previous, word in zip(["", *words], words, strict=False):
        flag = previous.strip(" \t\n'\"")
        if compiled(r"[-\u2013\u2014][\w.-]+").fullmatch(flag) and is_secret_name(flag):
            remaining = len(words) if takes_several(flag) else 1
            is_secret = not word.startswith("--")  # vLLM's --hf-token may have no value.
        elif flag in ("-u", "--user", "--proxy-user"):  # These flags of curl take user:password.
            remaining, is_secret = 1, ":" in word and not word.replace(":", "").isdigit()
        else:
            is_secret = remaining > 0 and not word.startswith("-")
        remaining = remaining - 1 if is_secret else 0
        positions.append(is_secret)
    return positions
