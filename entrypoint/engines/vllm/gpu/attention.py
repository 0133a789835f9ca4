"""The attention backend and FlashInfer, which compiles kernels at start-up unless it has them."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import fact
from entrypoint.core.edits import Fix, SetEnv, SetFlag, UnsetEnv
from entrypoint.core.finding import Finding, change, error, info, warning
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.gpu.devices import least_sm
from entrypoint.engines.vllm.gpu.precision import ADA, AMPERE, TURING, has_fp8_cache
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.facts import FlashInfer
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.util.units import parse_version

BACKEND, SAMPLER = "VLLM_ATTENTION_BACKEND", "VLLM_USE_FLASHINFER_SAMPLER"
NO_VERSION_CHECK = "FLASHINFER_DISABLE_VERSION_CHECK"
TOLERATES_MISMATCH = (0, 7, 0)  # FlashInfer 0.6.16 raises at import, and 0.7.6 only warns

NO_FUSION = SetFlag("--compilation-config.pass_config.fuse_allreduce_rms", "false")


def chosen_backend(draft: VllmDraft) -> str | None:
    from_json = draft.args.mapping("--attention-config").get("backend")
    from_env = (
        draft.env.get(BACKEND) if release_of(draft).has(traits.BACKEND_VARIABLE).likely else None
    )
    given = (draft.args.text("--attention-backend"), from_json, from_env)
    name = str(next(filter(None, given), "")).upper()
    return None if name in ("", "AUTO") else name


def _is_latent(draft: VllmDraft) -> bool:
    return draft.model is not None and any(layer.latent for layer in draft.model.layers)


def _triton_works(draft: VllmDraft) -> bool:
    sm = least_sm(draft)
    return sm is not None and not _is_latent(draft) and (not has_fp8_cache(draft) or sm >= ADA)


def check_backend_variable(draft: VllmDraft) -> Iterator[Finding]:
    """vLLM may reject as a flag the backend that it ignores as a variable, so nothing is added."""
    release, given = release_of(draft), draft.env.get(BACKEND)
    if not given or release.has(traits.BACKEND_VARIABLE).likely:
        return
    message = f"{release} ignores {BACKEND}={given}"
    if chosen_backend(draft) or release.install.device == "cpu":
        yield info(codes.ENV_REMOVED, message)
    else:
        flag = SetFlag("--attention-backend", given.upper().removesuffix("_VLLM_V1"))
        fix = Fix(
            "unset ",
            UnsetEnv(BACKEND),
            "; to insist, pass ",
            flag,
            ", if it suits this model and GPU",
        )
        yield warning(codes.ENV_REMOVED, f"{message}, and chooses a backend itself", fix)


def samples_with_flashinfer(draft: VllmDraft) -> bool:
    release, given = release_of(draft), draft.env.get(SAMPLER)
    if given is not None:
        return given.strip() != "0"
    if release.has(traits.FLASHINFER_SAMPLER_IF_INSTALLED).likely:
        return release.install.flashinfer is not None
    return release.has(traits.FLASHINFER_SAMPLER).likely


def attends_with_flashinfer(draft: VllmDraft) -> bool:
    sm, release, backend = least_sm(draft), release_of(draft), chosen_backend(draft)
    if backend or sm is None:
        return "FLASHINFER" in (backend or "")
    if _is_latent(draft) or not release.has(traits.FLASHINFER_ATTENTION).likely:
        return False
    if sm < AMPERE:
        return sm >= TURING and not release.has(traits.FLASHINFER_FROM_AMPERE).likely
    return sm // 10 == 10 or (has_fp8_cache(draft) and sm // 10 != 9)


def cannot_compile(draft: VllmDraft, flashinfer: FlashInfer) -> bool:
    no_compiler = flashinfer.toolchain is False or bool(draft.env.get("FLASHINFER_DISABLE_JIT"))
    return flashinfer.jit_cache is False and no_compiler


def _triton(draft: VllmDraft) -> SetFlag | SetEnv:
    release = release_of(draft)
    if release.has_flag("--attention-backend").likely:
        return SetFlag("--attention-backend", "TRITON_ATTN")
    return SetEnv(
        BACKEND,
        "TRITON_ATTN" if release.has(traits.TRITON_PLAIN_NAME).likely else "TRITON_ATTN_VLLM_V1",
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
    if cannot_compile(draft, flashinfer):
        yield from _steer_round(draft, samples, attends, install)
        return
    ways = ((_triton(draft), attends), (SetEnv(SAMPLER, "0"), samples))
    avoiding = tuple(setting for setting, is_needed in ways if is_needed)
    uses = " and ".join(use for use, on in (("attention", attends), ("sampling", samples)) if on)
    message = (
        f"flashinfer-jit-cache is absent, so FlashInfer compiles its {uses} kernels at every cold"
        " start: a minute or two of silence"
    )
    yield warning(
        codes.FLASHINFER_NO_CACHE, message, Fix(f"{install}, or avoid FlashInfer with ", avoiding)
    )
    if flashinfer.toolchain:
        yield info(
            codes.FLASHINFER_TOOLCHAIN, "JIT fallback: the toolchain (nvcc, ninja, c++) is present"
        )


def _steer_round(draft: VllmDraft, samples: bool, attends: bool, install: str) -> Iterator[Finding]:
    cause = "FlashInfer has neither flashinfer-jit-cache nor a toolchain to compile with"
    if samples and SAMPLER in draft.env:
        yield warning(
            codes.FLASHINFER_NO_JIT,
            f"{SAMPLER} is on, but {cause}",
            Fix(f"{install}, or set ", SetEnv(SAMPLER, "0")),
        )
    elif samples:
        yield change(
            codes.FLASHINFER_NO_JIT, f"{SAMPLER}=0: {cause}", SetEnv(SAMPLER, "0"), fix=install
        )
    if not attends:
        return
    is_free = not draft.args.has("--attention-backend") and not chosen_backend(draft)
    is_free = is_free and not topology_of(draft).must_agree and runs_as_read(draft).yes
    if is_free and _triton_works(draft):
        yield change(
            codes.FLASHINFER_NO_JIT, f"{_triton(draft)}: {cause}", _triton(draft), fix=install
        )
    else:
        other = _triton(draft) if _triton_works(draft) else SetFlag("--kv-cache-dtype", "auto")
        message = f"attention will use FlashInfer, but {cause}"
        yield warning(codes.FLASHINFER_NO_JIT, message, Fix(f"{install}, or use ", other))


def check_fp8_cache(draft: VllmDraft) -> Iterator[Finding]:
    """Below Ada only FlashInfer takes one, and vLLM picks that itself where it can."""
    sm, backend = least_sm(draft), chosen_backend(draft)
    if sm is None or sm >= ADA or not has_fp8_cache(draft):
        return
    is_other = backend is not None and "FLASHINFER" not in backend
    if is_other or (sm < AMPERE and not attends_with_flashinfer(draft)):
        message = f"an fp8 KV cache on compute capability {sm / 10} needs FlashInfer's attention"
        fix = Fix("if the start fails, pass ", SetFlag("--kv-cache-dtype", "auto"))
        yield warning(codes.GPU_KV_DTYPE, message, fix)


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
            is_chosen = "FLASHINFER" in (chosen_backend(draft) or "")
            fails = fact("FlashInfer's own check of its packages").unless(
                not (raises and is_chosen), "vLLM may do without it"
            )
            fix = Fix(f"install {name}=={version}, or set ", SetEnv(NO_VERSION_CHECK, "1"))
            yield error(codes.FLASHINFER_VERSIONS, message, fix, rests_on=fails)
    model = draft.model
    if flashinfer.cubin_writable is False and model and model.moe and model.quantization:
        message = (
            "FlashInfer writes into flashinfer_cubin for quantised MoE models, and this UID may not"
        )
        yield warning(
            codes.FLASHINFER_READ_ONLY,
            message,
            "make that package's folder group-writable in the image",
        )


def check_other_kernels(draft: VllmDraft) -> Iterator[Finding]:
    release, sm = release_of(draft), least_sm(draft)
    flashinfer = release.install.flashinfer
    # With neither nvcc nor flashinfer-cubin, vLLM passes FlashInfer over by itself.
    if flashinfer is None or sm is None or not flashinfer.cubin:
        return
    if not cannot_compile(draft, flashinfer) or not release.has(traits.FLASHINFER_FUSIONS).likely:
        return
    uses = {}
    if _has_flashinfer_experts(draft, sm):
        uses["its MoE kernels"] = SetFlag("--moe-backend", "triton")
    if _fuses_all_reduce(draft, sm):
        uses["the fused all-reduce"] = NO_FUSION
    if uses:
        message = (
            f"FlashInfer compiles {' and '.join(uses)} too, and has neither flashinfer-jit-cache"
            " nor a toolchain"
        )
        fix = Fix("install flashinfer-jit-cache, or pass ", tuple(uses.values()))
        yield warning(codes.FLASHINFER_NO_JIT, message, fix)


def _has_flashinfer_experts(draft: VllmDraft, sm: int) -> bool:
    backend, model = draft.args.text("--moe-backend") or "auto", draft.model
    if model is None or not model.moe or backend != "auto":
        return backend.startswith("flashinfer")
    # Quantised experts have other backends, by their method.
    return model.quantization is None and (sm == 90 or sm // 10 in (10, 12))


def _fuses_all_reduce(draft: VllmDraft, sm: int) -> bool:
    args = draft.args
    passes = args.mapping("--compilation-config").get("pass_config")
    is_off = isinstance(passes, dict) and passes.get("fuse_allreduce_rms") is False
    is_plain = args.switch("--enforce-eager") or args.text("--optimization-level") in ("0", "1")
    return topology_of(draft).tp > 1 and (sm == 90 or sm // 10 == 10) and not (is_off or is_plain)
