"""What pictures and sound take on CPU: their processor, its cache, and the encoder's pass."""

from entrypoint.core.edits import SetFlag
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory.weights import loads_towers
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint, Tower
from entrypoint.util.units import GIB, MIB

CACHE, NO_CACHE = "--mm-processor-cache-gb", "--disable-mm-preprocessor-cache"
CACHE_VARIABLE = "VLLM_MM_INPUT_CACHE_GIB"
DEFAULT_CACHE = 4 * GIB
# Measured on 0.32 with SmolVLM-256M. The processor runs once at the start, on its largest input.
PROCESSOR_BYTES = 80  # for each pixel or sample, in an API server
WORKER_PROCESSOR = 80 * MIB
HIDDEN_COPIES = 12  # alive in an encoder's layer, beside two of its feed-forward width


def towers_in_use(draft: VllmDraft, model: Checkpoint) -> tuple[Tower, ...]:
    return model.towers if model.towers and loads_towers(draft) else ()


def processor_bytes(draft: VllmDraft, model: Checkpoint) -> int:
    towers, topology = towers_in_use(draft, model), topology_of(draft)
    if not towers:
        return 0
    each = PROCESSOR_BYTES * max(tower.inputs for tower in towers)
    return max(1, topology.api_servers) * each + topology.workers * WORKER_PROCESSOR


def encoder_bytes(draft: VllmDraft, model: Checkpoint, length: int) -> int:
    """One step encodes a batch's worth of tokens, and at least one whole input."""
    batch = defaults.batched_tokens(draft, model, length)

    def elements(tower: Tower) -> int:
        longest = tower.tokens if model.reads_encoder else min(tower.tokens, length)
        positions = max(batch, longest) * tower.positions // tower.tokens
        return positions * (2 * tower.feed_forward + HIDDEN_COPIES * tower.hidden)

    most = max(map(elements, towers_in_use(draft, model)), default=0)
    return topology_of(draft).workers * most * defaults.element_bytes(draft, model)


def cache_copies(draft: VllmDraft, model: Checkpoint) -> int:
    """One in each API server and each engine. An encoder-decoder model has none."""
    if not towers_in_use(draft, model) or model.reads_encoder or draft.args.switch(NO_CACHE):
        return 0
    if not release_of(draft).has(traits.CACHES_MEDIA).likely:
        return 0
    topology = topology_of(draft)
    return max(1, topology.api_servers) + topology.dp


def stated_cache(draft: VllmDraft) -> int | None:
    if (gib := draft.args.number(CACHE)) is not None:
        return max(0, int(gib * GIB))
    whole = draft.env.get(CACHE_VARIABLE, "")[:9]
    is_read = release_of(draft).has(traits.MEDIA_CACHE_VARIABLE).likely
    return int(whole) * GIB if whole.isdecimal() and is_read else None


def cache_bytes(draft: VllmDraft, model: Checkpoint) -> int:
    stated = stated_cache(draft)
    return cache_copies(draft, model) * (DEFAULT_CACHE if stated is None else stated)


def cache_flag(draft: VllmDraft, size: int) -> SetFlag | None:
    """For a cache of at most `size`, in the form that this version takes."""
    release = release_of(draft)
    if release.flag_takes(CACHE, "float").likely:
        return SetFlag(CACHE, size * 100 // GIB / 100)
    if release.has_flag(CACHE).likely:
        return SetFlag(CACHE, size // GIB)
    return SetFlag(NO_CACHE) if release.has_flag(NO_CACHE).likely else None
