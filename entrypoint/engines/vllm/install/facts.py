"""What is known of an installed vLLM. None is unknown. Field names are the machine file's keys."""

from dataclasses import dataclass

from entrypoint.machine.facts import Install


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
    version: str | None = None
    edited: bool | None = None  # its source is not what its wheel installed
    build: str | None = None  # a checksum of its packages' versions and of its place
    bytecode: bool | None = None
    writable: bool | None = None  # its own folder, where Python would put bytecode
    model_infos: str | None = None  # the folder in which `prepare` left them
    imports: str | None = None  # and its list of the files that the server imports
    cuda: str | None = None  # the runtime that it was built for
    kernels: tuple[str, ...] | None = None  # sm_80, sm_90a, compute_90 (PTX)
    torch_kernels: tuple[str, ...] | None = None
    flashinfer: FlashInfer | None = None
    plugins: tuple[str, ...] | None = None  # installed packages that extend it
    platform_plugins: tuple[str, ...] | None = None
    general_plugins: tuple[str, ...] | None = None  # other than its own
    chat_templates: tuple[str, ...] | None = None  # the files in its own package
    traits: tuple[str, ...] | None = None  # the signs that its source shows
    flags: tuple[str, ...] | None = None  # those that a scan of its source found
    # With `parser`, it and the lists below are the engine's own answers. Without, they are what
    # a scan found, and may be short.
    parser: tuple[str, ...] | None = None  # one synopsis a flag
    variables: tuple[str, ...] | None = None
    architectures: tuple[str, ...] | None = None
    configs: tuple[str, ...] | None = None  # the model types whose config class it brings
    model_types: tuple[str, ...] | None = None
    tool_parsers: tuple[str, ...] | None = None
    reasoning_parsers: tuple[str, ...] | None = None
    quantizations: tuple[str, ...] | None = None
