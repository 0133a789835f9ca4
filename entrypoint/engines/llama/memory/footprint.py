"""What llama-server will hold on the host and on each GPU, in its worst hour."""

from dataclasses import replace
from typing import NamedTuple

from entrypoint.core.plan import MemoryUse
from entrypoint.engines.llama.memory.layout import Layout
from entrypoint.engines.llama.memory.placement import HOST, Placement
from entrypoint.model.facts import Encoder
from entrypoint.util.units import GIB, MIB

FLOAT = 4
# Anonymous memory at load, less the KV cache: 23 MiB at 49k tokens of vocabulary, 65 at 128k.
PROCESS_BYTES, BYTES_PER_VOCABULARY_ENTRY = 32 * MIB, 280
GPU_RUNTIME_BYTES = 512 * MIB  # CUDA's libraries on the host; an allowance, not measured
# With SmolVLM's encoder, a 2048-pixel image took 159 MiB: 21 its graph, and about 10 the text's.
IMAGE_BUFFERS = 128 * MIB
UNKNOWN_ENCODER = 512 * MIB  # public logs show 350 to 2030 MiB for a projector, with its weights
GPU_MARGIN = GIB  # what the engine's own --fit leaves free
HOST_MARGIN_SHARE, HOST_MARGIN_MOST = 20, GIB  # a twentieth, for page tables and request buffers


class Footprint(NamedTuple):
    host: MemoryUse
    gpus: tuple[MemoryUse, ...]
    mapped: int  # of the host's weights, those that are only page cache
    borrowed: int  # by GPUs that have no memory of their own; no cgroup is charged for it

    def fits_gpus(self, margin: int = GPU_MARGIN) -> bool:
        return all(gpu.limit is None or gpu.total + margin <= gpu.limit for gpu in self.gpus)

    def fits_host(self) -> bool:
        limit = self.host.limit
        return limit is None or self.host.total + host_margin(limit) <= limit

    def fits(self) -> bool:
        return self.fits_gpus() and self.fits_host()

    @property
    def at_load(self) -> int:
        """What the kernel cannot take back, before any request and apart from the process."""
        return self.host.weights - self.mapped + self.host.kv_cache

    def can_load(self) -> bool:
        limit = self.host.limit
        return limit is None or self.at_load + self.host.overheads["process"] <= limit

    def can_run(self, in_memory: bool) -> bool:
        """If slowly, rereading its mapped weights. A tmpfs cannot drop them."""
        limit, reclaimable = self.host.limit, 0 if in_memory else self.mapped
        return limit is None or with_margin(self.host.total) <= limit + reclaimable


def host_margin(budget: int) -> int:
    return min(budget // HOST_MARGIN_SHARE, HOST_MARGIN_MOST)


def with_margin(size: int) -> int:
    """The least budget that holds `size`."""
    return size + min(size // (HOST_MARGIN_SHARE - 1) + 1, HOST_MARGIN_MOST)


def footprint(layout: Layout, host_budget: int | None) -> Footprint:
    model, placement = layout.model, layout.placement
    places = [HOST, *sorted(set(placement.homes) - {HOST})]
    weights, kv = _weights_and_kv(layout, places)
    compute = {place: _compute(layout, place) for place in places}
    mapped = max(0, weights[HOST] - layout.repacked) if layout.maps_weights else 0
    main = places[min(1, len(places) - 1)]
    weights[main] += model.adapter_weights
    for place in places[1:]:
        weights[place] += placement.expert_cache // len(places[1:])
    if model.projector_weights:
        home = HOST if placement.projector_on_host else main
        weights[home] += model.projector_weights
        compute[home] += encoder_graph(model.encoder, layout.flash)
        compute[HOST] += IMAGE_BUFFERS
    if model.draft and main == HOST:  # beside a GPU, speculation is not sized
        alone = Placement(len(model.draft.layers))
        small = replace(
            layout, model=model.draft, placement=alone, key_block=(1, 2), value_block=(1, 2)
        )
        weights[HOST] += model.draft.weights
        mapped += model.draft.weights if layout.maps_weights else 0
        kv[HOST] += sum(map(small.kv_bytes, model.draft.layers))
        compute[HOST] += _compute(small, HOST)
    process = PROCESS_BYTES + model.vocab * BYTES_PER_VOCABULARY_ENTRY * (2 if model.draft else 1)
    overheads = {
        "compute": compute[HOST],
        "process": process + (GPU_RUNTIME_BYTES if main != HOST else 0),
        "checkpoints": layout.slots * layout.checkpoints * layout.checkpoint_bytes,
        "prompt cache": prompt_cache_peak(layout),
        "watcher": layout.watcher,
    }
    gpus = {
        n: MemoryUse(
            str(gpu.name),
            weights[n],
            kv[n],
            {"compute": compute[n]},
            layout.context,
            gpu.free_bytes,
        )
        for n, gpu in enumerate(placement.devices)
        if n in places
    }
    host = MemoryUse("host", weights[HOST], kv[HOST], overheads, layout.context, host_budget)
    borrowed = sum(gpu.total for n, gpu in gpus.items() if placement.devices[n].unified)
    return Footprint(host, tuple(gpus.values()), mapped, borrowed)


def prompt_cache_peak(layout: Layout) -> int:
    entry = layout.saved_bytes(layout.context)
    if layout.cache_bytes == 0 or not entry:
        return 0
    if layout.build.caps_cache_strictly:
        return layout.cache_bytes or entry
    # An older build always keeps one entry, however large, and trims only after saving the next.
    return max(layout.cache_bytes or 0, entry) + entry


def encoder_graph(encoder: Encoder | None, flash: bool) -> int:
    """Within 5% of what 11669 logs for SmolVLM's encoder and for Gemma 3's."""
    if encoder is None:
        return UNKNOWN_ENCODER
    scores = 0 if flash else encoder.patches * encoder.heads
    return encoder.patches * FLOAT * (encoder.feed_forward + 3 * encoder.hidden + scores)


def _weights_and_kv(layout: Layout, places: list[int]) -> tuple[dict[int, int], dict[int, int]]:
    model, placement = layout.model, layout.placement
    weights, kv = dict.fromkeys(places, 0), dict.fromkeys(places, 0)
    weights[HOST] = model.weights
    for index, (layer, home) in enumerate(zip(model.layers, placement.homes, strict=False)):
        moved = layer.weights - (layer.experts if index < placement.host_experts else 0)
        moved -= layer.dense if index < placement.host_dense else 0
        weights[HOST] -= moved
        weights[home] += moved
        kv[HOST if placement.kv_on_host else home] += layout.kv_bytes(layer)
    if (home := placement.homes[-1]) != HOST:  # the output layer has weights and no KV
        weights[HOST] -= model.output_weights
        weights[home] += model.output_weights + model.tied_weights
    return weights, kv


def _compute(layout: Layout, place: int) -> int:
    """A GPU holds its whole buffer. On the host only the pages that requests touch count."""
    model, tokens, homes = layout.model, layout.micro_batch, layout.placement.homes
    cells = 0 if model.causal else tokens
    if any(layer.kv_heads for layer in model.layers):
        cells = layout.cells
    # The mask is float32, with a float16 copy for flash attention; without, every head's scores.
    attention = tokens * cells * (6 if layout.flash else FLOAT * (model.heads + 1))
    activations = tokens * FLOAT * (3 * model.feed_forward + 4 * model.hidden)
    logits = tokens * FLOAT * model.vocab
    outputs = logits if layout.embeddings else layout.slots * FLOAT * model.vocab
    if place != HOST:
        reserved = outputs if layout.build.reserves_few_logits else logits
        return max(attention + activations, reserved + attention // 3 if homes[-1] == place else 0)
    if HOST not in homes and not (layout.placement.host_experts or layout.placement.host_dense):
        return tokens * cells * FLOAT + outputs
    # With embeddings, a decoder computes logits for every token, and then copies them out.
    all_logits = layout.embeddings and model.causal
    matrix = max(model.largest_matrix, model.vocab * model.hidden if all_logits else 0)
    dequantised = matrix * FLOAT if layout.blas else 0
    return attention + activations + outputs + dequantised + (logits if all_logits else 0)
