"""What llama-server will hold on the host and on each GPU, in its worst hour."""

from dataclasses import dataclass, replace

from entrypoint.engines.llama.layout import Layout
from entrypoint.engines.llama.placement import ALL_LAYERS, HOST
from entrypoint.plan import Budget
from entrypoint.units import GIB, MIB

FLOAT = 4
# Anonymous memory at load, less the KV cache: 23 MiB at 49k tokens of vocabulary, 65 at 128k.
PROCESS_BYTES, BYTES_PER_VOCABULARY_ENTRY = 32 * MIB, 280
GPU_RUNTIME_BYTES = 512 * MIB  # CUDA's libraries on the host; an allowance, not measured
# Public logs estimate 350 to 2030 MiB for a projector, its weights included.
PROJECTOR_COMPUTE = 512 * MIB
GPU_MARGIN = GIB  # what the engine's own --fit leaves free
HOST_MARGIN_SHARE, HOST_MARGIN_MOST = 20, GIB  # a twentieth, for page tables and request buffers


@dataclass(frozen=True)
class Footprint:
    host: Budget
    gpus: tuple[Budget, ...]

    def fits_gpus(self) -> bool:
        return all(gpu.limit is None or gpu.total + GPU_MARGIN <= gpu.limit for gpu in self.gpus)

    def fits_host(self) -> bool:
        limit = self.host.limit
        return limit is None or self.host.total + host_margin(limit) <= limit

    def fits(self) -> bool:
        return self.fits_gpus() and self.fits_host()


def host_margin(budget: int) -> int:
    return min(budget // HOST_MARGIN_SHARE, HOST_MARGIN_MOST)


def footprint(layout: Layout, host_budget: int | None) -> Footprint:
    model, placement = layout.model, layout.placement
    places = [HOST, *sorted(set(placement.homes) - {HOST})]
    weights, kv = _weights_and_kv(layout, places)
    compute = {place: _compute(layout, place) for place in places}
    main = places[min(1, len(places) - 1)]
    weights[main] += model.projector_weights + model.adapter_weights
    compute[main] += PROJECTOR_COMPUTE if model.projector_weights else 0
    if model.draft:
        everywhere = replace(
            placement, blocks=len(model.draft.layers), offloaded=ALL_LAYERS * (main != HOST)
        )
        small = replace(
            layout, model=model.draft, placement=everywhere, key_block=(1, 2), value_block=(1, 2)
        )
        weights[main] += model.draft.weights
        kv[main] += sum(map(small.kv_bytes, model.draft.layers))
        compute[main] += _compute(small, main)
    process = PROCESS_BYTES + model.vocab * BYTES_PER_VOCABULARY_ENTRY * (2 if model.draft else 1)
    # A GPU with no memory of its own draws on the host's.
    for place in (place for place in places[1:] if placement.devices[place].unified):
        for table in (weights, kv, compute):
            table[HOST] += table[place]
    overheads = {
        "compute": compute[HOST],
        "process": process + (GPU_RUNTIME_BYTES if main != HOST else 0),
        "checkpoints": layout.slots * layout.checkpoints * layout.checkpoint_bytes,
        "prompt cache": prompt_cache_peak(layout),
    }
    gpus = (
        Budget(
            str(device.name),
            weights[n],
            kv[n],
            {"compute": compute[n]},
            layout.context,
            device.room,
        )
        for n, device in enumerate(placement.devices)
        if n in places and not device.unified
    )
    host = Budget("host", weights[HOST], kv[HOST], overheads, layout.context, host_budget)
    return Footprint(host, tuple(gpus))


def prompt_cache_peak(layout: Layout) -> int:
    """It always keeps one entry, however large, and trims only after saving the next."""
    entry = layout.saved_slot_bytes
    if layout.cache_bytes == 0 or not entry:
        return 0
    return max(layout.cache_bytes or 0, entry) + entry


def _weights_and_kv(layout: Layout, places: list[int]) -> tuple[dict[int, int], dict[int, int]]:
    model, placement = layout.model, layout.placement
    weights, kv = dict.fromkeys(places, 0), dict.fromkeys(places, 0)
    weights[HOST] = model.weights
    for index, (layer, home) in enumerate(zip(model.layers, placement.homes, strict=False)):
        moved = layer.weights - (layer.experts if index < placement.host_experts else 0)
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
    attends = any(layer.kv_heads for layer in model.layers)
    cells = layout.cells if attends else 0 if model.causal else tokens
    # The mask is float32, with a float16 copy for flash attention; without, every head's scores.
    attention = tokens * cells * (6 if layout.flash else FLOAT * (model.heads + 1))
    activations = tokens * FLOAT * (3 * model.feed_forward + 4 * model.hidden)
    logits = tokens * FLOAT * model.vocab
    if place != HOST:
        return max(attention + activations, logits + attention // 3 if homes[-1] == place else 0)
    outputs = logits if layout.embeddings else layout.slots * FLOAT * model.vocab
    if HOST not in homes and not layout.placement.host_experts:
        return tokens * cells * FLOAT + outputs
    # With embeddings, a decoder computes logits for every token, and then copies them out.
    all_logits = layout.embeddings and model.causal
    matrix = max(model.largest_matrix, model.vocab * model.hidden if all_logits else 0)
    dequantised = matrix * FLOAT if layout.blas else 0
    return attention + activations + outputs + dequantised + (logits if all_logits else 0)
