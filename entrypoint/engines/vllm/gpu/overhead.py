"""GPU memory that vLLM takes beyond the weights, before it sizes the KV cache."""

from dataclasses import dataclass

from entrypoint.engines.vllm import derived, traits
from entrypoint.engines.vllm.gpu.attention import samples_with_flashinfer
from entrypoint.engines.vllm.gpu.devices import least_sm, used_gpus
from entrypoint.engines.vllm.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.topology import topology_of
from entrypoint.engines.vllm.weights import loads_towers
from entrypoint.model.facts import Checkpoint
from entrypoint.units import GIB, MIB, ceil_div

# Float32 copies of the logits that are alive at once, counted from what each sampler does.
FLASHINFER_COPIES = 1.5  # the 16-bit logits, and their float32 form
TRITON_COPIES = 3.5  # and the probabilities, and the noise that they are divided by
SORTING_COPIES = 9.5  # and sorted values, int64 indices, the sort's scratch, a running sum
NVLINK_CARDS = range(90, 120)
LARGEST_GRAPH = 512  # batch sizes are captured up to twice the sequences, and no further
LARGE_GPU, LARGER_GPU = 70 * GIB, 160 * GIB


@dataclass(frozen=True)
class Constants:
    """Fitted by scripts/fit_gpu_memory.py to real start-up logs."""

    forward: float  # copies of one layer's activations
    compile: float  # copies of the embedding table, which a cold torch.compile autotunes on
    experts: float  # copies of the routed tokens, in a workspace that fused MoE kernels keep
    runtime_mib: float  # cuBLAS, NCCL and the like, outside torch's allocator
    nvlink_mib: float  # NCCL's further buffers on Hopper and Blackwell's datacentre cards
    graph_layer_mib: float  # for each layer, with every batch size captured
    encoder_mib: float  # a vision or audio encoder's profile run


FITTED = Constants(
    forward=1.07,
    compile=0.9,
    experts=0.83,
    runtime_mib=241,
    nvlink_mib=1956,
    graph_layer_mib=23.4,
    encoder_mib=387,
)


@dataclass(frozen=True)
class Batch:
    tokens: int
    sequences: int


def batch_of(draft: VllmDraft, model: Checkpoint, length: int) -> Batch:
    """The server's defaults grow with the card, except on an A100."""
    gpu, release, total = next(iter(used_gpus(draft)), None), release_of(draft), 0
    if gpu and not gpu.unified and "a100" not in (gpu.name or "").lower():
        total = gpu.total or 0
    is_large = total >= LARGE_GPU and release.has(traits.V1_BY_DEFAULT).likely
    tokens = 8192 if is_large else 2048
    if total >= LARGER_GPU and release.has(traits.HUGE_BATCHES).likely:
        tokens = 16384
    tokens = derived.batched_tokens(draft, model, length, tokens)
    sequences = draft.args.integer("--max-num-seqs") or (1024 if is_large else 256)
    return Batch(tokens, max(1, min(sequences, tokens)))


def _sampler_copies(draft: VllmDraft) -> float:
    if samples_with_flashinfer(draft) and not derived.on_rocm(draft):
        return FLASHINFER_COPIES
    return SORTING_COPIES if release_of(draft).has(traits.SORTING_SAMPLER).likely else TRITON_COPIES


def is_eager(draft: VllmDraft) -> bool:
    return (
        bool(draft.args.switch("--enforce-eager")) or draft.args.text("--optimization-level") == "0"
    )


def overheads(
    draft: VllmDraft, model: Checkpoint, length: int, fitted: Constants = FITTED, cold: bool = True
) -> dict[str, int]:
    """For one GPU. A fresh container's compile cache is always cold."""
    release, topology, batch = release_of(draft), topology_of(draft), batch_of(draft, model, length)
    element = derived.element_bytes(draft, model)
    # Gate, up and their product; the residual, its norm, and attention's input and output.
    forward = batch.tokens * element * (3 * model.feed_forward // topology.tp + 4 * model.hidden)
    sampler = 0 if derived.is_pooling(draft, model) else batch.sequences * model.vocab * 4
    compiles = (
        cold
        and release.has(traits.V1_BY_DEFAULT).likely
        and not is_eager(draft)
        and not release.has(traits.EXTENSIBLE_KV).likely
    )
    embedding = model.vocab * model.hidden * element // topology.tp if compiles else 0
    profiles_towers = loads_towers(draft) and not draft.args.has("--skip-mm-profiling")
    has_encoder = model.multimodal and profiles_towers
    # These are the peaks of separate phases, so only the highest counts.
    activations = max(
        fitted.forward * forward + (fitted.encoder_mib * MIB if has_encoder else 0),
        _sampler_copies(draft) * sampler,
        fitted.compile * embedding,
    )
    activations += fitted.experts * forward if model.moe else 0
    has_nvlink = topology.tp > 1 and (least_sm(draft) or 0) in NVLINK_CARDS
    counts_graphs = release.has(traits.GRAPHS_IN_BUDGET).likely and not is_eager(draft)
    return {
        "activations": int(activations),
        "non-torch": int((fitted.runtime_mib + (fitted.nvlink_mib if has_nvlink else 0)) * MIB),
        "CUDA graphs": graph_bytes(draft, model, length, fitted) if counts_graphs else 0,
    }


def graph_bytes(draft: VllmDraft, model: Checkpoint, length: int, fitted: Constants) -> int:
    """Batch sizes are captured more sparsely as they grow, hence the root."""
    captured = min(2 * batch_of(draft, model, length).sequences, LARGEST_GRAPH) / LARGEST_GRAPH
    layers = ceil_div(len(model.layers), topology_of(draft).pp)
    return int(fitted.graph_layer_mib * MIB * layers * captured**0.5)


def graphs_beyond_fraction(draft: VllmDraft, model: Checkpoint, length: int) -> int:
    """Return the memory of the graphs where vLLM leaves it out of its own budget."""
    if is_eager(draft) or release_of(draft).has(traits.GRAPHS_IN_BUDGET).likely:
        return 0
    return graph_bytes(draft, model, length, FITTED)
