"""Read flag synopses, and the table in flags.txt that holds them for every checked release."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

TABLE = Path(__file__).with_name("flags.txt")


class Synopsis(NamedTuple):
    """A synopsis describes one flag of vLLM's parser.

    install/ask.py writes it as one line, such as `--dtype | 1 | text | auto half`.
    """

    spellings: tuple[str, ...]  # The first spelling is the flag's name.
    negations: tuple[str, ...]  # These spellings turn a switch off.
    arity: str  # This is argparse's `nargs`.
    # These are the kinds of value that the flag accepts. The first is `custom` if the converter is
    # vLLM's own.
    takes: tuple[str, ...]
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
    """Return the name of the flag that a synopsis line describes."""
    return line.partition(" ")[0]


def by_spelling(lines: Iterable[str]) -> dict[str, str]:
    """Map every spelling, including the negations, to its flag's synopsis line."""
    found = {spelling: line for line in lines for spelling in line.partition("|")[0].split()}
    found.pop("/", None)
    return found


@dataclass(frozen=True)
class FlagTable:
    # The parser of each of these releases was read. The oldest comes first.
    releases: tuple[str, ...]
    # A row holds the indexes of the first and last release that have a synopsis, and that synopsis.
    rows: tuple[tuple[int, int, str], ...]

    def synopses(self, release: int) -> list[str]:
        """Return the synopsis lines of the release at this index."""
        return [line for first, last, line in self.rows if first <= release <= last]


@cache
def table() -> FlagTable:
    header, *lines = (line for line in TABLE.read_text().splitlines() if line[0] != "#")
    indexes = {release: index for index, release in enumerate(header.split())}
    rows = (line.split(" ", 2) for line in lines)
    return FlagTable(
        tuple(indexes), tuple((indexes[first], indexes[last], line) for first, last, line in rows)
    )


@cache
def ever_known() -> dict[str, str]:
    """Map the name of every flag that any checked release has to its latest synopsis line."""
    return {name_of(line): line for _, _, line in sorted(table().rows, key=lambda row: row[1])}
