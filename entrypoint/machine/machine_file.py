"""Read and write machine files."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, fields
from typing import Any

import yaml

from entrypoint.machine import facts
from entrypoint.util.config_table import Section
from entrypoint.util.documents import DocumentError
from entrypoint.util.masking import is_plain, mask
from entrypoint.util.units import parse_cpu_list

FORMAT = 1
FREE_TEXT = ("home", "load_error")  # besides paths, these may repeat a variable's value


SectionReaders = Mapping[str, Callable[[Section], facts.Install]]


def parse_machine(document: Any, path: str, engines: SectionReaders) -> facts.Machine:
    own_keys = [key for key in keys_of(facts.Machine) if key != "installs"]
    top = Section(document, path).allow_only([*own_keys, *engines, "format"])
    if (top.count("format") or FORMAT) > FORMAT:
        raise DocumentError(f"{top.where('format')}: a newer launcher wrote this file; upgrade")
    gpus_unknown = str(top.raw("gpus")).lower() == "unknown"
    compilers = part_of(top, "compilers", facts.Compilers)
    return facts.Machine(
        platform=top.choice("platform", facts.PLATFORMS),
        identity=_identity(part_of(top, "identity", facts.Identity)),
        cpu=_cpu(part_of(top, "cpu", facts.Cpu)),
        memory=_memory(part_of(top, "memory", facts.Memory)),
        gpus=None if gpus_unknown else tuple(map(read_gpu, top.sections("gpus"))),
        driver=top.value("driver", dotted, "a version such as 580.65.06"),
        cuda=_cuda(part_of(top, "cuda", facts.CudaLibraries)),
        tcmalloc=top.text("tcmalloc"),
        compilers=facts.Compilers(compilers.boolean("c"), compilers.boolean("cxx")),
        # `vllm: {}` is an engine of which nothing is known; a null is an absent key.
        installs={
            key: read(top.section(key)) for key, read in engines.items() if top.raw(key) is not None
        },
    )


def keys_of(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def part_of(section: Section, key: str, kind: type) -> Section:
    return section.section(key).allow_only(keys_of(kind))


def dotted(text: str) -> str | None:
    return text if re.fullmatch(r"\d{1,6}(\.\d{1,6}){0,3}", text) else None


def _capability(text: str) -> str | None:
    if re.fullmatch(r"\d|1[012]", text):  # 10.0 as a spreadsheet saves it; no GPU has 1.x
        return f"{text}.0"
    match = re.fullmatch(r"(?:sm_?)?(\d{1,2}?)\.?(\d)", text.lower())
    return f"{match[1]}.{match[2]}" if match else None


def _gfx(text: str) -> str | None:
    match = re.fullmatch(r"(gfx[0-9a-f]{3,4})(:.*)?", text.lower())  # torch appends :xnack-
    return match[1] if match else None


def lowered(words: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return None if words is None else tuple(word.lower() for word in words)


def _identity(part: Section) -> facts.Identity:
    def folders(key: str) -> tuple[str, ...] | None:
        paths = part.texts(key)
        return None if paths is None else tuple(path.rstrip("/") or "/" for path in paths)

    return facts.Identity(
        uid=part.count("uid"),
        named=part.boolean("named"),
        home=part.text("home"),
        passwd_writable=part.boolean("passwd_writable"),
        writable=folders("writable"),
        unwritable=folders("unwritable") or (),
        readable=folders("readable") or (),
        full=folders("full"),
        in_memory=folders("in_memory"),
        no_exec=folders("no_exec"),
        pid_one=part.boolean("pid_one"),
    )


def _cpu(part: Section) -> facts.Cpu:
    return facts.Cpu(
        limit=part.cpus("limit") or None,
        affinity=part.value("affinity", lambda t: t if parse_cpu_list(t) else None, "like 0-3,8"),
        flags=lowered(part.words("flags")),
        **{
            key: part.count(key) or None
            for key in ("visible", "cores", "host", "numa_nodes", "max_threads")
        },
    )


def _memory(part: Section) -> facts.Memory:
    sizes = {key: part.size(key) for key in keys_of(facts.Memory)}
    for key in ("limit", "high", "total", "available"):
        sizes[key] = sizes[key] or None  # a zero here is a failed reading, not a fact
    return facts.Memory(**sizes)


def read_gpu(part: Section) -> facts.Gpu:
    part.allow_only(keys_of(facts.Gpu))
    return facts.Gpu(
        name=part.text("name"),
        capability=part.value("capability", _capability, "a compute capability such as 8.9"),
        total=part.size("total") or None,
        free=part.size("free"),
        uuid=part.text("uuid"),
        mig=bool(part.boolean("mig")),
        unified=bool(part.boolean("unified")),
        gfx=part.value("gfx", _gfx, "an AMD target such as gfx942"),
    )


def _cuda(part: Section) -> facts.CudaLibraries:
    return facts.CudaLibraries(
        driver_cuda=part.value("driver_cuda", dotted, "a version such as 13.0"),
        compat=part.value("compat", dotted, "a version such as 575.57.08"),
        compat_folder=part.text("compat_folder"),
        home_exists=part.boolean("home_exists"),
        plugin_mounted=part.boolean("plugin_mounted"),
    )


def dump_machine(machine: facts.Machine, secrets: Iterable[str] = ()) -> str:
    """A key such as `cache` is in a path by chance, and to mask it would change the replay."""
    distinct = frozenset(secret for secret in secrets if not is_plain(secret))
    document = {"format": FORMAT, **_masked(_known(asdict(machine)), distinct)}
    document |= document.pop("installs")
    if machine.gpus is None:
        document["gpus"] = "unknown"
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)


def _masked(value: Any, secrets: frozenset[str], key: str = "") -> Any:
    """Versions, flags and names come from the machine, and must still be read back."""
    if isinstance(value, dict):
        return {name: _masked(item, secrets, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, secrets, key) for item in value]
    is_free = isinstance(value, str) and (key in FREE_TEXT or value.startswith("/"))
    return mask(value, secrets, is_foreign=True) if is_free else value


def _known(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _known(item) for key, item in value.items() if item is not None}
    return [_known(item) for item in value] if isinstance(value, tuple) else value
