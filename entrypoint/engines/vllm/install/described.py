"""vLLM as a machine file describes it."""

from dataclasses import replace
from typing import Any

from entrypoint.engines.engine import Describer
from entrypoint.engines.vllm.install.facts import FlashInfer, Vllm
from entrypoint.engines.vllm.install.flags import table
from entrypoint.machine.facts import Install
from entrypoint.machine.machine_file import dotted, keys_of, lowered, part_of
from entrypoint.util.config_table import Section
from entrypoint.util.units import parse_version

WORD_LISTS = (
    "plugins",
    "platform_plugins",
    "general_plugins",
    "chat_templates",
    "traits",
    "flags",
    "variables",
    "architectures",
    "configs",
    "model_types",
    "tool_parsers",
    "reasoning_parsers",
    "quantizations",
)


def _read_section(part: Section) -> Vllm:
    part.allow_only([key for key in keys_of(Vllm) if key != "devices"])
    has_flashinfer = part.raw("flashinfer") is not None
    lists: dict[str, Any] = {key: part.words(key) for key in WORD_LISTS}
    return Vllm(
        version=part.value("version", _version, "a version such as 0.32.0"),
        device=part.value("device", str.lower, "cpu or cuda"),
        edited=part.boolean("edited"),
        build=part.text("build"),
        bytecode=part.boolean("bytecode"),
        writable=part.boolean("writable"),
        model_infos=part.text("model_infos"),
        imports=part.text("imports"),
        cuda=part.value("cuda", dotted, "a version such as 13.0"),
        kernels=lowered(part.words("kernels")),
        torch_kernels=lowered(part.words("torch_kernels")),
        flashinfer=_flashinfer(part_of(part, "flashinfer", FlashInfer)) if has_flashinfer else None,
        parser=part.texts("parser"),
        **lists,
    )


def _version(text: str) -> str | None:
    version = text.lower().removeprefix("v")
    return version if parse_version(version) else None


def _flashinfer(part: Section) -> FlashInfer:
    values: dict[str, Any] = {
        key: part.text(key) if key.endswith("version") else part.boolean(key)
        for key in keys_of(FlashInfer)
    }
    return FlashInfer(**values)


def _completed(install: Install) -> Vllm:
    """A description that says nothing of its age is of the newest release known."""
    assert isinstance(install, Vllm)
    if install.version or install.flags or install.parser:
        return install
    return replace(install, version=table().releases[-1])


DESCRIBER = Describer(_read_section, _completed)
