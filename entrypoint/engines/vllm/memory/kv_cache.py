"""Work out how vLLM will lay out this start's KV cache, and whether that layout is certain."""

from collections import Counter
from collections.abc import Callable, Iterator

from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.engines.vllm.arguments.defaults import element_bytes, is_pooling, on_cpu
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import kv_pages
from entrypoint.engines.vllm.memory.kv_pages import ALL, ENCODER, STATE, Page
from entrypoint.engines.vllm.memory.kv_pool import Cache, PageKind
from entrypoint.engines.vllm.memory.speculation import (
    speculation_of,
    unverified_speculation,
    with_drafting,
)
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint, Layer
from entrypoint.util.units import ceil_div, round_up

# These are the default numbers of tokens in a block.
NARROW_BLOCK, GPU_BLOCK, CPU_BLOCK = 16, 64, 128
LATENT_HYBRID_BLOCK = 128  # The blocks of an MLA hybrid grow in steps of this many tokens.
# No release that frees the cache outside a window batches fewer tokens by default.
LEAST_DEFAULT_BATCH = 2048
# FlashMLA's sparse fp8 entry has this many bytes beyond one for each element.
SPARSE_FP8_SCALES = 80
CHECKED_CAPABILITY = "9.0"  # The model families were verified for this compute capability.
DTYPE_BYTES = {"float32": 4, "float16": 2, "bfloat16": 2, "fp8": 1, "fp8_e4m3": 1, "fp8_e5m2": 1}
# Since 0.36, vLLM stores a recurrent state of these dtypes with a scale for each row.
SCALED_STATES = ("int8", "fp8")
# With its trait, each kind of recurrent layer holds a further block for a state from the prefill.
CHECKPOINTED = {
    "mamba2": traits.CHECKPOINTS_PREFILL,
    "delta": traits.CHECKPOINTS_DELTA,
    **dict.fromkeys(("conv", "kda", "lightning"), traits.CHECKPOINTS_OTHERS),
}
# These flags change the cache in ways that are not modelled.
NOT_MODELLED = ("--kv-cache-dtype-skip-layers", "--worker-cls", "--model-class-overrides")
# These KV connectors declare SupportsHMA in vLLM 0.32, so they work with the hybrid cache manager.
CONNECTORS_WITH_WINDOWS = ("Nixl", "Mooncake", "MoRIIO", "Offloading", "SimpleCPUOffload")


def is_modelled(draft: VllmDraft, model: Checkpoint) -> Known:
    """Return whether this module's arithmetic is known to match what vLLM does in this start."""
    if model.doubt:
        return unknown(model.doubt)
    if setting := _unmodelled_setting(draft, model) or unverified_speculation(draft, model):
        return unknown(f"the effect of {setting} on the KV cache is not modelled")
    is_sparse = any(layer.index_bytes or layer.compression for layer in model.distinct_layers)
    capabilities = {gpu.capability for gpu in draft.machine.gpus or ()}
    chooses_kernels = draft.args.has("--attention-config", "--attention-backend")
    return (
        fact(f"{model.architecture}'s cache layout was verified against vLLM")
        .unless(
            model.kv_quantised is not False and not _given_dtype(draft, "--kv-cache-dtype"),
            "the model's quantisation settings may choose the cache's dtype",
        )
        .unless(
            is_sparse and (capabilities != {CHECKED_CAPABILITY} or chooses_kernels),
            "sparse attention was verified only with the default kernels for Hopper",
        )
    )


def _unmodelled_setting(draft: VllmDraft, model: Checkpoint) -> str | None:
    """Return the name of a setting whose effect on the cache is not modelled, or None."""
    args, dtype = draft.args, _given_dtype(draft, "--kv-cache-dtype")
    state = args.text("--mamba-ssm-cache-dtype")
    settings = {
        f"--kv-cache-dtype {dtype}": dtype and dtype not in DTYPE_BYTES,
        f"--mamba-ssm-cache-dtype {state}": model.recurrent and state in SCALED_STATES,
        "--model-impl": args.text("--model-impl") not in (None, "auto", "vllm"),
        "--mamba-cache-mode all": model.recurrent and args.text("--mamba-cache-mode") == "all",
        "context parallelism": topology_of(draft).splits_context,
        "VLLM_MLA_DISABLE": draft.env.get("VLLM_MLA_DISABLE", "0") != "0",
    }
    return next((name for name, is_set in settings.items() if is_set), args.in_use(*NOT_MODELLED))


def cache_of(
    draft: VllmDraft, model: Checkpoint, batched: int, *, by_window: bool = False
) -> Cache:
    """Return the layout of one worker's KV cache, for batches of `batched` tokens.

    With `by_window`, return the smallest layout that any cache manager could use, which is a lower
    bound for every release.
    """
    if by_window:
        return _smallest_layout(draft, model, batched)
    topology = topology_of(draft)
    model, speculation = with_drafting(draft, model), speculation_of(draft)
    block = _block_tokens(draft, model)
    if any(layer.compression for layer in model.distinct_layers):
        layout = kv_pages.packed(_pages(model, kv_pages.compressed_pages))
    else:
        block = _grown_to_hold_a_state(draft, model, block)
        layout = kv_pages.padded(
            _pages(model, lambda layer: _layer_pages(draft, model, layer, block))
        )
    layers_per_stage = ceil_div(len(model.layers), topology.pp)
    return Cache(
        block_tokens=block,
        block_bytes=ceil_div(layout.block_bytes * layers_per_stage, len(model.layers)),
        groups=layout.groups,
        batched=batched,
        in_flight=batched * max(topology.pp, 2 if _overlaps_batches(draft, model) else 1),
        state_blocks=_state_blocks(draft, model) + (speculation.tokens if speculation else 0),
        held_back=_held_back(draft, model),
    )


def _overlaps_batches(draft: VllmDraft, model: Checkpoint) -> bool:
    """Return whether vLLM schedules a batch while the one before it is still running."""
    release, asked = release_of(draft), draft.args.switch("--async-scheduling")
    if on_cpu(draft) or not release.has(traits.TWO_BATCHES_IN_FLIGHT).likely:
        return False
    # A pooling model does so only if asked, but an older release may not take it for one.
    pools = is_pooling(draft, model) and release.has(traits.POOLS_BARE_DECODERS).likely
    return not pools if asked is None else asked


def _smallest_layout(draft: VllmDraft, model: Checkpoint, batched: int) -> Cache:
    """Return a layout with no padding and no drafter, which frees all that is outside a window."""
    block = _block_tokens(draft, model, least=True)
    layout = kv_pages.unpadded(
        _pages(model, lambda layer: _least_pages(draft, model, layer, block))
    )
    if not draft.args.has("--max-num-batched-tokens"):
        batched = min(batched, LEAST_DEFAULT_BATCH)
    return Cache(
        block_tokens=block,
        block_bytes=ceil_div(layout.block_bytes, topology_of(draft).pp),
        groups=layout.groups,
        batched=batched,
        in_flight=batched,
        state_blocks=1,
        held_back=_held_back(draft, model),
    )


def _pages(model: Checkpoint, pages_of: Callable[[Layer], Iterator[Page]]) -> Counter[Page]:
    """Count the non-empty pages of all the layers. `pages_of` lists those of one layer."""
    pages: Counter[Page] = Counter()
    for layer, count in model.distinct_layers.items():
        for page in pages_of(layer):
            pages[page] += count if page.size else 0
    return +pages


def _least_pages(draft: VllmDraft, model: Checkpoint, layer: Layer, block: int) -> Iterator[Page]:
    """Yield the pages that a layer needs in every release and with every kernel.

    Indexers, scales and the cache of an encoder's output vary, so they are left out.
    """
    # A window is counted as a chunk, which needs no extra block. The lower bound then holds for
    # releases that free nothing too.
    kind = PageKind("chunk", layer.window - 1) if layer.window else ALL
    if layer.compression:
        yield Page(ALL, block, block * layer.key_dim // layer.compression)
    else:
        yield Page(kind, block, block * _token_bytes(draft, model, layer))
    yield Page(STATE, block, _state_bytes(draft, model, layer))


def _layer_pages(draft: VllmDraft, model: Checkpoint, layer: Layer, block: int) -> Iterator[Page]:
    """Yield the pages that a layer needs in this start. A page that it does not need has size 0."""
    size = _token_bytes(draft, model, layer)
    if (
        layer.latent
        and size == layer.key_dim
        and any(other.index_bytes for other in model.distinct_layers)
    ):
        size += SPARSE_FP8_SCALES
    kind = kv_pages.kind_of(layer) if layer.window and _frees_outside_windows(draft, layer) else ALL
    yield Page(kind, block, block * size)
    yield Page(kind, block, block * layer.index_bytes)
    if layer.cross:
        yield Page(ENCODER, block, block * size)
    yield Page(STATE, block, _state_bytes(draft, model, layer))


def _given_dtype(draft: VllmDraft, flag: str) -> str | None:
    """Return the flag's value, or None if it is unset or `auto`."""
    given = draft.args.text(flag)
    return None if given == "auto" else given


def _token_bytes(draft: VllmDraft, model: Checkpoint, layer: Layer) -> int:
    """Return the bytes of keys and values that a layer keeps for one token on one rank."""
    if not layer.kv_heads:
        return 0
    if dtype := _given_dtype(draft, "--kv-cache-dtype"):
        element = DTYPE_BYTES.get(dtype, 1)
    else:
        element = 1 if model.kv_quantised and not on_cpu(draft) else element_bytes(draft, model)
    # If there are more ranks than KV heads, each rank still holds one.
    heads = max(1, layer.kv_heads // topology_of(draft).tp)
    return heads * (layer.key_dim + layer.value_dim) * element


def _state_bytes(draft: VllmDraft, model: Checkpoint, layer: Layer) -> int:
    """Return the bytes of recurrent state that a layer keeps for one sequence on one rank."""
    if not layer.recurrent:
        return 0
    plain = element_bytes(draft, model)
    conv = DTYPE_BYTES.get(_given_dtype(draft, "--mamba-cache-dtype") or "", plain)
    usual = "float32" if on_cpu(draft) or layer.recurrence == "kda" else model.ssm_dtype
    ssm = DTYPE_BYTES.get(_given_dtype(draft, "--mamba-ssm-cache-dtype") or usual or "", conv)
    return (layer.conv_state * conv + layer.ssm_state * ssm) // topology_of(draft).tp


def _grown_to_hold_a_state(draft: VllmDraft, model: Checkpoint, block: int) -> int:
    """Return a block's tokens, raised until an attention page is as large as a recurrent state."""
    if not model.recurrent:
        return block
    layers = model.distinct_layers
    per_token = max(_token_bytes(draft, model, layer) for layer in layers)
    per_state = max(_state_bytes(draft, model, layer) for layer in layers)
    if not per_token:
        return block
    step = max(block, LATENT_HYBRID_BLOCK) if any(layer.latent for layer in layers) else block
    return round_up(ceil_div(per_state, per_token), step)


def _state_blocks(draft: VllmDraft, model: Checkpoint) -> int:
    """Return how many blocks of recurrent state a request holds in each group of layers.

    A hybrid's prefix cache keeps the previous state as well as the current one.
    """
    release, mode = release_of(draft), draft.args.text("--mamba-cache-mode")
    is_off = draft.args.switch("--enable-prefix-caching") is False or mode == "none"
    is_hybrid = any(layer.kv_heads for layer in model.distinct_layers)
    if is_off or not is_hybrid or not release.has(traits.CACHES_STATES).likely:
        return 1
    needed = (CHECKPOINTED.get(layer.recurrence or "") for layer in model.distinct_layers)
    checkpoints = any(release.has(trait).likely for trait in needed if trait)
    return 3 if checkpoints and not on_cpu(draft) else 2


def _held_back(draft: VllmDraft, model: Checkpoint) -> int:
    """Return how many blocks vLLM keeps from requests: 1 for its null block, or else 0."""
    return int(
        model.has_cache and (release_of(draft).has(traits.NULL_BLOCK).likely or on_cpu(draft))
    )


def _frees_outside_windows(draft: VllmDraft, layer: Layer) -> bool:
    """Return whether vLLM frees this layer's cache for tokens that have left its window."""
    args, release = draft.args, release_of(draft)
    supported = release.has(traits.CPU_HYBRID_MANAGER if on_cpu(draft) else traits.HYBRID_MANAGER)
    if not supported.likely or args.switch("--disable-sliding-window"):
        return False
    if layer.chunked and release.has(traits.KEEPS_CHUNKS).likely:
        return False
    if (disabled := args.switch("--disable-hybrid-kv-cache-manager")) is not None:
        return not disabled
    if not topology_of(draft).kv_connector:
        return True
    connector = str(args.mapping("--kv-transfer-config").get("kv_connector"))
    keeps_windows = connector.startswith(CONNECTORS_WITH_WINDOWS)
    return keeps_windows and release.has(traits.CONNECTORS_FREE_WINDOWS).likely


def _block_tokens(draft: VllmDraft, model: Checkpoint, *, least: bool = False) -> int:
    """Return the tokens in a block, before a hybrid's blocks grow to hold a recurrent state."""
    release, given = release_of(draft), draft.args.integer("--block-size")
    if on_cpu(draft) and any(layer.latent for layer in model.distinct_layers):
        return NARROW_BLOCK  # The CPU's MLA kernel takes no other block size.
    if given and given > 0:
        return given
    if not on_cpu(draft):
        # For a lower bound, the block is the narrowest that any backend may choose.
        return GPU_BLOCK if release.has(traits.WIDE_BLOCKS).likely and not least else NARROW_BLOCK
    has_ipex = any(name.startswith("intel") for name in release.install.plugins or ())
    is_wide = release.has(traits.CPU_WIDE_BLOCKS).likely or (
        has_ipex and release.has(traits.CPU_WIDE_BLOCKS_WITH_IPEX).likely
    )
    return CPU_BLOCK if is_wide else NARROW_BLOCK
