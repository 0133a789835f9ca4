"""Find the values that follow a secret's name in a command, JSON, YAML, a query or a header."""

import re
from collections.abc import Iterator

from entrypoint.util.masking import names
from entrypoint.util.masking.matching import Span, compiled, looks_random

# The first two alternatives are how a shell writes a quote inside single quotes. The others are an
# HTML quote, and a plain quote that JSON may have escaped.
_QUOTE = r"""(?:(?:\\{0,3}'\\{0,3}"){2}\\{0,3}'|'\\''|&quot;|\\{0,15}["'])"""
# This matches a name and the separator after it. The separator is `joint` after a quoted name, and
# `sign` after an unquoted one.
_NAME = (
    r"(?<![\w.-])(?P<name>[\u2013\u2014]?[\w.-]+)"
    rf"(?:(?P<quote>{_QUOTE})\]?\s*(?P<joint>=>|[:,=])\s*"
    r"|(?P<sign>=>?| +=>? +|>|:[ \t]*|(?:\s|\\\n)+))"
)
_SCHEME = r"(?i:(?:bearer|basic|token|api-?key|negotiate) +)?"
# Each _IN_ pattern matches a value in one kind of text.
_IN_COMMAND = _SCHEME + r"""((?:[^\s'"`]+|['"`](?=\w))*)"""
# No shell has split this text, so a key may contain spaces.
_IN_ARGUMENT = r"(?s)(.*?)(?=\s--?[a-z]|\Z)"
_IN_QUERY = _SCHEME + r"""([^\s'"`&]*)"""
_IN_TABLE = _SCHEME + r"""([^\s'"`,{}]*)"""
_IN_ELEMENT, _IN_LIST, _IN_COOKIE = r"([^<]*)", r"[\[{]([^\]}]*)", r"""([^\n'"]*)"""
# These parameters of a query name a version, which is often a hash.
_VERSIONS = r"(?i)rev|ref|commit|sha|digest|version|etag|checksum|model|file"
# The name `tokens` usually holds a count, ids or special tokens such as `<s>`. It holds secrets
# only where a list of other strings follows it.
_TOKEN_LIST = rf"(?i)(?<![\w.-])tokens{_QUOTE}?\s*[:=]\s*\[\s*({_QUOTE}\w[^\]]*)"
_PAIR_NAMES = ("name", "key", "header")
# A pair's name and value may be this many characters apart, because YAML may be indented deeply.
PAIR_REACH = 80


def spans(text: str, is_foreign: bool) -> Iterator[Span]:
    """Yield the start and the end of each value that follows the name of a secret."""
    if "?" not in text and not names.mentions_secret(text):
        return
    for start, end in _values(text, is_foreign):
        if not names.is_placeholder(text[start:end]):
            yield start, end
    if "[" in text:
        yield from (listed.span(1) for listed in compiled(_TOKEN_LIST).finditer(text))
    if "value" in text.lower():
        yield from _pairs(text)


def _values(text: str, is_foreign: bool) -> Iterator[Span]:
    at = 0
    while named := compiled(_NAME).search(text, at):
        at, name = named.end(), named["name"]
        if not names.is_secret_name(name):
            if _is_parameter(named) and not compiled(_VERSIONS).search(name):
                yield from _if_random(text, at)
        elif _introduces_value(named, is_foreign):
            start, at = _value_after(named)
            # A tokenizer's special tokens are written in angle brackets.
            if not (name.endswith("token") and text.startswith("<", start)):
                yield start, at
            if is_foreign and names.takes_several(name):
                for span in _further_keys(text, at):
                    at = span[1]
                    yield span
        elif is_foreign and not named["quote"]:
            filler = compiled(r"""(?:(?:is|was|provided|used|given):? )?['"]?""").match(text, at)
            start = filler.end() if filler else at
            is_everyday = name.lower() in names.EVERYDAY
            yield from (
                _if_random(text, start) if is_everyday else _if_letters_and_digits(text, start)
            )


def _before(named: re.Match[str]) -> str:
    """Return the three characters before the name."""
    return named.string[max(0, named.start() - 3) : named.start()]


def _is_parameter(named: re.Match[str]) -> bool:
    """Return whether the name is a parameter in a URL's query or fragment."""
    return named["sign"] == "=" and _before(named).endswith(("?", "&", "#"))


def _if_random(text: str, at: int) -> Iterator[Span]:
    """Yield the span of the word at `at` if it looks random.

    A word with a dot or a slash does not count, because it is a tensor's name or a path.
    """
    word = compiled(r"[\w+%~-]{10,}(?![\w+%~-]|[./]\w)=?=?").match(text, at)
    if word and looks_random(word[0]):
        yield word.span()


def _if_letters_and_digits(text: str, at: int) -> Iterator[Span]:
    """Yield the span of the word at `at` if it mixes letters and digits, as keys do.

    An ordinary sentence would continue with a plain word or a number.
    """
    word = compiled(r"\w[\w+/%~-]{4,}=?=?").match(text, at)
    if word and compiled(r"(?i)[a-z]\d|\d[a-z]").search(word[0]):
        yield word.span()


def _introduces_value(named: re.Match[str], is_foreign: bool) -> bool:
    """Return whether a value follows this secret's name, which may also be a word in a sentence."""
    name, text, before = named["name"], named.string, _before(named)
    is_flag, is_everyday = name[0] in "-\u2013\u2014", name.lower() in names.EVERYDAY
    if named["joint"] == ",":  # This is a list of arguments, or a header written as a pair.
        has_value = compiled(rf"{_QUOTE}(?!--)").match(text, named.end())
        opens_pair = before.rstrip("\\'\"").endswith(("[", "(")) and not is_everyday
        return bool(has_value) and (is_flag or opens_pair)
    sign = (named["sign"] or "").strip("\\\n\t\r ")
    if named["quote"] or _is_parameter(named) or (is_flag and sign == "="):
        return True
    if sign == ">":
        return before.endswith("<") and not is_everyday
    if sign == ":" and name.lower().endswith("authorization"):
        return True
    if not is_foreign:
        return False
    if not sign:
        return is_flag and not text.startswith("--", named.end())
    opens_item = before.rstrip(" ")[-1:] in ("", "{", ",", "=", "\n", "'", '"')
    # argparse says `argument --api-key: expected one argument`.
    return not is_flag and (named["sign"] == "=" or opens_item or not is_everyday)


def _value_after(named: re.Match[str]) -> Span:
    """Return the span of the value after a name. The surrounding syntax decides where it ends."""
    text, at, sign = named.string, named.end(), named["sign"] or ":"
    # Python writes a b before the quotes of a bytes value.
    if quote := compiled(f"b?({_QUOTE})").match(text, at):
        return quote.end(), _closing(text, quote[1], quote.end())
    # A YAML block scalar has its value on the next line.
    if block := compiled(r"[|>]-?(?:\s|\\n)+").match(text, at):
        at = block.end()
    if named["name"].startswith("-") and compiled(r"""\s{0,9}['"]?--?\w""").match(text):
        pattern = _IN_ARGUMENT
    elif text.startswith(("[", "{"), at):
        pattern = _IN_LIST
    elif sign == ">":
        pattern = _IN_ELEMENT
    elif _is_parameter(named):
        pattern = _IN_QUERY
    elif not sign.startswith(":") or text.startswith("$", at):
        pattern = _IN_COMMAND
    else:
        pattern = _IN_COOKIE if named["name"].lower().endswith("cookie") else _IN_TABLE
    value = compiled(pattern).match(text, at)
    assert value is not None  # Each pattern also matches an empty string.
    # The punctuation of a sentence or of a call may follow the value.
    is_whole = pattern == _IN_ARGUMENT or names.is_placeholder(value[1])
    kept = value[1] if is_whole else value[1].rstrip(",;:.)\\")
    return value.start(1), value.start(1) + len(kept)


def _closing(text: str, quote: str, start: int) -> int:
    """Return the position of the closing quote, or the end of the text if there is none."""
    end = text.find(quote, start)
    while end > start and text[end - 1] == "\\":
        end = text.find(quote, end + 1)
    return len(text) if end < 0 else end


def _further_keys(text: str, at: int) -> Iterator[Span]:
    """Yield the spans of the keys after the first, for a flag that takes several.

    A sentence may continue after the keys, so a word that has only letters ends the list.
    """
    following = compiled(r"""(?:['"],? ['"]| +['"]?|['"] )(?!-)([\w+/=~.-]+)(?![^\s'"\\;)])""")
    while (key := following.match(text, at)) and not key[1].rstrip(".").isalpha():
        yield key.span(1)
        at = key.end()


def _pairs(text: str) -> Iterator[Span]:
    """Find the value of `{"name": "HF_TOKEN", "value": ...}`, whichever key comes first."""
    at, last_kind, last = 0, "", (0, 0)
    while named := compiled(_NAME).search(text, at):
        at, kind = named.end(), named["name"].lower()
        is_assigned = (named["joint"] or named["sign"]).strip() in (":", "=")
        if not is_assigned or kind not in (*_PAIR_NAMES, "value"):
            continue
        span = _value_after(named)
        at = span[1]
        between = text[last[1] : named.start()]
        is_near = len(between) <= PAIR_REACH and not compiled(r"[{}()]|\n *- ").search(between)
        if is_near and last_kind and (last_kind == "value") != (kind == "value"):
            name, value = (last, span) if kind == "value" else (span, last)
            is_set = not names.is_placeholder(text[slice(*value)])
            if is_set and names.is_secret_name(text[slice(*name)].removesuffix("\\n")):
                yield value
            kind = ""
        last_kind, last = kind, span
