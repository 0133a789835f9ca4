"""Estimate the GPU memory that vLLM takes beyond the weights, before it sizes the KV cache."""

from typing import NamedTuple

from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.gpu.attention import samples_with_flashinfer
from entrypoint.engines.vllm.gpu.devices import least_sm, used_gpus
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory.weights import loads_towers
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint
from entrypoint.util.units import GIB, MIB, ceil_div

# Each sampler holds this many float32 copies of the logits at once, counted from what it does.
FLASHINFER_COPIES = 1.5  # FlashInfer holds the 16-bit logits and their float32 form.
TRITON_COPIES = 3.5  # Triton adds the probabilities, and the noise that they are divided by.
# Sorting further adds sorted values, int64 indices, the sort's scratch space and a running sum.
SORTING_COPIES = 9.5
NVLINK_CARDS = range(90, 120)  # These capabilities are Hopper and Blackwell's datacentre cards.
# vLLM captures graphs for 1, 2 and 4 tokens, then in steps of 8 up to 256, and then of 16.
GRAPH_SIZES = (1, 2, 4, *range(8, 256, 8), *range(256, 513, 16))
# vLLM's default batch grows at each of these GPU sizes.
LARGE_GPU, LARGER_GPU = 70 * GIB, 160 * GIB


class Constants(NamedTuple):
    """scripts/fit_gpu_memory.py fits these constants to real start-up logs."""

    forward: float  # A forward pass holds this many copies of one layer's activations.
    # An encoder for vision or audio holds this many copies of one layer's activations.
    encoder: float
    compile: float  # A cold torch.compile autotunes on this many copies of the embedding table.
    # The workspace of fused MoE kernels keeps this many copies of the routed tokens.
    experts: float
    runtime_mib: float  # cuBLAS, NCCL and the like take this outside torch's allocator.
    profiling_mib: float  # Releases that capture trial graphs keep this much more there.
    nvlink_mib: float  # NCCL's buffers take this much more on the NVLINK_CARDS.
    host_mib: float  # vLLM's processes grow by this, which counts on unified memory.
    graph_mib: float  # Each layer of each graph takes this, as the V1 runner extrapolates it.
    v2_graphs: float  # The V2 runner captures every graph, and finds this fraction of that size.


FITTED = Constants(
    forward=1.16,
    encoder=0.93,
    compile=0.99,
    experts=0.67,
    runtime_mib=90,
    profiling_mib=187,
    nvlink_mib=1901,
    host_mib=2235,
    graph_mib=0.25,
    v2_graphs=0.61,
)


class Terms(NamedTuple):
    """The constants multiply these quantities of one GPU. The first five are in bytes."""

    forward: int
    encoder: int
    sampler: float
    embedding: int
    routed: int
    graph_layers: int
    profiles_graphs: bool
    has_nvlink: bool
    is_unified: bool
    runs_v2: bool
    counts_graphs: bool

    def overheads(self, fitted: Constants) -> dict[str, int]:
        """Return the bytes of each kind of overhead that vLLM counts within its fraction."""
        # These are the peaks of separate phases, so only the highest counts.
        peak = max(
            fitted.forward * self.forward,
            fitted.encoder * self.encoder,
            self.sampler,
            fitted.compile * self.embedding,
        )
        non_torch = fitted.runtime_mib + (fitted.nvlink_mib if self.has_nvlink else 0)
        non_torch += fitted.profiling_mib if self.profiles_graphs else 0
        parts = {
            "activations": int(peak + fitted.experts * self.routed),
            "non-torch": int(non_torch * MIB),
            "CUDA graphs": self.graphs(fitted) if self.counts_graphs else 0,
        }
        if self.is_unified:  # On such a GPU, vLLM measures the host's available memory.
            parts["host processes"] = int(fitted.host_mib * MIB)
        return parts

    def graphs(self, fitted: Constants) -> int:
        """Return the bytes that the CUDA graphs take."""
        share = fitted.v2_graphs if self.runs_v2 else 1
        return int(share * fitted.graph_mib * MIB * self.graph_layers)


class Batch(NamedTuple):
    tokens: int
    sequences: int


def batch_of(draft: VllmDraft, model: Checkpoint, length: int) -> Batch:
    """Return the most tokens and sequences in one batch.

    vLLM's defaults grow with the GPU's memory, except on an A100.
    """
    gpu, release, total = next(iter(used_gpus(draft)), None), release_of(draft), 0
    if gpu and not gpu.unified and "a100" not in (gpu.name or "").lower():
        total = gpu.total or 0
    is_large = total >= LARGE_GPU and release.has(traits.V1_BY_DEFAULT).likely
    tokens = 8192 if is_large else 2048
    if total >= LARGER_GPU and release.has(traits.HUGE_BATCHES).likely:
        tokens = 16384
    tokens = defaults.batched_tokens(draft, model, length, tokens)
    sequences = draft.args.integer("--max-num-seqs") or (1024 if is_large else 256)
    return Batch(tokens, max(1, min(sequences, tokens)))


def is_eager(draft: VllmDraft) -> bool:
    """Return whether vLLM will run without compiling the model or capturing CUDA graphs."""
    return (
        bool(draft.args.switch("--enforce-eager")) or draft.args.text("--optimization-level") == "0"
    )


def _graph_mode(draft: VllmDraft) -> str:
    """Return vLLM's name for the kinds of graph that this start captures."""
    if is_eager(draft):
        return "NONE"
    default = (
        "PIECEWISE" if draft.args.text("--optimization-level") == "1" else "FULL_AND_PIECEWISE"
    )
    return str(draft.args.mapping("--compilation-config").get("cudagraph_mode") or default).upper()


def captures_full_graphs(draft: VllmDraft) -> bool:
    return _graph_mode(draft) not in ("NONE", "PIECEWISE")


def _graph_count(draft: VllmDraft, batch: Batch) -> int:
    """Return how many CUDA graphs vLLM captures.

    Piecewise graphs go up to twice as many tokens as there are sequences, and full graphs up to as
    many.
    """
    largest = draft.args.integer("--max-cudagraph-capture-size") or 2 * batch.sequences
    sizes = [size for size in GRAPH_SIZES if size <= largest]
    piecewise = len(sizes) if "PIECEWISE" in _graph_mode(draft) else 0
    full = sum(size <= batch.sequences for size in sizes) if captures_full_graphs(draft) else 0
    return piecewise + full


def _runs_v2(draft: VllmDraft, model: Checkpoint) -> bool:
    """Return whether vLLM uses its V2 model runner.

    A few architectures moved to it ahead of others of their kind, and that is not modelled.
    """
    release, chosen = release_of(draft), draft.env.get("VLLM_USE_V2_MODEL_RUNNER")
    if chosen and release.has(traits.USE_V2_RUNNER).likely:
        return chosen.strip() != "0"
    is_dense = not (model.moe or model.recurrent or defaults.is_pooling(draft, model))
    return release.has(traits.V2_RUNS_DENSE if is_dense else traits.V2_RUNS_ALL).likely


def counts_graphs(draft: VllmDraft, model: Checkpoint) -> bool:
    """Return whether vLLM takes the graphs' memory out of its own fraction."""
    release = release_of(draft)
    if release.has(traits.EXTENSIBLE_KV).likely:
        return True
    if draft.env.get("VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS", "").strip() == "0":
        return False
    if _runs_v2(draft, model):
        return release.has(traits.V2_RUNS_ALL).likely
    on_rocm = defaults.on_rocm(draft)
    return release.has(traits.ROCM_GRAPHS_IN_BUDGET if on_rocm else traits.GRAPHS_IN_BUDGET).likely


def _sampler_copies(draft: VllmDraft, model: Checkpoint) -> float:
    """Return how many float32 copies of the logits the sampler holds while vLLM profiles it."""
    release = release_of(draft)
    # In releases whose default sampler is FlashInfer, the V1 runner profiles the other sampler too.
    profiles_both = release.has(traits.FLASHINFER_SAMPLER).likely and not _runs_v2(draft, model)
    if samples_with_flashinfer(draft) and not defaults.on_rocm(draft) and not profiles_both:
        return FLASHINFER_COPIES
    return SORTING_COPIES if release.has(traits.SORTING_SAMPLER).likely else TRITON_COPIES


def _layer_elements(hidden: int, feed_forward: int) -> int:
    """Return the elements of one token's activations in one layer.

    The gate, the up projection and their product have the feed-forward width. The residual, its
    norm, and attention's input and output have the hidden width.
    """
    return 3 * feed_forward + 4 * hidden


def _encoder_elements(draft: VllmDraft, model: Checkpoint, batch: Batch) -> int:
    """Return the elements of the activations in one layer of the largest encoder.

    vLLM profiles as many of the largest inputs as fill a batch, and at least one.
    """
    if not loads_towers(draft) or draft.args.switch("--skip-mm-profiling"):
        return 0
    return max(
        (
            max(1, batch.tokens // tower.tokens)
            * tower.positions
            * _layer_elements(tower.hidden, tower.feed_forward)
            for tower in model.towers
        ),
        default=0,
    )


def _autotunes_on_embedding(draft: VllmDraft, model: Checkpoint) -> bool:
    """Return whether torch.compile copies the embedding table while vLLM profiles its memory.

    It does not for a model that takes pictures or sound, which looks its tokens up outside the
    compiled graph.
    """
    release = release_of(draft)
    return (
        release.has(traits.COMPILES_AHEAD).likely
        and not release.has(traits.EXTENSIBLE_KV).likely
        and not is_eager(draft)
        and not (model.multimodal and loads_towers(draft))
    )


def terms_of(draft: VllmDraft, model: Checkpoint, length: int) -> Terms:
    """Return the quantities that the overhead of this start depends on.

    The compile cache is assumed to be cold, as it is in a fresh container.
    """
    topology, batch = topology_of(draft), batch_of(draft, model, length)
    element = defaults.element_bytes(draft, model)
    layer = _layer_elements(model.hidden, model.feed_forward // topology.tp)
    forward = batch.tokens * element * layer
    logits = 0 if defaults.is_pooling(draft, model) else batch.sequences * model.vocab * 4
    # The model's outputs stay in memory while the sampler runs.
    outputs = batch.tokens * model.hidden * element
    embedding = model.vocab * model.hidden * element // topology.tp
    return Terms(
        forward=forward,
        encoder=element * _encoder_elements(draft, model, batch),
        sampler=_sampler_copies(draft, model) * logits + outputs,
        embedding=embedding if _autotunes_on_embedding(draft, model) else 0,
        routed=forward if model.moe else 0,
        graph_layers=_graph_count(draft, batch) * ceil_div(len(model.layers), topology.pp),
        profiles_graphs=release_of(draft).has(traits.PROFILES_GRAPHS).likely,
        has_nvlink=topology.tp > 1 and (least_sm(draft) or 0) in NVLINK_CARDS,
        is_unified=any(gpu.unified for gpu in used_gpus(draft)),
        runs_v2=_runs_v2(draft, model),
        counts_graphs=counts_graphs(draft, model),
    )


def graphs_beyond_fraction(draft: VllmDraft, model: Checkpoint, length: int) -> int:
    """Return the bytes of CUDA graphs if vLLM leaves them out of its fraction, and otherwise 0."""
    terms = terms_of(draft, model, length)
    return 0 if terms.counts_graphs else terms.graphs(FITTED)
