"""Parse, format and round sizes, counts and other values in the forms that people write.

Each function that parses text returns None if the text is not valid.
"""

import re
from collections.abc import Callable
from decimal import Decimal

KIB, MIB, GIB = 2**10, 2**20, 2**30

_QUANTITY = re.compile(
    r"\+?(\d{1,24}(?:\.\d{0,24})?|\.\d{1,24})(e[+-]?\d{1,2})? ?([a-z]{0,3})", re.I
)
_GROUPED_DIGITS = re.compile(r"\d{1,3}([,_]\d{3})+")
_POWERS = {"k": 1, "m": 2, "g": 3, "t": 4, "p": 5}
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "off", "n", "0"), False
)


def split_quantity(text: str) -> tuple[Decimal, str] | None:
    """Split `1.5Gi` into (1.5, "Gi"). `8,192` and Helm's `1.31072e+05` are accepted too."""
    text = text.strip()
    if _GROUPED_DIGITS.fullmatch(text):
        text = re.sub("[,_]", "", text)
    match = _QUANTITY.fullmatch(text)
    return (Decimal(match[1] + (match[2] or "")), match[3]) if match else None


def parse_size(text: str, *, binary: bool = False) -> int | None:
    """Return the bytes in a Kubernetes quantity. With `binary`, `4g` is 4 GiB, as in Docker."""
    quantity = split_quantity(text)
    if quantity is None:
        return None
    number, suffix = quantity[0], quantity[1].lower().removesuffix("b")
    if not suffix:
        return int(number)
    if suffix[0] not in _POWERS or suffix[1:] not in ("", "i"):
        return None
    base: int = 1024 if binary or suffix[1:] else 1000
    return int(number * base ** _POWERS[suffix[0]])


def parse_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.strip().lower())


def parse_whole(text: str) -> int | None:
    """Return an integer, which may also be written as `8192.0`, `8,192` or `8k`."""
    quantity = split_quantity(text.strip().removeprefix("-"))
    if quantity is None or quantity[1].lower() not in ("", "k", "ki"):
        return None
    number = quantity[0] * (1024 if quantity[1] else 1)
    if number != int(number):
        return None
    return -int(number) if text.strip().startswith("-") else int(number)


def parse_cpus(text: str) -> float | None:
    """Return the number of CPUs in text such as `2`, `1.5` or `500m`."""
    quantity = split_quantity(text)
    if quantity is None or quantity[1] not in ("", "m"):
        return None
    return float(quantity[0] / 1000 if quantity[1] else quantity[0])


def parse_cpu_list(text: str) -> frozenset[int] | None:
    """Return the CPU numbers in a list in the kernel's format, such as `0-3,8`."""
    cpus: set[int] = set()
    for part in text.split(","):
        match = re.fullmatch(r"\s*(\d{1,5})(?:-(\d{1,5}))?\s*", part)
        if match is None:
            return None
        cpus.update(range(int(match[1]), int(match[2] or match[1]) + 1))
    return frozenset(cpus) or None


def parse_version(text: str) -> tuple[int, ...] | None:
    """Return the first three numbers of a version such as `v0.6.4.post1` or `0.32+cpu`."""
    match = re.match(r"v?(\d{1,6})\.(\d{1,6})(?:\.(\d{1,6}))?", text.strip())
    return tuple(int(part or 0) for part in match.groups()) if match else None


def human(size: int) -> str:
    """Format a number of bytes for a message, such as `1.50 GiB`."""
    if abs(size) >= GIB:
        return f"{size / GIB:.2f} GiB"
    if abs(size) >= MIB:
        return f"{size / MIB:.0f} MiB"
    return f"{size / KIB:.0f} KiB" if abs(size) >= KIB else f"{size} B"


def counted(count: int, noun: str) -> str:
    """Format a count with its noun in the singular or the plural, such as `8,192 tokens`."""
    plural = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{'' if count == 1 else plural}"


def ceil_div(value: int, step: int) -> int:
    return -(-value // step)


def round_up(value: int, step: int) -> int:
    return ceil_div(value, step) * step


def largest(most: int, step: int, fits: Callable[[int], bool]) -> int:
    """Return `most` if it fits, else the largest multiple of `step` below it that fits, else 0.

    This is a binary search, so every value below one that fits must fit too.
    """
    if fits(most):
        return most
    low, high = 0, (most - 1) // step
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if fits(middle * step) else (low, middle - 1)
    return low * step
