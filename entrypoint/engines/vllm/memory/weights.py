"""Estimate the weights that this start puts on one worker, and say whether that is certain."""

from collections.abc import Mapping
from typing import NamedTuple

from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.memory import lora
from entrypoint.engines.vllm.memory.speculation import LOOKUPS, speculation_of
from entrypoint.engines.vllm.parallel.topology import Topology, topology_of
from entrypoint.model.facts import Checkpoint, Part, Size
from entrypoint.util.units import ceil_div, round_up


class OnLoad(NamedTuple):
    """These are the bytes for each weight, scales included, after quantising it on loading.

    None means that the method leaves those weights as they are.
    """

    dense: float | None
    experts: float | None


# The sizes follow from the formats' definitions. vLLM's config/quantization.py shows which layers
# each method quantises.
QUANTISED_ON_LOAD = {
    "fp8": OnLoad(1, 1),
    "fp8_per_tensor": OnLoad(1, 1),
    "fp8_per_block": OnLoad(1, 1),
    "fp8_per_channel": OnLoad(1, 1),
    "mxfp8": OnLoad(1 + 1 / 32, 1 + 1 / 32),
    "mxfp4": OnLoad(0.5 + 1 / 32, 0.5 + 1 / 32),
    "mxfp4_hadamard32": OnLoad(0.5 + 1 / 32, None),
    "nvfp4_weight_only": OnLoad(0.5 + 1 / 16, None),
    "nvfp4_per_token": OnLoad(None, 0.5 + 1 / 16),
    "experts_int8": OnLoad(None, 1),
    "int8_per_channel_weight_only": OnLoad(None, 1),
    "bitsandbytes": OnLoad(0.5 + 1 / 64, 0.5 + 1 / 64),
}
# Checkpoints with these methods are loaded as they are stored. A flag may add a suffix to the name,
# as in `gptq_marlin`.
STORED_QUANTISED = (
    "auto-round",
    "auto_awq",
    "auto_gptq",
    "awq",
    "bitsandbytes",
    "compressed-tensors",
    "deepseek_v4_fp8",
    "fbgemm_fp8",
    "fp8",
    "gpt_oss_mxfp4",
    "gptq",
    "modelopt",
    "moe_wna16",
    "mxfp4",
    "mxfp8",
)
# Hopper's default kernels pad an expert's slice to a multiple of this width, by quantisation. The
# widths are from vLLM 0.36's fused_moe/oracle.
HOPPER_SLICE_STEPS = {None: 32, "mxfp4": 64}
OFFLOADS = ("--cpu-offload-gb", "--offload-group-size")
# With any of these flags, the model is built or split in a way that the launcher cannot see.
NOT_MODELLED = (
    "--quantization-config",
    "--worker-cls",
    "--model-class-overrides",
    "--mm-encoder-only",
)


def on_one_worker(draft: VllmDraft, model: Checkpoint) -> int:
    """Return the estimated bytes of weights on the fullest worker, with drafter and LoRA slots."""
    if draft.args.text("--load-format") == "ipc_cache":  # Another process holds the weights.
        return 0
    topology, size = topology_of(draft), _loaded(draft, model, model.stored.parts)

    def split(part: Part) -> int:
        """Return one tensor-parallel rank's bytes of this part."""
        by_data = part is Part.TOWERS and draft.args.text("--mm-encoder-tp-mode") == "data"
        whole = 1 if by_data else model.stored.splitting.whole.get(part, 0)
        return int(size[part] * (whole + (1 - whole) / topology.tp))

    if draft.args.switch("--mm-encoder-only"):
        return split(Part.TOWERS)
    layers = size[Part.DENSE] * _dense_share(draft, model, topology)
    layers += size[Part.EXPERTS] * _expert_share(draft, model, topology)
    layers += split(Part.OTHER) + _tables_on_device(draft, split(Part.TABLES))
    layers *= ceil_div(len(model.layers), topology.pp) / len(model.layers)
    first_stage = split(Part.EMBEDDING) + (split(Part.TOWERS) if loads_towers(draft) else 0)
    last_stage = 0 if defaults.is_pooling(draft, model) else split(Part.HEAD)
    last_stage += of_drafter(draft, model)
    ends = first_stage + last_stage if topology.pp == 1 else max(first_stage, last_stage)
    return int(layers) + ends + lora.slots_on_one_worker(draft, model)


def of_drafter(draft: VllmDraft, model: Checkpoint) -> int:
    """Return the bytes of the drafter's weights on one worker.

    Its embedding is counted, though vLLM drops one that equals the main model's.
    """
    speculation, topology = speculation_of(draft), topology_of(draft)
    if speculation and model.drafter:
        whole = sum(model.drafter.stored.parts.values(), Size())
        return whole.at(defaults.element_bytes(draft, model)) // (speculation.tp or topology.tp)
    if speculation and not speculation.drafter and speculation.method not in LOOKUPS:
        own_layers = _loaded(draft, model, model.stored.parts)[Part.DRAFT]
        return own_layers // (topology.expert_shards if model.moe else topology.tp)
    return 0


def least_on_one_worker(draft: VllmDraft, model: Checkpoint) -> int:
    """Return a lower bound on the fullest worker's bytes of weights, or 0 if none is certain.

    The bound spreads the weights that the files prove as evenly as possible over the workers.
    """
    if not are_known(draft, model).yes:
        return 0
    topology, size = topology_of(draft), _loaded(draft, model, model.stored.least)
    dense = (size[Part.EMBEDDING] + size[Part.DENSE]) // topology.tp
    return (dense + size[Part.EXPERTS] // topology.expert_shards) // topology.pp


def are_known(draft: VllmDraft, model: Checkpoint) -> Known:
    """Return whether the size of the loaded weights is certain enough to refuse a start."""
    if model.doubt:
        return unknown(model.doubt)
    if feature := unmodelled_feature(draft, model):
        return unknown(f"the effect of {feature} on the weights is not modelled")
    return fact(f"the weight files, and {model.architecture}'s verified layout")


def unmodelled_feature(draft: VllmDraft, model: Checkpoint) -> str | None:
    """Return the name of a setting whose effect on the weights is not modelled, or None."""
    offloads = [name for name in OFFLOADS if draft.args.number(name) != 0]
    if name := draft.args.in_use(*offloads, *NOT_MODELLED):
        return name
    if (draft.args.integer("--prefill-context-parallel-size") or 1) > 1:
        return "--prefill-context-parallel-size"
    if "VLLM_PP_LAYER_PARTITION" in draft.env:
        return "VLLM_PP_LAYER_PARTITION"
    if not model.file_bytes:
        return "--load-format"
    asked = _asked_method(draft)
    if model.quantization is None:
        return None if asked in (None, *QUANTISED_ON_LOAD) else f"--quantization {asked}"
    is_packed = any(size.packed for size in model.stored.parts.values())
    if not (model.quantization.startswith(STORED_QUANTISED) and is_packed):
        return f"{model.quantization} quantisation"
    if asked in (None, model.quantization):
        return None
    # A method that quantises on loading would also quantise the layers that the checkpoint left
    # unquantised.
    is_stored = asked and asked.startswith(STORED_QUANTISED) and asked not in QUANTISED_ON_LOAD
    return None if is_stored else f"--quantization {asked}"


def loads_towers(draft: VllmDraft) -> bool:
    """Return whether vLLM loads a model's vision and audio encoders with these flags."""
    limits = draft.args.mapping("--limit-mm-per-prompt")
    takes_none = {"image", "video"} <= limits.keys() and not any(limits.values())
    return not (draft.args.switch("--language-model-only") or takes_none)


def on_the_host(draft: VllmDraft, model: Checkpoint) -> int:
    """Return the bytes of n-gram tables that a GPU start pins in host memory, over all TP ranks."""
    tables = _loaded(draft, model, model.stored.parts)[Part.TABLES]
    return tables - _tables_on_device(draft, tables)


def _tables_on_device(draft: VllmDraft, tables: int) -> int:
    """Return `tables` if the n-gram tables stay with the other weights, or 0 if on the host."""
    offloads = draft.args.mapping("--engram-config").get("cpu_offload", True)
    kept = str(offloads).lower() in ("false", "0") or defaults.on_cpu(draft)
    return tables if kept or not release_of(draft).has(traits.TABLES_ON_HOST).likely else 0


def _asked_method(draft: VllmDraft) -> str | None:
    """Return the method that --quantization names, or None if it names none."""
    asked = (draft.args.text("--quantization") or "none").lower()
    return None if asked == "none" else asked


def _loaded(draft: VllmDraft, model: Checkpoint, parts: Mapping[Part, Size]) -> dict[Part, int]:
    """Return the bytes of each part once it is loaded, after --dtype and --quantization apply."""
    element = defaults.element_bytes(draft, model)
    sizes = {part: parts.get(part, Size()).at(element) for part in Part}
    method = QUANTISED_ON_LOAD.get(_asked_method(draft) or "")
    if method and model.quantization is None:
        for part, per_weight in ((Part.DENSE, method.dense), (Part.EXPERTS, method.experts)):
            sizes[part] = int(sizes[part] * (per_weight or element) / element)
    return sizes


def _dense_share(draft: VllmDraft, model: Checkpoint, topology: Topology) -> float:
    """Return the fraction of the dense weights that one tensor-parallel rank holds.

    The ranks split each layer, but they copy its narrow matrices, and also its KV heads if there
    are too few to split.
    """
    splitting, tp = model.stored.splitting, topology.tp
    whole = splitting.copied
    if topology.dp > 1 and draft.args.switch("--enable-expert-parallel"):
        whole += splitting.shared_experts
    heads = [layer.kv_heads for layer in model.layers if layer.kv_heads and not layer.latent]
    repeated = sum(max(0, 1 - count / tp) for count in heads) / max(1, sum(heads))
    return whole + (1 - whole) / tp + splitting.kv_projections * repeated


def _expert_share(draft: VllmDraft, model: Checkpoint, topology: Topology) -> float:
    """Return the fraction of the routed experts' weights that the fullest rank holds."""
    splitting, shards = model.stored.splitting, topology.expert_shards
    if splitting.experts and draft.args.switch("--enable-expert-parallel"):
        return ceil_div(splitting.experts, shards) / splitting.experts
    slices = min(shards, splitting.expert_slices or shards)
    if splitting.expert_width and (step := _slice_step(draft, model)):
        return round_up(ceil_div(splitting.expert_width, slices), step) / splitting.expert_width
    return 1 / slices


def _slice_step(draft: VllmDraft, model: Checkpoint) -> int | None:
    """Return the number to whose multiples vLLM pads the width of an expert's slice, if any."""
    is_hopper = {gpu.capability for gpu in draft.machine.gpus or ()} == {"9.0"}
    if not (is_hopper and release_of(draft).has(traits.PADS_EXPERTS).likely):
        return None
    method = model.quantization or _asked_method(draft)
    if method is None and model.model_type == "gpt_oss":  # vLLM was seen to leave these unpadded.
        return None
    return HOPPER_SLICE_STEPS.get(method)
