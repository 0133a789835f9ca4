"""The peak that a request for prompt logprobs makes on CPU, and the settings that lower it.

`echo` with `logprobs` asks for them. Any client may, and no flag forbids it.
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
SMALLER_BATCHES = (1024, 512, 256)  # the last only for a few cores, which it still keeps busy
# Bytes for each prompt token and each word of the vocabulary.
SCORE_BYTES = {4: 8, 2: 10}  # by the dtype's size: the logits, in float32, and their log-softmax
UNCOMPILED_RANK_BYTES = 9  # a comparison, and the int64 copy that is summed
COMPILER = 570 * MIB  # g++ at its peak, on 0.32's first request for logprobs
# Their pictures attend to themselves both ways, so each must lie within one batch.
WHOLE_PICTURES = ("gemma", "paligemma")

Savings = tuple[SetFlag | SetEnv, ...]


@once
def peak_bytes(draft: VllmDraft, model: Checkpoint, length: int) -> int:
    """Beyond an encoder's pass, whose memory it reuses."""
    if defaults.is_pooling(draft, model) or model.reads_encoder:
        return 0
    if not defaults.chunks_prefill(draft, model, length):
        return 0  # a whole context's logits are beyond any reserve
    tokens = min(defaults.batched_tokens(draft, model, length), DEFAULT_BATCH)
    each, compiler = SCORE_BYTES[defaults.element_bytes(draft, model)], COMPILER
    if not _compiles_ranks(draft):
        each, compiler = each + UNCOMPILED_RANK_BYTES, 0
    scores = topology_of(draft).workers * tokens * model.vocab * each
    return max(0, scores - media.encoder_bytes(draft, model, length)) + compiler


def peak_with_encoder(draft: VllmDraft, model: Checkpoint, length: int) -> int:
    return peak_bytes(draft, model, length) + media.encoder_bytes(draft, model, length)


def _compiles_ranks(draft: VllmDraft) -> bool:
    is_off = any(draft.env.get(name) == "1" for name in COMPILE_SWITCHES)
    return release_of(draft).has(traits.COMPILES_FOR_LOGPROBS).likely and not is_off


def savings(draft: VllmDraft, model: Checkpoint) -> Iterator[Savings]:
    """What we may set, from nothing to the most."""
    may_skip = may_skip_helpers(draft) and not defaults.is_pooling(draft, model)
    for batch in ((), *((SetFlag(BATCH, size),) for size in _smaller_batches(draft, model))):
        yield batch
        if may_skip:
            yield (*batch, NO_COMPILING)


@once
def leanest(draft: VllmDraft, model: Checkpoint, length: int) -> Savings:
    def peak(settings: Savings) -> int:
        return peak_with_encoder(draft.changed(*settings), model, length)

    options = list(savings(draft, model))
    # The shortest batch, with and without compiling; the rest lie between.
    return min([(), *options[-2:]], key=peak)


def _smaller_batches(draft: VllmDraft, model: Checkpoint) -> list[int]:
    if draft.args.has(BATCH) or topology_of(draft).must_agree or not _takes_any_batch(draft, model):
        return []
    least = max(draft.args.integer("--max-num-seqs") or 0, 0 if is_small(draft) else 512)
    return [size for size in SMALLER_BATCHES if size >= least]


def _takes_any_batch(draft: VllmDraft, model: Checkpoint) -> bool:
    """Where vLLM turns chunking off, or aligns chunks, a short batch stops the start."""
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
