"""The checks that judge a start which has none of our sizes."""

from collections.abc import Iterator, Sequence

from entrypoint.core import codes
from entrypoint.core.edits import SetFlag
from entrypoint.core.finding import Finding, error, warning
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import FRACTION, VllmDraft, release_of
from entrypoint.engines.vllm.certainty import cache_is_known
from entrypoint.engines.vllm.cpu import checks as cpu_checks
from entrypoint.engines.vllm.cpu import memory as cpu_memory
from entrypoint.engines.vllm.gpu import host_memory
from entrypoint.engines.vllm.gpu import memory as gpu_memory
from entrypoint.engines.vllm.gpu import memory_checks as gpu_checks
from entrypoint.engines.vllm.gpu import sizing as gpu_sizing
from entrypoint.engines.vllm.gpu.size_certainty import size_is_known
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel import processes
from entrypoint.planning.runner import Step
from entrypoint.rules.resources import memory_budget
from entrypoint.util.units import counted, human

SIZE_IT = "let the launcher size it"
HOST_ERROR_SHARE = 7  # real peaks were no lower than 0.86 of our estimate


def bare_checks(draft: VllmDraft) -> Sequence[Step]:
    return BY_DEVICE.get(release_of(draft).install.device, ())


def _check_cpu_fraction(draft: VllmDraft) -> Iterator[Finding]:
    takes_default = release_of(draft).has(traits.CPU_KV_FLAGS).likely
    if takes_default and not cpu_memory.kv_is_given(draft):
        draft = draft.changed(SetFlag(FRACTION, cpu_memory.DEFAULT_FRACTION))
    return cpu_checks.check_fraction(draft)


def _check_host_estimate(draft: VllmDraft) -> Iterator[Finding]:
    """A refusal needs a floor that is over the limit. A forecast can trust our estimate."""
    held = cpu_memory.budget(draft)
    if draft.model is None or held is None:
        return
    needed = held.total - cpu_memory.for_some_requests(held)
    if memory_budget(draft).overflows(needed - needed // HOST_ERROR_SHARE):
        message = f"vLLM needs about {human(needed)}"
        known = cache_is_known(draft, draft.model)
        yield error(codes.MEMORY_TOO_SMALL, message, SIZE_IT, rests_on=known)


def _check_gpu_estimate(draft: VllmDraft) -> Iterator[Finding]:
    model = draft.model
    if model is None or not model.has_cache or defaults.is_auto_length(draft):
        return
    length = gpu_memory.length_of(draft, model)
    found = gpu_memory.estimate(draft, model, length)
    if found and not found.holds(length, -found.margin):
        message = f"the KV cache cannot hold {counted(length, 'token')}"
        has_windows = any(layer.window for layer in model.distinct_layers)
        known = size_is_known(draft, model).unless(has_windows, "what a window keeps varies")
        yield error(codes.MEMORY_KV_CACHE, message, SIZE_IT, rests_on=known)


def _check_sequences(draft: VllmDraft) -> Iterator[Finding]:
    for finding in gpu_sizing.choose_sequences(draft):
        yield warning(codes.SEQUENCES_SIZED, finding.message, SIZE_IT)


ON_GPU = (
    gpu_checks.check_memory,
    _check_gpu_estimate,
    gpu_checks.check_fraction,
    _check_sequences,
    host_memory.check_host_memory,
    processes.check_shm,
)
BY_DEVICE: dict[str | None, Sequence[Step]] = {
    "cpu": (
        _check_cpu_fraction,
        cpu_checks.check_memory,
        _check_host_estimate,
        cpu_checks.check_kv_holds_context,
        processes.check_shm,
    ),
    "cuda": ON_GPU,
    "rocm": ON_GPU,
}
