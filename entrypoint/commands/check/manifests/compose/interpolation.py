"""Read env files, and expand `${NAME:-default}` and the other forms that Compose supports."""

import re
from collections.abc import Callable, Mapping

from entrypoint.commands.check.manifests.container import HIDDEN, LONGEST_VALUE
from entrypoint.util.documents import DocumentError, read_text

MAX_NESTING = 10  # Defaults may nest this deeply. Real files have two or three levels.

_USE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{)")
_PARAMETER = re.compile(r"(\w+)(?:(:?)([-+?=])(.*))?", re.S)
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*[=:][ \t]*"""
    r"""(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\n]*))""",
    re.M | re.S,
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "$": "$$", '"': '"', "\\": "\\"}


class FromFile(str):
    """This marks a value from an env file, where people keep what must not be in a manifest."""


def parameter(
    expression: str,
    variables: Mapping[str, str],
    expand: Callable[[str], str],
    is_open: bool = False,
) -> str:
    """Return the value of the expression between `${` and `}`, or HIDDEN if it is unknown.

    `is_open` says that variables which are not in the input may be set too.
    """
    match = _PARAMETER.fullmatch(expression)
    if match is None:
        return HIDDEN
    name, colon, operator, word = match.groups()
    value = variables.get(name, HIDDEN if is_open else None)
    if value is not None and HIDDEN in value and operator:
        return HIDDEN
    is_set = bool(value) if colon else value is not None
    if operator == "+":
        return expand(word) if is_set else ""
    if is_set:
        return value or ""
    return expand(word) if operator in ("-", "=") else HIDDEN


def closing_brace(text: str, start: int) -> int:
    """Return the index that closes the brace just before `start`, or else the text's length."""
    depth = 1
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += 1 if brace[0] == "{" else -1
        if depth == 0:
            return brace.start()
    return len(text)


def interpolate(text: str, variables: Mapping[str, str], depth: int = 0) -> str:
    """Return the text with its variables expanded.

    A variable with neither a value nor a default becomes HIDDEN, because it may be set on the host
    that runs the project.
    """
    if depth > MAX_NESTING:
        return HIDDEN
    pieces, at, added = [], 0, 0
    while use := _USE.search(text, at):
        pieces.append(text[at : use.start()])
        at = use.end()
        if use[1] or use[2]:
            value = use[1] or variables.get(use[2], HIDDEN)
        else:
            end = closing_brace(text, at)
            value = parameter(
                text[at:end], variables, lambda default: interpolate(default, variables, depth + 1)
            )
            at = end + 1
        added += len(value)
        pieces.append(value if added <= LONGEST_VALUE else HIDDEN)
    return "".join([*pieces, text[at:]])


def read_env_file(path: str, variables: Mapping[str, str]) -> dict[str, str] | None:
    """Return an env file's variables, or None if it cannot be read.

    That is not an error, because the file may exist only on the host that runs the project.
    """
    try:
        text = read_text(path, allow_pipe=False)
    except (DocumentError, ValueError):
        return None
    found: dict[str, str] = {}
    known = dict(variables)
    for assignment in _ASSIGNMENT.finditer(text):
        name, literal, quoted, unquoted = assignment.groups()
        if literal is not None:
            found[name] = literal.replace("\\'", "'")
        elif quoted is not None:
            unescaped = re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), quoted)
            found[name] = interpolate(unescaped, known)
        else:
            found[name] = interpolate(unquoted.partition(" #")[0].strip(), known)
        if name not in variables:
            known[name] = found[name]
    return {name: FromFile(value) for name, value in found.items()}
