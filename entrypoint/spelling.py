"""The name that a misspelt one probably meant."""

from collections.abc import Collection, Iterable

LIKENESS = 0.7  # a choice, a little stricter than difflib's own


def closest(word: str, names: Iterable[str], likeness: float = LIKENESS) -> str | None:
    """Whatever its case and its separators."""
    import difflib  # only a start with a mistake needs it

    def plain(name: str) -> str:
        return name.lower().replace("-", "_")

    spelt = {plain(name): name for name in names}
    close = difflib.get_close_matches(plain(word), spelt, n=1, cutoff=likeness)
    return spelt[close[0]] if close else None


def suggestion(word: str, known: Collection[str], otherwise: str = "") -> str:
    if meant := closest(word, known):
        return f"did you mean `{meant}`?"
    return otherwise or f"use one of {', '.join(sorted(known))}"
