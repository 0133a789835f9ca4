"""Estimate llama-server's memory on the host and on each GPU, once every cache has filled."""

from dataclasses import replace
from typing import NamedTuple

from entrypoint.core.plan import MemoryUse
from entrypoint.engines.llama.memory.layout import Layout
from entrypoint.engines.llama.memory.placement import HOST, Placement
from entrypoint.model.facts import Encoder
from entrypoint.util.units import GIB, MIB

FLOAT_BYTES = 4
# Apart from the KV cache, anonymous memory after loading was 23 MiB with a vocabulary of 49k
# tokens, and 65 MiB with one of 128k.
PROCESS_BYTES, BYTES_PER_VOCABULARY_ENTRY = 32 * MIB, 280
# CUDA's libraries take this much on the host. It is an allowance, not a measurement.
GPU_RUNTIME_BYTES = 512 * MIB
# With SmolVLM's encoder, a 2048-pixel image took 159 MiB. The encoder's graph was 21 MiB of that,
# and the text model's about 10 MiB.
IMAGE_BUFFERS = 128 * MIB
# Public logs show 350 to 2030 MiB for a projector, including its weights.
UNKNOWN_ENCODER = 512 * MIB
GPU_MARGIN = GIB  # llama-server's own --fit leaves this much free.
# A twentieth of the budget, up to 1 GiB, is left for page tables and request buffers.
HOST_MARGIN_SHARE, HOST_MARGIN_MOST = 20, GIB


class Footprint(NamedTuple):
    host: MemoryUse
    gpus: tuple[MemoryUse, ...]
    mapped: int  # This many bytes of the host's weights are only page cache.
    # GPUs without memory of their own take this many bytes from the host. No cgroup is charged for
    # them.
    borrowed: int

    def fits_gpus(self, margin: int = GPU_MARGIN) -> bool:
        return all(gpu.limit is None or gpu.total + margin <= gpu.limit for gpu in self.gpus)

    def fits_host(self) -> bool:
        limit = self.host.limit
        return limit is None or self.host.total + host_margin(limit) <= limit

    def fits(self) -> bool:
        return self.fits_gpus() and self.fits_host()

    @property
    def at_load(self) -> int:
        """Return the bytes that cannot be reclaimed after loading, apart from the process's own."""
        return self.host.weights - self.mapped + self.host.kv_cache

    def can_load(self) -> bool:
        """Return whether the memory that cannot be reclaimed after loading fits the budget."""
        limit = self.host.limit
        return limit is None or self.at_load + self.host.overheads["process"] <= limit

    def can_run(self, in_memory: bool) -> bool:
        """Return whether the server can run under load, even if it must reread mapped weights.

        `in_memory` says that the model is on a tmpfs, whose pages cannot be evicted.
        """
        limit, reclaimable = self.host.limit, 0 if in_memory else self.mapped
        return limit is None or with_margin(self.host.total) <= limit + reclaimable


def host_margin(budget: int) -> int:
    return min(budget // HOST_MARGIN_SHARE, HOST_MARGIN_MOST)


def with_margin(size: int) -> int:
    """Return the smallest budget that holds `size` bytes and the host's margin."""
    return size + min(size // (HOST_MARGIN_SHARE - 1) + 1, HOST_MARGIN_MOST)


def footprint(layout: Layout, host_budget: int | None) -> Footprint:
    """Return the peak memory of a layout. With no `host_budget`, the host has no limit."""
    model, placement = layout.model, layout.placement
    places = [HOST, *sorted(set(placement.homes) - {HOST})]
    weights, kv = _weights_and_kv(layout, places)
    compute = {place: _compute(layout, place) for place in places}
    mapped = max(0, weights[HOST] - layout.repacked) if layout.maps_weights else 0
    main_device = places[min(1, len(places) - 1)]
    weights[main_device] += model.adapter_weights
    for place in places[1:]:
        weights[place] += placement.expert_cache // len(places[1:])
    if model.projector_weights:
        home = HOST if placement.projector_on_host else main_device
        weights[home] += model.projector_weights
        compute[home] += encoder_graph(model.encoder, layout.flash)
        compute[HOST] += IMAGE_BUFFERS
    if model.draft and main_device == HOST:  # Speculation is not sized where a GPU is used.
        on_host = Placement(len(model.draft.layers))
        draft_layout = replace(
            layout, model=model.draft, placement=on_host, key_block=(1, 2), value_block=(1, 2)
        )
        weights[HOST] += model.draft.weights
        mapped += model.draft.weights if layout.maps_weights else 0
        kv[HOST] += sum(map(draft_layout.kv_bytes, model.draft.layers))
        compute[HOST] += _compute(draft_layout, HOST)
    process = PROCESS_BYTES + model.vocab * BYTES_PER_VOCABULARY_ENTRY * (2 if model.draft else 1)
    overheads = {
        "compute": compute[HOST],
        "process": process + (GPU_RUNTIME_BYTES if main_device != HOST else 0),
        "checkpoints": layout.slots * layout.checkpoints * layout.checkpoint_bytes,
        "prompt cache": prompt_cache_peak(layout),
        "watcher": layout.watcher,
    }
    gpus = {
        index: MemoryUse(
            str(gpu.name),
            weights[index],
            kv[index],
            {"compute": compute[index]},
            layout.context,
            gpu.free_bytes,
        )
        for index, gpu in enumerate(placement.devices)
        if index in places
    }
    host = MemoryUse("host", weights[HOST], kv[HOST], overheads, layout.context, host_budget)
    borrowed = sum(gpu.total for index, gpu in gpus.items() if placement.devices[index].unified)
    return Footprint(host, tuple(gpus.values()), mapped, borrowed)


def prompt_cache_peak(layout: Layout) -> int:
    """Return the prompt cache's peak in bytes. A cache with no cap counts as holding one entry."""
    entry = layout.saved_bytes(layout.context)
    if layout.cache_bytes == 0 or not entry:
        return 0
    if layout.build.caps_cache_strictly:
        return layout.cache_bytes or entry
    # An older build always keeps one entry, however large, and trims only after saving the next.
    return max(layout.cache_bytes or 0, entry) + entry


def encoder_graph(encoder: Encoder | None, flash: bool) -> int:
    """Return the bytes of a projector's compute graph.

    The result is within 5% of what build 11669 logs for the encoders of SmolVLM and Gemma 3.
    """
    if encoder is None:
        return UNKNOWN_ENCODER
    scores = 0 if flash else encoder.patches * encoder.heads
    return encoder.patches * FLOAT_BYTES * (encoder.feed_forward + 3 * encoder.hidden + scores)


def _weights_and_kv(layout: Layout, places: list[int]) -> tuple[dict[int, int], dict[int, int]]:
    """Return the bytes of weights and the bytes of KV cache, each by device."""
    model, placement = layout.model, layout.placement
    weights, kv = dict.fromkeys(places, 0), dict.fromkeys(places, 0)
    weights[HOST] = model.weights
    for index, (layer, home) in enumerate(zip(model.layers, placement.homes, strict=False)):
        moved = layer.weights - (layer.experts if index < placement.host_experts else 0)
        moved -= layer.dense if index < placement.host_dense else 0
        weights[HOST] -= moved
        weights[home] += moved
        kv[HOST if placement.kv_on_host else home] += layout.kv_bytes(layer)
    if (home := placement.homes[-1]) != HOST:  # The output layer has weights but no KV cache.
        weights[HOST] -= model.output_weights
        weights[home] += model.output_weights + model.tied_weights
    return weights, kv


def _compute(layout: Layout, place: int) -> int:
    """Return the bytes of the compute buffer on one device.

    A GPU holds its whole buffer. On the host, only the pages that requests touch count.
    """
    model, tokens, homes = layout.model, layout.micro_batch, layout.placement.homes
    cells = 0 if model.causal else tokens
    if any(layer.kv_heads for layer in model.layers):
        cells = layout.cells
    # The mask is float32. Flash attention adds a float16 copy of it, and ordinary attention adds
    # every head's scores.
    attention = tokens * cells * (6 if layout.flash else FLOAT_BYTES * (model.heads + 1))
    activations = tokens * FLOAT_BYTES * (3 * model.feed_forward + 4 * model.hidden)
    logits = tokens * FLOAT_BYTES * model.vocab
    outputs = logits if layout.embeddings else layout.slots * FLOAT_BYTES * model.vocab
    if place != HOST:
        reserved = outputs if layout.build.reserves_few_logits else logits
        return max(attention + activations, reserved + attention // 3 if homes[-1] == place else 0)
    if HOST not in homes and not (layout.placement.host_experts or layout.placement.host_dense):
        return tokens * cells * FLOAT_BYTES + outputs
    # With embeddings, a decoder computes logits for every token, and then copies them out.
    all_logits = layout.embeddings and model.causal
    matrix = max(model.largest_matrix, model.vocab * model.hidden if all_logits else 0)
    dequantised = matrix * FLOAT_BYTES if layout.blas else 0
    return attention + activations + outputs + dequantised + (logits if all_logits else 0)
