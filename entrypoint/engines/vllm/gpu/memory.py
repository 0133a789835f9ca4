"""Predict the KV cache that vLLM will get on its fullest GPU."""

from dataclasses import dataclass

from entrypoint.core.plan import MemoryUse
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import FRACTION, STATES_KV, VllmDraft, release_of
from entrypoint.engines.vllm.gpu.devices import used_gpus
from entrypoint.engines.vllm.gpu.host_memory import host_need
from entrypoint.engines.vllm.gpu.overhead import FITTED, batch_of, terms_of
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import weights
from entrypoint.engines.vllm.memory.kv_cache import cache_of
from entrypoint.engines.vllm.memory.kv_pool import Cache
from entrypoint.engines.vllm.memory.speculation import speculation_of, unsized_speculation
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint, Part, Size
from entrypoint.planning.draft import once
from entrypoint.util.units import GIB, MIB, largest, round_up

MARGIN = GIB  # about the 90th percentile of our error on real logs; see docs/sizing.md
ROCM_MARGIN = 3 * GIB  # what 0.35 itself keeps back on ROCm, where it keeps 1 on CUDA
UNIFIED_MARGIN = 3 * GIB  # about our worst error on a GB10, where all of the host's use counts
UNSIZED_SHARE = 10  # of the GPU, added to the margin
CUDA_CONTEXT = 512 * MIB  # gone before vLLM looks at free memory
CONTEXT_STEP = 256  # only so that the number is round
MXFP4_HIDDEN_STEP, MXFP4_WIDTH_STEP = 256, 128  # of Marlin's and TensorRT-LLM's kernels, in 0.33
# They take memory beyond what we count.
NOT_SIZED = ("--enable-eplb", "--model-loader-extra-config")


@dataclass(frozen=True)
class Estimate:
    total: int
    allowed: int  # vLLM's fraction of it
    weights: int
    overheads: dict[str, int]
    kv: int  # may be negative
    margin: int
    cache: Cache

    @property
    def kept_back(self) -> int:
        """The margin; on a small card, where that could be the whole cache, half of the cache."""
        return min(self.margin, max(0, self.kv) // 2)

    def holds(self, length: int, margin: int = 0) -> bool:
        return self.cache.bytes_for(length) <= self.kv - margin


@once
def unsized_feature(draft: VllmDraft, model: Checkpoint) -> str | None:
    """What moves memory in a way that we do not follow."""
    if feature := draft.args.in_use(*NOT_SIZED) or unsized_speculation(draft, model):
        return feature
    return weights.unfollowed_feature(draft, model)


def _margin(draft: VllmDraft, model: Checkpoint, total: int) -> int:
    """The overhead was fitted to starts without the graphs and buffers of drafts or adapters."""
    margin = ROCM_MARGIN if defaults.on_rocm(draft) else MARGIN
    if any(gpu.unified for gpu in used_gpus(draft)):
        margin = max(margin, UNIFIED_MARGIN)
    if unsized_feature(draft, model) or speculation_of(draft):
        return margin + total // UNSIZED_SHARE
    return margin + MARGIN if model.matrices else margin


def is_extensible(draft: VllmDraft) -> bool:
    """From 0.34, vLLM measures what is left after warm-up, and takes it all."""
    turned_off = draft.args.switch("--enable-extensible-kv-cache") is False
    return (
        release_of(draft).has(traits.EXTENSIBLE_KV).likely
        and not draft.args.has(*STATES_KV)
        and not turned_off
    )


def fraction_of(draft: VllmDraft) -> float:
    given = draft.args.number(FRACTION)
    if given and 0 < given <= 1:
        return given
    if is_extensible(draft):
        return 1.0
    return 0.92 if release_of(draft).has(traits.FRACTION_92).likely else 0.9


@once
def weights_on_one_gpu(draft: VllmDraft, model: Checkpoint) -> int:
    offloaded = int((draft.args.number("--cpu-offload-gb") or 0) * GIB)
    return max(0, weights.on_one_worker(draft, model) - offloaded)


def added_on_loading(draft: VllmDraft, model: Checkpoint) -> int:
    """Return what vLLM logs among the weights, though the checkpoint does not hold it."""
    if not weights_on_one_gpu(draft, model):
        return 0
    return _rotary_tables(draft, model) + _expert_padding(draft, model)


def _rotary_tables(draft: VllmDraft, model: Checkpoint) -> int:
    """vLLM builds a table for each width of head, over all the positions that the config states."""
    lengths = model.lengths
    stretch = lengths.rope_factor if lengths.rope_type == "linear" else 1
    positions = (lengths.positions or 0) * stretch
    # Latent attention rotates only a small part of its entry.
    widths = {layer.key_dim for layer in model.distinct_layers if not layer.latent}
    return int(positions * sum(widths) * defaults.element_bytes(draft, model))


def _expert_padding(draft: VllmDraft, model: Checkpoint) -> int:
    """MXFP4 kernels round the experts' matrices up, which adds a tenth to those of gpt-oss."""
    width, topology = model.stored.splitting.width, topology_of(draft)
    if model.model_type != "gpt_oss" or "mxfp4" not in (model.quantization or "") or not width:
        return 0
    growth = round_up(model.hidden, MXFP4_HIDDEN_STEP) / model.hidden
    growth *= round_up(width, MXFP4_WIDTH_STEP) / width
    experts = model.stored.parts.get(Part.EXPERTS, Size()).packed
    return int(experts * (growth - 1)) // (topology.expert_shards * topology.pp)


def estimate(draft: VllmDraft, model: Checkpoint, length: int) -> Estimate | None:
    """Where every prefill is chunked, it is the same for every length."""
    return _estimate(draft, model, 1 if defaults.chunks_prefill(draft, model, 1) else length)


@once
def _estimate(draft: VllmDraft, model: Checkpoint, length: int) -> Estimate | None:
    gpus = used_gpus(draft)
    total = min((gpu.total or 0 for gpu in gpus), default=0)
    if not total or topology_of(draft).ray:
        return None
    allowed = int(total * fraction_of(draft))
    if is_extensible(draft):
        allowed = min(allowed, min(gpu.free_bytes or total for gpu in gpus) - CUDA_CONTEXT)
    loaded = weights_on_one_gpu(draft, model)
    costs = terms_of(draft, model, length).overheads(FITTED)
    costs["tables and padding"] = added_on_loading(draft, model)
    cache = cache_of(draft, model, batch_of(draft, model, length).tokens)
    kv = allowed - loaded - sum(costs.values())
    margin = _margin(draft, model, total)
    if blocks := draft.args.integer("--num-gpu-blocks-override"):
        kv, margin = blocks * cache.block_bytes, 0
    elif size := draft.args.integer("--kv-cache-memory-bytes"):
        kv, margin = size, 0
    return Estimate(total, allowed, loaded, costs, kv, margin, cache)


def longest_context(draft: VllmDraft, model: Checkpoint, most: int, safely: bool) -> int:
    """Without chunked prefill, a shorter context also lowers the activation peak."""

    def fits(length: int) -> bool:
        found = estimate(draft, model, length)
        return found is None or found.holds(length, found.kept_back if safely else 0)

    return largest(most, CONTEXT_STEP, fits)


@once
def length_of(draft: VllmDraft, model: Checkpoint) -> int:
    full = defaults.default_length(draft, model)
    if length := defaults.given_length(draft):
        return length
    if not draft.args.has("--max-model-len"):
        return full
    return longest_context(draft, model, full, safely=False) or full


def budget(draft: VllmDraft) -> MemoryUse | None:
    model = draft.model
    if model is None:
        return None
    length = length_of(draft, model)
    found = estimate(draft, model, length)
    if found is None:
        return None
    kv = max(0, found.kv) if model.has_cache else 0
    return MemoryUse(
        "GPU", found.weights, kv, found.overheads, length, found.total, host_need(draft)
    )
