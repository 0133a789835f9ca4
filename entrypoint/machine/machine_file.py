"""Read and write machine files."""

import re
from dataclasses import asdict, fields
from typing import Any

import yaml

from entrypoint.documents import DocumentError
from entrypoint.machine import facts
from entrypoint.section import Section, read_document
from entrypoint.units import parse_cpu_list, parse_version

FORMAT = 1


def read_machine_file(path: str) -> facts.Machine:
    return parse_machine(read_document(path), path)


def parse_machine(document: Any, path: str) -> facts.Machine:
    top = Section(document, path).allow_only([*_keys(facts.Machine), "format"])
    if (top.count("format") or FORMAT) > FORMAT:
        raise DocumentError(f"{top.where('format')}: a newer launcher wrote this file; upgrade")
    gpus_unknown = str(top.raw("gpus")).lower() == "unknown"
    compilers = _part(top, "compilers", facts.Compilers)
    return facts.Machine(
        platform=top.choice("platform", facts.PLATFORMS),
        identity=_identity(_part(top, "identity", facts.Identity)),
        cpu=_cpu(_part(top, "cpu", facts.Cpu)),
        memory=_memory(_part(top, "memory", facts.Memory)),
        gpus=None if gpus_unknown else tuple(map(_gpu, top.sections("gpus"))),
        driver=top.value("driver", _dotted, "a version such as 580.65.06"),
        cuda=_cuda(_part(top, "cuda", facts.CudaLibraries)),
        tcmalloc=top.text("tcmalloc"),
        compilers=facts.Compilers(compilers.boolean("c"), compilers.boolean("cxx")),
        vllm=_vllm(_part(top, "vllm", facts.Vllm)) if _has(top, "vllm") else None,
        llama_server=_llama(_part(top, "llama_server", facts.LlamaServer))
        if _has(top, "llama_server")
        else None,
    )


def _has(section: Section, key: str) -> bool:
    """`vllm: {}` is an engine of which nothing is known; a null is an absent key."""
    return section.raw(key) is not None


def _keys(kind: type) -> list[str]:
    return [field.name for field in fields(kind)]


def _part(section: Section, key: str, kind: type) -> Section:
    return section.section(key).allow_only(_keys(kind))


def _dotted(text: str) -> str | None:
    return text if re.fullmatch(r"\d{1,6}(\.\d{1,6}){0,3}", text) else None


def _capability(text: str) -> str | None:
    match = re.fullmatch(r"(\d{1,2})(?:\.(\d))?", text) if "." in text or len(text) < 2 else None
    match = match or re.fullmatch(r"(?:sm_?)?(\d{1,2}?)(\d)", text.lower())
    if text in ("10", "11", "12"):  # 10.0 as a spreadsheet saves it; no GPU has 1.x
        return f"{text}.0"
    return f"{match[1]}.{match[2] or 0}" if match else None


def _lower(words: tuple[str, ...] | None) -> tuple[str, ...] | None:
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
    )


def _cpu(part: Section) -> facts.Cpu:
    return facts.Cpu(
        limit=part.cpus("limit") or None,
        affinity=part.value("affinity", lambda t: t if parse_cpu_list(t) else None, "like 0-3,8"),
        flags=_lower(part.words("flags")),
        **{
            key: part.count(key) or None
            for key in ("visible", "cores", "host", "numa_nodes", "max_threads")
        },
    )


def _memory(part: Section) -> facts.Memory:
    sizes = {key: part.size(key) for key in _keys(facts.Memory)}
    for key in ("limit", "high", "total", "available"):
        sizes[key] = sizes[key] or None  # a zero here is a failed reading, not a fact
    return facts.Memory(**sizes)


def _gpu(part: Section) -> facts.Gpu:
    part.allow_only(_keys(facts.Gpu))
    return facts.Gpu(
        name=part.text("name"),
        capability=part.value("capability", _capability, "a compute capability such as 8.9"),
        total=part.size("total") or None,
        free=part.size("free"),
        uuid=part.text("uuid"),
        mig=bool(part.boolean("mig")),
        unified=bool(part.boolean("unified")),
    )


def _cuda(part: Section) -> facts.CudaLibraries:
    return facts.CudaLibraries(
        driver_cuda=part.value("driver_cuda", _dotted, "a version such as 13.0"),
        compat=part.value("compat", _dotted, "a version such as 575.57.08"),
        compat_folder=part.text("compat_folder"),
        home_exists=part.boolean("home_exists"),
    )


def _vllm(part: Section) -> facts.Vllm:
    def version(text: str) -> str | None:
        return text.lower().removeprefix("v") if parse_version(text.lower()) else None

    return facts.Vllm(
        version=part.value("version", version, "a version such as 0.32.0"),
        device=part.value("device", str.lower, "cpu or cuda"),
        cuda=part.value("cuda", _dotted, "a version such as 13.0"),
        kernels=_lower(part.words("kernels")),
        torch_kernels=_lower(part.words("torch_kernels")),
        flashinfer=_flashinfer(_part(part, "flashinfer", facts.FlashInfer))
        if _has(part, "flashinfer")
        else None,
        **{
            key: part.words(key)
            for key in ("plugins", "traits", "flags", "variables", "architectures", "configs")
        },
    )


def _flashinfer(part: Section) -> facts.FlashInfer:
    values: dict[str, Any] = {
        key: part.text(key) if key.endswith("version") else part.boolean(key)
        for key in _keys(facts.FlashInfer)
    }
    return facts.FlashInfer(**values)


def _llama(part: Section) -> facts.LlamaServer:
    return facts.LlamaServer(
        device=part.value("device", str.lower, "cpu or cuda"),
        devices=tuple(map(_gpu, part.sections("devices"))) if _has(part, "devices") else None,
        blas=part.boolean("blas"),
        flags=part.texts("flags"),
    )


def dump_machine(machine: facts.Machine) -> str:
    document = {"format": FORMAT, **_known(asdict(machine))}
    if machine.gpus is None:
        document["gpus"] = "unknown"
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)


def _known(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _known(item) for key, item in value.items() if item is not None}
    return [_known(item) for item in value] if isinstance(value, tuple) else value
