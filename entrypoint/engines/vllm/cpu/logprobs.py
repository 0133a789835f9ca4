"""Estimate the memory peak of prompt logprobs on CPU, and list the settings that lower it.

A request asks for them with `echo` and `logprobs`. Any client may do so, and no flag forbids it.
"""

from collections.abc import Iterator

from entrypoint.core.edits import SetEnv, SetFlag
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import runs_as_read
from entrypoint.engines.vllm.cpu import media
from entrypoint.engines.vllm.cpu.binding import is_small
from entrypoint.engines.vllm.cpu.compilation import COMPILE_SWITCHES, NO_COMPILING, may_skip_helpers
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory.speculation import speculation_of
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint
from entrypoint.planning.draft import once
from entrypoint.util.units import MIB

BATCH = "--max-num-batched-tokens"
DEFAULT_BATCH = 2048
# The last size is only for a few cores, which so small a batch still keeps busy.
SMALLER_BATCHES = (1024, 512, 256)
# The next two count bytes for each prompt token and each entry of the vocabulary. The logits, their
# float32 copy and their log-softmax take SCORE_BYTES, whose key is the size of the dtype.
SCORE_BYTES = {4: 8, 2: 10}
UNCOMPILED_RANK_BYTES = 9  # Uncompiled ranking adds a comparison, and an int64 copy to sum.
COMPILER = 570 * MIB  # This is the peak of g++ during vLLM 0.32's first request for logprobs.
# In these models a picture's tokens attend to each other in both directions, so a picture must lie
# within one batch.
WHOLE_PICTURES = ("gemma", "paligemma")

Savings = tuple[SetFlag | SetEnv, ...]


@once
def peak_bytes(draft: VllmDraft, model: Checkpoint, length: int) -> int:
    """Return the bytes that prompt logprobs need beyond the encoder's memory, which they reuse."""
    if defaults.is_pooling(draft, model) or model.reads_encoder:
        return 0
    if not defaults.chunks_prefill(draft, model, length):
        return 0  # The logits of a whole context are too large to reserve memory for.
    tokens = min(defaults.batched_tokens(draft, model, length), DEFAULT_BATCH)
    bytes_per_score, compiler = SCORE_BYTES[defaults.element_bytes(draft, model)], COMPILER
    if not _compiles_ranks(draft):
        bytes_per_score, compiler = bytes_per_score + UNCOMPILED_RANK_BYTES, 0
    scores = topology_of(draft).workers * tokens * model.vocab * bytes_per_score
    return max(0, scores - media.encoder_bytes(draft, model, length)) + compiler


def peak_with_encoder(draft: VllmDraft, model: Checkpoint, length: int) -> int:
    """Return the bytes that prompt logprobs and the encoder need together."""
    return peak_bytes(draft, model, length) + media.encoder_bytes(draft, model, length)


def _compiles_ranks(draft: VllmDraft) -> bool:
    """Return whether vLLM compiles the function that ranks each token by its logprob."""
    is_off = any(draft.env.get(name) == "1" for name in COMPILE_SWITCHES)
    return release_of(draft).has(traits.COMPILES_FOR_LOGPROBS).likely and not is_off


def savings(draft: VllmDraft, model: Checkpoint) -> Iterator[Savings]:
    """Yield each group of settings that the launcher may add, from none to the smallest batch."""
    may_skip = may_skip_helpers(draft) and not defaults.is_pooling(draft, model)
    for batch in ((), *((SetFlag(BATCH, size),) for size in _smaller_batches(draft, model))):
        yield batch
        if may_skip:
            yield (*batch, NO_COMPILING)


@once
def lowest_peak(draft: VllmDraft, model: Checkpoint, length: int) -> Savings:
    """Return the group of settings that gives the lowest peak. It may be empty."""

    def peak(settings: Savings) -> int:
        return peak_with_encoder(draft.changed(*settings), model, length)

    options = list(savings(draft, model))
    # The last two options hold the smallest batch, with and without compiling. The peaks of the
    # others lie between those and the default's.
    return min([(), *options[-2:]], key=peak)


def _smaller_batches(draft: VllmDraft, model: Checkpoint) -> list[int]:
    """Return the batch sizes below the default that the launcher may set, largest first."""
    if draft.args.has(BATCH) or topology_of(draft).must_agree or not _takes_any_batch(draft, model):
        return []
    least = max(draft.args.integer("--max-num-seqs") or 0, 0 if is_small(draft) else 512)
    return [size for size in SMALLER_BATCHES if size >= least]


def _takes_any_batch(draft: VllmDraft, model: Checkpoint) -> bool:
    """Return whether vLLM is known to accept a small batch for this model and these flags.

    A small batch stops the start where vLLM turns chunked prefill off, or aligns its chunks.
    """
    release, length = release_of(draft), defaults.default_length(draft, model)
    is_plain = not any(
        layer.recurrent or layer.latent or layer.cross for layer in model.distinct_layers
    )
    splits_pictures = not (
        model.outer_type.startswith(WHOLE_PICTURES) or draft.args.has("--disable-chunked-mm-input")
    )
    return (
        is_plain
        and model.verified
        and (splits_pictures or not model.multimodal)
        and defaults.chunks_prefill(draft, model, length)
        and not defaults.is_pooling(draft, model)
        and not speculation_of(draft)
        and not draft.args.has("--long-prefill-token-threshold", "--max-num-scheduled-tokens")
        and bool({"avx2", "asimd"} & set(draft.machine.cpu.flags or ()))
        and release.has(traits.CPU_KV_FLAGS).yes
        and runs_as_read(draft).yes
    )
