"""This is what is known of an installed vLLM. None means that a fact is unknown.

Field names are the machine file's keys.
"""

from dataclasses import dataclass
from typing import Annotated

from entrypoint.machine.facts import Gpu, Install
from entrypoint.machine.field_types import CudaVersion, LowerCaseWordList, Mark, WordList, spelt
from entrypoint.util.units import parse_version


def _version(text: str) -> str | None:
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
    edited: bool | None = None  # Its source is not what its wheel installed.
    build: str | None = None  # This is a checksum of its packages' versions and of its place.
    bytecode: bool | None = None
    writable: bool | None = None  # This is about its own folder, where Python would put bytecode.
    model_infos: str | None = None  # `prepare` left the model infos in this folder.
    imports: str | None = None  # `prepare` listed here the files that the server imports.
    cuda: CudaVersion = None  # It was built for this runtime.
    kernels: LowerCaseWordList = None  # Examples are sm_80, sm_90a and, for PTX, compute_90.
    torch_kernels: LowerCaseWordList = None
    flashinfer: FlashInfer | None = None
    plugins: WordList = None  # These installed packages extend it.
    platform_plugins: WordList = None
    general_plugins: WordList = None  # vLLM's own are not among them.
    chat_templates: WordList = None  # These files are in its own package.
    traits: WordList = None  # Its source shows these signs.
    flags: WordList = None  # A scan of its source found these.
    # With `parser`, it and the lists below are the engine's own answers. Without, they are what
    # a scan found, and may be short.
    parser: tuple[str, ...] | None = None  # Each item is one flag's synopsis.
    variables: WordList = None
    architectures: WordList = None
    configs: WordList = None  # It brings the config classes of these model types.
    model_types: WordList = None
    tool_parsers: WordList = None
    reasoning_parsers: WordList = None
    quantizations: WordList = None
