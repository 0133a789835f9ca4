"""Say whether a GPU start's size is certain enough to refuse it or to spread it over more GPUs."""

from entrypoint.core.certainty import Known
from entrypoint.engines.vllm.arguments.defaults import on_rocm
from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.engines.vllm.certainty import cache_is_known, runs_as_read
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.devices import on_these_gpus
from entrypoint.engines.vllm.memory import weights
from entrypoint.model.facts import Checkpoint

ROCM_DOUBT = "the estimate for ROCm rests on only three logged starts"


def weights_are_known(draft: VllmDraft, model: Checkpoint) -> Known:
    """Return whether the size of the weights, and the GPUs that they go on, are certain."""
    feature = memory.unsized_feature(draft, model)
    known = runs_as_read(draft) & on_these_gpus(draft) & weights.are_known(draft, model)
    return known.unless(feature, f"the memory for {feature} is not estimated")


def size_is_known(draft: VllmDraft, model: Checkpoint) -> Known:
    """Return whether the layout of the KV cache is certain as well as the weights.

    It never is on ROCm.
    """
    known = weights_are_known(draft, model) & cache_is_known(draft, model)
    return known.unless(on_rocm(draft), ROCM_DOUBT)
