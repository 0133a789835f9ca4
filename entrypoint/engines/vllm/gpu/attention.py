"""The attention backend and FlashInfer, which compiles kernels at start-up unless it has them."""

from collections.abc import Iterator

from entrypoint.engines.vllm.gpu.devices import least_sm
from entrypoint.engines.vllm.gpu.precision import ADA, AMPERE, TURING, has_fp8_cache
from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.versions import release_of
from entrypoint.machine.facts import FlashInfer
from entrypoint.plan import Finding, SetEnv, SetFlag, UnsetEnv, change, error, info, warning
from entrypoint.units import parse_version

BACKEND, SAMPLER = "VLLM_ATTENTION_BACKEND", "VLLM_USE_FLASHINFER_SAMPLER"
NO_VERSION_CHECK = "FLASHINFER_DISABLE_VERSION_CHECK"
TOLERATES_MISMATCH = (0, 7, 0)  # FlashInfer 0.6.16 raises at import, and 0.7.6 only warns


def chosen_backend(draft: VllmDraft) -> str | None:
    from_json = draft.args.mapping("--attention-config").get("backend")
    from_env = draft.env.get(BACKEND) if release_of(draft).has(BACKEND) else None
    name = str(draft.args.text("--attention-backend") or from_json or from_env or "").upper()
    return None if name in ("", "AUTO") else name


def _is_latent(draft: VllmDraft) -> bool:
    return draft.model is not None and any(layer.latent for layer in draft.model.layers)


def _works(draft: VllmDraft, backend: str) -> bool:
    sm, flashinfer = least_sm(draft), release_of(draft).install.flashinfer
    if sm is None or "MLA" in backend or _is_latent(draft):
        return sm is not None and backend == "TRITON_MLA" and _is_latent(draft)
    if backend == "FLASH_ATTN":
        return sm >= AMPERE and (not has_fp8_cache(draft) or sm // 10 in (9, 10))
    if backend == "FLASHINFER":
        return sm >= AMPERE and flashinfer is not None and not _cannot_compile(draft, flashinfer)
    return backend in ("TRITON_ATTN", "FLEX_ATTENTION") and (not has_fp8_cache(draft) or sm >= ADA)


def translate_backend_variable(draft: VllmDraft) -> Iterator[Finding]:
    release, given = release_of(draft), draft.env.get(BACKEND)
    if given is None or release.has(BACKEND):
        return
    name, cause = given.upper().removesuffix("_VLLM_V1"), f"{release} ignores {BACKEND}={given}"
    if chosen_backend(draft) or release.install.device != "cuda" or not given:
        yield change("env.removed", f"unset: {cause}", UnsetEnv(BACKEND))
    elif _works(draft, name) and not topology_of(draft).must_agree:
        flag = SetFlag("--attention-backend", name)
        yield change("env.removed", f"{flag}: {cause}", UnsetEnv(BACKEND), flag)
    else:
        message = f"{cause}, and that backend may not work here, so vLLM chooses"
        yield warning(
            "env.removed",
            message,
            f"to insist, pass `--attention-backend {name}`",
            UnsetEnv(BACKEND),
        )


def samples_with_flashinfer(draft: VllmDraft) -> bool:
    release, given = release_of(draft), draft.env.get(SAMPLER)
    if given is not None:
        return given.strip() != "0"
    if release.has("flashinfer-sampler-if-installed"):
        return release.install.flashinfer is not None
    return release.has("flashinfer-sampler")


def attends_with_flashinfer(draft: VllmDraft) -> bool:
    sm, release, backend = least_sm(draft), release_of(draft), chosen_backend(draft)
    if backend or sm is None:
        return "FLASHINFER" in (backend or "")
    if _is_latent(draft) or not release.has("switch-twins"):
        return False
    if sm < AMPERE:
        return sm >= TURING and not release.has("flashinfer-from-ampere")
    return sm // 10 == 10 or (has_fp8_cache(draft) and sm // 10 != 9)


def _cannot_compile(draft: VllmDraft, flashinfer: FlashInfer) -> bool:
    no_compiler = flashinfer.toolchain is False or bool(draft.env.get("FLASHINFER_DISABLE_JIT"))
    return flashinfer.jit_cache is False and no_compiler


def _triton(draft: VllmDraft) -> SetFlag | SetEnv:
    release = release_of(draft)
    if release.has("--attention-backend"):
        return SetFlag("--attention-backend", "TRITON_ATTN")
    return SetEnv(
        BACKEND, "TRITON_ATTN" if release.has("triton-attn-name") else "TRITON_ATTN_VLLM_V1"
    )


def check_flashinfer(draft: VllmDraft) -> Iterator[Finding]:
    flashinfer = release_of(draft).install.flashinfer
    samples, attends = samples_with_flashinfer(draft), attends_with_flashinfer(draft)
    if flashinfer is None or least_sm(draft) is None or not (samples or attends):
        return
    yield from _check_packages(draft, flashinfer)
    if flashinfer.jit_cache is not False:
        return
    install = (
        f"install flashinfer-jit-cache=={flashinfer.version}"
        if flashinfer.version
        else "install flashinfer-jit-cache"
    )
    if _cannot_compile(draft, flashinfer):
        yield from _steer_round(draft, samples, attends, install)
        return
    ways = ([f"`{_triton(draft)}`"] if attends else []) + ([f"`{SAMPLER}=0`"] if samples else [])
    uses = " and ".join(use for use, on in (("attention", attends), ("sampling", samples)) if on)
    message = (
        f"flashinfer-jit-cache is absent, so FlashInfer compiles its {uses} kernels at every cold"
        " start: a minute or two of silence"
    )
    yield warning(
        "flashinfer.no-cache", message, f"{install}, or avoid FlashInfer with {' and '.join(ways)}"
    )
    if flashinfer.toolchain:
        yield info(
            "flashinfer.toolchain", "JIT fallback: the toolchain (nvcc, ninja, c++) is present"
        )


def _steer_round(draft: VllmDraft, samples: bool, attends: bool, install: str) -> Iterator[Finding]:
    cause = "FlashInfer has neither flashinfer-jit-cache nor a toolchain to compile with"
    if samples and SAMPLER in draft.env:
        yield warning(
            "flashinfer.no-jit", f"{SAMPLER} is on, but {cause}", f"{install}, or set `{SAMPLER}=0`"
        )
    elif samples:
        yield change(
            "flashinfer.no-jit", f"{SAMPLER}=0: {cause}", SetEnv(SAMPLER, "0"), fix=install
        )
    if not attends:
        return
    if chosen_backend(draft) or topology_of(draft).must_agree or not _works(draft, "TRITON_ATTN"):
        other = (
            f"use `{_triton(draft)}`"
            if _works(draft, "TRITON_ATTN")
            else "pass `--kv-cache-dtype auto`"
        )
        yield warning(
            "flashinfer.no-jit",
            f"attention will use FlashInfer, but {cause}",
            f"{install}, or {other}",
        )
    else:
        yield change("flashinfer.no-jit", f"{_triton(draft)}: {cause}", _triton(draft), fix=install)


def _check_packages(draft: VllmDraft, flashinfer: FlashInfer) -> Iterator[Finding]:
    version = flashinfer.version
    companions = {
        "flashinfer-cubin": flashinfer.cubin_version,
        "flashinfer-jit-cache": flashinfer.jit_cache_version,
    }
    for name, theirs in companions.items():
        if (
            version
            and theirs
            and theirs.partition("+")[0] != version.partition("+")[0]
            and not draft.env.get(NO_VERSION_CHECK)
        ):
            raises = (0, 5, 2) <= (parse_version(version) or ()) < TOLERATES_MISMATCH
            message = (
                f"{name} is {theirs} and FlashInfer is {version}, so it"
                f" {'fails at import' if raises else 'may be ignored'}"
            )
            certain = raises and "FLASHINFER" in (chosen_backend(draft) or "")
            yield error(
                "flashinfer.versions",
                message,
                f"install {name}=={version}, or set `{NO_VERSION_CHECK}=1`",
                certain=certain,
            )
    model = draft.model
    if flashinfer.cubin_writable is False and model and model.moe and model.quantization:
        message = (
            "FlashInfer writes into flashinfer_cubin for quantised MoE models, and this UID may not"
        )
        yield warning(
            "flashinfer.read-only",
            message,
            "make that package's folder group-writable in the image",
        )
