"""These classes hold what is known of an installed vLLM. None means that a fact is unknown.

The fields' names are the machine file's keys.
"""

from dataclasses import dataclass
from typing import Annotated

from entrypoint.machine.facts import Gpu, Install
from entrypoint.machine.field_types import CudaVersion, LowerCaseWordList, Mark, WordList, spelt
from entrypoint.util.units import parse_version


def _version(text: str) -> str | None:
    """Return a version without its leading `v`, or None if the text is not a version."""
    version = text.lower().removeprefix("v")
    return version if parse_version(version) else None


@dataclass(frozen=True)
class FlashInfer:
    version: str | None = None
    jit_cache: bool | None = None
    jit_cache_version: str | None = None
    cubin: bool | None = None
    cubin_version: str | None = None
    cubin_writable: bool | None = None
    toolchain: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Vllm(Install):
    devices: Annotated[tuple[Gpu, ...] | None, Mark.NOT_A_KEY] = None  # vLLM does not list them.
    version: Annotated[str | None, spelt(_version, "a version such as 0.32.0")] = None
    edited: bool | None = None  # The source differs from what the wheel installed.
    build: str | None = None  # This is a checksum of the packages' versions and of vLLM's path.
    bytecode: bool | None = None
    writable: bool | None = None  # Python can write bytecode into vLLM's own folder.
    model_infos: str | None = None  # `prepare` left the model infos in this folder.
    imports: str | None = None  # In this file, `prepare` listed the files that the server imports.
    cuda: CudaVersion = None  # vLLM was built for this CUDA runtime.
    kernels: LowerCaseWordList = None  # Examples are sm_80, sm_90a and, for PTX, compute_90.
    torch_kernels: LowerCaseWordList = None
    flashinfer: FlashInfer | None = None
    plugins: WordList = None  # These installed packages extend vLLM.
    platform_plugins: WordList = None
    general_plugins: WordList = None  # vLLM's own plugins are left out.
    chat_templates: WordList = None  # These template files come with vLLM.
    traits: WordList = None  # These are the names of the signs in traits.py that the source shows.
    flags: WordList = None  # A scan of the source found these flags.
    # If `parser` is set, it and the lists below are vLLM's own answers. Otherwise the lists are
    # what a scan found, and may be incomplete.
    parser: tuple[str, ...] | None = None  # Each item is one flag's synopsis.
    variables: WordList = None
    architectures: WordList = None
    configs: WordList = None  # vLLM has its own config classes for these model types.
    model_types: WordList = None
    tool_parsers: WordList = None
    reasoning_parsers: WordList = None
    quantizations: WordList = None
