"""Check the attention backend and FlashInfer, which compiles any kernels that it lacks."""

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
# From this version, FlashInfer is taken to tolerate packages of another version. 0.7.0 raises at
# import, and 0.7.6 only warns.
TOLERATES_MISMATCH = (0, 7, 1)

NO_FUSION = SetFlag("--compilation-config.pass_config.fuse_allreduce_rms", "false")


def chosen_backend(draft: VllmDraft) -> str | None:
    """Return the attention backend that the start names, in capitals, or None if vLLM chooses."""
    from_json = draft.args.mapping("--attention-config").get("backend")
    from_env = (
        draft.env.get(BACKEND) if release_of(draft).has(traits.BACKEND_VARIABLE).likely else None
    )
    given = (draft.args.text("--attention-backend"), from_json, from_env)
    name = str(next(filter(None, given), "")).upper()
    return None if name in ("", "AUTO") else name


def _is_latent(draft: VllmDraft) -> bool:
    """Return whether the model uses multi-head latent attention (MLA)."""
    return draft.model is not None and any(layer.latent for layer in draft.model.layers)


def _triton_works(draft: VllmDraft) -> bool:
    """Return whether Triton's attention backend supports this model and KV dtype on these GPUs."""
    sm = least_sm(draft)
    return sm is not None and not _is_latent(draft) and (not has_fp8_cache(draft) or sm >= ADA)


def check_backend_variable(draft: VllmDraft) -> Iterator[Finding]:
    """Report VLLM_ATTENTION_BACKEND if this release ignores it.

    The variable is not turned into a flag, because vLLM may then reject the backend.
    """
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
            "; to force that backend, pass ",
            flag,
            ", if it suits this model and GPU",
        )
        yield warning(
            codes.ENV_REMOVED, f"{message}, and chooses a backend itself", fix, about=BACKEND
        )


def samples_with_flashinfer(draft: VllmDraft) -> bool:
    release, given = release_of(draft), draft.env.get(SAMPLER)
    if given is not None:
        return given.strip() != "0"
    if release.has(traits.FLASHINFER_SAMPLER_IF_INSTALLED).likely:
        return release.install.flashinfer is not None
    return release.has(traits.FLASHINFER_SAMPLER).likely


def attends_with_flashinfer(draft: VllmDraft) -> bool:
    """Return whether attention will use FlashInfer, by the user's choice or by vLLM's default."""
    sm, release, backend = least_sm(draft), release_of(draft), chosen_backend(draft)
    if backend or sm is None:
        return "FLASHINFER" in (backend or "")
    if _is_latent(draft) or not release.has(traits.FLASHINFER_ATTENTION).likely:
        return False
    if sm < AMPERE:
        return sm >= TURING and not release.has(traits.FLASHINFER_FROM_AMPERE).likely
    return sm // 10 == 10 or (has_fp8_cache(draft) and sm // 10 != 9)


def cannot_compile(draft: VllmDraft, flashinfer: FlashInfer) -> bool:
    """Return whether FlashInfer has no precompiled kernels and cannot compile any either."""
    no_compiler = flashinfer.toolchain is False or bool(draft.env.get("FLASHINFER_DISABLE_JIT"))
    return flashinfer.jit_cache is False and no_compiler


def _triton(draft: VllmDraft) -> SetFlag | SetEnv:
    """Return the setting that selects Triton's attention backend in this release."""
    release = release_of(draft)
    if release.has_flag("--attention-backend").likely:
        return SetFlag("--attention-backend", "TRITON_ATTN")
    return SetEnv(
        BACKEND,
        "TRITON_ATTN" if release.has(traits.TRITON_PLAIN_NAME).likely else "TRITON_ATTN_VLLM_V1",
    )


def check_flashinfer(draft: VllmDraft) -> Iterator[Finding]:
    """Check that FlashInfer has the kernels that attention and sampling need, or can build them."""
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
        yield from _avoid_flashinfer(draft, samples, attends, install)
        return
    ways = ((_triton(draft), attends), (SetEnv(SAMPLER, "0"), samples))
    avoiding = tuple(setting for setting, is_needed in ways if is_needed)
    uses = " and ".join(use for use, on in (("attention", attends), ("sampling", samples)) if on)
    message = (
        f"flashinfer-jit-cache is absent, so FlashInfer compiles its {uses} kernels at every cold"
        " start, which takes a minute or two and logs nothing"
    )
    yield warning(
        codes.FLASHINFER_NO_CACHE, message, Fix(f"{install}, or avoid FlashInfer with ", avoiding)
    )
    if flashinfer.toolchain:
        yield info(
            codes.FLASHINFER_TOOLCHAIN, "JIT fallback: the toolchain (nvcc, ninja, c++) is present"
        )


def _avoid_flashinfer(
    draft: VllmDraft, samples: bool, attends: bool, install: str
) -> Iterator[Finding]:
    """Turn off the uses of a FlashInfer that cannot compile, or warn where that is not safe."""
    cause = "FlashInfer has neither flashinfer-jit-cache nor a toolchain to compile with"
    if samples and SAMPLER in draft.env:
        yield warning(
            codes.FLASHINFER_NO_JIT,
            f"{SAMPLER} is on, but {cause}",
            Fix(f"{install}, or set ", SetEnv(SAMPLER, "0")),
            about=SAMPLER,
        )
    elif samples:
        yield change(
            codes.FLASHINFER_NO_JIT,
            f"{SAMPLER}=0: {cause}",
            SetEnv(SAMPLER, "0"),
            fix=install,
            about=SAMPLER,
        )
    if not attends:
        return
    may_choose = not draft.args.has("--attention-backend") and not chosen_backend(draft)
    may_choose = may_choose and not topology_of(draft).must_agree and runs_as_read(draft).yes
    if may_choose and _triton_works(draft):
        triton = _triton(draft)
        message = f"{triton}: {cause}"
        yield change(codes.FLASHINFER_NO_JIT, message, triton, fix=install, about=triton.name)
    else:
        other = _triton(draft) if _triton_works(draft) else SetFlag("--kv-cache-dtype", "auto")
        message = f"attention will use FlashInfer, but {cause}"
        yield warning(codes.FLASHINFER_NO_JIT, message, Fix(f"{install}, or use ", other))


def check_fp8_cache(draft: VllmDraft) -> Iterator[Finding]:
    """Warn of an fp8 KV cache that the attention backend may not support.

    On GPUs older than Ada only FlashInfer supports one, and vLLM picks it by itself where it can.
    """
    sm, backend = least_sm(draft), chosen_backend(draft)
    if sm is None or sm >= ADA or not has_fp8_cache(draft):
        return
    is_other = backend is not None and "FLASHINFER" not in backend
    if is_other or (sm < AMPERE and not attends_with_flashinfer(draft)):
        message = f"an fp8 KV cache on compute capability {sm / 10} needs FlashInfer's attention"
        fix = Fix("if the start fails, pass ", SetFlag("--kv-cache-dtype", "auto"))
        yield warning(codes.GPU_KV_DTYPE, message, fix)


def _check_packages(draft: VllmDraft, flashinfer: FlashInfer) -> Iterator[Finding]:
    """Check that FlashInfer's kernel packages match its version, and are writable if need be."""
    version = flashinfer.version
    companions = {
        "flashinfer-cubin": flashinfer.cubin_version,
        "flashinfer-jit-cache": flashinfer.jit_cache_version,
    }
    for name, package_version in companions.items():
        if (
            version
            and package_version
            and package_version.partition("+")[0] != version.partition("+")[0]
            and not draft.env.get(NO_VERSION_CHECK)
        ):
            raises = (0, 5, 2) <= (parse_version(version) or ()) < TOLERATES_MISMATCH
            effect = "FlashInfer fails at import" if raises else "that package may be ignored"
            message = f"{name} is {package_version} and FlashInfer is {version}, so {effect}"
            is_chosen = "FLASHINFER" in (chosen_backend(draft) or "")
            fails = fact("FlashInfer's own check of its packages").unless(
                not (raises and is_chosen), "vLLM may run without that package"
            )
            fix = Fix(f"install {name}=={version}, or set ", SetEnv(NO_VERSION_CHECK, "1"))
            yield error(codes.FLASHINFER_VERSIONS, message, fix, rests_on=fails)
    model = draft.model
    if flashinfer.cubin_writable is False and model and model.moe and model.quantization:
        message = (
            "FlashInfer writes into flashinfer_cubin for quantised MoE models, and this UID has no"
            " write access there"
        )
        yield warning(
            codes.FLASHINFER_READ_ONLY,
            message,
            "make that package's folder group-writable in the image",
        )


def check_other_kernels(draft: VllmDraft) -> Iterator[Finding]:
    """Warn if MoE layers or the fused all-reduce need kernels that FlashInfer cannot compile."""
    release, sm = release_of(draft), least_sm(draft)
    flashinfer = release.install.flashinfer
    # If both nvcc and flashinfer-cubin are missing, vLLM skips FlashInfer by itself.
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
            f"FlashInfer must compile {' and '.join(uses)}, but has neither flashinfer-jit-cache"
            " nor a toolchain"
        )
        fix = Fix("install flashinfer-jit-cache, or pass ", tuple(uses.values()))
        yield warning(codes.FLASHINFER_NO_JIT, message, fix)


def _has_flashinfer_experts(draft: VllmDraft, sm: int) -> bool:
    """Return whether the MoE layers will run on FlashInfer's kernels."""
    backend, model = draft.args.text("--moe-backend") or "auto", draft.model
    if model is None or not model.moe or backend != "auto":
        return backend.startswith("flashinfer")
    # Quantised experts use other backends, which depend on the quantisation method.
    return model.quantization is None and (sm == 90 or sm // 10 in (10, 12))


def _fuses_all_reduce(draft: VllmDraft, sm: int) -> bool:
    """Return whether vLLM's compiler will fuse the all-reduce and the norm with FlashInfer."""
    args = draft.args
    passes = args.mapping("--compilation-config").get("pass_config")
    is_off = isinstance(passes, dict) and passes.get("fuse_allreduce_rms") is False
    skips_fusions = args.switch("--enforce-eager") or args.text("--optimization-level") in (
        "0",
        "1",
    )
    return (
        topology_of(draft).tp > 1 and (sm == 90 or sm // 10 == 10) and not (is_off or skips_fusions)
    )
