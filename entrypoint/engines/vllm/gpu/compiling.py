"""What FlashInfer compiles besides attention and sampling, where it has no compiler."""

from collections.abc import Iterator

from entrypoint.changes import Fix, SetFlag
from entrypoint.engines.vllm import traits
from entrypoint.engines.vllm.gpu.attention import cannot_compile
from entrypoint.engines.vllm.gpu.devices import least_sm
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.plan import Finding, warning

NO_FUSION = SetFlag("--compilation-config.pass_config.fuse_allreduce_rms", "false")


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
        yield warning("flashinfer.no-jit", message, fix)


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
