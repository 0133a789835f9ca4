"""List the engines, and recognise which of them a command starts."""

import re
from collections.abc import Sequence

from entrypoint.engines.engine import Engine, Words
from entrypoint.engines.llama import definition as llama
from entrypoint.engines.vllm import definition as vllm
from entrypoint.request.request import Invocation
from entrypoint.util.words import split_words

# The first engine is the default, if nothing points to another.
ENGINES: dict[str, Engine] = {engine.name: engine for engine in (vllm.ENGINE, llama.ENGINE)}
# The launcher's images link these names to the launcher.
LINKED = (*ENGINES, "llama")


def read_invocation(args: Sequence[str]) -> Invocation:
    """Split the launcher's arguments into an engine, its command and its own arguments.

    The command may be repeated, or joined to its arguments in one list item. The engine is None if
    no command names one.
    """
    found = Invocation(None, (), tuple(args))
    while True:
        words, is_joined = found.words, False
        if words and " " in words[0] and _leading_engine(split := tuple(split_words(words[0]))):
            words, is_joined = split + words[1:], True
        named = _leading_engine(words)
        if named is None:
            return found
        found = Invocation(*named, mended=is_joined or found.engine is not None)


def _leading_engine(words: Words) -> tuple[str, Words, Words] | None:
    """Return the engine that `words` start, its command and its arguments, or else None."""
    for engine in ENGINES.values() if words else ():
        if named := engine.named_by(words):
            return engine.name, *named
    return None


def only_informs(invocation: Invocation) -> bool:
    """Return whether a flag such as --help makes the engine print something and start no server."""
    patterns = "|".join(engine.informational for engine in ENGINES.values())
    return any(re.fullmatch(patterns, word) for word in invocation.words)
