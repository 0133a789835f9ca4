"""What a refusal or a split for size rests on."""

from entrypoint.core.certainty import Known
from entrypoint.engines.vllm.arguments.defaults import on_rocm
from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.engines.vllm.certainty import cache_is_known, runs_as_read
from entrypoint.engines.vllm.gpu import memory
from entrypoint.engines.vllm.gpu.devices import on_these_gpus
from entrypoint.engines.vllm.memory import weights
from entrypoint.model.facts import Checkpoint

UNFITTED = "our estimate for ROCm rests on only three logged starts"


def weights_are_known(draft: VllmDraft, model: Checkpoint) -> Known:
    feature = memory.unsized_feature(draft, model)
    known = runs_as_read(draft) & on_these_gpus(draft) & weights.are_known(draft, model)
    return known.unless(feature, f"{feature} is not sized")


def size_is_known(draft: VllmDraft, model: Checkpoint) -> Known:
    known = weights_are_known(draft, model) & cache_is_known(draft, model)
    return known.unless(on_rocm(draft), UNFITTED)
