"""vLLM as a machine file or a manifest describes it."""

import re
from dataclasses import replace
from typing import Any

from entrypoint.engines.engine import Describer
from entrypoint.engines.vllm.install.facts import FlashInfer, Vllm
from entrypoint.engines.vllm.install.flags import table
from entrypoint.machine.facts import Install
from entrypoint.machine.machine_file import dotted, keys_of, lowered, part_of
from entrypoint.util.config_table import Section
from entrypoint.util.units import parse_version

# Under any registry. Another image's tag may be its maker's own version, as LMCache's is.
TAGGED_BY_RELEASE = re.compile(
    r"(^|/)(vllm/vllm-(openai[\w-]*|tpu)|q9t5s3a7/vllm-[\w-]+|rocm/vllm(-dev)?|ascend/vllm-ascend):"
    r"|(^|/)vllm-(cpu|cuda):"  # as our manual names them
    r"|(?<!lmcache/)vllm-openai[\w-]*:v0"  # a mirror keeps the name and the tag's form
)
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


def _in_image(image: str, device: str, on_node: Install | None) -> Vllm:
    install = on_node if isinstance(on_node, Vllm) else Vllm()
    return replace(
        install,
        version=install.version or _tagged(image),
        device=install.device or device,
        cuda=install.cuda or _tagged_cuda(image),
    )


def _tagged_cuda(image: str) -> str | None:
    """`v0.20.0-cu129` is built for another runtime than its release's default."""
    match = re.search(r":[\w.-]*\bcu(?:da)?-?(1\d)\.?(\d)\b", image)
    return f"{match[1]}.{match[2]}" if match else None


def _tagged(image: str) -> str | None:
    tag = image.partition("@")[0].rpartition(":")[2]
    match = re.search(r"(?<![\d.])0\.([4-9]|\d\d)\.\d+(\.post\d+)?", tag)
    return match[0] if match and TAGGED_BY_RELEASE.search(image) else None


def _completed(install: Install) -> Vllm:
    """A description that says nothing of its age is of the newest release known."""
    assert isinstance(install, Vllm)
    if install.version or install.flags or install.parser:
        return install
    return replace(install, version=table().releases[-1])


DESCRIBER = Describer(_read_section, _in_image, _completed)
