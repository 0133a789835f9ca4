"""What the masker's parts share."""

import re
from functools import cache

Span = tuple[int, int]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile a pattern at its first use. The cache of `re` is slower, and forgets."""
    return re.compile(pattern)


def looks_random(text: str) -> bool:
    """Say whether the text has a run of letters and digits that no word or model's name has.

    The bounds are ours: `Llama3Instruct` and `8x22B` stay below them.
    """
    for run in compiled(r"[A-Za-z0-9]{10,}").findall(text):
        numbers = len(compiled(r"\d+").findall(run))
        humps = len(compiled(r"[a-z][A-Z]").findall(run))
        if run.isdigit() or len(run) >= 20 or numbers >= 2 or (len(run) >= 16 and numbers + humps):
            return True
    return False
