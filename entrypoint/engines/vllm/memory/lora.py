"""Estimate LoRA's memory: the slots beside each linear layer, and the adapters on the host."""

import json

from entrypoint.engines.vllm.arguments import defaults
from entrypoint.engines.vllm.arguments.grammar import VllmDraft, release_of
from entrypoint.engines.vllm.install import traits
from entrypoint.engines.vllm.parallel.topology import topology_of
from entrypoint.model.facts import Checkpoint, Matrix
from entrypoint.model.hf.matrices import EMBEDDING, EXPERTS, HEAD
from entrypoint.util.units import ceil_div, parse_boolean

MAX_RANK = "--max-lora-rank"
DEFAULT_RANK = 16
# vLLM 0.32 has LoRA slots in both the embedding and the output head for the first list of model
# types, and only in the embedding for the second.
_BOTH = """
    apertus ernie4_5 exaone exaone4 exaone_moe falcon_h1 granite granitemoe granitemoehybrid
    granitemoeshared internlm3 jamba lfm2 lfm2_moe llama llama4_text minicpm minicpm3 mixtral
    nemotron nemotron_h phi3 phimoe qwen3 qwen3_5_moe_text qwen3_5_text qwen3_moe qwen3_vl_moe_text
    qwen3_vl_text
"""
_ONLY_EMBEDDING = """
    arcee cohere cohere2 glm hunyuan_v1_dense hunyuan_v1_moe olmo olmo2 olmo3 phi seed_oss smollm3
    starcoder2
"""
ADAPTED_HEAD = frozenset(_BOTH.split())
ADAPTED_EMBEDDING = ADAPTED_HEAD.union(_ONLY_EMBEDDING.split())
# The fused attention matrix of these model types has slots only in releases with this trait.
ADAPTED_QKV = {"gpt_bigcode": traits.ADAPTS_BIGCODE_QKV, "phi3": traits.ADAPTS_PHI3_QKV}


def rank_cap(draft: VllmDraft) -> int:
    """Return the highest adapter rank that this start accepts."""
    return max(1, draft.args.integer(MAX_RANK) or DEFAULT_RANK)


def slot_count(draft: VllmDraft) -> int:
    return max(1, draft.args.integer("--max-loras") or 1)


def slots_on_one_worker(draft: VllmDraft, model: Checkpoint) -> int:
    """Return the bytes of LoRA slots on one worker, which is 0 without LoRA.

    vLLM allocates the slots at the start and at the highest rank, whichever adapters it loads.
    """
    if not model.matrices:
        return 0
    elements_per_slot = sum(
        _rank(draft, matrix) * _width_on_one_worker(draft, matrix)
        for matrix in _adapted(draft, model)
    )
    size = slot_count(draft) * elements_per_slot * _element_bytes(draft, model)
    return ceil_div(size, topology_of(draft).pp)


def kept_on_the_host(draft: VllmDraft, model: Checkpoint) -> int:
    """Return the bytes of adapters that each worker keeps in host memory.

    A worker holds a whole copy of each adapter that it has loaded. If clients may load adapters at
    run time, each one is assumed to have the highest rank.
    """
    if not model.matrices:
        return 0
    most_adapters = max(slot_count(draft), draft.args.integer("--max-cpu-loras") or 0)
    element = _element_bytes(draft, model)
    if parse_boolean(draft.env.get("VLLM_ALLOW_RUNTIME_LORA_UPDATING", "")):
        widths = (
            matrix.copies * (matrix.inputs + matrix.outputs) for matrix in _adapted(draft, model)
        )
        return most_adapters * rank_cap(draft) * sum(widths) * element
    return sum(sorted(adapter.at(element) for adapter in model.adapters)[-most_adapters:])


def _element_bytes(draft: VllmDraft, model: Checkpoint) -> int:
    given = defaults.DTYPES.get(draft.args.text("--lora-dtype") or "")
    if given is None:
        return defaults.element_bytes(draft, model)
    return 4 if given == "float32" else 2


def _adapted(draft: VllmDraft, model: Checkpoint) -> list[Matrix]:
    """Return the matrices that get LoRA slots in this start."""
    release, targets = release_of(draft), draft.args.find("--lora-target-modules")
    matrices = list(model.matrices)
    if not release.has(traits.ADAPTS_EXPERTS).likely:
        matrices = [matrix for matrix in matrices if EXPERTS not in matrix.names]
    if model.model_type in ADAPTED_QKV and not release.has(ADAPTED_QKV[model.model_type]).likely:
        matrices = [matrix for matrix in matrices if "qkv_proj" not in matrix.names]
    if model.model_type == "gemma4_text" and release.has(traits.FUSES_GEMMA_GATES).likely:
        matrices = _with_fused_expert_gates(matrices)
    if targets:
        # If the user names one part of a fused module, all its parts get slots.
        fused = {matrix.names[-1] for matrix in matrices if set(matrix.names) & set(targets.values)}
        return [matrix for matrix in matrices if matrix.names[-1] in fused]
    is_default = release.has(traits.ADAPTS_EMBEDDINGS).likely
    is_wanted = is_default or draft.args.switch("--enable-lora-embedding-modules")
    has_slots = {
        EMBEDDING: is_wanted and model.model_type in ADAPTED_EMBEDDING,
        HEAD: is_wanted and model.model_type in ADAPTED_HEAD and model.task == "generate",
    }
    return [matrix for matrix in matrices if has_slots.get(matrix.names[0], True)]


def _with_fused_expert_gates(matrices: list[Matrix]) -> list[Matrix]:
    """Return the matrices with the experts' gate and up projections joined into one."""
    halves = [each for each in matrices if EXPERTS in each.names and each.split == "outputs"]
    fused = [half._replace(outputs=2 * half.outputs) for half in halves[:1]]
    return [matrix for matrix in matrices if matrix not in halves] + fused


def _rank(draft: VllmDraft, matrix: Matrix) -> int:
    of_experts = draft.args.integer("--max-expert-lora-rank") if EXPERTS in matrix.names else None
    return max(1, of_experts or rank_cap(draft))


def _width_on_one_worker(draft: VllmDraft, matrix: Matrix) -> int:
    """Return one worker's elements of both LoRA factors per unit of rank, over all copies."""
    topology, whole = topology_of(draft), matrix.inputs + matrix.outputs
    if matrix.split == "neither":
        return matrix.copies * whole
    split = matrix.outputs if matrix.split == "outputs" else matrix.inputs
    other = whole - split  # This factor has the model's hidden width, and each rank has a copy.
    if draft.args.switch("--fully-sharded-loras"):
        other //= topology.tp
    if EXPERTS not in matrix.names:
        return matrix.copies * (
            other + split // min(topology.tp, matrix.most_shards or topology.tp)
        )
    if draft.args.switch("--enable-moe-shared-loras"):
        other = 0  # All the experts of a layer share one copy of this factor.
    if draft.args.switch("--enable-expert-parallel"):
        return matrix.copies * (other + split) // topology.expert_shards
    return matrix.copies * (other + split // topology.expert_shards)


def adapter_path(item: str) -> str:
    """Return the path in a --lora-modules item, or "" if it has none.

    An item is either `name=path` or a JSON object.
    """
    if "=" in item and "," not in item:
        return item.partition("=")[2]
    try:
        path = json.loads(item)["path"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
    return path if isinstance(path, str) else ""
