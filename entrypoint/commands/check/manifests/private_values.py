"""Keep the values that come from an env file or a Secret out of `check`'s output.

A distinctive value is replaced wherever it appears. A common one, such as `1`, `8000` or `auto`, is
replaced only after the flag or the variable that took it, so that other numbers and words stay.
"""

import base64
import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from entrypoint.commands.check.manifests.compose.interpolation import FromFile
from entrypoint.commands.check.manifests.container import LONGEST_VALUE, Container
from entrypoint.commands.check.manifests.node import Node
from entrypoint.core.registry import registry
from entrypoint.util.masking import MASK, Reference, Secrets, is_plain
from entrypoint.util.units import parse_boolean

# This matches a variable that Compose interpolates, or a script's variable, which Compose needs
# written with `$$`.
_USE = re.compile(r"\$\$?(?:(\w+)|\{(\w+)(?::?[-?][^${}]*)?\})")
_NAME = re.compile(r"\$\{?(\w+)")
# A port has up to five digits. Longer numbers are distinctive.
_SHORT_VALUE = re.compile(r"-?\d{1,5}(?:\.\d{1,4})?|.{0,2}")
# A rule may quote one item of a list, or one value of a JSON object. The object's keys are the
# engine's own names, so they are not private.
_PIECE = re.compile(r"""([^\0\s,=:@'"{}\[\]]+)(["']\s*:)?""")
_FLAG_AND_VALUE = re.compile(r"(?<!\S)(--?[a-z][\w.-]*)[=\s]+([^\s-]\S*)")
_WORD = re.compile(r"[a-z]+(?:-[a-z]+)*")
# Messages may hold these values, whether or not the manual has them as words.
_COMMON_VALUES = ("none", "serve", "0.0.0.0", "127.0.0.1", "/tmp", "/dev/shm")


def of_service(
    service: Node, variables: Mapping[str, str], env: Mapping[str, str], files: Iterable[str]
) -> Secrets:
    """Return the private values of a Compose service, each with what is printed in its place.

    Compose interpolated the service from `variables`. `env` holds the container's own variables,
    and `files` holds the text of its mounted files.
    """
    texts = [str(node.as_written) for node in service.scalars()]
    values = _from_files({name: variables.get(name, "") for name in _NAME.findall(" ".join(texts))})
    values |= _from_files(env)
    if not values:
        return frozenset()
    # An entry such as `PORT: ${LLM_PORT}` passes a private value on.
    for item in service["environment"].parts():
        written = str(item.as_written)
        name = item.key if item.index is None else written.partition("=")[0]
        if name in env and any(use in values for use in _NAME.findall(written)):
            values.setdefault(name, env[name])
    words = [word.strip("'\"") for text in (*texts, *files) for word in text.split()]
    in_place = _references_in_arguments([word for word in words if word != "\\"], values)
    return frozenset(
        [*in_place, *(each for pair in values.items() for each in _references_to(*pair))]
    )


def of_variables(variables: Mapping[str, str]) -> Secrets:
    """Return the values that came from an env file, each with what is printed in its place."""
    return frozenset(
        each for pair in _from_files(variables).items() for each in _references_to(*pair)
    )


def _from_files(variables: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value for name, value in variables.items() if value and isinstance(value, FromFile)
    }


def _references_to(name: str, value: str) -> Iterator[Reference]:
    """Yield the replacements that hide one variable's value wherever it appears.

    The whole value is shown as `${NAME}`. A part of it has no such name, so it is masked.
    """
    shown = f"${{{name}}}"
    if _is_common(value):
        yield Reference(f"{name}={value}", f"{name}={shown}")
        return
    for spelling in {value, value.strip(" '\""), value.rstrip("/")}:
        if not _is_common(spelling):
            yield Reference(spelling, shown)
    pieces = [piece for piece, is_key in _PIECE.findall(value) if not is_key and piece[0] != "-"]
    pieces += [part for piece in pieces for part in piece.split("/") if not is_plain(part)]
    yield from (Reference(each, MASK) for each in pieces if not _is_common(each))
    for flag, given in _FLAG_AND_VALUE.findall(value):
        yield from _after_flag(flag, given.strip("'\""), MASK)


def _references_in_arguments(words: list[str], values: Mapping[str, str]) -> Iterator[Reference]:
    """Yield the replacements for each argument that takes a common value from a variable.

    If the whole argument is common too, it is replaced only after its flag.
    """
    common = {name: value for name, value in values.items() if _is_common(value)}
    for previous, word in zip(["", *words], words, strict=False):
        flag, equals, inline = word.partition("=")
        flag, written = (
            (flag, inline.strip("'\"")) if equals and flag[:1] == "-" else (previous, word)
        )
        names = [use[1] or use[2] for use in _USE.finditer(written)]
        if not any(name in common for name in names):
            continue
        if sum(len(values.get(name, "")) for name in names) > LONGEST_VALUE:
            continue  # Interpolation has left such a long value unknown.
        value = _USE.sub(lambda use: values.get(use[1] or use[2], use[0]), written)
        shown = _USE.sub(lambda use: f"${{{use[1] or use[2]}}}", written)
        if flag.startswith("-"):
            yield from _after_flag(flag, value, shown)
        if not _is_common(value):
            yield Reference(value, shown)


def _after_flag(flag: str, value: str, shown: str) -> Iterator[Reference]:
    return (Reference(f"{flag}{sign}{value}", f"{flag}{sign}{shown}") for sign in " =")


def _is_common(value: str) -> bool:
    """Say whether the launcher's own messages may hold the value by chance."""
    if _SHORT_VALUE.fullmatch(value) or parse_boolean(value) is not None:
        return True
    return value.lower() in _COMMON_VALUES or value.lower() in _words_of_the_manual()


@cache
def _words_of_the_manual() -> frozenset[str]:
    """Return the words with which the manual describes the findings.

    The messages are spread over the rules, so the manual stands in for their vocabulary. It is
    only used as a list of words.
    """
    texts = [
        text for entry in registry().values() for text in (entry.cause, entry.fix, entry.limits)
    ]
    return frozenset(_WORD.findall(" ".join(filter(None, texts)).lower()))


def values_of_secrets(secrets: Iterable[Node]) -> frozenset[str]:
    """Return the distinctive values of these Kubernetes Secrets, both as written and decoded."""
    values: set[str] = set()
    for secret in secrets:
        values.update(item.text or "" for item in secret["stringData"].children())
        for item in secret["data"].children():
            values.add(item.text or "")
            with contextlib.suppress(ValueError):  # The value may not be base64, or not text.
                values.add(base64.b64decode(item.text or "").decode())
    return frozenset(value.strip() for value in values if not _is_common(value.strip()))


def with_secrets(container: Container, values: frozenset[str]) -> Container:
    """Return the container with every Secret value that it repeats marked as private.

    `check` never reads a Secret into a container, but a chart may render one value in both places.
    """
    if not values:
        return container
    texts = [*container.words, *container.env.values(), *container.files.values()]
    parts = {*texts, *(text.partition("=")[2] for text in texts)}
    for pattern in (r"""[^\s'"]+""", r"""[^\s'",=]+""", r"[\w.+-]+"):
        parts.update(re.findall(pattern, " ".join(texts)))
    return replace(container, private=frozenset(Reference(each, MASK) for each in values & parts))
