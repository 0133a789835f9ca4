"""Work out how a start is spread over processes, GPUs and machines, and how a model splits."""

from typing import NamedTuple

from entrypoint.engines.vllm.arguments.grammar import VllmDraft
from entrypoint.model.facts import Checkpoint
from entrypoint.planning.draft import once

SPREADS = ("--tensor-parallel-size", "--pipeline-parallel-size", "--data-parallel-size")
# Each of these flags shows that the start is one part of a deployment over several pods.
JOINS_OTHERS = (
    "--headless",
    "--data-parallel-address",
    "--data-parallel-rank",
    "--data-parallel-start-rank",
    "--data-parallel-external-lb",
    "--data-parallel-hybrid-lb",
)
CONTEXT_SPREADS = ("--decode-context-parallel-size", "--prefill-context-parallel-size")
QUANTISED_BLOCK = 128  # This is the usual group size of AWQ and GPTQ, and the block size of FP8.
# Tensor parallelism cannot split this method's weights, because its saved scales belong to whole
# tensors.
UNSPLIT_METHOD = "bitsandbytes"


class Topology(NamedTuple):
    """A topology holds a start's tensor, pipeline and data parallel sizes, and where they run."""

    tp: int
    pp: int
    dp: int
    workers: int  # This counts only the workers on this machine.
    api_servers: int
    several_nodes: bool
    ray: bool
    kv_connector: bool
    splits_context: bool
    # If this is true, all the workers are in other pods, whatever `workers` says.
    is_front_end: bool

    @property
    def shards(self) -> int:
        """Return the number of workers that hold one copy of the model between them."""
        return self.tp * self.pp

    @property
    def expert_shards(self) -> int:
        """Return the number of ranks among which the routed experts are divided.

        Data-parallel ranks divide them too, with or without expert parallelism.
        """
        return self.tp * self.dp

    @property
    def must_agree(self) -> bool:
        """Return whether other pods need the same dtype, backend and context as this one.

        Those pods may run on other hardware, so the launcher could choose differently there.
        """
        return self.several_nodes or self.ray or self.kv_connector


@once
def topology_of(draft: VllmDraft) -> Topology:
    args = draft.args

    def size(name: str, default: int = 1) -> int:
        return max(1, args.integer(name) or default)

    tp, pp, dp = map(size, SPREADS)
    nodes, local_dp = size("--nnodes"), size("--data-parallel-size-local", dp)
    if args.has("--data-parallel-rank", "--data-parallel-external-lb"):
        local_dp = 1
    shards = tp * pp * size("--prefill-context-parallel-size")
    backends = (args.text("--distributed-executor-backend"), args.text("--data-parallel-backend"))
    in_cluster = any(name in draft.env for name in ("RAY_ADDRESS", "RAY_NODE_COUNT"))
    return Topology(
        tp=tp,
        pp=pp,
        dp=dp,
        workers=max(1, shards * dp // nodes) if nodes > 1 else shards * local_dp,
        api_servers=0 if args.has("--headless") else size("--api-server-count", local_dp),
        several_nodes=nodes > 1 or local_dp < dp or args.has(*JOINS_OTHERS),
        ray="ray" in backends or args.has("--worker-use-ray") or (in_cluster and not backends[0]),
        kv_connector=args.has("--kv-transfer-config"),
        splits_context=max(map(size, CONTEXT_SPREADS)) > 1,
        is_front_end=args.integer("--data-parallel-size-local") == 0,
    )


def can_split(model: Checkpoint, tp: int) -> bool:
    """Return whether the model's heads can be divided among `tp` ranks.

    The attention heads must divide evenly. The KV heads may instead be replicated evenly.
    """
    kv_heads = {layer.kv_heads for layer in model.layers if layer.kv_heads}
    return model.heads % tp == 0 and all(count % tp == 0 or tp % count == 0 for count in kv_heads)


def undivided(model: Checkpoint, tp: int) -> str | None:
    """Name a count, other than the heads, that vLLM cannot divide among `tp` ranks.

    Return the count with its unit, for a message, or None if all the counts divide.
    """
    counts = model.must_divide.items()
    return next((f"{count:,} {name}" for name, count in counts if count % tp), None)


def cuts_evenly(model: Checkpoint, tp: int) -> bool:
    """Return whether each rank gets whole feed-forward rows and whole quantisation blocks.

    The counts that `undivided` checks must divide too.
    """
    step = QUANTISED_BLOCK if model.quantization else 1
    has_whole_blocks = tp == 1 or model.stored.splitting.width % (tp * step) == 0
    return has_whole_blocks and not undivided(model, tp)


def _can_load(model: Checkpoint, tp: int) -> bool:
    """Return whether vLLM is expected to load the model with this tensor parallel size.

    Quantisation blocks are not checked, because some kernels pad them.
    """
    if model.quantization == UNSPLIT_METHOD:
        return tp == 1
    is_even = model.stored.splitting.width % tp == 0 and not undivided(model, tp)
    return can_split(model, tp) and (is_even or not model.verified)


def split_over(model: Checkpoint | None, gpus: int) -> tuple[int, int]:
    """Return the tensor and pipeline parallel sizes to use on this many GPUs.

    The tensor parallel size is the largest valid one that divides the GPUs, and pipeline stages use
    the rest. A model that has no pipeline parallelism gets the largest valid size, even if that
    leaves GPUs idle.
    """
    valid = [size for size in range(1, gpus + 1) if model is None or _can_load(model, size)]
    if model and model.lacks_stages:
        return valid[-1], 1
    tp = max(size for size in valid if gpus % size == 0)
    return tp, gpus // tp


def can_use_all(model: Checkpoint, gpus: int) -> bool:
    """Return whether the model has a valid split that uses every one of these GPUs."""
    tp, pp = split_over(model, gpus)
    return tp * pp == gpus and pp <= len(model.layers)
