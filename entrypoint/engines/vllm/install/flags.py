"""vLLM's flags as its own parser describes them, and the table of them for every release."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TABLE = Path(__file__).with_name("flags.txt")


@dataclass(frozen=True)
class Synopsis:
    """`--dtype | 1 | text | auto half`, as install/ask.py writes it."""

    spellings: tuple[str, ...]  # the first is its name
    negations: tuple[str, ...]  # these turn a switch off
    arity: str  # argparse's nargs
    takes: tuple[str, ...]  # `custom` where the converter is vLLM's own
    choices: tuple[str, ...]

    def __str__(self) -> str:
        names = (*self.spellings, "/", *self.negations) if self.negations else self.spellings
        fields = (names, (self.arity,), self.takes, self.choices)
        return " | ".join(" ".join(field) for field in fields).rstrip(" |")


def parse_synopsis(line: str) -> Synopsis:
    names, arity, takes, choices = f"{line}|||".split("|")[:4]
    spellings, _, negations = names.partition("/")
    on, off, kinds, words = (tuple(part.split()) for part in (spellings, negations, takes, choices))
    return Synopsis(on, off, arity.strip(), kinds, words)


def name_of(line: str) -> str:
    return line.partition(" ")[0]


def by_spelling(lines: Iterable[str]) -> dict[str, str]:
    found = {spelling: line for line in lines for spelling in line.partition("|")[0].split()}
    found.pop("/", None)
    return found


@dataclass(frozen=True)
class FlagTable:
    releases: tuple[str, ...]  # each was asked; oldest first
    rows: tuple[tuple[int, int, str], ...]  # the first and last release with this synopsis

    def synopses(self, release: int) -> list[str]:
        return [line for first, last, line in self.rows if first <= release <= last]


@cache
def table() -> FlagTable:
    header, *lines = (line for line in TABLE.read_text().splitlines() if line[0] != "#")
    places = {release: index for index, release in enumerate(header.split())}
    rows = (line.split(" ", 2) for line in lines)
    return FlagTable(tuple(places), tuple((places[a], places[b], line) for a, b, line in rows))


@cache
def ever_known() -> dict[str, str]:
    """Each flag's latest synopsis, by its name."""
    return {name_of(line): line for _, _, line in sorted(table().rows, key=lambda row: row[1])}
