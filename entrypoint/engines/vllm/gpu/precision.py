"""dtype, quantisation and KV dtype, against the model and the GPU's capability."""

from collections.abc import Iterator

from entrypoint.engines.vllm import derived
from entrypoint.engines.vllm.gpu.devices import has_mixed_order, least_sm
from entrypoint.engines.vllm.grammar import VllmDraft
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.versions import Release, release_of
from entrypoint.plan import Finding, SetFlag, change, error, warning

AMPERE, ADA, TURING = 80, 89, 75


def choose_dtype(draft: VllmDraft) -> Iterator[Finding]:
    model, release, sm = draft.model, release_of(draft), least_sm(draft)
    given = derived.given_dtype(draft)
    no_float16 = model is not None and model.model_type in derived.NO_FLOAT16
    lacks_bfloat16 = sm is not None and sm < AMPERE
    if given == "float16" and no_float16 and release.has("float16-denylist"):
        flag, cause = (
            SetFlag("--dtype", "float32" if lacks_bfloat16 else "bfloat16"),
            "vLLM refuses float16 for this model",
        )
    elif lacks_bfloat16 and (derived.dtype_of(draft, model) if model else given) == "bfloat16":
        if given is None and release.has("bfloat16-fallback") and not no_float16:
            return
        flag, cause = (
            SetFlag("--dtype", "float32" if no_float16 else "float16"),
            "bfloat16 needs compute capability 8.0",
        )
    else:
        return
    if topology_of(draft).must_agree or has_mixed_order(draft):
        yield warning("dtype.gpu", cause, f"pass `{flag}`, the same on every pod")
    else:
        yield change("dtype.gpu", f"{flag}: {cause}", flag)


def _least_capability(method: str, weight_only: bool, release: Release) -> tuple[int, bool]:
    """And whether vLLM certainly refuses below it."""
    marlin = TURING if release.has("marlin-on-turing") else AMPERE
    if method == "fp8":
        return (marlin if release.has("marlin-fp8") else 90), True
    if method == "compressed-tensors":
        return (marlin if weight_only else TURING), False  # it depends on the scheme
    if method.endswith("marlin"):
        return marlin, False
    known = {"awq": TURING, "gptq": 60, "mxfp4": AMPERE}
    return known.get(method, 0), True


def check_quantization(draft: VllmDraft) -> Iterator[Finding]:
    model, release, sm = draft.model, release_of(draft), least_sm(draft)
    method = (draft.args.text("--quantization") or (model and model.quantization) or "").lower()
    if sm is None:
        return
    least, certain = _least_capability(method, model is None or model.weight_only, release)
    fix = "use a newer GPU, or an unquantised checkpoint"
    if sm < least:
        message = (
            f"{method} weights need compute capability {least / 10} in {release}, and this GPU has"
            f" {sm / 10}"
        )
        yield error(
            "gpu.quantization", message, fix, certain=certain and not has_mixed_order(draft)
        )
    elif method not in ("", "none") and sm < TURING:
        yield warning(
            "gpu.quantization",
            f"this build may lack {method} kernels for compute capability {sm / 10}",
            fix,
        )
    if has_fp8_cache(draft) and sm < ADA:
        message = (
            f"an fp8 KV cache on compute capability {sm / 10} works with FlashInfer at most; Triton"
            " needs 8.9"
        )
        yield warning("gpu.kv-dtype", message, "if the start fails, pass `--kv-cache-dtype auto`")


def has_fp8_cache(draft: VllmDraft) -> bool:
    return (draft.args.text("--kv-cache-dtype") or "").startswith("fp8")
