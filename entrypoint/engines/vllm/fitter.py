"""vLLM's answers to `fit`."""

from entrypoint.core.edits import SetFlag
from entrypoint.engines.fit_types import Capacity, Demand, Fitter, Given
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.defaults import AUTO_LENGTH, can_fit_itself
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.certainty import cache_is_known
from entrypoint.engines.vllm.cpu import memory as cpu_memory
from entrypoint.engines.vllm.gpu import memory, sizing, spreading
from entrypoint.engines.vllm.gpu.attention import check_fp8_cache
from entrypoint.engines.vllm.gpu.fraction import with_fraction
from entrypoint.engines.vllm.gpu.overhead import batch_of
from entrypoint.engines.vllm.gpu.size_certainty import size_is_known
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory.kv_cache import is_modelled
from entrypoint.engines.vllm.memory.kv_pool import Cache
from entrypoint.engines.vllm.parallel.topology import (
    SPREADS,
    Topology,
    can_use_all,
    cuts_evenly,
    topology_of,
)
from entrypoint.model.facts import Checkpoint
from entrypoint.rules.context import USEFUL_CONTEXT
from entrypoint.util.units import ceil_div, largest

LENGTH, SEQUENCES = "--max-model-len", "--max-num-seqs"


def _given(draft: VllmDraft) -> Given:
    assert draft.model is not None
    gpus = topology_of(draft).workers if draft.args.has(*SPREADS) else None
    return Given(defaults.default_length(draft, draft.model), defaults.given_length(draft), gpus)


def _flags(draft: VllmDraft, demand: Demand) -> list[SetFlag] | None:
    model, gpus = draft.model, len(draft.machine.gpus or ())
    assert model is not None
    if defaults.on_cpu(draft):
        return _cpu_flags(draft, model, demand)
    if not can_use_all(model, gpus):
        return None
    flags = [] if draft.args.has(*SPREADS) else spreading.split_flags(model, gpus)
    draft = with_fraction(draft.changed(*flags))
    each = ceil_div(demand.requests, topology_of(draft).dp)
    if each > batch_of(draft, model, demand.least).sequences:
        flags.append(SetFlag(SEQUENCES, each))
        draft = draft.changed(flags[-1])
    length = _longest(draft, model, demand._replace(requests=each))
    if length is None or any(check_fp8_cache(draft)):
        return None
    if length < demand.most and each == 1 and can_fit_itself(draft, model):
        flags.append(AUTO_LENGTH)
    elif (length < demand.most or demand.is_fixed) and length != defaults.given_length(draft):
        flags.append(SetFlag(LENGTH, length))
    # A start only warns of this for a family that is not verified.
    for finding in sizing.choose_sequences(draft.changed(*flags)):
        if finding.fix and not draft.args.has(SEQUENCES):
            flags += [action for action in finding.fix.actions if isinstance(action, SetFlag)]
    return flags


def _longest(draft: VllmDraft, model: Checkpoint, demand: Demand) -> int | None:
    """Beyond the least, it keeps our error to spare."""

    def fits(length: int, safely: bool = True) -> bool:
        found = memory.estimate(draft, model, length)
        if found is None:
            return False
        return _spare(found, length, demand.requests) >= (found.margin if safely else 0)

    if not fits(demand.least, safely=False):
        return None
    if demand.is_fixed:
        return demand.least
    return max(demand.least, largest(demand.most, memory.CONTEXT_STEP, fits))


def _spare(found: memory.Estimate, length: int, requests: int) -> int:
    """Where the user states the cache's size, the card bounds it."""
    kv = min(found.kv, found.total - found.weights)
    return kv - found.cache.bytes_for(length, requests)


def _cpu_flags(draft: VllmDraft, model: Checkpoint, demand: Demand) -> list[SetFlag]:
    flags = [] if defaults.given_length(draft) == demand.least else [SetFlag(LENGTH, demand.least)]
    if demand.requests > 1:
        flags.append(SetFlag(SEQUENCES, demand.requests))
    if demand.requests > 1 and model.has_cache and not cpu_memory.kv_is_given(draft):
        cache = cpu_memory.cache_at(draft, model, demand.least)
        size = cache.bytes_for(demand.least, demand.requests)
        if release_of(draft).has(traits.CPU_KV_ZERO).yes and is_modelled(draft, model).yes:
            # A byte count would have to fit beside the page cache too.
            blocks = SetFlag("--num-gpu-blocks-override", size // cache.block_bytes)
            return [*flags, SetFlag("--kv-cache-memory-bytes", 0), blocks]
        flags.append(SetFlag("--kv-cache-memory-bytes", size))
    return flags


def _capacity(draft: VllmDraft, wanted: int) -> Capacity | None:
    model, topology = draft.model, topology_of(draft)
    assert model is not None
    if defaults.on_cpu(draft):
        return _cpu_capacity(draft, model)
    draft = with_fraction(draft)
    length = memory.length_of(draft, model)
    found = memory.estimate(draft, model, length)
    if found is None:
        return None
    requests = _requests(found.cache, found.kv, length, batch_of(draft, model, length).sequences)
    # With `auto`, an error shortens the context, and matters only where little is left.
    needed = min(length, USEFUL_CONTEXT) if defaults.is_auto_length(draft) else length
    known = size_is_known(draft, model).unless(
        not cuts_evenly(model, topology.tp) and not draft.args.switch("--enable-expert-parallel"),
        "the model's matrices may not divide over this many GPUs",
    )
    return Capacity(
        context=length,
        requests=requests * topology.dp,
        split=_described(topology),
        is_close=_spare(found, needed, ceil_div(wanted, topology.dp)) < found.margin,
        doubt=None if known.yes else known.basis,
    )


def _cpu_capacity(draft: VllmDraft, model: Checkpoint) -> Capacity | None:
    held, topology = cpu_memory.budget(draft), topology_of(draft)
    if held is None or held.total > (held.limit or 0):
        return None
    cache, known = cpu_memory.cache_at(draft, model, held.context), cache_is_known(draft, model)
    kv, sequences = held.kv_cache // topology.workers, cpu_memory.sequences_of(draft)
    requests = _requests(cache, kv, held.context, sequences) * topology.dp
    doubt = None if known.yes else known.basis
    return Capacity(held.context, requests, _described(topology), doubt=doubt)


def _requests(cache: Cache, kv: int, length: int, sequences: int) -> int:
    return largest(sequences, 1, lambda requests: cache.bytes_for(length, requests) <= kv)


def _described(topology: Topology) -> str:
    sizes = {"TP": topology.tp, "PP": topology.pp, "DP": topology.dp}
    return " ".join(f"{kind}{size}" for kind, size in sizes.items() if size > 1)


FITTER = Fitter(spreading.USUAL_COUNTS, LENGTH, (sizing.FP8_CACHE,), _given, _flags, _capacity)
