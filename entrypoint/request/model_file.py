"""Read the model file that PREFLIGHT_CONFIG names. Its keys have modelship's meanings."""

import json
from collections.abc import Iterator
from typing import Any

from entrypoint.documents import DocumentError, Table, to_json
from entrypoint.plan import Finding, error, info, warning
from entrypoint.request.invocation import LLAMA, VLLM
from entrypoint.request.request import Entry, ModelFile
from entrypoint.request.splitting import split_words
from entrypoint.section import Section, read_document, suggestion

LOADERS = {"vllm": VLLM, "llama_server": LLAMA, "llama_cpp": LLAMA}
USECASES = ("generate", "embed", "rerank", "transcription", "translation")
KEYS = (
    *("name", "model", "usecase", "loader", "num_gpus", "num_cpus", "chat_template_kwargs"),
    *("vllm_engine_kwargs", "llama_server_config"),
)
CLUSTER_KEYS = (
    *("num_replicas", "autoscaling_config", "max_ongoing_requests", "plugin", "plugin_config"),
    *("diffusers_config", "stable_diffusion_cpp_config"),
)
LLAMA_INTEGERS = (
    *("n_ctx", "n_batch", "n_gpu_layers", "threads", "parallel", "cache_reuse", "cache_ram_mib"),
)
LLAMA_KEYS = (*LLAMA_INTEGERS, "chat_template", "mmproj", "context_shift", "extra_args")


def read_model_file(path: str) -> ModelFile:
    try:
        return parse_model_file(read_document(path), path)
    except DocumentError as problem:
        return invalid_model_file(path, problem)


def invalid_model_file(path: str, problem: DocumentError) -> ModelFile:
    fix = "correct the model file, or point `PREFLIGHT_CONFIG` at another"
    return ModelFile(path, findings=(error("config.invalid", str(problem), fix),))


def parse_model_file(document: Any, path: str) -> ModelFile:
    entry = _only_entry(document, path)
    vllm, llama = entry.section("vllm_engine_kwargs"), entry.section("llama_server_config")
    gpus = entry.cpus("num_gpus")
    if gpus and gpus > 1 and gpus != int(gpus):
        raise DocumentError(f"{entry.where('num_gpus')}: above 1, `num_gpus` must be whole")
    template_kwargs = entry.raw("chat_template_kwargs")
    return ModelFile(
        path,
        name=entry.text("name"),
        model=entry.text("model") or vllm.text("model"),
        usecase=entry.choice("usecase", USECASES),
        engine=LOADERS.get(entry.choice("loader", LOADERS) or ""),
        num_gpus=gpus,
        num_cpus=entry.cpus("num_cpus"),
        chat_template_kwargs=_as_text(template_kwargs) if template_kwargs else None,
        vllm=dict(_vllm_entries(vllm)),
        llama=dict(_llama_entries(llama)),
        findings=(
            *_ignored(entry),
            *_unknown(entry, KEYS + CLUSTER_KEYS),
            *_unknown(llama, LLAMA_KEYS),
        ),
    )


def _only_entry(document: Any, path: str) -> Section:
    """The entry itself, or the one item of a `models:` list."""
    if isinstance(document, Table) and "models" in (whole := Section(document, path)):
        document = whole.items("models") or []
    if not isinstance(document, list):
        return Section(document, path)
    entries = [Section(item, path) for item in document if item is not None]
    if len(entries) != 1:
        names = ", ".join(entry.text("name") or "unnamed" for entry in entries)
        raise DocumentError(f"{path} lists {len(entries)} models ({names}); a container serves one")
    return entries[0]


def _as_text(value: Any) -> str:
    return json.dumps(to_json(value)) if isinstance(value, dict | list) else str(value).strip()


def _vllm_entries(section: Section) -> Iterator[tuple[str, Entry]]:
    for key in section:
        value = section.raw(key)
        if key == "model" or value in (None, [], {}):
            continue
        if isinstance(value, list):
            yield key, Entry(tuple(map(_as_text, value)), section.where(key))
        else:
            yield key, Entry(_as_text(value), section.where(key))


def _llama_entries(section: Section) -> Iterator[tuple[str, Entry]]:
    values: dict[str, str | bool | tuple[str, ...] | None] = {
        "chat_template": section.text("chat_template"),
        "mmproj": section.text("mmproj"),
        "context_shift": section.boolean("context_shift"),
        "extra_args": section.texts("extra_args"),
    }
    if isinstance(extra := section.raw("extra_args"), str):
        values["extra_args"] = tuple(split_words(extra))
    for key in LLAMA_INTEGERS:
        number = section.integer(key)
        values[key] = None if number is None else str(number)
    for key, value in values.items():
        if value is not None:
            yield key, Entry(value, section.where(key))


def _ignored(entry: Section) -> Iterator[Finding]:
    if keys := [key for key in CLUSTER_KEYS if entry.raw(key) is not None]:
        yield info("config.ignored", f"ignoring {', '.join(keys)}: not settings of one container")


def _unknown(section: Section, known: tuple[str, ...]) -> Iterator[Finding]:
    for key in section.unknown(known):
        message = f"{section.where(key)}: unknown key `{key}` is ignored"
        yield warning("config.unknown-key", message, suggestion(key, known))
