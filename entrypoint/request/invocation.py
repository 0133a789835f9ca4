"""Tell a server start from any other command, and find which engine it names."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from entrypoint.request.splitting import split_words

VLLM, LLAMA = "vllm", "llama-server"
API_SERVER = "vllm.entrypoints.openai.api_server"

_PYTHON = re.compile(r"python[\d.]*")
_INFORMATIONAL = re.compile(
    r"-h|--help(=.*)?|--usage|--version|--license|--list-devices|--completion-bash|-cl|--cache-list"
)


@dataclass(frozen=True)
class Invocation:
    engine: str | None
    program: tuple[str, ...]  # as named; empty where it was not
    words: tuple[str, ...]
    mended: bool = False  # the command was repeated, or came as one item

    @property
    def only_informs(self) -> bool:
        return any(_INFORMATIONAL.fullmatch(word) for word in self.words)


def read_invocation(args: Sequence[str]) -> Invocation:
    words, mended = tuple(args), False
    engine: str | None = None
    program: tuple[str, ...] = ()
    while True:
        if words and " " in words[0] and _leading_engine(split := tuple(split_words(words[0]))):
            words, mended = split + words[1:], True
        named = _leading_engine(words)
        if named is None:
            return Invocation(engine, program, words, mended)
        mended = mended or engine is not None
        engine, length = named
        program = ("vllm", "serve") if words[0] == "serve" else words[:length]
        words = words[length:]


def _leading_engine(words: tuple[str, ...]) -> tuple[str, int] | None:
    """The engine that `words` start with, and how many of them name it."""
    if not words:
        return None
    name = os.path.basename(words[0])
    if name == LLAMA:
        return LLAMA, 1
    if words[0] == "serve":
        return VLLM, 1
    if name == VLLM and words[1:2] == ("serve",):
        return VLLM, 2
    if _PYTHON.fullmatch(name):
        length = 4 if words[1:2] == ("-u",) else 3
        if words[length - 2 : length] == ("-m", API_SERVER):
            return VLLM, length
    return None
