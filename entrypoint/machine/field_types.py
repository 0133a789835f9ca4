"""These types say how a machine file writes a fact, where its plain type does not say enough.

machine_file.py reads each field of the facts by its type. A plain `str`, `bool`, `int`, tuple or
dataclass needs nothing from here.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, NamedTuple

from entrypoint.util.units import parse_cpu_list

if TYPE_CHECKING:  # A start that reads no file does not import YAML.
    from entrypoint.util.config_table import Section


class Mark(Enum):
    NOT_A_KEY = auto()  # The file has no key for this field.
    FREE_TEXT = auto()  # The value may repeat a variable's value, so a snapshot masks it.


class ReadBy(NamedTuple):
    """This annotation gives the function that reads a field from a section and a key.

    If the function returns None, the field keeps its default.
    """

    read: Callable[["Section", str], object]


def spelt(convert: Callable[[str], object], wanted: str) -> ReadBy:
    """Return an annotation that reads one value with `convert`.

    If `convert` returns None, the value is invalid, and the error quotes `wanted`.
    """
    return ReadBy(lambda section, key: section.value(key, convert, wanted))


def _dotted_version(text: str) -> str | None:
    return text if re.fullmatch(r"\d{1,6}(\.\d{1,6}){0,3}", text) else None


def _capability(text: str) -> str | None:
    if re.fullmatch(r"\d|1[012]", text):  # A spreadsheet saves 10.0 as 10, and no GPU has 1.x.
        return f"{text}.0"
    match = re.fullmatch(r"(?:sm_?)?(\d{1,2}?)\.?(\d)", text.lower())
    return f"{match[1]}.{match[2]}" if match else None


def _amd_target(text: str) -> str | None:
    match = re.fullmatch(r"(gfx[0-9a-f]{3,4})(:.*)?", text.lower())  # torch appends `:xnack-`.
    return match[1] if match else None


def _cpu_list(text: str) -> str | None:
    return text if parse_cpu_list(text) else None


def _lower_case_words(section: "Section", key: str) -> tuple[str, ...] | None:
    words = section.words(key)
    return None if words is None else tuple(word.lower() for word in words)


def _folders(section: "Section", key: str) -> tuple[str, ...] | None:
    paths = section.texts(key)
    return None if paths is None else tuple(path.rstrip("/") or "/" for path in paths)


Bytes = Annotated[int | None, ReadBy(lambda section, key: section.size(key))]
# For the next three types, a zero is a failed reading, so it counts as unknown.
PositiveBytes = Annotated[int | None, ReadBy(lambda section, key: section.size(key) or None)]
PositiveCount = Annotated[int | None, ReadBy(lambda section, key: section.count(key) or None)]
CpuQuota = Annotated[float | None, ReadBy(lambda section, key: section.cpus(key) or None)]

WordList = Annotated[tuple[str, ...] | None, ReadBy(lambda section, key: section.words(key))]
LowerCaseWordList = Annotated[tuple[str, ...] | None, ReadBy(_lower_case_words)]
FOLDERS = ReadBy(_folders)
FolderList = Annotated[tuple[str, ...] | None, FOLDERS]

FreeText = Annotated[str | None, Mark.FREE_TEXT]
CpuList = Annotated[str | None, spelt(_cpu_list, "like 0-3,8")]
DeviceKind = Annotated[str | None, spelt(str.lower, "cpu or cuda")]
CudaVersion = Annotated[str | None, spelt(_dotted_version, "a version such as 13.0")]
DriverVersion = Annotated[str | None, spelt(_dotted_version, "a version such as 580.65.06")]
ComputeCapability = Annotated[str | None, spelt(_capability, "a compute capability such as 8.9")]
AmdTarget = Annotated[str | None, spelt(_amd_target, "an AMD target such as gfx942")]
