"""`--max-model-len auto`, with which vLLM measures the longest context that fits."""

from entrypoint.changes import SetFlag
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.model.facts import Checkpoint

AUTO_LENGTH = SetFlag("--max-model-len", "auto")


def can_fit_itself(draft: VllmDraft, model: Checkpoint) -> bool:
    """Where the config states no length, vLLM takes `auto` for a length of -1, and raises."""
    has_auto = release_of(draft).flag_takes(AUTO_LENGTH.name, "auto").likely
    return has_auto and model.lengths.stated
