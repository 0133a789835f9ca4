"""A command line, split where it names an engine."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Invocation:
    engine: str | None
    program: tuple[str, ...]  # as named; empty where it was not
    words: tuple[str, ...]
    mended: bool = False  # the command was repeated, or came as one item
