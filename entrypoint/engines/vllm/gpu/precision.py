"""Check the dtype and the quantisation against the model and the GPU's compute capability."""

from collections.abc import Iterator

from entrypoint.core import codes
from entrypoint.core.certainty import Known, unknown
from entrypoint.core.edits import Fix, SetFlag
from entrypoint.core.finding import Finding, error, repair, warning
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.gpu.devices import IN_BUS_ORDER, least_sm, on_these_gpus, used_gpus
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.install.release import Release
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.machine.gpu.visibility import CUDA_VISIBLE

TURING, AMPERE, ADA, HOPPER, BLACKWELL = 75, 80, 89, 90, 100
# These methods need the same compute capability in every release that has them.
UNCHANGED_MINIMUMS = {"awq": TURING, "gptq": 60, "mxfp4": AMPERE}


def choose_dtype(draft: VllmDraft) -> Iterator[Finding]:
    """Replace a dtype that vLLM refuses for this model, or that these GPUs do not support."""
    model, release, sm = draft.model, release_of(draft), least_sm(draft)
    given = defaults.given_dtype(draft)
    if given is None and draft.args.text("--dtype") not in (None, "auto"):
        return  # The launcher does not know this dtype.
    no_float16 = model is not None and defaults.refuses_float16(model)
    lacks_bfloat16 = sm is not None and sm < AMPERE
    dtype = defaults.dtype_of(draft, model) if model else given
    if given == "float16" and no_float16:
        is_gemma3_text = model is not None and model.outer_type == "gemma3_text"
        denylist = traits.FLOAT16_DENIES_GEMMA3_TEXT if is_gemma3_text else traits.FLOAT16_DENYLIST
        cause, fails = "vLLM refuses float16 for this model", release.has(denylist)
        flag = SetFlag("--dtype", "float32" if lacks_bfloat16 else "bfloat16")
    elif lacks_bfloat16 and dtype == "bfloat16":
        if given is None and release.has(traits.BFLOAT16_FALLBACK).likely and not no_float16:
            return
        cause, fails = "bfloat16 needs compute capability 8.0", release.checked
        flag = SetFlag("--dtype", "float32" if no_float16 else "float16")
    else:
        return
    if topology_of(draft).must_agree and not fails.is_ruled_out:
        yield warning(codes.DTYPE_GPU, cause, Fix("pass ", flag, " on every pod"))
    else:
        fails &= on_these_gpus(draft)
        yield repair(
            codes.DTYPE_GPU, cause, f"vLLM gets {flag}", flag, rests_on=fails, about=flag.name
        )


def _least_capability(method: str, weight_only: bool, release: Release) -> tuple[int, Known]:
    """Return the compute capability that a method needs, and whether vLLM refuses a lower one."""
    marlin = TURING if release.has(traits.MARLIN_ON_TURING).likely else AMPERE
    if method == "fp8":
        if release.has(traits.FP8_ON_AMPERE).likely:
            return marlin, release.checked
        return ADA if release.has(traits.FP8_ON_ADA).likely else HOPPER, release.checked
    if method == "compressed-tensors":
        return marlin if weight_only else TURING, unknown(
            "the minimum depends on the quantisation scheme"
        )
    if method.endswith("marlin"):
        return marlin, unknown("vLLM may choose another kernel")
    return UNCHANGED_MINIMUMS.get(method, 0), release.checked


def check_quantization(draft: VllmDraft) -> Iterator[Finding]:
    """Refuse or warn if a GPU is too old for the model's quantisation method."""
    model, release, sm = draft.model, release_of(draft), least_sm(draft)
    stored = model.quantization if model else None
    method = (draft.args.text("--quantization") or stored or "").lower()
    if sm is None:
        return
    least, refuses = _least_capability(method, model is None or model.weight_only, release)
    fix = "use a newer GPU, or an unquantised checkpoint"
    if sm < least:
        message = (
            f"{method} weights need compute capability {least / 10} in {release}, and this GPU has"
            f" {sm / 10}"
        )
        fails = refuses & on_these_gpus(draft)
        yield error(
            codes.GPU_QUANTIZATION,
            message,
            fix,
            rests_on=fails,
            needed=least / 10,
            capability=sm / 10,
        )
    elif method not in ("", "none") and sm < TURING:
        message = f"this build may lack {method} kernels for compute capability {sm / 10}"
        yield warning(codes.GPU_QUANTIZATION, message, fix, capability=sm / 10)


def check_weakest_card(draft: VllmDraft) -> Iterator[Finding]:
    """Warn if vLLM will choose kernels for the first GPU that another of its GPUs cannot run.

    Every rank asks for the capability of device 0 (`get_device_capability` in platforms/cuda.py).
    """
    gpus, weakest, model = used_gpus(draft), least_sm(draft), draft.model
    if not gpus or not gpus[0].sm or weakest is None or topology_of(draft).shards == 1:
        return
    bits = model.activation_bits if model else None
    is_online_fp8 = (draft.args.text("--quantization") or "").startswith("fp8")
    uses = {
        "bfloat16 and FlashAttention": AMPERE,
        "FP8 activations": ADA if bits == 8 or is_online_fp8 else 0,
        "an FP8 KV cache": ADA if has_fp8_cache(draft) else 0,
        "FP4 activations": BLACKWELL if bits == 4 else 0,
    }
    if lacking := [name for name, least in uses.items() if weakest < least <= gpus[0].sm]:
        message = (
            f"vLLM chooses its kernels for the first GPU, of compute capability {gpus[0].sm / 10},"
            f" and one of {weakest / 10} cannot run {' or '.join(lacking)}"
        )
        fix = Fix(
            f"list the weakest GPU first in {CUDA_VISIBLE} and set ",
            IN_BUS_ORDER,
            ", or use GPUs of one kind",
        )
        yield warning(codes.GPU_WEAKEST, message, fix, about=CUDA_VISIBLE, capability=weakest / 10)


def has_fp8_cache(draft: VllmDraft) -> bool:
    return (draft.args.text("--kv-cache-dtype") or "").startswith("fp8")
