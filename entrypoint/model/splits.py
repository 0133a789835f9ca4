"""Files that are one of a numbered set: NAME-00001-of-00003.EXT."""

import re

_NUMBERED = re.compile(r"(.*[-_])(\d{1,6})(-of-)(\d{1,6})(\.\w+)", re.S)


def sibling_splits(name: str) -> list[str]:
    """The whole set in order, or `name` alone."""
    match = _NUMBERED.fullmatch(name)
    if match is None or int(match[4]) == 0:
        return [name]
    stem, number, of, count, extension = match.groups()
    return [f"{stem}{n:0{len(number)}}{of}{count}{extension}" for n in range(1, int(count) + 1)]


def first_split(name: str) -> str:
    match = _NUMBERED.fullmatch(name)
    if match is None or int(match[2]) == 0:
        return name
    return f"{match[1]}{1:0{len(match[2])}}{match[3]}{match[4]}{match[5]}"
