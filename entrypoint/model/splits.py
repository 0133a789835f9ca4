"""Name the files of a numbered set, such as NAME-00001-of-00003.EXT."""

import re

_NUMBERED = re.compile(r"(.*[-_])(\d{1,6})(-of-)(\d{1,6})(\.\w+)", re.S)


def sibling_splits(name: str) -> list[str]:
    """Return the names of the whole set in order, or only `name` if it is not numbered."""
    match = _NUMBERED.fullmatch(name)
    if match is None or int(match[4]) == 0:
        return [name]
    stem, number, of, count, extension = match.groups()
    return [f"{stem}{n:0{len(number)}}{of}{count}{extension}" for n in range(1, int(count) + 1)]


def first_split(name: str) -> str:
    """Return the name of the set's first file, or `name` if it has no number or is number 0."""
    match = _NUMBERED.fullmatch(name)
    if match is None or int(match[2]) == 0:
        return name
    return f"{match[1]}{1:0{len(match[2])}}{match[3]}{match[4]}{match[5]}"
