"""Read and write machine files.

The dataclasses of the facts define the format. A field's name is its key, and its type says how
the value is written, so a new fact needs only a new field.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import Field, fields, is_dataclass
from types import UnionType
from typing import Annotated, Any, TypeVar, get_args, get_origin

import yaml

from entrypoint.machine.facts import Install, Machine
from entrypoint.machine.field_types import Mark, ReadBy
from entrypoint.util.config_table import Section
from entrypoint.util.documents import DocumentError
from entrypoint.util.masking import is_plain, mask

FORMAT = 1
UNKNOWN_GPUS = "unknown"  # An absent `gpus` key means that there are none.

Facts = TypeVar("Facts")
SectionReaders = Mapping[str, Callable[[Section], Install]]

_PLAIN_READERS = {
    str: Section.text,
    bool: Section.boolean,
    int: Section.count,
    tuple[str, ...]: Section.texts,
}


def parse_machine(document: Any, path: str, engines: SectionReaders) -> Machine:
    """Build a Machine from a parsed file. `engines` gives the reader of each engine's section."""
    top = Section(document, path).allow_only([*_fields_by_key(Machine), *engines, "format"])
    if (top.count("format") or FORMAT) > FORMAT:
        raise DocumentError(f"{top.where('format')}: a newer launcher wrote this file; upgrade")
    if str(top.raw("gpus")).lower() == UNKNOWN_GPUS:
        values = _read_fields(Machine, top, leave_out=["gpus"])
        values["gpus"] = None
    else:
        values = _read_fields(Machine, top)
    # `vllm: {}` is an engine of which nothing is known, but a null counts as an absent key.
    installs = {
        key: read(top.section(key)) for key, read in engines.items() if top.raw(key) is not None
    }
    return Machine(**values, installs=installs)


def read_facts(kind: type[Facts], section: Section) -> Facts:
    """Build a dataclass from its section. A key that names none of its fields is an error."""
    section.allow_only(_fields_by_key(kind))
    return kind(**_read_fields(kind, section))


def _fields_by_key(kind: type) -> dict[str, Field[Any]]:
    return {
        field.name: field for field in fields(kind) if Mark.NOT_A_KEY not in _annotations(field)
    }


def _annotations(field: Field[Any]) -> tuple[object, ...]:
    """Return what `Annotated` adds to the field's type."""
    return get_args(field.type)[1:] if get_origin(field.type) is Annotated else ()


def _read_fields(kind: type, section: Section, leave_out: Collection[str] = ()) -> dict[str, Any]:
    """Return the values that the section gives. Every other field keeps its default."""
    values = {
        key: _read_field(field, section)
        for key, field in _fields_by_key(kind).items()
        if section.raw(key) is not None and key not in leave_out
    }
    return {key: value for key, value in values.items() if value is not None}


def _read_field(field: Field[Any], section: Section) -> object:
    for annotation in _annotations(field):
        if isinstance(annotation, ReadBy):
            return annotation.read(section, field.name)
    kind: Any = field.type
    while get_origin(kind) in (Annotated, UnionType):  # In `X | None`, the type comes first.
        kind = get_args(kind)[0]
    if kind in _PLAIN_READERS:
        return _PLAIN_READERS[kind](section, field.name)
    if get_origin(kind) is tuple:
        return tuple(read_facts(get_args(kind)[0], item) for item in section.sections(field.name))
    return read_facts(kind, section.section(field.name))


def dump_machine(machine: Machine, secrets: Iterable[str] = ()) -> str:
    """Return the machine file, with secrets masked in its paths and its free text."""
    # An API key such as `cache` appears in a path only by chance, and masking it there would change
    # the plan that is made from this file.
    distinctive = frozenset(secret for secret in secrets if not is_plain(secret))
    document = {"format": FORMAT, **_as_plain_data(machine, distinctive)}
    document |= {
        key: _as_plain_data(install, distinctive) for key, install in machine.installs.items()
    }
    if machine.gpus is None:
        document["gpus"] = UNKNOWN_GPUS
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)


def _as_plain_data(value: Any, secrets: frozenset[str], is_free_text: bool = False) -> Any:
    """Return a fact as YAML's plain types, without the fields that are unknown."""
    if is_dataclass(value):
        return {
            key: _as_plain_data(getattr(value, key), secrets, Mark.FREE_TEXT in _annotations(field))
            for key, field in _fields_by_key(type(value)).items()
            if getattr(value, key) is not None
        }
    if isinstance(value, tuple | list):
        return [_as_plain_data(item, secrets, is_free_text) for item in value]
    # Versions, flags and names come from the machine, and must be read back as they are.
    if isinstance(value, str) and (is_free_text or value.startswith("/")):
        return mask(value, secrets, is_foreign=True)
    return value
